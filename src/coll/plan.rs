//! A program's collective call, with its arguments checked, as data that can be run many times.

use std::slice::from_mut;

use super::algorithms::scan::Prefix;
use super::blocks::Blocks;
use super::call::Collective;
use super::inter::InterCollective;
use super::neighbourhood::Neighbourhood;
use super::short::{Outcome, ShortCall};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::op::Reduction;
use crate::progress::PolledBy;

/// `own` is this rank's block or operand. For `MPI_IN_PLACE` it is that rank's part of the other
/// buffer. Arguments that are not significant on this rank are empty or `None`.
///
/// A plan's inputs must not overlap its outputs, unless it [is in place](Plan::is_in_place).
pub enum Plan {
    Barrier,
    Bcast {
        data: Buffer,
        root: usize,
    },
    /// `even` says that all blocks are as long as `own`.
    Gather {
        own: Buffer,
        blocks: Option<Blocks>,
        root: usize,
        even: bool,
    },
    Scatter {
        blocks: Option<Blocks>,
        own: Buffer,
        root: usize,
        even: bool,
    },
    Allgather {
        own: Buffer,
        blocks: Blocks,
    },
    /// Without `out`, what is sent is taken from `into`.
    Alltoall {
        out: Option<Blocks>,
        into: Blocks,
    },
    Reduce(Operands, usize),
    Allreduce(Operands),
    /// Has the length of each rank's result.
    ReduceScatter(Operands, Vec<usize>),
    Scan(Operands, Prefix),
    NeighbourAllgather {
        among: Neighbourhood,
        own: Buffer,
        into: Blocks,
    },
    NeighbourAlltoall {
        among: Neighbourhood,
        out: Blocks,
        into: Blocks,
    },
    /// In the root's group of an intercommunicator: what this rank sends to each of the first ranks
    /// of the other group. Only the root sends anything.
    SendToRemote(Vec<Buffer>),
    /// In the root's group of an intercommunicator: what this rank receives from each of the first
    /// ranks of the other group. Only the root receives anything.
    ReceiveFromRemote(Vec<Buffer>),
    /// Each time it runs, fills the second buffer of each pair from the first, and then runs `plan`,
    /// whose inputs the second buffers are.
    Staged {
        copies: Vec<(Buffer, Buffer)>,
        plan: Box<Plan>,
    },
}

pub struct Operands {
    pub own: Buffer,
    pub result: Buffer,
    pub op: Reduction,
}

impl Plan {
    /// The buffers that it reads and those that it writes, if it has both.
    pub fn inputs_and_outputs(&mut self) -> (&mut [Buffer], &mut [Buffer]) {
        match self {
            Self::Gather {
                own,
                blocks: Some(into),
                ..
            }
            | Self::Allgather { own, blocks: into }
            | Self::NeighbourAllgather { own, into, .. } => (from_mut(own), into.buffers()),
            Self::Scatter {
                blocks: Some(out),
                own,
                ..
            } => (out.buffers(), from_mut(own)),
            Self::Alltoall {
                out: Some(out),
                into,
            }
            | Self::NeighbourAlltoall { out, into, .. } => (out.buffers(), into.buffers()),
            Self::Reduce(operands, _)
            | Self::Allreduce(operands)
            | Self::ReduceScatter(operands, _)
            | Self::Scan(operands, _) => {
                (from_mut(&mut operands.own), from_mut(&mut operands.result))
            }
            Self::Barrier
            | Self::Bcast { .. }
            | Self::Gather { blocks: None, .. }
            | Self::Scatter { blocks: None, .. }
            | Self::Alltoall { out: None, .. }
            | Self::SendToRemote(_)
            | Self::ReceiveFromRemote(_)
            | Self::Staged { .. } => (&mut [], &mut []),
        }
    }

