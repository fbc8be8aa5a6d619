//! The blocking and nonblocking collectives on short, contiguous data, which need little decoding.
//!
//! Each gives `None`, and has done nothing, unless its arguments are plainly valid and it is a
//! [`ShortCall`]. The full decoding then follows, and finds any error.

use std::ffi::c_int;
use std::ops::Range;

use super::super::buffer_args::BufferArgs;
use super::super::{Address, Count, In, Mpi};
use super::own_block::scatter_is_even;
use super::round;
use crate::bindings::abi::{MPI_Datatype, MPI_Op};
use crate::coll::{Blocks, CallKind, Outcome, Prefix, ShortCall, Signature};
use crate::datatype::Buffer;
use crate::objects::comm::Comm;
use crate::objects::op::Reduction;

/// One end of a call: its buffer, with the count and the datatype of a block.
pub type End<C> = (Address, C, MPI_Datatype);

/// The data of this many blocks, unless it is empty.
#[inline(always)]
pub fn contiguous(
    mpi: &Mpi,
    (address, count, datatype): End<impl Count>,
    blocks: usize,
) -> Option<Buffer> {
    mpi.contiguous_size(datatype)?;
    let args = BufferArgs::new(
        mpi,
        address,
        count.widen().checked_mul(blocks as i64)?,
        datatype,
    );
    args.contiguous_len().filter(|&len| len > 0)?;
    args.decode(mpi, true).ok()
}

#[inline(always)]
pub fn bounds(data: &Buffer) -> Range<usize> {
    let start = data.as_contiguous().map_or(0, |start| start.addr());
    start..start + data.len()
}

#[inline(always)]
pub fn are_apart(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.end <= other.start || other.end <= one.start
}

/// The data of `end`, if it is as long as `in_place` and lies apart from `other`. For `MPI_IN_PLACE`
/// it is `in_place`.
#[inline(always)]
pub fn opposite(
    mpi: &Mpi,
    end: End<impl Count>,
    blocks: usize,
    other: &Range<usize>,
    in_place: Buffer,
) -> Option<Buffer> {
    if end.0.is_in_place() {
        return Some(in_place);
    }
    let data = contiguous(mpi, end, blocks)?;
    (are_apart(&bounds(&data), other) && data.len() == in_place.len()).then_some(data)
}

/// A rank's own block and those of all ranks, at a rank that has both.
#[inline(always)]
fn own_and_all(
    mpi: &Mpi,
    comm: &Comm,
    own: End<impl Count>,
    all: End<impl Count>,
) -> Option<(Buffer, Buffer)> {
    let len = contiguous(mpi, all, 1)?.len();
    let all = contiguous(mpi, all, comm.size())?;
    Some((
        opposite(
            mpi,
            own,
            1,
            &bounds(&all),
            all.slice(comm.rank() * len, len),
        )?,
        all,
    ))
}

/// The same in a call with a root, where the other ranks have only their own.
#[inline(always)]
fn rooted(
    mpi: &Mpi,
    comm: &Comm,
    own: End<impl Count>,
    all: End<impl Count>,
    root: usize,
) -> Option<(Buffer, Option<Buffer>)> {
    match root == comm.rank() {
        true => own_and_all(mpi, comm, own, all).map(|(own, all)| (own, Some(all))),
        false => Some((contiguous(mpi, own, 1)?, None)),
    }
}

#[inline(always)]
pub fn rank_in(comm: &Comm, rank: c_int) -> Option<usize> {
    Some(rank as usize).filter(|&rank| rank < comm.size())
}

#[inline(always)]
fn signature(kind: CallKind, block: &Buffer) -> Signature {
    Signature::from(kind).with_bytes(block.len())
}

#[inline(always)]
pub fn MPI_Barrier(_: &Mpi, call: ShortCall) -> Outcome {
    call.barrier(CallKind::Barrier.into())
}

#[inline(always)]
pub fn MPI_Bcast(
    mpi: &Mpi,
    call: ShortCall,
    buffer: Address,
    count: impl Count,
    datatype: MPI_Datatype,
    root: c_int,
) -> Outcome {
    let (data, root) = (
        contiguous(mpi, (buffer, count, datatype), 1)?,
        rank_in(call.comm, root)?,
    );
    let signature = signature(CallKind::Bcast, &data).with_root(root);
    call.bcast(signature, data, root)
}

