//! What a rank writes and reads in one step of each shared-memory collective.
//!
//! A short call is one step, and a long one takes a step for each chunk. Nothing here waits: `shm`
//! and `short` take the steps.

use std::borrow::Borrow;
use std::ops::Range;

use super::algorithms::reduce_scatter;
use super::algorithms::scan::Prefix;
use super::blocks::{Blocks, clipped, copy_own_block};
use super::reduction_order::ReductionOrder;
use super::reduction_tree;
use super::segments::Segments;
use crate::datatype::Buffer;
use crate::objects::op::Reduction;
use crate::transport::shm::BulkCopy;

/// Its methods are called in this order. `team` has the segments of all ranks.
pub trait Step {
    /// The length of this rank's post.
    fn bytes(&self, team: &Segments) -> usize;

    fn write(&self, team: &Segments, post: &Buffer);

    /// The work that needs no other rank, and so is done while their posts are on the way.
    #[inline(always)]
    fn meanwhile(&self, _team: &Segments) {}

    /// The ranks whose posts it waits for.
    #[inline(always)]
    fn sources(&self, team: &Segments) -> Range<usize> {
        0..team.size()
    }

    fn read(&self, team: &Segments);
}

/// The bytes of a block that a step moves: those from `offset` on, but at most `len`.
#[derive(Clone, Copy)]
pub struct Part {
    pub offset: usize,
    pub len: usize,
}

impl Part {
    #[inline(always)]
    pub fn whole(len: usize) -> Self {
        Self { offset: 0, len }
    }

    #[inline(always)]
    pub fn of(self, block: &Buffer) -> Buffer {
        clipped(block, self.offset, self.len)
    }
}

#[inline(always)]
pub fn put(team: &Segments, data: &Buffer, post: &Buffer) {
    BulkCopy::put(data, post, || team.are_far);
}

/// The sources of a rank in a call in which `root`, or else every rank, hears from all.
#[inline(always)]
pub fn to_root(team: &Segments, root: Option<usize>) -> Range<usize> {
    match root.is_none_or(|root| root == team.rank()) {
        true => 0..team.size(),
        false => 0..0,
    }
}

/// Waits for these ranks, and so compares their calls with this one.
pub struct Meet(pub Range<usize>);

impl Step for Meet {
    #[inline(always)]
    fn bytes(&self, _: &Segments) -> usize {
        0
    }

    #[inline(always)]
    fn write(&self, _: &Segments, _: &Buffer) {}

    #[inline(always)]
    fn sources(&self, _: &Segments) -> Range<usize> {
        self.0.clone()
    }

    #[inline(always)]
    fn read(&self, _: &Segments) {}
}

pub struct Bcast {
    pub data: Buffer,
    pub root: usize,
    pub part: Part,
}

impl Step for Bcast {
    #[inline(always)]
    fn bytes(&self, team: &Segments) -> usize {
        usize::from(team.rank() == self.root) * self.part.len
    }

    #[inline(always)]
    fn write(&self, team: &Segments, post: &Buffer) {
        if team.rank() == self.root {
            put(team, &self.part.of(&self.data), post);
        }
    }

    #[inline(always)]
    fn sources(&self, _: &Segments) -> Range<usize> {
        self.root..self.root + 1
    }

    #[inline(always)]
    fn read(&self, team: &Segments) {
        if team.rank() != self.root {
            let post = team.read(self.root, self.part.len);
            BulkCopy::take(&post, &self.data, self.part.offset);
        }
    }
}

/// A gather, or without `root` an allgather. Only a rank that receives has `blocks`.
pub struct Gather<B> {
    pub own: Buffer,
    pub blocks: Option<B>,
    pub root: Option<usize>,
    pub part: Part,
}

impl<B: Borrow<Blocks>> Step for Gather<B> {
    #[inline(always)]
    fn bytes(&self, team: &Segments) -> usize {
        usize::from(self.root != Some(team.rank())) * self.part.of(&self.own).len()
    }

