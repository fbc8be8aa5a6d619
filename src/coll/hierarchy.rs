//! Hierarchical collectives, in two levels: among the ranks of each node, and among one leader
//! from each. Data then crosses the network once for each node.

use super::algorithms::{LONG_MESSAGE, alltoall};
use super::blocks::Blocks;
use super::node_map::Nodes;
use super::segments::Segments;
use super::selection::Level;
use super::team::Team;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::op::Reduction;

/// Up to this length, an all-to-all's blocks cost less to copy within a node than to send one by one.
const AGGREGATED_BYTES: usize = 4 << 10;

/// A communicator with several nodes, of which some have several ranks, during one call.
#[derive(Clone, Copy)]
pub struct Hierarchy<'a> {
    pub nodes: &'a Nodes,
    /// The number of this rank's node.
    pub node: usize,
    /// All ranks as one level, for calls that cannot go node by node.
    pub whole: Level<'a>,
    pub local: Level<'a>,
    /// `None` unless this rank is its node's leader.
    pub leaders: Option<Level<'a>>,
}

impl<'a> Hierarchy<'a> {
    /// `segments` are those of this rank's node.
    pub fn new(whole: Team<'a>, nodes: &'a Nodes, segments: Option<&'a Segments>) -> Self {
        let (node, local_rank) = nodes.locate(whole.rank);
        let team = Team::new(whole.call, &nodes.local, local_rank);
        let leaders = (local_rank == 0).then(|| Team::new(whole.call, &nodes.leaders, node));
        Self {
            nodes,
            node,
            whole: Level::by_messages(whole),
            local: Level { team, segments },
            leaders: leaders.map(Level::by_messages),
        }
    }

    pub async fn barrier(self) -> Result<()> {
        self.local.barrier().await?;
        if let Some(leaders) = self.leaders {
            leaders.barrier().await?;
        }
        self.local.bcast(&Buffer::empty(), 0).await
    }

    pub async fn bcast(self, data: &Buffer, root: usize) -> Result<()> {
        let (root_node, local_root) = self.nodes.locate(root);
        // A root that is not a leader reaches its leader along with the rest of its node.
        let local_first = root_node == self.node && local_root != 0;
        if local_first {
            self.local.bcast(data, local_root).await?;
        }
        if let Some(leaders) = self.leaders {
            leaders.bcast(data, root_node).await?;
        }
        if !local_first {
            self.local.bcast(data, 0).await?;
        }
        Ok(())
    }

    /// Reducing node by node reorders the operands, unless the nodes are in rank order.
    fn may_reduce_by_node(self, reduction: &Reduction) -> bool {
        self.nodes.in_rank_order || reduction.is_commutative()
    }

    pub async fn allreduce(self, own: &Buffer, result: &Buffer, op: &Reduction) -> Result<()> {
        if !self.may_reduce_by_node(op) {
            return self.whole.reduce(own, result, op, None).await;
        }
        self.local.reduce(own, result, op, Some(0)).await?;
        if let Some(leaders) = self.leaders {
            leaders.reduce(result, result, op, None).await?;
        }
        self.local.bcast(result, 0).await
    }

    pub async fn reduce(
        self,
        own: &Buffer,
        result: &Buffer,
        op: &Reduction,
        root: usize,
    ) -> Result<()> {
        if !self.may_reduce_by_node(op) {
            return self.whole.reduce(own, result, op, Some(root)).await;
        }
        let (root_node, local_root) = self.nodes.locate(root);
        let is_root = self.whole.team.rank == root;
        let Some(leaders) = self.leaders else {
            self.local
                .reduce(own, &Buffer::empty(), op, Some(0))
                .await?;
            if is_root {
                self.local.team.receive(0, result).await?;
            }
            return Ok(());
        };
        let partial = match is_root {
            true => result.clone(),
            false => Buffer::scratch(own.len()),
        };
        self.local.reduce(own, &partial, op, Some(0)).await?;
        leaders
            .reduce(&partial, &partial, op, Some(root_node))
            .await?;
        if root_node == self.node && !is_root {
            self.local.team.send(local_root, &partial).await?;
        }
        Ok(())
    }