#[inline(always)]
pub fn MPI_Gather(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcount: impl Count,
    recvtype: MPI_Datatype,
    root: c_int,
) -> Outcome {
    let (send, receive) = (
        (sendbuf, sendcount, sendtype),
        (recvbuf, recvcount, recvtype),
    );
    let root = rank_in(call.comm, root)?;
    let (own, all) = rooted(mpi, call.comm, send, receive, root)?;
    let signature = signature(CallKind::Gather, &own).with_root(root);
    let len = own.len();
    let blocks = all.map(|whole| Blocks::Even { whole, len });
    call.gather(signature, own, blocks, Some(root))
}

#[inline(always)]
pub fn MPI_Scatter(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcount: impl Count,
    recvtype: MPI_Datatype,
    root: c_int,
) -> Outcome {
    let (send, receive) = (
        (sendbuf, sendcount, sendtype),
        (recvbuf, recvcount, recvtype),
    );
    let root = rank_in(call.comm, root).filter(|_| scatter_is_even(mpi, call.comm.size()))?;
    let (own, all) = rooted(mpi, call.comm, receive, send, root)?;
    let signature = signature(CallKind::Scatter, &own).with_root(root);
    call.scatter(signature, all, own, root)
}

#[inline(always)]
pub fn MPI_Allgather(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcount: impl Count,
    recvtype: MPI_Datatype,
) -> Outcome {
    let (send, receive) = (
        (sendbuf, sendcount, sendtype),
        (recvbuf, recvcount, recvtype),
    );
    let (own, all) = own_and_all(mpi, call.comm, send, receive)?;
    let blocks = Blocks::Even {
        whole: all,
        len: own.len(),
    };
    call.gather(
        signature(CallKind::Allgather, &own),
        own,
        Some(blocks),
        None,
    )
}

#[inline(always)]
pub fn MPI_Allgatherv(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    counts: In<impl Count>,
    displs: In<impl Count>,
    recvtype: MPI_Datatype,
) -> Outcome {
    let (comm, send) = (call.comm, (sendbuf, sendcount, sendtype));
    let (block, bounds) = round::blocks(mpi, comm.size(), (recvbuf, &counts, &displs, recvtype))?;
    let own = opposite(mpi, send, 1, &bounds, block(comm.rank()))?;
    let blocks = Blocks::Uneven((0..comm.size()).map(block).collect());
    let signature = Signature::from(CallKind::Allgatherv).with_bytes(blocks.total());
    call.gather(signature, own, Some(blocks), None)
}

#[inline(always)]
pub fn MPI_Alltoall(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    sendcount: impl Count,
    sendtype: MPI_Datatype,
    recvbuf: Address,
    recvcount: impl Count,
    recvtype: MPI_Datatype,
) -> Outcome {
    let (send, receive) = (
        (sendbuf, sendcount, sendtype),
        (recvbuf, recvcount, recvtype),
    );
    let block = contiguous(mpi, receive, 1)?;
    let into = contiguous(mpi, receive, call.comm.size())?;
    let out = opposite(mpi, send, call.comm.size(), &bounds(&into), into.clone())?;
    call.alltoall(
        signature(CallKind::Alltoall, &block),
        [out, into],
        block.len(),
    )
}

/// The arguments of a predefined operation on a predefined datatype.
struct Operands {
    own: Buffer,
    result: Buffer,
    op: Reduction,
    signature: Signature,
}

impl Operands {
    /// `recvbuf` is `None` at a rank that has no result.
    #[inline(always)]
    fn decode(
        mpi: &Mpi,
        kind: CallKind,
        send @ (_, count, datatype): End<impl Count>,
        recvbuf: Option<Address>,
        op: MPI_Op,
    ) -> Option<Self> {
        let (own, result) = match recvbuf {
            Some(recvbuf) => {
                let result = contiguous(mpi, (recvbuf, count, datatype), 1)?;
                (
                    opposite(mpi, send, 1, &bounds(&result), result.clone())?,
                    result,
                )
            }
            None => (contiguous(mpi, send, 1)?, Buffer::empty()),
        };
        let op = mpi.ops.peek(op, |op| op.as_predefined())?;
        let basic = mpi.datatypes.peek(datatype, |it| it.as_predefined())?;
        Some(Self {
            signature: signature(kind, &own).with_op(Some(op)),
            op: Reduction::predefined(op, basic)?,
            own,
            result,
        })
    }

