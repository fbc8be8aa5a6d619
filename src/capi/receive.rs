//! Receives: blocking, nonblocking and persistent.

use std::ffi::c_int;
use std::rc::Rc;

use super::envelope::Source;
use super::{Address, Count, Mpi, Out, watch};
use crate::abi::{MPI_Comm, MPI_Datatype, MPI_Request, MPI_Status};
use crate::datatype::Buffer;
use crate::engine::{Operation, Outcome, Status};
use crate::error::Result;
use crate::model::comm::Comm;

/// A receive whose arguments have been checked.
pub struct Receive {
    pub comm: Rc<Comm>,
    pub source: Option<Source>,
    pub buffer: Buffer,
    pub watched: Option<watch::Types>,
}

impl Receive {
    #[inline(always)]
    pub fn decode(
        mpi: &Mpi,
        buf: Address,
        count: impl Count,
        datatype: MPI_Datatype,
        source: c_int,
        tag: c_int,
        comm: MPI_Comm,
    ) -> Result<Self> {
        let comm = mpi.comm(comm)?;
        let source = Source::decode(&comm, source, tag)?;
        Ok(Self {
            buffer: mpi.buffer(buf, count, datatype)?,
            watched: watch::types(mpi, datatype),
            comm,
            source,
        })
    }

    #[inline(always)]
    pub fn start(&self) -> Operation {
        match self.source {
            Some(source) => {
                let receive = self
                    .comm
                    .engine
                    .start_receive(source.pattern, self.buffer.clone());
                if let Some(types) = self.watched {
                    watch::start_receive(receive, &self.comm, &self.buffer, types);
                }
                receive
            }
            None => self
                .comm
                .engine
                .completed(Outcome::success(Status::FROM_NO_PROCESS)),
        }
    }

    #[inline(always)]
    pub fn run(&self) -> Outcome {
        match self.source {
            Some(_) if self.watched.is_some() => watch::wait(&self.comm.engine, self.start()),
            Some(Source { from, pattern }) => self.comm.engine.receive(pattern, from, &self.buffer),
            None => Outcome::success(Status::FROM_NO_PROCESS),
        }
    }
}

#[inline(always)]
pub fn MPI_Recv(
    mpi: &Mpi,
    buf: Address,
    count: impl Count,
    datatype: MPI_Datatype,
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    status: Out<MPI_Status>,
) -> Result<()> {
    let receive = Receive::decode(mpi, buf, count, datatype, source, tag, comm)?;
    status.check_status()?;
    status.set_outcome(receive.run())
}

#[inline(always)]
pub fn MPI_Irecv(
    mpi: &Mpi,
    buf: Address,
    count: impl Count,
    datatype: MPI_Datatype,
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let receive = Receive::decode(mpi, buf, count, datatype, source, tag, comm)?;
    mpi.start_request(request, &receive.comm.errors, || Ok(receive.start()))
}

pub fn MPI_Recv_init(
    mpi: &Mpi,
    buf: Address,
    count: impl Count,
    datatype: MPI_Datatype,
    source: c_int,
    tag: c_int,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let receive = Receive::decode(mpi, buf, count, datatype, source, tag, comm)?;
    let errors = receive.comm.errors.clone();
    mpi.persistent_request(request, &errors, move |_| Ok(receive.start()))
}
