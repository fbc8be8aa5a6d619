//! Every algorithm that only moves data, against a naive one.

use super::cases::{Case, Subject, Volume, WORD, at_root, buffer, check, everywhere};
use super::{Rank, Sharing, simulate};
use crate::coll::algorithms::{allgather, alltoall, bcast, gather};
use crate::coll::{Blocks, CallKind, Collective};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::progress::simulation::Simulation;

fn check_bcast(
    subject: Subject,
    run: impl AsyncFn(&Collective, &Buffer, usize) -> Result<()> + Copy + 'static,
) {
    let expected = |case: Case| everywhere(case.block(case.root, 0));
    check(
        subject,
        Volume::Linear,
        expected,
        async move |call, case, rank| {
            let data = buffer(&case.block(rank, 0));
            run(call, &data, case.root).await.map(|()| data)
        },
    );
}

#[test]
fn broadcasts() {
    check_bcast(Subject::Collective, Collective::bcast);
    check_bcast(Subject::Algorithm, async |call, data, root| {
        bcast::binomial(call.team(), data, root).await
    });
    check_bcast(Subject::Algorithm, async |call, data, root| {
        bcast::pipeline(call.team(), data, root, data.len() / 5 + 1).await
    });
}

#[test]
fn gathers_and_scatters() {
    for subject in [Subject::Collective, Subject::Algorithm] {
        let expected = |case: Case| at_root(case, case.joined(|from| case.block(from, 0)));
        check(
            subject,
            Volume::Linear,
            expected,
            async move |call, case, rank| {
                let own = buffer(&case.block(rank, 0));
                let whole = Buffer::scratch(if rank == case.root {
                    case.size * own.len()
                } else {
                    0
                });
                let blocks = (rank == case.root).then(|| case.even_blocks(&whole));
                if subject == Subject::Collective {
                    call.gather(&own, blocks.as_ref(), case.root, case.in_place)
                        .await?;
                } else {
                    blocks
                        .iter()
                        .for_each(|blocks| blocks.get(rank).copy_from(&own));
                    gather::binomial_gather(call.team(), &own, blocks.as_ref(), case.root).await?;
                }
                Ok(whole)
            },
        );
        let expected = |case: Case| move |rank| case.block(0, rank);
        check(
            subject,
            Volume::Linear,
            expected,
            async move |call, case, rank| {
                let dealt = || case.even_blocks(&buffer(&case.joined(|to| case.block(0, to))));
                let blocks = (rank == case.root).then(dealt);
                let own = Buffer::scratch(case.words * WORD);
                if subject == Subject::Collective {
                    call.scatter(blocks.as_ref(), &own, case.root, case.in_place)
                        .await?;
                } else {
                    gather::binomial_scatter(call.team(), blocks.as_ref(), &own, case.root).await?;
                }
                Ok(own)
            },
        );
    }
}

fn check_allgather(
    subject: Subject,
    run: impl AsyncFn(&Collective, &Buffer, &Blocks) -> Result<()> + Copy + 'static,
) {
    let expected = |case: Case| everywhere(case.joined(|from| case.uneven(from, 0)));
    check(
        subject,
        Volume::Square,
        expected,
        async move |call, case, rank| {
            let whole = buffer(&case.joined(|from| vec![0; case.uneven(from, 0).len()]));
            let (mut own, blocks) = (buffer(&case.uneven(rank, 0)), case.uneven_blocks(&whole, 0));
            if case.in_place || subject == Subject::Algorithm {
                blocks.get(rank).copy_from(&own);
                own = blocks.get(rank);
            }
            run(call, &own, &blocks).await.map(|()| whole)
        },
    );
}

#[test]
fn allgathers() {
    check_allgather(Subject::Collective, Collective::allgather);
    check_allgather(Subject::Algorithm, async |call, _, blocks| {
        allgather::ring(call.team(), blocks).await
    });
    check_allgather(Subject::Algorithm, async |call, _, blocks| {
        allgather::bruck(call.team(), blocks).await
    });
}

#[test]
fn even_alltoalls() {
    for subject in [Subject::Collective, Subject::Algorithm] {
        let expected = |case: Case| move |rank| case.joined(|from| case.block(from, rank));
        check(
            subject,
            Volume::Square,
            expected,
            async move |call, case, rank| {
                let whole = buffer(&case.joined(|to| case.block(rank, to)));
                let result = case.result_for(&whole);
                let (out, into) = (case.even_blocks(&whole), case.even_blocks(&result));
                if subject == Subject::Collective {
                    call.alltoall((!case.in_place).then_some(&out), &into)
                        .await?;
                } else {
                    alltoall::bruck(call.team(), &out, &into).await?;
                }
                Ok(result)
            },
        );
    }
}

#[test]
fn uneven_alltoalls() {
    for in_place in [false, true] {
        let expected = |case: Case| move |rank| case.joined(|from| case.uneven(from, rank));
        check(
            Subject::Algorithm,
            Volume::Square,
            expected,
            async move |call, case, rank| {
                let whole = buffer(&case.joined(|to| case.uneven(rank, to)));
                let out = case.uneven_blocks(&whole, rank);
                if in_place {
                    return alltoall::swap_in_place(call.team(), &out)
                        .await
                        .map(|()| whole);
                }
                let result = Buffer::scratch(whole.len());
                alltoall::direct(call.team(), &out, &case.uneven_blocks(&result, rank)).await?;
                Ok(result)
            },
        );
    }
}

#[test]
fn plain_values_travel() {
    simulate(
        &mut Simulation::new(&[0, 0, 1], 0),
        Sharing::Dedicated,
        async |rank: Rank| {
            let (call, me) = (rank.begin(CallKind::Barrier), rank.world.rank());
            assert_eq!(call.max(-(me as i64) - 1).await?, -1);
            assert_eq!(call.bcast_bytes(vec![7; me], 2).await?, [7, 7]);
            let out = (0..3).map(|to| vec![me as u8; to]).collect();
            assert_eq!(
                call.alltoall_bytes(out).await?,
                [0, 1, 2].map(|from| vec![from; me])
            );
            Ok(())
        },
    );
}
