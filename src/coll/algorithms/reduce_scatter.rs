//! Reduce-scatter of long blocks, in a team of two or more. Short ones are cut from an allreduce.

use std::cell::LazyCell;
use std::ops::Range;

use crate::coll::blocks::Blocks;
use crate::coll::team::Team;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::op::Reduction;

/// The two children of a subtree in [`pairwise`], at `rank` of `size`.
pub fn split(Range { start, end }: Range<usize>, rank: usize, size: usize) -> [Range<usize>; 2] {
    let middle = match end - start == size && rank + 1 < size {
        true => rank + 1,
        false => start + 1,
    };
    [start..middle, middle..end]
}

/// Every rank sends each block straight to its owner, so each byte travels once.
///
/// Contributions arrive from the ranks before this one, nearest first, and then from the last rank
/// downwards. Each series is in falling rank order, so each has a partial result of its own.
/// `result` is written last, so it may start where `blocks` do.
pub async fn pairwise(
    team: Team<'_>,
    blocks: &Blocks,
    result: &Buffer,
    reduction: &Reduction,
) -> Result<()> {
    let [spare, upper, arrived] = [(); 3].map(|()| LazyCell::new(|| Buffer::scratch(result.len())));
    let (own, last) = (blocks.get(team.rank), team.size - 1);
    let mut lower = &own;
    for distance in 1..team.size {
        let (to, from) = (team.after(distance), team.before(distance));
        let into = match from {
            _ if from == last => &upper,
            _ if distance == 1 => &spare,
            _ => &arrived,
        };
        team.exchange(to, &blocks.get(to), from, into).await?;
        if from < team.rank {
            reduction.combine(into, lower, &spare);
            lower = &spare;
        } else if from != last {
            reduction.apply(into, &upper);
        }
    }
    if team.rank == last {
        result.copy_from(lower);
    } else {
        reduction.combine(lower, &upper, result);
    }
    Ok(())
}
