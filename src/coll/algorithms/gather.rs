//! Gather, and scatter, which is gather run backwards.
//!
//! Only the root has `blocks`.

use super::LONG_MESSAGE;
use super::tree::Binomial;
use crate::coll::blocks::{Blocks, copy_own_block};
use crate::coll::round::Round;
use crate::coll::team::{Team, all};
use crate::datatype::Buffer;
use crate::error::Result;

/// Up to this many ranks, the root is done with a message from each before a tree would be.
pub const LINEAR_RANKS: usize = 8;

/// A tree forwards each block several times, which pays only for blocks shorter than this.
const TREE_BYTES: usize = LONG_MESSAGE / 8;

/// Whether equal blocks of `len` bytes should travel by way of other ranks.
pub fn suits_tree(team: Team<'_>, len: usize) -> bool {
    team.size > LINEAR_RANKS && len < TREE_BYTES
}

/// Every other rank sends straight to the root.
#[inline(always)]
pub fn linear_gather(
    team: Team<'_>,
    own: &Buffer,
    blocks: Option<impl Fn(usize) -> Buffer>,
    root: usize,
) -> Round {
    let Some(block) = blocks else {
        return Round::start(team, [(root, own.clone())], || (), []);
    };
    let receives = team.others().map(|peer| (peer, block(peer)));
    Round::start(team, [], || copy_own_block(own, &block(root)), receives)
}

/// The root sends straight to every other rank.
#[inline(always)]
pub fn linear_scatter(
    team: Team<'_>,
    blocks: Option<impl Fn(usize) -> Buffer>,
    own: &Buffer,
    root: usize,
) -> Round {
    let Some(block) = blocks else {
        return Round::start(team, [], || (), [(root, own.clone())]);
    };
    let sends = team.others().map(|peer| (peer, block(peer)));
    Round::start(team, sends, || copy_own_block(&block(root), own), [])
}

/// Each rank sends its parent the blocks of its whole subtree in one message.
pub async fn binomial_gather(
    team: Team<'_>,
    own: &Buffer,
    blocks: Option<&Blocks>,
    root: usize,
) -> Result<()> {
    let (tree, len) = (Binomial::new(team, root), own.len());
    let packed = Buffer::scratch(tree.subtree_size() * len);
    packed.slice(0, len).copy_from(own);
    for (child, below) in tree.children() {
        let part = packed.slice(below.start * len, below.len() * len);
        team.receive_next(child, &part).await?;
    }
    if let Some(blocks) = blocks {
        copy_own_block(own, &blocks.get(root));
        let others = packed.slice(len, packed.len() - len);
        blocks.unpack(tree.subtree().skip(1), &others);
    }
    all(tree.parent().map(|parent| team.send(parent, &packed))).await
}

/// Each rank receives from its parent the blocks of its whole subtree in one message.
pub async fn binomial_scatter(
    team: Team<'_>,
    blocks: Option<&Blocks>,
    own: &Buffer,
    root: usize,
) -> Result<()> {
    let (tree, len) = (Binomial::new(team, root), own.len());
    let packed = Buffer::scratch(tree.subtree_size() * len);
    if let Some(blocks) = blocks {
        blocks.pack(tree.subtree(), &packed);
        copy_own_block(&blocks.get(root), own);
    }
    if let Some(parent) = tree.parent() {
        team.receive_next(parent, &packed).await?;
        own.copy_from(&packed.slice(0, len));
    }
    for (child, below) in tree.children().rev() {
        let part = packed.slice(below.start * len, below.len() * len);
        team.send(child, &part).await?;
    }
    Ok(())
}
