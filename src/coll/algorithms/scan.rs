//! Scans. `own` may be the same memory as `result`. An exclusive scan leaves rank 0's alone.

use std::cell::LazyCell;
use std::ops::Range;

use super::{LONG_MESSAGE, PIPELINE_CHUNK, doublings};
use crate::coll::team::{Team, all};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::op::Reduction;

/// Whether a rank's own data is part of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    Inclusive,
    Exclusive,
}

impl Prefix {
    /// The two children of a subtree in [`recursive_doubling`], for a result of this many `operands`.
    pub fn split(self, Range { start, end }: Range<usize>, operands: usize) -> [Range<usize>; 2] {
        let upper = match self {
            // It has received 1 operand, then the reduction of 2, of 4, and so on.
            Self::Exclusive if end == operands => (1 << (end - start).ilog2()) - 1,
            _ => 1 << (end - start - 1).ilog2(),
        };
        [start..end - upper, end - upper..end]
    }
}

pub async fn by_size(
    team: Team<'_>,
    own: &Buffer,
    result: &Buffer,
    reduction: &Reduction,
    prefix: Prefix,
) -> Result<()> {
    // A chain is busy for most of its time only if it has a chunk for each rank.
    let per_rank = own.len() / team.size;
    if per_rank >= LONG_MESSAGE {
        chain(
            team,
            own,
            result,
            reduction,
            prefix,
            per_rank.min(PIPELINE_CHUNK),
        )
        .await
    } else {
        recursive_doubling(team, own, result, reduction, prefix).await
    }
}

/// After the round at distance d, a rank's partial result covers the 2d ranks that end with it.
pub async fn recursive_doubling(
    team: Team<'_>,
    own: &Buffer,
    result: &Buffer,
    reduction: &Reduction,
    prefix: Prefix,
) -> Result<()> {
    let is_in_place = own.starts_like(result);
    let [earlier, spare] = [(); 2].map(|()| LazyCell::new(|| Buffer::scratch(own.len())));
    let mut partial = own;
    for distance in doublings(team.size) {
        let to = Some(team.rank + distance).filter(|&to| to < team.size);
        let sending = to.map(|to| team.send(to, partial));
        let Some(from) = team.rank.checked_sub(distance) else {
            all(sending).await?;
            continue;
        };
        let arrived = if distance == 1 && !is_in_place {
            result
        } else {
            &earlier
        };
        team.receive_next(from, arrived).await?;
        all(sending).await?;
        if prefix == Prefix::Inclusive {
            reduction.combine(arrived, partial, result);
            partial = result;
            continue;
        }
        if team.rank + 2 * distance < team.size {
            reduction.combine(arrived, partial, &spare);
            partial = &spare;
        }
        if distance > 1 {
            reduction.apply(arrived, result);
        } else if is_in_place {
            result.copy_from(arrived);
        }
    }
    if team.rank == 0 && prefix == Prefix::Inclusive && !is_in_place {
        result.copy_from(own);
    }
    Ok(())
}

/// Chunks flow from each rank to the next, so each rank sends the data once.
pub async fn chain(
    team: Team<'_>,
    own: &Buffer,
    result: &Buffer,
    reduction: &Reduction,
    prefix: Prefix,
    chunk: usize,
) -> Result<()> {
    let chunk = chunk.next_multiple_of(reduction.element_size());
    let next = Some(team.rank + 1).filter(|&next| next < team.size);
    let is_in_place = own.starts_like(result);
    let spare = LazyCell::new(|| Buffer::scratch(chunk));
    for (index, own) in own.chunks(chunk).enumerate() {
        let result = || result.slice(index * chunk, own.len());
        let spare = || spare.slice(0, own.len());
        let pass_on = |partial| all(next.map(|next| team.send(next, &partial)));
        if team.rank == 0 {
            let sending = pass_on(own.clone());
            if prefix == Prefix::Inclusive && !is_in_place {
                result().copy_from(&own);
            }
            sending.await?;
            continue;
        }
        // In place, the result's memory holds this rank's operand until that has been used.
        let arrived = if is_in_place { spare() } else { result() };
        team.receive(team.rank - 1, &arrived).await?;
        match prefix {
            Prefix::Inclusive => {
                reduction.combine(&arrived, &own, &result());
                pass_on(result()).await?;
            }
            Prefix::Exclusive => {
                if next.is_some() {
                    let partial = if is_in_place { own.clone() } else { spare() };
                    reduction.combine(&arrived, &own, &partial);
                    pass_on(partial).await?;
                }
                if is_in_place {
                    result().copy_from(&arrived);
                }
            }
        }
    }
    Ok(())
}
