//! Each reduction combines operands in one order, whichever algorithm runs.

use std::rc::Rc;

use super::cases::{WORD, Words, buffer, words};
use super::{Rank, Sharing, simulate};
use crate::coll::{CallKind, Prefix};
use crate::datatype::{Buffer, Datatype, Predefined};
use crate::objects::op::{Op, Reduction};
use crate::progress::simulation::Simulation;

/// Neither associative nor commutative, so its result tells the tree that gave it.
fn mix(left: u64, right: u64) -> u64 {
    (left.rotate_left(17) ^ right).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn mixing() -> Reduction {
    let function = |input: *mut u8, inout: *mut u8, count, _: &Rc<Datatype>| {
        for index in 0..count {
            // SAFETY: an operation is given two aligned arrays of `count` elements.
            unsafe {
                let right = inout.cast::<u64>().add(index);
                *right = mix(*input.cast::<u64>().add(index), *right);
            }
        }
    };
    let op = Op::User {
        function: Rc::new(function),
        commutative: true,
    };
    op.bind(&Datatype::predefined(Predefined::Uint64T)).unwrap()
}

/// The order that `docs/collectives.md` promises for one level.
fn promised(mut operands: Words) -> u64 {
    let pairs = operands.len() - (1 << operands.len().ilog2());
    let in_pairs = |run: &[u64]| Words::from_iter(run.chunks(2).map(|pair| mix(pair[0], pair[1])));
    operands = [&in_pairs(&operands[..2 * pairs]), &operands[2 * pairs..]].concat();
    while operands.len() > 1 {
        operands = in_pairs(&operands);
    }
    operands[0]
}

/// Checks an allreduce and a reduce of `len` words on ranks that are `per_host` to a host.
fn check(size: usize, per_host: usize, len: usize) {
    let hosts = Vec::from_iter((0..size).map(|rank| (rank / per_host) as u32));
    let operand = |rank: usize, index: usize| (rank << 32 | index) as u64;
    let expected = Words::from_iter((0..len).map(|index| {
        let operands = Words::from_iter((0..size).map(|rank| operand(rank, index)));
        let by_host = operands.chunks(per_host).map(|host| promised(host.into()));
        promised(by_host.collect())
    }));
    let ways = [
        Sharing::NoSegments,
        Sharing::Dedicated,
        Sharing::Oversubscribed,
    ];
    for (seed, sharing) in (0..).zip(ways) {
        let root = fastrand::Rng::with_seed(seed + len as u64).usize(..size);
        let mut simulation = Simulation::new(&hosts, seed);
        let results = simulate(&mut simulation, sharing, async move |rank: Rank| {
            let own = Words::from_iter((0..len).map(|index| operand(rank.world.rank(), index)));
            let (own, op) = (buffer(&own), mixing());
            let [all, rooted] = [(); 2].map(|()| Buffer::scratch(len * WORD));
            let call = rank.begin(CallKind::Allreduce);
            call.allreduce(&own, &all, &op).await?;
            call.reduce(&own, &rooted, &op, root).await?;
            let at_root = (rank.world.rank() == root).then(|| words(&rooted));
            Ok([Some(words(&all)), at_root])
        });
        assert!(
            results
                .iter()
                .flatten()
                .flatten()
                .all(|got| *got == expected),
            "{len} words on {size} ranks, {per_host} to a host, {sharing:?}"
        );
    }
}

#[test]
fn short_reductions_follow_the_promised_order() {
    for size in (2..=18).chain([31, 64]) {
        check(size, size, 3);
        check(size, 5, 3);
    }
}

#[test]
fn long_reductions_follow_the_promised_order() {
    for (size, per_host) in [(3, 3), (6, 6), (7, 7), (13, 5)] {
        check(size, per_host, 9001);
    }
}

#[test]
fn a_scan_in_shared_memory_has_the_order_of_one_by_messages() {
    for size in (2..=18).chain([31, 33, 64]) {
        let [by_messages, in_segments] = [Sharing::NoSegments, Sharing::Dedicated].map(|sharing| {
            let mut simulation = Simulation::new(&vec![0; size], 1);
            simulate(&mut simulation, sharing, async |rank: Rank| {
                let own = buffer(&[rank.world.rank() as u64 + 1, 7]);
                let (call, results) = (rank.begin(CallKind::Scan), [0, 1].map(|_| buffer(&[0, 0])));
                for (result, prefix) in results.iter().zip([Prefix::Inclusive, Prefix::Exclusive]) {
                    call.scan(&own, result, &mixing(), prefix).await?;
                }
                Ok(results.each_ref().map(words))
            })
        });
        assert_eq!(by_messages, in_segments, "{size} ranks");
    }
}

#[test]
fn a_long_reduce_scatter_in_shared_memory_has_the_order_of_one_by_messages() {
    for (size, is_in_place) in [(2, true), (3, false), (3, true), (4, false), (7, true)] {
        let ways = [
            Sharing::NoSegments,
            Sharing::Dedicated,
            Sharing::Oversubscribed,
        ];
        let results = ways.map(|sharing| {
            let mut simulation = Simulation::new(&vec![0; size], 1);
            simulate(&mut simulation, sharing, async move |rank: Rank| {
                let (me, lens) = (
                    rank.world.rank(),
                    Vec::from_iter((0..size).map(|it| it % 3 * 5003 * WORD)),
                );
                let total = lens.iter().sum::<usize>() / WORD;
                let own = buffer(&Words::from_iter(
                    (0..total).map(|at| (me << 32 | at) as u64),
                ));
                let result = match is_in_place {
                    true => own.slice(0, lens[me]),
                    false => Buffer::scratch(lens[me]),
                };
                let call = rank.begin(CallKind::Reduce_scatter);
                call.reduce_scatter(&own, &lens, &result, &mixing()).await?;
                Ok(words(&result))
            })
        });
        assert!(results.iter().all(|it| *it == results[0]), "{size} ranks");
    }
}