    pub async fn allgather(self, own: &Buffer, blocks: &Blocks) -> Result<()> {
        let (nodes, size) = (self.nodes, self.whole.team.size);
        // Long blocks go round a ring, which enters each node once if the nodes are in rank order.
        if nodes.in_rank_order && blocks.total() >= size * LONG_MESSAGE {
            return self.whole.allgather(own, blocks).await;
        }
        let lens = |node| nodes.ranks_on(node).map(|rank| blocks.len(rank));
        let packed = Buffer::scratch(blocks.total());
        let node_lens = (0..nodes.leaders.size()).map(|node| lens(node).sum());
        let by_node = Blocks::cut(&packed, node_lens);
        let local_blocks = by_node.get(self.node);

        let by_rank = Blocks::cut(&local_blocks, lens(self.node));
        self.local.allgather(own, &by_rank).await?;
        if let Some(leaders) = self.leaders {
            leaders.allgather(&local_blocks, &by_node).await?;
        }
        self.local.bcast(&packed, 0).await?;
        blocks.unpack(nodes.ranks_of(0..nodes.leaders.size()), &packed);
        Ok(())
    }

    pub async fn alltoall(self, out: Option<&Blocks>, into: &Blocks) -> Result<()> {
        let (nodes, size) = (self.nodes.leaders.size(), self.whole.team.size);
        // Among many small nodes, a rank's log n messages in Bruck's algorithm are fewer still.
        let prefers_bruck =
            |len| alltoall::suits_bruck(size, len) && nodes.pow(2) / size > size.ilog2() as usize;
        match *into {
            Blocks::Even { len, .. }
                if (1..=AGGREGATED_BYTES).contains(&len) && !prefers_bruck(len) =>
            {
                (self.aggregated_alltoall(out.unwrap_or(into), into, len)).await
            }
            _ => self.whole.alltoall(out, into).await,
        }
    }

    /// One message goes from each node to each other. A node's ranks share the work of a leader: each
    /// *serves* some nodes, by collecting the blocks for them and handing out the blocks from them.
    async fn aggregated_alltoall(self, out: &Blocks, into: &Blocks, len: usize) -> Result<()> {
        let (nodes, whole, local) = (self.nodes, self.whole.team, self.local.team);
        let nodes_of = |server| (server..nodes.leaders.size()).step_by(local.size);
        let width_of = |server| nodes_of(server).map(|node| nodes.size_of(node)).sum();
        let ranks = || {
            let served = (0..local.size).flat_map(nodes_of);
            served.flat_map(|node| nodes.ranks_on(node))
        };
        let own = Buffer::scratch(whole.size * len);
        let by_server = Blocks::cut(&own, (0..local.size).map(|it| width_of(it) * len));

        // `table` has a row for each local rank, and a column for each rank that this one serves.
        let width: usize = width_of(local.rank);
        let [table, leaving, arriving] =
            [(); 3].map(|()| Buffer::scratch(local.size * width * len));
        let rows = Blocks::cut(&table, (0..local.size).map(|_| width * len));
        let cells = Blocks::Even { whole: table, len };
        out.pack(ranks(), &own);
        alltoall::direct(local, &by_server, &rows).await?;

        // A message is ordered by receiver, and then by sender.
        let column = |column| (0..local.size).map(move |row| row * width + column);
        cells.pack((0..width).flat_map(column), &leaving);
        let served = || nodes_of(local.rank);
        let lens = || served().map(|node| nodes.size_of(node) * local.size * len);
        let [sent, received] = [&leaving, &arriving].map(|it| Blocks::cut(it, lens()));
        let partner = |node| nodes.ranks_on(node).nth(self.node % nodes.size_of(node));
        let partners = || served().filter_map(partner).enumerate();
        let sends = partners().map(|(at, rank)| (rank, sent.get(at)));
        let receives = partners().map(|(at, rank)| (rank, received.get(at)));
        whole.exchange_many(sends, receives).await?;
        let mut first = 0;
        for (at, senders) in served().map(|node| nodes.size_of(node)).enumerate() {
            let part_of = |row| row * width + first..row * width + first + senders;
            cells.unpack((0..local.size).flat_map(part_of), &received.get(at));
            first += senders;
        }

        alltoall::direct(local, &rows, &by_server).await?;
        into.unpack(ranks(), &own);
        Ok(())
    }
}