    #[inline(always)]
    fn write(&self, team: &Segments, post: &Buffer) {
        if self.root != Some(team.rank()) {
            put(team, &self.part.of(&self.own), post);
        }
    }

    #[inline(always)]
    fn meanwhile(&self, team: &Segments) {
        if let Some(blocks) = &self.blocks {
            let place = self.part.of(&blocks.borrow().get(team.rank()));
            copy_own_block(&self.part.of(&self.own), &place);
        }
    }

    #[inline(always)]
    fn sources(&self, team: &Segments) -> Range<usize> {
        to_root(team, self.root)
    }

    #[inline(always)]
    fn read(&self, team: &Segments) {
        let Some(blocks) = &self.blocks else { return };
        for peer in team.others() {
            let place = self.part.of(&blocks.borrow().get(peer));
            BulkCopy::take(&team.read(peer, place.len()), &place, 0);
        }
    }
}

/// Only the root has `blocks`, which are all as long as `own`. It posts them all.
pub struct Scatter {
    pub blocks: Option<Buffer>,
    pub own: Buffer,
    pub root: usize,
}

impl Step for Scatter {
    #[inline(always)]
    fn bytes(&self, _: &Segments) -> usize {
        self.blocks.as_ref().map_or(0, Buffer::len)
    }

    #[inline(always)]
    fn write(&self, team: &Segments, post: &Buffer) {
        if let Some(blocks) = &self.blocks {
            put(team, blocks, post);
        }
    }

    #[inline(always)]
    fn sources(&self, _: &Segments) -> Range<usize> {
        self.root..self.root + 1
    }

    #[inline(always)]
    fn read(&self, team: &Segments) {
        let len = self.own.len();
        let posted = || team.read(self.root, team.size() * len);
        let blocks = self.blocks.clone().unwrap_or_else(posted);
        copy_own_block(&blocks.slice(team.rank() * len, len), &self.own);
    }
}

/// A post has a part of each peer's block, by the peer's distance after the poster. `out` may be
/// `into`, since a part is posted before it is replaced.
pub struct Alltoall {
    pub out: Buffer,
    pub into: Buffer,
    pub block: usize,
    pub part: Part,
}

impl Alltoall {
    #[inline(always)]
    fn start(&self, rank: usize) -> usize {
        rank * self.block + self.part.offset
    }
}

impl Step for Alltoall {
    #[inline(always)]
    fn bytes(&self, team: &Segments) -> usize {
        (team.size() - 1) * self.part.len
    }

    #[inline(always)]
    fn write(&self, team: &Segments, post: &Buffer) {
        let len = self.part.len;
        for (index, peer) in team.others().enumerate() {
            let part = self.out.slice(self.start(peer), len);
            put(team, &part, &post.slice(index * len, len));
        }
    }

    #[inline(always)]
    fn meanwhile(&self, team: &Segments) {
        if !self.out.starts_like(&self.into) {
            let start = self.start(team.rank());
            BulkCopy::take(&self.out.slice(start, self.part.len), &self.into, start);
        }
    }

    #[inline(always)]
    fn read(&self, team: &Segments) {
        let (len, last) = (self.part.len, team.size() - 2);
        for (index, peer) in team.others().enumerate() {
            let post = team.read(peer, self.bytes(team));
            let part = post.slice((last - index) * len, len);
            BulkCopy::take(&part, &self.into, self.start(peer));
        }
    }
}

/// A reduction in which each rank works out its own result: that of the operands' bytes from `first`
/// on. Without `root`, every rank has one.
pub struct Reduce {
    pub own: Buffer,
    pub result: Buffer,
    pub first: usize,
    pub op: Reduction,
    pub root: Option<usize>,
}

impl Reduce {
    /// One of the whole operands.
    #[inline(always)]
    pub fn new([own, result]: [Buffer; 2], op: Reduction, root: Option<usize>) -> Self {
        Self {
            own,
            result,
            first: 0,
            op,
            root,
        }
    }