    /// Whether the buffers lie just as `MPI_IN_PLACE` would put them, on `rank` of an
    /// intracommunicator.
    #[inline]
    pub fn is_in_place(&self, rank: usize) -> bool {
        match self {
            Self::Gather {
                own,
                blocks: Some(blocks),
                ..
            }
            | Self::Scatter {
                own,
                blocks: Some(blocks),
                ..
            }
            | Self::Allgather { own, blocks } => own.starts_like(&blocks.get(rank)),
            Self::Reduce(operands, _)
            | Self::Allreduce(operands)
            | Self::ReduceScatter(operands, _)
            | Self::Scan(operands, _) => operands.own.starts_like(&operands.result),
            _ => false,
        }
    }

    /// Which threads may run it. Only the program's own may call its functions.
    pub fn polled_by(&self) -> PolledBy {
        match self {
            Self::Reduce(operands, _)
            | Self::Allreduce(operands)
            | Self::ReduceScatter(operands, _)
            | Self::Scan(operands, _)
                if operands.op.calls_program() =>
            {
                PolledBy::Callers
            }
            Self::Staged { plan, .. } => plan.polled_by(),
            _ => PolledBy::AnyThread,
        }
    }

    /// Whether it has a shared-memory algorithm, and holds up no other call by waiting for the
    /// program. All ranks give the same answer.
    pub(super) fn suits_segments(&self) -> bool {
        match self {
            Self::Barrier | Self::Bcast { .. } | Self::Allgather { .. } => true,
            Self::Gather { even, .. } | Self::Scatter { even, .. } => *even,
            Self::Alltoall { into, .. } => matches!(into, Blocks::Even { .. }),
            Self::Reduce(..) | Self::Allreduce(_) | Self::ReduceScatter(..) | Self::Scan(..) => {
                self.polled_by() == PolledBy::AnyThread
            }
            Self::Staged { plan, .. } => plan.suits_segments(),
            _ => false,
        }
    }

    /// Makes it work from a copy of its inputs, which may then overlap its outputs in any way.
    pub fn stage_inputs(&mut self) -> Result<()> {
        let (inputs, _) = self.inputs_and_outputs();
        let total = inputs
            .iter()
            .map(Buffer::len)
            .fold(0, usize::saturating_add);
        let Some(memory) = Buffer::try_scratch(total, 1) else {
            return Err(error!(
                NoMem,
                "the send and receive buffers lie in the same stretch of memory, and there is no \
                 room for a copy of the {total} bytes to send; use separate buffers"
            ));
        };
        let mut end = 0;
        let stage = |input: &mut Buffer| {
            let copy = memory.slice(end, input.len());
            end += copy.len();
            (std::mem::replace(input, copy.clone()), copy)
        };
        let copies = inputs.iter_mut().map(stage).collect();
        let plan = Box::new(std::mem::replace(self, Self::Barrier));
        *self = Self::Staged { copies, plan };
        Ok(())
    }

    /// Starts it for a persistent `call`, if it is a [`ShortCall`].
    pub fn start_short(&self, call: &Collective) -> Outcome {
        let (short, signature) = (ShortCall::start_of(call)?, call.signature);
        let whole = |blocks: &Blocks| blocks.whole().cloned();
        let buffers = |it: &Operands| [it.own.clone(), it.result.clone()];
        let reduce =
            |it: &Operands, root| short.reduce(signature, buffers(it), it.op.clone(), root);
        let gather =
            |own: &Buffer, blocks, root| short.gather(signature, own.clone(), blocks, root);
        match self {
            Self::Barrier => short.barrier(signature),
            Self::Bcast { data, root } => short.bcast(signature, data.clone(), *root),
            Self::Gather {
                own, blocks, root, ..
            } => gather(own, blocks.clone(), Some(*root)),
            Self::Allgather { own, blocks } => gather(own, Some(blocks.clone()), None),
            Self::Scatter {
                blocks, own, root, ..
            } => short.scatter(
                signature,
                blocks.as_ref().and_then(whole),
                own.clone(),
                *root,
            ),
            Self::Alltoall { out, into } => {
                let buffers = [whole(out.as_ref().unwrap_or(into))?, whole(into)?];
                short.alltoall(signature, buffers, into.len(0))
            }
            Self::Reduce(operands, root) => reduce(operands, Some(*root)),
            Self::Allreduce(operands) => reduce(operands, None),
            Self::Scan(it, prefix) => short.scan(signature, buffers(it), it.op.clone(), *prefix),
            _ => None,
        }
    }