    #[inline(always)]
    fn reduce(self, call: ShortCall, root: Option<usize>) -> Outcome {
        let signature = root.map_or(self.signature, |root| self.signature.with_root(root));
        call.reduce(signature, [self.own, self.result], self.op, root)
    }

    #[inline(always)]
    fn scan(self, call: ShortCall, prefix: Prefix) -> Outcome {
        call.scan(self.signature, [self.own, self.result], self.op, prefix)
    }
}

#[inline(always)]
pub fn MPI_Reduce(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    recvbuf: Address,
    count: impl Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
    root: c_int,
) -> Outcome {
    let (send, root) = ((sendbuf, count, datatype), rank_in(call.comm, root)?);
    let recvbuf = (root == call.comm.rank()).then_some(recvbuf);
    Operands::decode(mpi, CallKind::Reduce, send, recvbuf, op)?.reduce(call, Some(root))
}

#[inline(always)]
pub fn MPI_Allreduce(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    recvbuf: Address,
    count: impl Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Outcome {
    let send = (sendbuf, count, datatype);
    Operands::decode(mpi, CallKind::Allreduce, send, Some(recvbuf), op)?.reduce(call, None)
}

#[inline(always)]
pub fn MPI_Scan(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    recvbuf: Address,
    count: impl Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Outcome {
    let send = (sendbuf, count, datatype);
    Operands::decode(mpi, CallKind::Scan, send, Some(recvbuf), op)?.scan(call, Prefix::Inclusive)
}

#[inline(always)]
pub fn MPI_Exscan(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    recvbuf: Address,
    count: impl Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Outcome {
    let send = (sendbuf, count, datatype);
    let recvbuf = (call.comm.rank() > 0 || sendbuf.is_in_place()).then_some(recvbuf);
    Operands::decode(mpi, CallKind::Exscan, send, recvbuf, op)?.scan(call, Prefix::Exclusive)
}

/// This rank's result has `count` of the `total` elements, after the first `before`.
#[inline(always)]
fn reduce_scatter(
    mpi: &Mpi,
    call: ShortCall,
    kind: CallKind,
    [sendbuf, recvbuf]: [Address; 2],
    [before, count, total]: [i64; 3],
    (datatype, op): (MPI_Datatype, MPI_Op),
) -> Outcome {
    let Operands {
        own, op, signature, ..
    } = Operands::decode(mpi, kind, (sendbuf, total, datatype), None, op)?;
    let result = contiguous(mpi, (recvbuf, count, datatype), 1)
        .filter(|it| are_apart(&bounds(it), &bounds(&own)))?;
    let first = before as usize * (own.len() / total as usize);
    call.reduce_scatter(signature, [own, result], op, first)
}

#[inline(always)]
pub fn MPI_Reduce_scatter(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    recvbuf: Address,
    recvcounts: In<impl Count>,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Outcome {
    let (rank, counts) = (call.comm.rank(), recvcounts.slice(call.comm.size()).ok()?);
    let add = |sum: i64, count| Some(sum + i64::from(u32::try_from(Count::widen(count)).ok()?));
    let [before, total] =
        [rank, counts.len()].map(|ranks| counts[..ranks].iter().copied().try_fold(0, add));
    let counts = [before?, counts[rank].widen(), total?];
    reduce_scatter(
        mpi,
        call,
        CallKind::Reduce_scatter,
        [sendbuf, recvbuf],
        counts,
        (datatype, op),
    )
}

#[inline(always)]
pub fn MPI_Reduce_scatter_block(
    mpi: &Mpi,
    call: ShortCall,
    sendbuf: Address,
    recvbuf: Address,
    recvcount: impl Count,
    datatype: MPI_Datatype,
    op: MPI_Op,
) -> Outcome {
    let count = i64::from(u32::try_from(recvcount.widen()).ok()?);
    let counts = [call.comm.rank(), 1, call.comm.size()].map(|ranks| ranks as i64 * count);
    reduce_scatter(
        mpi,
        call,
        CallKind::Reduce_scatter_block,
        [sendbuf, recvbuf],
        counts,
        (datatype, op),
    )
}
