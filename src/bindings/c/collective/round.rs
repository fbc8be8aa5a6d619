//! The blocking and nonblocking collectives that are one [`Round`] of messages, on contiguous data. As
//! in [`short`](super::short), each gives `None`, and has done nothing, unless its arguments are plainly
//! valid.

use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;

use super::super::{Address, Count, In, Mpi};
use super::own_block::allows_spare_room;
use super::short::{End, are_apart, bounds, contiguous, opposite, rank_in};
use crate::bindings::abi::MPI_Datatype;
use crate::coll::{AT_ONCE, CallKind, Collective, Form, Neighbourhood, Outcome, Round, Signature};
use crate::datatype::Buffer;
use crate::objects::comm::Comm;

/// A buffer, with the counts and displacements of its blocks.
pub type Ends<'a, C, D> = (Address, &'a In<C>, &'a In<D>, MPI_Datatype);

/// Gives each peer's block, and the addresses between which they all lie.
type Layout<F> = Option<(F, Range<usize>)>;

/// `place` gives the offset and the length of a peer's block, if those are valid.
#[inline(always)]
fn lay_out<P: Fn(usize) -> Option<[isize; 2]>>(
    address: Address,
    peers: usize,
    place: P,
) -> Layout<impl Fn(usize) -> Buffer + use<P>> {
    let (mut start, mut end) = (isize::MAX, isize::MIN);
    for peer in 0..peers {
        let [offset, len] = place(peer)?;
        (start, end) = (start.min(offset), end.max(offset + len));
    }
    let base = Some(address.pointer().cast::<u8>()).filter(|_| !address.may_be_sentinel())?;
    let bounds = base.addr().checked_add_signed(start)?..base.addr().checked_add_signed(end)?;
    address.note(bounds.start, bounds.len());
    let block = move |peer| {
        let [offset, len] = place(peer).expect("it has been checked");
        // SAFETY: `Address::new` vouches for the memory that the call's own arguments describe.
        unsafe { Buffer::from_raw(base.wrapping_offset(offset), len as usize) }
    };
    Some((block, bounds))
}

/// A displacement and a count, if they are valid and so small that no product with a size overflows.
#[inline(always)]
fn narrow(displacement: impl Count, count: impl Count) -> Option<[isize; 2]> {
    let count = i32::try_from(count.widen()).ok().filter(|&it| it >= 0)?;
    Some([i32::try_from(displacement.widen()).ok()?, count].map(|it| it as isize))
}

/// The blocks of a `v` form.
#[inline(always)]
pub fn blocks<'a, C: Count, D: Count>(
    mpi: &Mpi,
    peers: usize,
    (address, counts, displacements, datatype): Ends<'a, C, D>,
) -> Layout<impl Fn(usize) -> Buffer + use<'a, C, D>> {
    let size = mpi.contiguous_size(datatype)? as isize;
    let (counts, displacements) = (counts.slice(peers).ok()?, displacements.slice(peers).ok()?);
    lay_out(address, peers, move |peer| {
        Some(narrow(displacements[peer], counts[peer])?.map(|it| it * size))
    })
}

/// The blocks of a `w` form, whose displacements are in bytes. An empty one needs no type.
#[inline(always)]
fn typed_blocks<'a, C: Count, D: Count>(
    mpi: &Mpi,
    peers: usize,
    (address, counts, displacements): (Address, &'a In<C>, &'a In<D>),
    datatypes: &In<MPI_Datatype>,
) -> Layout<impl Fn(usize) -> Buffer + use<'a, C, D>> {
    let (counts, displacements) = (counts.slice(peers).ok()?, displacements.slice(peers).ok()?);
    // A callback may run in the middle of a round, and empty the cache of sizes.
    let mut sizes = [0; AT_ONCE + 1];
    for (peer, &datatype) in datatypes.slice(peers).ok()?.iter().enumerate() {
        if counts[peer].widen() != 0 {
            sizes[peer] = mpi.contiguous_size(datatype)? as u32;
        }
    }
    lay_out(address, peers, move |peer| {
        let [offset, count] = narrow(displacements[peer], counts[peer])?;
        Some([offset, count * sizes[peer] as isize])
    })
}

/// Blocks that are all alike, one after another.
#[inline(always)]
fn even_blocks<C: Count>(
    mpi: &Mpi,
    peers: usize,
    end: End<C>,
) -> Layout<impl Fn(usize) -> Buffer + use<C>> {
    let len = contiguous(mpi, end, 1)?.len();
    let whole = contiguous(mpi, end, peers)?;
    let bounds = bounds(&whole);
    Some((move |peer| whole.slice(peer * len, len), bounds))
}

/// A call on an intracommunicator.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub mpi: &'a Mpi,
    pub comm: &'a Rc<Comm>,
    pub form: Form,
}

