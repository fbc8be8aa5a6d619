//! Asking about communicators.

use std::ffi::c_int;

use super::{Mpi, Out};
use crate::abi::MPI_Comm;
use crate::error::Result;

pub fn MPI_Comm_rank(mpi: &Mpi, comm: MPI_Comm, rank: Out<c_int>) -> Result<()> {
    rank.set(mpi.comm(comm)?.rank() as c_int)
}

pub fn MPI_Comm_size(mpi: &Mpi, comm: MPI_Comm, size: Out<c_int>) -> Result<()> {
    size.set(mpi.comm(comm)?.size() as c_int)
}
