//! Barrier, and the collectives that move data to or from a root.

use super::own_block::scatter_is_even;
use super::*;
use crate::bindings::abi::{MPI_PROC_NULL, MPI_ROOT};

/// What a call's `root` makes of this rank.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// The root of an intracommunicator.
    Root,
    /// Sends to or receives from the root, whose rank it holds.
    Member(usize),
    /// The root in an intercommunicator, which passes `MPI_ROOT`.
    InterRoot,
    /// Another rank of that root's group, which passes `MPI_PROC_NULL` and has nothing to do.
    Idle,
}

impl Role {
    #[inline]
    pub(super) fn decode(comm: &Comm, root: c_int) -> Result<Self> {
        match (root as usize, &comm.remote) {
            (rank, None) if rank == comm.rank() => Ok(Self::Root),
            (rank, _) if rank < comm.peers().size() => Ok(Self::Member(rank)),
            (_, Some(_)) if root == MPI_ROOT => Ok(Self::InterRoot),
            (_, Some(_)) if root == MPI_PROC_NULL => Ok(Self::Idle),
            _ => Err(bad_root(comm, root)),
        }
    }
}

#[cold]
fn bad_root(comm: &Comm, root: c_int) -> Error {
    let (label, last) = (comm.label(), comm.peers().size() - 1);
    match comm.remote {
        None => error!(
            Root,
            "the root is {root}, but {label} has ranks 0 to {last}"
        ),
        Some(_) => error!(
            Root,
            "the root is {root}, but the remote group of {label} has ranks 0 to {last}; use one \
             of those, or MPI_ROOT or MPI_PROC_NULL in the root's own group"
        ),
    }
}

collective! {
    Barrier, short: fn MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init(call) {
        Ok((call.kind.into(), Plan::Barrier))
    }
}

collective! {
    Bcast, short: fn MPI_Bcast, MPI_Ibcast, MPI_Bcast_init(
        call, buffer: Address, count: impl Count, datatype: MPI_Datatype, root: c_int
    ) {
        let signature = Signature::from(call.kind);
        let role = Role::decode(call.comm, root)?;
        if let Role::Idle = role {
            return Ok((signature, Plan::SendToRemote(Vec::new())));
        }
        call.check_real(buffer, count.widen() > 0)?;
        call.note_datatype(datatype);
        let data = call.mpi.buffer(buffer, count, datatype)?;
        if let Role::InterRoot = role {
            return Ok((signature, Plan::SendToRemote(vec![data])));
        }
        let root = root as usize;
        Ok((signature.with_bytes(data.len()).with_root(root), Plan::Bcast { data, root }))
    }
}

/// A gather or a scatter. Only a root calls `blocks`, with the number of ranks that it serves.
#[inline(always)]
fn to_or_from_root(
    call: &Decoder,
    own @ (address, count, datatype): (Address, impl Count, MPI_Datatype),
    blocks: impl FnOnce(usize) -> Result<Blocks>,
    root: c_int,
) -> Result<Decoded> {
    let (comm, kind) = (call.comm, call.kind);
    let gathers = matches!(kind, CallKind::Gather | CallKind::Gatherv);
    let (direction, with_remote): (_, fn(_) -> _) = match gathers {
        true => (Send, Plan::ReceiveFromRemote),
        false => (Receive, Plan::SendToRemote),
    };
    let peers = comm.peers().size();
    let (own, blocks, root) = match Role::decode(comm, root)? {
        Role::Member(root) => (
            call.buffer(direction, address, count, datatype)?,
            None,
            root,
        ),
        Role::Root => {
            let mut blocks = blocks(peers)?;
            let own = match gathers {
                true => call.own_contribution(own, &mut blocks)?,
                false => call.own_destination(own, &blocks)?,
            };
            (own, Some(blocks), comm.rank())
        }
        Role::InterRoot => {
            let blocks = blocks(peers)?;
            let blocks = (0..peers).map(|peer| blocks.get(peer));
            return Ok((kind.into(), with_remote(blocks.collect())));
        }
        Role::Idle => return Ok((kind.into(), with_remote(Vec::new()))),
    };
    let even =
        kind == CallKind::Gather || kind == CallKind::Scatter && scatter_is_even(call.mpi, peers);
    let signature = Signature::from(kind).with_root(root);
    let signature = match even {
        true => signature.with_bytes(own.len()),
        false => signature,
    };
    let plan = match gathers {
        true => Plan::Gather {
            own,
            blocks,
            root,
            even,
        },
        false => Plan::Scatter {
            blocks,
            own,
            root,
            even,
        },
    };
    Ok((signature, plan))
}

collective! {
    Gather, short: fn MPI_Gather, MPI_Igather, MPI_Gather_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, recvcount: impl Count, recvtype: MPI_Datatype, root: c_int
    ) {
        let blocks = |peers| call.even_blocks(Receive, recvbuf, recvcount, recvtype, peers);
        to_or_from_root(call, (sendbuf, sendcount, sendtype), blocks, root)
    }
}

collective! {
    Gatherv, round: fn MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, counts: In<impl Count>, displs: In<impl Count>, recvtype: MPI_Datatype,
        root: c_int
    ) {
        let blocks = |peers| call.uneven_blocks(Receive, (recvbuf, counts, displs), recvtype, peers);
        to_or_from_root(call, (sendbuf, sendcount, sendtype), blocks, root)
    }
}

collective! {
    Scatter, short: fn MPI_Scatter, MPI_Iscatter, MPI_Scatter_init(
        call,
        sendbuf: Address, sendcount: impl Count, sendtype: MPI_Datatype,
        recvbuf: Address, recvcount: impl Count, recvtype: MPI_Datatype, root: c_int
    ) {
        let blocks = |peers| call.even_blocks(Send, sendbuf, sendcount, sendtype, peers);
        to_or_from_root(call, (recvbuf, recvcount, recvtype), blocks, root)
    }
}

collective! {
    Scatterv, round: fn MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init(
        call,
        sendbuf: Address, counts: In<impl Count>, displs: In<impl Count>, sendtype: MPI_Datatype,
        recvbuf: Address, recvcount: impl Count, recvtype: MPI_Datatype, root: c_int
    ) {
        let blocks = |peers| call.uneven_blocks(Send, (sendbuf, counts, displs), sendtype, peers);
        to_or_from_root(call, (recvbuf, recvcount, recvtype), blocks, root)
    }
}