impl Call<'_> {
    #[inline(always)]
    fn run(
        self,
        (kind, signature): (CallKind, Signature),
        start: impl FnOnce(&Collective) -> Round,
    ) -> Outcome {
        let mut call = Collective::begin(self.comm, signature.in_form(self.form));
        call.accepts_short_messages = allows_spare_room(self.mpi, kind);
        Some(call.audit().and_then(|()| start(&call).end_call(call)))
    }

    /// A gather or a scatter.
    #[inline(always)]
    fn rooted(
        self,
        kind: CallKind,
        own: End<impl Count>,
        all: Ends<impl Count, impl Count>,
        root: c_int,
    ) -> Outcome {
        let Self { mpi, comm, .. } = self;
        let root = rank_in(comm, root)?;
        let (own, blocks) = match root == comm.rank() {
            true => {
                let (blocks, bounds) = blocks(mpi, comm.size(), all)?;
                (opposite(mpi, own, 1, &bounds, blocks(root))?, Some(blocks))
            }
            false => (contiguous(mpi, own, 1)?, None),
        };
        let signature = Signature::from(kind).with_root(root);
        self.run(
            (kind, signature),
            #[inline(always)]
            |call| match kind {
                CallKind::Gatherv => call.gatherv(&own, blocks, root),
                _ => call.scatterv(blocks, &own, root),
            },
        )
    }

    /// The ranks of an all-to-all, unless it is in place or takes more than a round. With
    /// `MPI_IN_PLACE`, the other send arguments may be garbage.
    #[inline(always)]
    fn ranks_of_alltoall(self, sendbuf: Address) -> Option<usize> {
        Some(self.comm.size()).filter(|&ranks| ranks - 1 <= AT_ONCE && !sendbuf.may_be_sentinel())
    }

    #[inline(always)]
    fn alltoall(
        self,
        kind: CallKind,
        (out, sent): (impl Fn(usize) -> Buffer, Range<usize>),
        (into, received): (impl Fn(usize) -> Buffer, Range<usize>),
    ) -> Outcome {
        let rank = self.comm.rank();
        if !are_apart(&sent, &received) || out(rank).len() != into(rank).len() {
            return None;
        }
        self.run(
            (kind, kind.into()),
            #[inline(always)]
            |call| call.alltoallv(out, into),
        )
    }

    #[inline(always)]
    fn among_neighbours(
        self,
        (kind, among): (CallKind, &Neighbourhood),
        (out, sent): (impl Fn(usize) -> Buffer, Range<usize>),
        (into, received): (impl Fn(usize) -> Buffer, Range<usize>),
    ) -> Outcome {
        if !are_apart(&sent, &received) {
            return None;
        }
        self.run(
            (kind, kind.into()),
            #[inline(always)]
            |call| among.exchange(call, out, into),
        )
    }
}

#[inline(always)]
pub fn MPI_Gatherv(
    call: Call,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    counts: In<impl Count>,
    displs: In<impl Count>,
    recvtype: MPI_Datatype,
    root: c_int,
) -> Outcome {
    let all = (recvbuf, &counts, &displs, recvtype);
    call.rooted(CallKind::Gatherv, (sendbuf, sendcount, sendtype), all, root)
}

#[inline(always)]
pub fn MPI_Scatterv(
    call: Call,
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
    call.rooted(CallKind::Scatterv, own, all, root)
}

#[inline(always)]
pub fn MPI_Alltoallv(
    call: Call,
    sendbuf: Address,
    sendcounts: In<impl Count>,
    sdispls: In<impl Count>,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcounts: In<impl Count>,
    rdispls: In<impl Count>,
    recvtype: MPI_Datatype,
) -> Outcome {
    let ranks = call.ranks_of_alltoall(sendbuf)?;
    let out = blocks(call.mpi, ranks, (sendbuf, &sendcounts, &sdispls, sendtype))?;
    let into = blocks(call.mpi, ranks, (recvbuf, &recvcounts, &rdispls, recvtype))?;
    call.alltoall(CallKind::Alltoallv, out, into)
}

#[inline(always)]
pub fn MPI_Alltoallw(
    call: Call,
    sendbuf: Address,
    sendcounts: In<impl Count>,
    sdispls: In<impl Count>,
    sendtypes: In<MPI_Datatype>,
    recvbuf: Address,
    recvcounts: In<impl Count>,
    rdispls: In<impl Count>,
    recvtypes: In<MPI_Datatype>,
) -> Outcome {
    let (mpi, ranks) = (call.mpi, call.ranks_of_alltoall(sendbuf)?);
    let out = typed_blocks(mpi, ranks, (sendbuf, &sendcounts, &sdispls), &sendtypes)?;
    let into = typed_blocks(mpi, ranks, (recvbuf, &recvcounts, &rdispls), &recvtypes)?;
    call.alltoall(CallKind::Alltoallw, out, into)
}

#[inline(always)]
pub fn MPI_Neighbor_allgather(
    call: Call,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcount: impl Count,
    recvtype: MPI_Datatype,
) -> Outcome {
    let among = Neighbourhood::of(call.comm)?;
    let own = contiguous(call.mpi, (sendbuf, sendcount, sendtype), 1)?;
    let into = even_blocks(call.mpi, among.degrees().1, (recvbuf, recvcount, recvtype))?;
    let out = (|_| own.clone(), bounds(&own));
    call.among_neighbours((CallKind::Neighbor_allgather, &among), out, into)
}

#[inline(always)]
pub fn MPI_Neighbor_alltoall(
    call: Call,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcount: impl Count,
    recvtype: MPI_Datatype,
) -> Outcome {
    let among = Neighbourhood::of(call.comm)?;
    let (sends, receives) = among.degrees();
    let out = even_blocks(call.mpi, sends, (sendbuf, sendcount, sendtype))?;
    let into = even_blocks(call.mpi, receives, (recvbuf, recvcount, recvtype))?;
    call.among_neighbours((CallKind::Neighbor_alltoall, &among), out, into)
}

#[inline(always)]
pub fn MPI_Neighbor_alltoallv(
    call: Call,
    sendbuf: Address,
    sendcounts: In<impl Count>,
    sdispls: In<impl Count>,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcounts: In<impl Count>,
    rdispls: In<impl Count>,
    recvtype: MPI_Datatype,
) -> Outcome {
    let (mpi, among) = (call.mpi, Neighbourhood::of(call.comm)?);
    let (sends, receives) = among.degrees();
    let out = blocks(mpi, sends, (sendbuf, &sendcounts, &sdispls, sendtype))?;
    let into = blocks(mpi, receives, (recvbuf, &recvcounts, &rdispls, recvtype))?;
    call.among_neighbours((CallKind::Neighbor_alltoallv, &among), out, into)
}