    pub async fn run(&self, call: &Collective) -> Result<()> {
        let plan = match self {
            Self::Staged { copies, plan } => {
                copies
                    .iter()
                    .for_each(|(input, copy)| copy.copy_from(input));
                plan
            }
            _ => self,
        };
        if let Some(inter) = call.inter() {
            return Box::pin(plan.run_between(inter)).await;
        }
        match plan {
            Self::Barrier => call.barrier().await,
            Self::Bcast { data, root } => call.bcast(data, *root).await,
            Self::Gather {
                own,
                blocks,
                root,
                even,
            } => call.gather(own, blocks.as_ref(), *root, *even).await,
            Self::Scatter {
                blocks,
                own,
                root,
                even,
            } => call.scatter(blocks.as_ref(), own, *root, *even).await,
            Self::Allgather { own, blocks } => call.allgather(own, blocks).await,
            Self::Alltoall { out, into } => call.alltoall(out.as_ref(), into).await,
            Self::Reduce(Operands { own, result, op }, root) => {
                call.reduce(own, result, op, *root).await
            }
            Self::Allreduce(Operands { own, result, op }) => call.allreduce(own, result, op).await,
            Self::ReduceScatter(Operands { own, result, op }, lens) => {
                call.reduce_scatter(own, lens, result, op).await
            }
            Self::Scan(Operands { own, result, op }, prefix) => {
                call.scan(own, result, op, *prefix).await
            }
            Self::NeighbourAllgather { among, own, into } => {
                let round = among.exchange(call, |_| own.clone(), into.by_rank());
                round.end(call).await
            }
            Self::NeighbourAlltoall { among, out, into } => {
                let round = among.exchange(call, out.by_rank(), into.by_rank());
                round.end(call).await
            }
            Self::SendToRemote(_) | Self::ReceiveFromRemote(_) => {
                unreachable!("there is no other group")
            }
            Self::Staged { .. } => unreachable!("a plan is staged only once"),
        }
    }

    /// Runs on an intercommunicator, where a `root` is a rank of the other group.
    async fn run_between(&self, call: InterCollective<'_>) -> Result<()> {
        match self {
            Self::Barrier => call.barrier().await,
            Self::Bcast { data, root } => call.bcast(data, *root).await,
            Self::Gather { own, root, .. } => call.remote.send(*root, own).await,
            Self::Scatter { own, root, .. } => call.remote.receive(*root, own).await,
            Self::Allgather { own, blocks } => call.allgather(own, blocks).await,
            Self::Alltoall {
                out: Some(out),
                into,
            } => call.alltoall(out, into).await,
            Self::Reduce(Operands { own, op, .. }, root) => call.reduce(own, op, *root).await,
            Self::Allreduce(Operands { own, result, op }) => call.allreduce(own, result, op).await,
            Self::ReduceScatter(Operands { own, result, op }, lens) => {
                call.reduce_scatter(own, lens, result, op).await
            }
            Self::SendToRemote(out) => {
                call.remote
                    .exchange_many(out.iter().cloned().enumerate(), [])
                    .await
            }
            Self::ReceiveFromRemote(into) => {
                call.remote
                    .exchange_many([], into.iter().cloned().enumerate())
                    .await
            }
            _ => unreachable!("an intercommunicator has no scans, topology or MPI_IN_PLACE"),
        }
    }
}
