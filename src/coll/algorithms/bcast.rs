//! Broadcast.

use super::SEGMENT;
use super::tree::Binomial;
use crate::coll::team::{Team, all};
use crate::datatype::Buffer;
use crate::error::Result;

/// Up to this many ranks, the root of a binomial tree has no more children than a pipeline's.
const SHALLOW: usize = 4;

pub async fn by_size(team: Team<'_>, data: &Buffer, root: usize) -> Result<()> {
    if team.size > SHALLOW && data.len() >= 4 * SEGMENT {
        pipeline(team, data, root, SEGMENT).await
    } else {
        binomial(team, data, root).await
    }
}

/// The number of ranks that have the data doubles in each round.
pub async fn binomial(team: Team<'_>, data: &Buffer, root: usize) -> Result<()> {
    let tree = Binomial::new(team, root);
    if let Some(parent) = tree.parent() {
        team.receive(parent, data).await?;
    }
    for (child, _) in tree.children().rev() {
        team.send(child, data).await?;
    }
    Ok(())
}

/// Segments flow down a binary tree, so no rank sends the data more than twice.
pub async fn pipeline(team: Team<'_>, data: &Buffer, root: usize, segment: usize) -> Result<()> {
    let place = (team.rank + team.size - root) % team.size;
    let rank_at = |place| (root + place) % team.size;
    let children = 2 * place + 1..team.size.min(2 * place + 3);

    let expect = |part| (place != 0).then(|| team.receive(rank_at((place - 1) / 2), &part));
    let arrivals: Vec<_> = data.chunks(segment).map(expect).collect();
    let mut sends = Vec::new();
    for (part, arrival) in data.chunks(segment).zip(arrivals) {
        all(arrival).await?;
        let pass_on = |child| team.send(rank_at(child), &part);
        sends.extend(children.clone().map(pass_on));
    }
    all(sends).await
}