    /// In place, a rank's operand may be overwritten before its turn, so it reads its own post. A
    /// result that is only a part counts as in place: its layout need not show whether it is.
    #[inline(always)]
    fn is_in_place(&self) -> bool {
        self.own.starts_like(&self.result) || self.own.len() != self.result.len()
    }

    #[inline(always)]
    fn posts(&self, team: &Segments) -> bool {
        self.root != Some(team.rank()) || self.is_in_place()
    }
}

impl Step for Reduce {
    #[inline(always)]
    fn bytes(&self, team: &Segments) -> usize {
        usize::from(self.posts(team)) * self.own.len()
    }

    #[inline(always)]
    fn write(&self, team: &Segments, post: &Buffer) {
        if self.posts(team) {
            put(team, &self.own, post);
        }
    }

    #[inline(always)]
    fn sources(&self, team: &Segments) -> Range<usize> {
        to_root(team, self.root)
    }

    #[inline(always)]
    fn read(&self, team: &Segments) {
        if !self.sources(team).is_empty() {
            combine_all(
                team,
                #[inline(always)]
                |from| match from == team.rank() && !self.is_in_place() {
                    true => self.own.slice(self.first, self.result.len()),
                    false => (team.read(from, self.own.len())).slice(self.first, self.result.len()),
                },
                &self.result,
                &self.op,
            );
        }
    }
}

/// Reduces all ranks' operands into `out`, which overlaps none of them, in [`ReductionOrder`].
#[inline(always)]
pub fn combine_all(
    team: &Segments,
    operand: impl Fn(usize) -> Buffer,
    out: &Buffer,
    op: &Reduction,
) {
    let split = |ranks| ReductionOrder::new(team.size()).split(ranks);
    reduction_tree::combine(team, (team.size(), operand), split, out, op);
}

/// A step of a long reduce-scatter. A post has a part of each rank's block, and each rank
/// reduces its own straight from there. `result` may start where `blocks` do, since it never gets
/// ahead of what has been posted.
pub struct ReduceScatter<'a> {
    pub blocks: &'a Blocks,
    pub result: &'a Buffer,
    pub op: &'a Reduction,
    pub part: Part,
}

impl Step for ReduceScatter<'_> {
    fn bytes(&self, team: &Segments) -> usize {
        team.size() * self.part.len
    }

    fn write(&self, team: &Segments, post: &Buffer) {
        for rank in 0..team.size() {
            let part = self.part.of(&self.blocks.get(rank));
            put(team, &part, &post.slice(rank * self.part.len, part.len()));
        }
    }

    fn read(&self, team: &Segments) {
        let (rank, size, out) = (team.rank(), team.size(), self.part.of(self.result));
        let operand =
            |from| (team.read(from, self.bytes(team))).slice(rank * self.part.len, out.len());
        let split = |ranks| reduce_scatter::split(ranks, rank, size);
        reduction_tree::combine(team, (size, operand), split, &out, self.op);
    }
}

pub struct Scan {
    pub own: Buffer,
    pub result: Buffer,
    pub op: Reduction,
    pub prefix: Prefix,
}

impl Step for Scan {
    #[inline(always)]
    fn bytes(&self, _: &Segments) -> usize {
        self.own.len()
    }

    #[inline(always)]
    fn write(&self, team: &Segments, post: &Buffer) {
        put(team, &self.own, post);
    }

    #[inline(always)]
    fn sources(&self, team: &Segments) -> Range<usize> {
        0..team.rank() + usize::from(self.prefix == Prefix::Inclusive)
    }

    #[inline(always)]
    fn read(&self, team: &Segments) {
        let operands = self.sources(team).len();
        let operand = |from| team.read(from, self.own.len());
        let split = |ranks| self.prefix.split(ranks, operands);
        reduction_tree::combine(team, (operands, operand), split, &self.result, &self.op);
    }
}
