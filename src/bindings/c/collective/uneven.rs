//! The `v` forms that go by messages, on contiguous data. As in [`short`](super::short), each gives
//! `None`, and has done nothing, unless its arguments are plainly valid.
//!
//! They read the program's arrays of counts as they go, so they are only for blocking calls.

use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;

use super::super::{Address, Count, In, Mpi};
use super::own_block::allows_spare_room;
use super::short::{End, are_apart, contiguous, opposite, rank_in};
use crate::bindings::abi::MPI_Datatype;
use crate::coll::{CallKind, Collective, Outcome, Signature};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::Comm;
use crate::pt2pt::Request;

/// A buffer, with the counts and displacements of its blocks.
pub type Ends<'a, C, D> = (Address, &'a In<C>, &'a In<D>, MPI_Datatype);

/// Gives each rank's block, and the addresses between which they all lie.
#[inline(always)]
pub fn blocks<'a, C: Count, D: Count>(
    mpi: &Mpi,
    comm: &Comm,
    (address, counts, displacements, datatype): Ends<'a, C, D>,
) -> Option<(impl Fn(usize) -> Buffer + use<'a, C, D>, Range<usize>)> {
    let size = mpi.contiguous_size(datatype)? as isize;
    let (counts, displacements) = (
        counts.slice(comm.size()).ok()?,
        displacements.slice(comm.size()).ok()?,
    );
    let (mut start, mut end) = (isize::MAX, isize::MIN);
    for (count, displacement) in counts.iter().zip(displacements) {
        // With these limits nothing overflows.
        let count = i32::try_from(count.widen()).ok().filter(|&it| it >= 0)? as isize;
        let first = i32::try_from(displacement.widen()).ok()? as isize;
        (start, end) = (start.min(first * size), end.max((first + count) * size));
    }
    let base = Some(address.pointer().cast::<u8>()).filter(|_| !address.may_be_sentinel())?;
    let bounds = base.addr().checked_add_signed(start)?..base.addr().checked_add_signed(end)?;
    address.note(bounds.start, bounds.len());
    let block = move |rank: usize| {
        let [first, count] =
            [displacements[rank].widen(), counts[rank].widen()].map(|it| it as isize * size);
        // SAFETY: `Address::new` vouches for the memory that the call's own arguments describe.
        unsafe { Buffer::from_raw(base.wrapping_offset(first), count as usize) }
    };
    Some((block, bounds))
}

#[inline(always)]
fn run(
    mpi: &Mpi,
    comm: &Rc<Comm>,
    (kind, signature): (CallKind, Signature),
    work: impl AsyncFnOnce(&Collective) -> Result<()>,
) -> Outcome {
    let mut call = Collective::begin(comm, signature);
    call.accepts_short_messages = allows_spare_room(mpi, kind);
    comm.engine.note_fast_path();
    let done = call
        .audit()
        .and_then(|()| comm.engine.block_on(work(&call)));
    Some(done.map(|()| Request::DONE))
}

/// A gather or a scatter.
#[inline(always)]
fn rooted(
    mpi: &Mpi,
    comm: &Rc<Comm>,
    kind: CallKind,
    own: End<impl Count>,
    all: Ends<impl Count, impl Count>,
    root: c_int,
) -> Outcome {
    let root = rank_in(comm, root)?;
    let (own, blocks) = match root == comm.rank() {
        true => {
            let (blocks, bounds) = blocks(mpi, comm, all)?;
            (opposite(mpi, own, 1, &bounds, blocks(root))?, Some(blocks))
        }
        false => (contiguous(mpi, own, 1)?, None),
    };
    let signature = Signature::from(kind).with_root(root);
    run(mpi, comm, (kind, signature), async |call| match kind {
        CallKind::Gatherv => call.gatherv(&own, blocks, root).await,
        _ => call.scatterv(blocks, &own, root).await,
    })
}

#[inline(always)]
pub fn MPI_Gatherv(
    mpi: &Mpi,
    comm: &Rc<Comm>,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    counts: In<impl Count>,
    displs: In<impl Count>,
    recvtype: MPI_Datatype,
    root: c_int,
) -> Outcome {
    let (own, all) = (
        (sendbuf, sendcount, sendtype),
        (recvbuf, &counts, &displs, recvtype),
    );
    rooted(mpi, comm, CallKind::Gatherv, own, all, root)
}

#[inline(always)]
pub fn MPI_Scatterv(
    mpi: &Mpi,
    comm: &Rc<Comm>,
    sendbuf: Address,
    counts: In<impl Count>,
    displs: In<impl Count>,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcount: impl Count,
    recvtype: MPI_Datatype,
    root: c_int,
) -> Outcome {
    let (all, own) = (
        (sendbuf, &counts, &displs, sendtype),
        (recvbuf, recvcount, recvtype),
    );
    rooted(mpi, comm, CallKind::Scatterv, own, all, root)
}

#[inline(always)]
pub fn MPI_Alltoallv(
    mpi: &Mpi,
    comm: &Rc<Comm>,
    sendbuf: Address,
    sendcounts: In<impl Count>,
    sdispls: In<impl Count>,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcounts: In<impl Count>,
    rdispls: In<impl Count>,
    recvtype: MPI_Datatype,
) -> Outcome {
    // With `MPI_IN_PLACE`, the other send arguments may be garbage.
    if sendbuf.may_be_sentinel() {
        return None;
    }
    let (out, sent) = blocks(mpi, comm, (sendbuf, &sendcounts, &sdispls, sendtype))?;
    let (into, received) = blocks(mpi, comm, (recvbuf, &recvcounts, &rdispls, recvtype))?;
    if !are_apart(&sent, &received) || out(comm.rank()).len() != into(comm.rank()).len() {
        return None;
    }
    let kind = CallKind::Alltoallv;
    run(mpi, comm, (kind, kind.into()), async |call| {
        call.alltoallv(out, into).await
    })
}
