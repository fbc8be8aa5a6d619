//! The choice of a way to run a collective within one team: through shared memory if the team has
//! segments and the collective can use them, and otherwise by messages.
//!
//! A call that has segments but is too long for them still takes an empty step there. So a rank whose
//! length differs, and that therefore chose the other way, is found out.

#![allow(
    clippy::manual_async_fn,
    reason = "`#[inline]` on an `async fn` does not reach its body"
)]

use super::algorithms::scan::{self, Prefix};
use super::algorithms::{
    allgather, allreduce, alltoall, barrier, bcast, gather, reduce, reduce_scatter,
};
use super::blocks::{Blocks, copy_own_block};
use super::segments::Segments;
use super::shm::{self, SHORT_BLOCK, ShmTeam};
use super::signature::Form;
use super::steps::{Gather, Meet, Part, Scan, Scatter, Step, to_root};
use super::team::Team;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::op::Reduction;

/// From this length, data that has only one reader goes faster as a message, which reuses warm chunks.
const LONG_FOR_A_PAIR: usize = 4 << 10;
/// The same for a block of an all-to-all, whose messages are many.
const LONG_BLOCK: usize = 32 << 10;

/// A team, with its segments if this call may use them.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    pub team: Team<'a>,
    pub segments: Option<&'a Segments>,
}

impl<'a> Level<'a> {
    pub fn by_messages(team: Team<'a>) -> Self {
        let segments = None;
        Self { team, segments }
    }

