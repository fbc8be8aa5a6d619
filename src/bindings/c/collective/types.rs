//! `--check`: whether both ends of each block of a collective name the same types (MPI §6.1).
//!
//! The ranks exchange type notes before the call itself runs. That also makes every collective wait
//! for all ranks, as the standard allows, so a program that relies on one not waiting deadlocks.

use super::buffers::{Decoder, Direction};
use crate::bindings::c::call::with_state;
use crate::coll::{Blocks, CallKind, Collective, Neighbourhood, Operands, Plan};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::instrument::{self, CallSite, type_note};
use crate::transport::PeerId;

const NOTE_BYTES: usize = size_of::<u64>();

/// The note of a block that is empty, or that is not sent at all. No other note is 0.
const NO_DATA: u64 = 0;

pub struct TypeCheck {
    /// Fills `received` with the note of each block that comes to this rank.
    exchange: Plan,
    received: Buffer,
    /// Who sends each block, and the note that it should have.
    expected: Vec<(Option<PeerId>, u64)>,
    call_site: CallSite,
}

/// The bytes that `plan` sends to its peer number `peer`, and those that it receives from it.
fn amounts(plan: &Plan, kind: CallKind, own_rank: Option<usize>, peer: usize) -> [usize; 2] {
    let block = |blocks: &Blocks| match blocks {
        Blocks::Uneven(blocks) => blocks.get(peer).map_or(0, Buffer::len),
        Blocks::Even { len, .. } => *len,
    };
    let only_if = |is_so: bool, bytes: usize| if is_so { bytes } else { 0 };
    let at_root = |blocks: &Option<Blocks>| blocks.as_ref().map_or(0, block);
    // Where all ranks must name the same types, one is the measure of the others.
    match plan {
        Plan::Bcast { data, root } => [data.len(), only_if(peer == *root, data.len())],
        Plan::Gather { own, blocks, .. } => [own.len(), at_root(blocks)],
        Plan::Scatter {
            blocks, own, root, ..
        } => [at_root(blocks), only_if(peer == *root, own.len())],
        Plan::Allgather { own, blocks: into } | Plan::NeighbourAllgather { own, into, .. } => {
            [own.len(), block(into)]
        }
        Plan::Alltoall { out, into } => [block(out.as_ref().unwrap_or(into)), block(into)],
        Plan::NeighbourAlltoall { out, into, .. } => [block(out), block(into)],
        Plan::Reduce(Operands { own, .. }, root) => {
            [own.len(), only_if(own_rank == Some(*root), own.len())]
        }
        Plan::Allreduce(Operands { own, .. })
        | Plan::ReduceScatter(Operands { own, .. }, _)
        | Plan::Scan(Operands { own, .. }, _) => [own.len(), only_if(peer == 0, own.len())],
        Plan::SendToRemote(out) => {
            let block = if kind == CallKind::Bcast { 0 } else { peer };
            [out.get(block).map_or(0, Buffer::len), 0]
        }
        Plan::ReceiveFromRemote(into) => [0, into.get(peer).map_or(0, Buffer::len)],
        Plan::Staged { plan, .. } => amounts(plan, kind, own_rank, peer),
        Plan::Barrier => [0, 0],
    }
}

impl TypeCheck {
    /// None unless `--check` is on and the call has data.
    #[inline]
    pub fn new(decoder: &Decoder, plan: &Plan) -> Option<Box<Self>> {
        match instrument::is_checking(decoder.mpi) && decoder.kind != CallKind::Barrier {
            true => Self::of(decoder, plan).map(Box::new),
            false => None,
        }
    }

    #[cold]
    fn of(decoder: &Decoder, plan: &Plan) -> Option<Self> {
        use CallKind::*;
        let (comm, kind) = (decoder.comm, decoder.kind);
        // Another job may not be under `--check`, and would then not take part.
        if comm.spans_jobs() {
            return None;
        }
        let own_rank = comm.remote.is_none().then(|| comm.rank());
        let note = |direction: Direction, peer: usize| {
            let bytes = amounts(plan, kind, own_rank, peer)[direction as usize];
            let datatype = || decoder.datatype_of(direction, peer);
            match (bytes > 0).then(datatype).flatten() {
                Some(datatype) => type_note::of(&datatype, bytes),
                None => NO_DATA,
            }
        };
        let among = match kind {
            Neighbor_allgather | Neighbor_allgatherv | Neighbor_alltoall | Neighbor_alltoallv
            | Neighbor_alltoallw => Some(Neighbourhood::of(comm)?),
            _ => None,
        };
        let peers = comm.peers().size();
        let (sources, destinations) = match &among {
            Some(Neighbourhood { neighbours, .. }) => {
                (neighbours.sources.clone(), neighbours.destinations.len())
            }
            None => ((0..peers).map(Some).collect(), peers),
        };
        let blocks = |whole| Blocks::Even {
            whole,
            len: NOTE_BYTES,
        };
        let notes_for = |peers| {
            let notes = (0..peers).map(|peer| note(Direction::Send, peer));
            Buffer::from_vec(notes.flat_map(u64::to_ne_bytes).collect())
        };
        let received = Buffer::from_vec(vec![0; sources.len() * NOTE_BYTES]);
        let into = blocks(received.clone());
        let exchange = match among {
            Some(among) => Plan::NeighbourAlltoall {
                among,
                out: blocks(notes_for(destinations)),
                into,
            },
            None if matches!(kind, Scatterv | Alltoallv | Alltoallw) => Plan::Alltoall {
                out: Some(blocks(notes_for(destinations))),
                into,
            },
            None => Plan::Allgather {
                own: notes_for(1),
                blocks: into,
            },
        };
        let expect = |(block, source): (usize, Option<usize>)| {
            let source = source.map(|source| comm.world_rank_of(source));
            (source, note(Direction::Receive, block))
        };
        Some(Self {
            exchange,
            received,
            expected: sources.into_iter().enumerate().map(expect).collect(),
            call_site: instrument::call_site(),
        })
    }

    /// Runs `plan`, with the check if there is one. Blocks that differ in size fail by themselves.
    pub async fn run(check: &Option<Box<Self>>, plan: &Plan, call: &Collective) -> Result<()> {
        if let Some(check) = check {
            Box::pin(check.exchange.run(call)).await?;
        }
        plan.run(call).await?;
        if let Some(check) = check {
            check.compare();
        }
        Ok(())
    }

    fn compare(&self) {
        let received = self.received.to_vec();
        for (&(source, expected), sent) in self.expected.iter().zip(received.as_chunks().0) {
            let sent = u64::from_ne_bytes(*sent);
            if let Some(source) = source
                && sent != NO_DATA
                && expected != NO_DATA
                && type_note::differ(sent, expected)
            {
                let [sent, expected] = type_note::names(sent, expected);
                let text = format!("has {expected}, but rank {source} gives it {sent}");
                let hint = "all ranks of a collective must name the same types, in the same order";
                return with_state(|mpi| mpi.instruments.report(&self.call_site, &text, hint));
            }
        }
    }
}
