//! Allgather, of blocks of any lengths. Each rank's own block is in its place beforehand.

use super::{LONG_MESSAGE, doublings};
use crate::coll::blocks::Blocks;
use crate::coll::team::Team;
use crate::datatype::Buffer;
use crate::error::Result;

pub async fn by_size(team: Team<'_>, blocks: &Blocks) -> Result<()> {
    // With three ranks or fewer, a ring takes no more rounds.
    if team.size <= 3 || blocks.total() >= team.size * LONG_MESSAGE {
        ring(team, blocks).await
    } else {
        bruck(team, blocks).await
    }
}

/// Each block goes round the ring, so every link carries each byte once.
pub async fn ring(team: Team<'_>, blocks: &Blocks) -> Result<()> {
    let (to, from) = (team.after(1), team.before(1));
    for round in 1..team.size {
        let newest = blocks.get(team.before(round - 1));
        let next = blocks.get(team.before(round));
        team.exchange(to, &newest, from, &next).await?;
    }
    Ok(())
}

/// Bruck's algorithm: a rank holds the blocks of the ranks from itself onwards, and doubles their
/// number in each round.
pub async fn bruck(team: Team<'_>, blocks: &Blocks) -> Result<()> {
    let onwards = |ranks| (0..ranks).map(|distance| team.after(distance));
    let len_of = |ranks| onwards(ranks).map(|rank| blocks.len(rank)).sum::<usize>();
    let packed = Buffer::scratch(blocks.total());
    blocks.pack(onwards(1), &packed);
    for held in doublings(team.size) {
        let missing = held.min(team.size - held);
        let out = packed.slice(0, len_of(missing));
        let start = len_of(held);
        let into = packed.slice(start, len_of(held + missing) - start);
        let (to, from) = (team.before(held), team.after(held));
        team.exchange(to, &out, from, &into).await?;
    }
    blocks.unpack(onwards(team.size), &packed);
    Ok(())
}