    #[inline]
    fn shm(self) -> Option<ShmTeam<'a>> {
        let (team, segments) = (self.team, self.segments?);
        Some(ShmTeam { team, segments })
    }

    pub fn barrier(self) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            match self.shm() {
                Some(shm) => shm.take(Meet(0..self.team.size)).await,
                None => barrier::dissemination(self.team).await,
            }
        }
    }

    /// Whether messages are faster for `len` bytes that each have one reader. Ranks that share cores
    /// would have to take turns for them, and a rank that computes would hold up each round.
    #[inline(always)]
    fn is_long_for_one_reader(self, len: usize) -> bool {
        let least = if self.team.size == 2 {
            LONG_FOR_A_PAIR
        } else {
            LONG_BLOCK
        };
        let is_blocking = self.team.call.signature.form() == Form::Blocking;
        len >= least && is_blocking && self.segments.is_some_and(|it| !it.oversubscribed)
    }

    #[inline(always)]
    fn is_long_for_a_pair(self, len: usize) -> bool {
        self.team.size == 2 && self.is_long_for_one_reader(len)
    }

    pub fn bcast(self, data: &Buffer, root: usize) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            if let Some(shm) = self.shm() {
                if !self.is_long_for_a_pair(data.len()) {
                    return shm.bcast(data, root).await;
                }
                shm.take(Meet(root..root + 1)).await?;
            }
            bcast::by_size(self.team, data, root).await
        }
    }

    /// A reduce, or without `root` an allreduce.
    pub fn reduce(
        self,
        own: &Buffer,
        result: &Buffer,
        op: &Reduction,
        root: Option<usize>,
    ) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            if let Some(shm) = self.shm() {
                if shm.can_reduce(op) && !self.is_long_for_a_pair(own.len()) {
                    return shm.reduce(own, result, op, root).await;
                }
                shm.take(Meet(to_root(shm.segments, root))).await?;
            }
            match root {
                _ if self.team.size == 1 => copy_own_block(own, result),
                Some(root) => reduce::by_size(self.team, own, result, op, root).await?,
                None => allreduce::by_size(self.team, own, result, op).await?,
            }
            Ok(())
        }
    }

    pub fn allgather(self, own: &Buffer, blocks: &Blocks) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            if let Some(shm) = self.shm() {
                if !self.is_long_for_a_pair(blocks.longest()) {
                    return shm.gather(own, Some(blocks), None).await;
                }
                shm.take(Meet(0..self.team.size)).await?;
            }
            copy_own_block(own, &blocks.get(self.team.rank));
            allgather::by_size(self.team, blocks).await
        }
    }

    pub fn alltoall(self, out: Option<&Blocks>, into: &Blocks) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            if let (Some(shm), Blocks::Even { whole: out, len }, Blocks::Even { whole: into, .. }) =
                (self.shm(), out.unwrap_or(into), into)
            {
                if !self.is_long_for_one_reader(*len) {
                    return shm.alltoall(out, into, *len).await;
                }
                shm.take(Meet(0..self.team.size)).await?;
            }
            alltoall::by_size(self.team, out, into).await
        }
    }

    /// For long blocks.
    pub async fn reduce_scatter(
        self,
        blocks: &Blocks,
        result: &Buffer,
        op: &Reduction,
    ) -> Result<()> {
        if let Some(shm) = self.shm() {
            if op.element_size() <= shm.chunk_among(self.team.size)
                && !self.is_long_for_a_pair(blocks.longest())
            {
                return shm.reduce_scatter(blocks, result, op).await;
            }
            shm.take(Meet(0..self.team.size)).await?;
        }
        reduce_scatter::pairwise(self.team, blocks, result, op).await
    }

    /// Takes `step` if there are segments and it `is_short`, and says whether it did.
    #[inline(always)]
    async fn takes_one(
        self,
        step: impl Step,
        is_short: impl FnOnce(&Segments) -> bool,
    ) -> Result<bool> {
        match self.shm() {
            Some(shm) if is_short(shm.segments) => shm.take(step).await.map(|()| true),
            Some(shm) => shm
                .take(Meet(step.sources(shm.segments)))
                .await
                .map(|()| false),
            None => Ok(false),
        }
    }

    /// Only the root has `blocks`. `even` says that all blocks are as long as `own`.
    pub async fn gather(
        self,
        own: &Buffer,
        blocks: Option<&Blocks>,
        root: usize,
        even: bool,
    ) -> Result<()> {
        let (team, part) = (self.team, Part::whole(own.len()));
        let step = || Gather {
            own: own.clone(),
            blocks,
            root: Some(root),
            part,
        };
        // Senders that share cores then copy while the root does, and need no second turn.
        if let Some(shm) = self.shm().filter(|it| even && it.segments.oversubscribed) {
            return shm.gather(own, blocks, Some(root)).await;
        }
        if even && self.takes_one(step(), |_| own.len() <= SHORT_BLOCK).await? {
            return Ok(());
        }
        match even && gather::suits_tree(team, own.len()) {
            true => gather::binomial_gather(team, own, blocks, root).await,
            false => {
                gather::linear_gather(team, own, blocks.map(Blocks::by_rank), root)
                    .end(team.call)
                    .await
            }
        }
    }

    /// Only the root has `blocks`. `even` says that all blocks are as long as `own`.
    pub async fn scatter(
        self,
        blocks: Option<&Blocks>,
        own: &Buffer,
        root: usize,
        even: bool,
    ) -> Result<()> {
        let (team, whole) = (self.team, blocks.and_then(Blocks::whole));
        let step = || Scatter {
            blocks: whole.cloned(),
            own: own.clone(),
            root,
        };
        if even && self.takes_one(step(), |_| own.len() <= SHORT_BLOCK).await? {
            return Ok(());
        }
        match even && gather::suits_tree(team, own.len()) {
            true => gather::binomial_scatter(team, blocks, own, root).await,
            false => {
                gather::linear_scatter(team, blocks.map(Blocks::by_rank), own, root)
                    .end(team.call)
                    .await
            }
        }
    }

    pub async fn scan(
        self,
        own: &Buffer,
        result: &Buffer,
        op: &Reduction,
        prefix: Prefix,
    ) -> Result<()> {
        let step = Scan {
            own: own.clone(),
            result: result.clone(),
            op: op.clone(),
            prefix,
        };
        match self
            .takes_one(step, |team| shm::scans_in_one_step(team, own.len()))
            .await?
        {
            true => Ok(()),
            false => scan::by_size(self.team, own, result, op, prefix).await,
        }
    }
}
