//! The commonest calls in their commonest case: valid arguments, data with no gaps, and no
//! wildcard.
//!
//! Each function here either makes the whole call, or has no effect and returns `None`. The entry
//! point of the same name then runs, and it alone reports errors. With nothing to explain and
//! nothing to keep alive, a shortcut takes half the instructions.

use std::ffi::c_int;
use std::rc::Rc;

use super::{Address, Mpi, Out};
use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Request, MPI_Status};
use crate::datatype::{Buffer, Datatype};
use crate::engine::Pattern;
use crate::model::comm::{Comm, Lane};
use crate::transport::WorldRank;

#[inline(always)]
fn plain_buffer(mpi: &Mpi, buf: Address, count: c_int, datatype: MPI_Datatype) -> Option<Buffer> {
    let plain_len = |datatype: &Rc<Datatype>| datatype.plain_len(count.into());
    buf.plain_buffer(mpi.datatypes.peek(datatype, plain_len)?)
}

#[inline(always)]
fn exact_pattern(comm: &Comm, source: c_int, tag: c_int) -> Option<(WorldRank, Pattern)> {
    let pattern = comm.pattern(Lane::PointToPoint, source as u32, tag.try_into().ok()?);
    Some((comm.find_peer(source as usize)?, pattern))
}

#[inline(always)]
fn send(mpi: &Mpi, data: Buffer, dest: c_int, tag: c_int, comm: MPI_Comm) -> Option<()> {
    let (to, envelope) = mpi.comms.peek(comm, |comm| {
        let envelope = comm.envelope(Lane::PointToPoint, tag.try_into().ok()?);
        Some((comm.find_peer(dest as usize)?, envelope))
    })?;
    mpi.engine().send_at_once(to, envelope, &data).then_some(())
}

#[inline(always)]
pub fn MPI_Send(
    mpi: &Mpi,
    buf: Address,
    count: c_int,
    datatype: MPI_Datatype,
    dest: c_int,
    tag: c_int,
    comm: MPI_Comm,
) -> Option<()> {
    send(
        mpi,
        plain_buffer(mpi, buf, count, datatype)?,
        dest,
        tag,
        comm,
    )?;
    mpi.engine().note_shortcut();
    Some(())
}

#[inline(always)]
pub fn MPI_Isend(
    mpi: &Mpi,
    buf: Address,
    count: c_int,
    datatype: MPI_Datatype,
    dest: c_int,
    tag: c_int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Option<()> {
    request.is_valid().then_some(())?;
    send(
        mpi,
        plain_buffer(mpi, buf, count, datatype)?,
        dest,
        tag,
        comm,
    )?;
    request.set(super::request::finished()).ok()
}

#[inline(always)]
pub fn MPI_Recv(
    mpi: &Mpi,
    buf: Address,
    count: c_int,
    datatype: MPI_Datatype,
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    status: Out<MPI_Status>,
) -> Option<()> {
    (status.is_ignored() || status.is_valid()).then_some(())?;
    let buffer = plain_buffer(mpi, buf, count, datatype)?;
    let (from, pattern) = mpi
        .comms
        .peek(comm, |comm| exact_pattern(comm, source, tag))?;
    let received = mpi.engine().receive_at_once(pattern, Some(from), &buffer)?;
    status.set_status(&received).ok()
}

#[inline(always)]
pub fn MPI_Irecv(
    mpi: &Mpi,
    buf: Address,
    count: c_int,
    datatype: MPI_Datatype,
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Option<()> {
    (request.is_valid() && !mpi.requests.is_full()).then_some(())?;
    let buffer = plain_buffer(mpi, buf, count, datatype)?;
    let (pattern, errors) = mpi.comms.peek(
        comm,
        #[inline(always)]
        |comm| Some((exact_pattern(comm, source, tag)?.1, comm.errors.clone())),
    )?;
    let receive = mpi.engine().start_receive(pattern, buffer);
    mpi.request_for(receive, request, errors).ok()
}
