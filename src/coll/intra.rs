//! The collectives of an intracommunicator. On an intercommunicator these act on the local group.
//!
//! To work in place, pass the memory that is to hold a rank's own data as that data.

#![allow(
    clippy::manual_async_fn,
    reason = "`#[inline]` on an `async fn` does not reach its body"
)]

use super::algorithms::scan::Prefix;
use super::algorithms::{LONG_MESSAGE, alltoall, gather};
use super::blocks::Blocks;
use super::call::Collective;
use super::hierarchy::Hierarchy;
use super::node_map::{NodeMap, Nodes};
use super::round::Round;
use super::segments::Segments;
use super::selection::Level;
use super::series::Series;
use super::shm::{self, SHORT_BLOCK, ShmTeam};
use super::signature::Form;
use super::steps::Reduce;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::op::Reduction;

impl Collective {
    /// The segments of this node's ranks, if this call may use them and they can have them.
    fn segments(&self) -> impl Future<Output = Result<Option<&Segments>>> {
        #[inline(always)]
        async move {
            let Some(series) = self.series() else {
                return Ok(None);
            };
            if series.segments().is_none() {
                self.try_for_segments(series).await?;
            }
            Ok(series.segments())
        }
    }

    /// The communicator's nodes, if a call goes node by node.
    #[inline(always)]
    fn nodes(&self) -> Option<&Nodes> {
        match &self.state.node_map {
            NodeMap::Hierarchical(nodes) => Some(nodes),
            NodeMap::OneNode | NodeMap::OneRankPerNode => None,
        }
    }

    #[inline(always)]
    fn level<'a>(&'a self, segments: Option<&'a Segments>) -> Level<'a> {
        let team = self.team();
        Level { team, segments }
    }

