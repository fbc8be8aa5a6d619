//! All-to-all. Where `out` is optional, `None` means in place: `into` holds what is to be sent.

use super::doublings;
use crate::coll::blocks::Blocks;
use crate::coll::round::Round;
use crate::coll::team::Team;
use crate::datatype::Buffer;
use crate::error::Result;

/// Bruck's algorithm sends each byte log(n)/2 times, which pays only for short blocks among many
/// ranks.
pub fn suits_bruck(ranks: usize, block_bytes: usize) -> bool {
    match ranks {
        ..16 => false,
        16..256 => block_bytes <= 256,
        // It also spares each pair of ranks the page of a ring, or a connection.
        256.. => block_bytes <= 1 << 10,
    }
}

/// How many peers a rank exchanges with at once. It bounds the requests and the congestion.
pub const AT_ONCE: usize = 32;

pub async fn by_size(team: Team<'_>, out: Option<&Blocks>, into: &Blocks) -> Result<()> {
    match (out, into) {
        (_, Blocks::Even { len, .. }) if suits_bruck(team.size, *len) => {
            bruck(team, out.unwrap_or(into), into).await
        }
        (Some(out), _) => direct(team, out, into).await,
        (None, _) => swap_in_place(team, into).await,
    }
}

pub async fn direct(team: Team<'_>, out: &Blocks, into: &Blocks) -> Result<()> {
    let even = matches!(into, Blocks::Even { .. });
    for first in (1..team.size.max(2)).step_by(AT_ONCE) {
        let round = direct_round(team, first, out.by_rank(), into.by_rank(), even);
        round.end(team.call).await?;
    }
    Ok(())
}

/// The exchanges with the peers from the `first` distance on. Each rank starts with the peer after
/// it, so that no rank is everyone's first.
///
/// Empty blocks are sent only if all are `even`: most of a sparse exchange is empty.
#[inline(always)]
pub fn direct_round(
    team: Team<'_>,
    first: usize,
    out: impl Fn(usize) -> Buffer,
    into: impl Fn(usize) -> Buffer,
    even: bool,
) -> Round {
    let travels = |(_, block): &(usize, Buffer)| even || !block.is_empty();
    let copy_own = || {
        if first == 1 {
            into(team.rank).copy_from(&out(team.rank));
        }
    };
    let distances = first..team.size.min(first + AT_ONCE);
    let sources = distances.clone().map(|distance| team.before(distance));
    let targets = distances.map(|distance| team.after(distance));
    Round::start(
        team,
        targets.map(|peer| (peer, out(peer))).filter(travels),
        copy_own,
        sources.map(|peer| (peer, into(peer))).filter(travels),
    )
}

/// Ranks pair off and swap, which takes spare memory for one block only.
pub async fn swap_in_place(team: Team<'_>, blocks: &Blocks) -> Result<()> {
    let spare = Buffer::scratch(blocks.longest());
    for round in 0..team.size {
        // The ranks of a pair add up to the round.
        let peer = (round + team.size - team.rank) % team.size;
        if peer != team.rank {
            let block = blocks.get(peer);
            let out = spare.slice(0, block.len());
            out.copy_from(&block);
            team.exchange(peer, &out, peer, &block).await?;
        }
    }
    Ok(())
}

/// Bruck's algorithm, for equal blocks: one that must go a distance d moves in the rounds that are
/// the bits of d.
pub async fn bruck(team: Team<'_>, out: &Blocks, into: &Blocks) -> Result<()> {
    let (size, len) = (team.size, into.len(0));
    let whole = Buffer::scratch(size * len);
    out.pack((0..size).map(|distance| team.after(distance)), &whole);
    let by_distance = Blocks::Even {
        whole: whole.clone(),
        len,
    };
    for bit in doublings(size) {
        let moving = (0..size).filter(|distance| distance & bit != 0);
        let bytes = moving.clone().count() * len;
        let (leaving, arriving) = (Buffer::scratch(bytes), Buffer::scratch(bytes));
        by_distance.pack(moving.clone(), &leaving);
        let (to, from) = (team.after(bit), team.before(bit));
        team.exchange(to, &leaving, from, &arriving).await?;
        by_distance.unpack(moving, &arriving);
    }
    into.unpack((0..size).map(|distance| team.before(distance)), &whole);
    Ok(())
}