    /// All ranks as one level, for a collective that does not go node by node. It has no segments
    /// unless all blocks are `even`.
    ///
    /// Acquiring segments waits for every rank, and programs count on a short gather or scatter not
    /// doing that. So a blocking call uses only those that an earlier one has acquired.
    #[inline(always)]
    async fn flat_level(&self, even: bool) -> Result<Level<'_>> {
        Ok(self.level(match self.signature.form() {
            _ if !even || self.nodes().is_some() => None,
            Form::Blocking => self.series().and_then(Series::segments),
            Form::Nonblocking | Form::Persistent => self.segments().await?,
        }))
    }

    async fn try_for_segments(&self, series: &Series) -> Result<()> {
        let whole = self.team();
        let local = match &self.state.node_map {
            NodeMap::OneNode => whole,
            NodeMap::OneRankPerNode => return Ok(()),
            NodeMap::Hierarchical(nodes) => Hierarchy::new(whole, nodes, None).local.team,
        };
        if local.size > 1
            && series.should_try_for_segments()
            && let Some(segments) = Box::pin(shm::acquire_segments(local, series.log())).await?
        {
            series.adopt(segments);
        }
        Ok(())
    }

    pub fn barrier(&self) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            let segments = self.segments().await?;
            match self.nodes() {
                None => self.level(segments).barrier().await,
                Some(nodes) => Hierarchy::new(self.team(), nodes, segments).barrier().await,
            }
        }
    }

    pub fn bcast(&self, data: &Buffer, root: usize) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            let segments = self.segments().await?;
            match self.nodes() {
                None => self.level(segments).bcast(data, root).await,
                Some(nodes) => {
                    Hierarchy::new(self.team(), nodes, segments)
                        .bcast(data, root)
                        .await
                }
            }
        }
    }

    /// `result` is significant only at the root.
    pub(super) fn reduce(
        &self,
        own: &Buffer,
        result: &Buffer,
        op: &Reduction,
        root: usize,
    ) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            let segments = self.segments().await?;
            match self.nodes() {
                None => {
                    self.level(segments)
                        .reduce(own, result, op, Some(root))
                        .await
                }
                Some(nodes) => {
                    Hierarchy::new(self.team(), nodes, segments)
                        .reduce(own, result, op, root)
                        .await
                }
            }
        }
    }

    pub(super) fn allreduce(
        &self,
        own: &Buffer,
        result: &Buffer,
        op: &Reduction,
    ) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            let segments = self.segments().await?;
            match self.nodes() {
                None => self.level(segments).reduce(own, result, op, None).await,
                Some(nodes) => {
                    Hierarchy::new(self.team(), nodes, segments)
                        .allreduce(own, result, op)
                        .await
                }
            }
        }
    }

    pub(super) fn allgather(
        &self,
        own: &Buffer,
        blocks: &Blocks,
    ) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            let segments = self.segments().await?;
            match self.nodes() {
                None => self.level(segments).allgather(own, blocks).await,
                Some(nodes) => {
                    Hierarchy::new(self.team(), nodes, segments)
                        .allgather(own, blocks)
                        .await
                }
            }
        }
    }

    /// Without `out`, what is sent is taken from `into`.
    pub(super) fn alltoall(
        &self,
        out: Option<&Blocks>,
        into: &Blocks,
    ) -> impl Future<Output = Result<()>> {
        #[inline(always)]
        async move {
            if let Blocks::Uneven(_) = into {
                return alltoall::by_size(self.team(), out, into).await;
            }
            let segments = self.segments().await?;
            match self.nodes() {
                None => self.level(segments).alltoall(out, into).await,
                Some(nodes) => {
                    Box::pin(Hierarchy::new(self.team(), nodes, segments).alltoall(out, into)).await
                }
            }
        }
    }

    /// Only the root has `blocks`. `even` says that all blocks are as long as `own`.
    pub(super) async fn gather(
        &self,
        own: &Buffer,
        blocks: Option<&Blocks>,
        root: usize,
        even: bool,
    ) -> Result<()> {
        self.flat_level(even)
            .await?
            .gather(own, blocks, root, even)
            .await
    }

    /// Only the root has `blocks`. `even` says that all blocks are as long as `own`.
    pub(super) async fn scatter(
        &self,
        blocks: Option<&Blocks>,
        own: &Buffer,
        root: usize,
        even: bool,
    ) -> Result<()> {
        self.flat_level(even)
            .await?
            .scatter(blocks, own, root, even)
            .await
    }

    /// Starts a [`Collective::gather`] of uneven blocks, which are given by rank.
    #[inline(always)]
    pub fn gatherv(
        &self,
        own: &Buffer,
        blocks: Option<impl Fn(usize) -> Buffer>,
        root: usize,
    ) -> Round {
        gather::linear_gather(self.team(), own, blocks, root)
    }

    /// The same for [`Collective::scatter`].
    #[inline(always)]
    pub fn scatterv(
        &self,
        blocks: Option<impl Fn(usize) -> Buffer>,
        own: &Buffer,
        root: usize,
    ) -> Round {
        gather::linear_scatter(self.team(), blocks, own, root)
    }

    /// The same for [`Collective::alltoall`], with up to [`alltoall::AT_ONCE`] peers.
    #[inline(always)]
    pub fn alltoallv(
        &self,
        out: impl Fn(usize) -> Buffer,
        into: impl Fn(usize) -> Buffer,
    ) -> Round {
        alltoall::direct_round(self.team(), 1, out, into, false)
    }

    pub(super) async fn scan(
        &self,
        own: &Buffer,
        result: &Buffer,
        op: &Reduction,
        prefix: Prefix,
    ) -> Result<()> {
        self.flat_level(true)
            .await?
            .scan(own, result, op, prefix)
            .await
    }

    /// Rank r receives the next `lens[r]` bytes of the reduction of `own`, which `result` may overlap.
    pub(super) async fn reduce_scatter(
        &self,
        own: &Buffer,
        lens: &[usize],
        result: &Buffer,
        op: &Reduction,
    ) -> Result<()> {
        let team = self.team();
        if team.size > 1 && own.len() >= team.size * LONG_MESSAGE {
            let blocks = Blocks::cut(own, lens.iter().copied());
            let segments = self.segments().await?.filter(|_| self.nodes().is_none());
            return self
                .level(segments)
                .reduce_scatter(&blocks, result, op)
                .await;
        }
        let first = lens[..team.rank].iter().sum();
        if let Some(segments) = self.series().and_then(Series::segments)
            && self.nodes().is_none()
            && own.len() <= SHORT_BLOCK * team.size
        {
            let whole = Reduce::new([own.clone(), result.clone()], op.clone(), None);
            let step = Reduce { first, ..whole };
            return ShmTeam { team, segments }.take(step).await;
        }
        let whole = Buffer::scratch(own.len());
        self.allreduce(own, &whole, op).await?;
        result.copy_from(&whole.slice(first, result.len()));
        Ok(())
    }
}
