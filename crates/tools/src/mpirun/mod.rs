//! `mpirun`.
//!
//! It turns its [`options`] into a [`plan`] and opens a [`connection`] to one agent on each node,
//! its own included. [`job`] supervises the agents, and [`root_cause`] says why a job failed.
//! An agent that loses its connection ends everything that it started, so nothing outlives `mpirun`.
//!
//! A *host* is a name in a hostfile or a list. A *node* is a host that runs ranks of this job.
//! A [`world`] is the ranks of one `MPI_COMM_WORLD`: those of the command line, or of one spawn.

mod bindings;
mod callback;
mod connection;
mod console;
mod copy;
pub mod explain;
mod family;
mod hosts;
mod job;
mod launcher;
mod local_names;
mod login;
mod mapper;
mod offers;
pub mod options;
mod output;
mod peers;
mod pinning;
mod placement;
pub mod plan;
mod races;
mod rankfile;
mod root_cause;
mod routing;
mod scheduler;
pub mod spawner;
mod startup;
mod stdin;
mod step;
mod store;
mod survey;
mod tree;
mod universe;
mod world;

use std::ffi::OsString;

use shimpi_proto::control::VERSION;

use crate::cli::{Result, print};
use options::Request;

/// Horovod, CMake scripts and others choose their options by the names in `mpirun --version`.
const DIALECTS: &str = "It takes the options of Open MPI, of MPICH (HYDRA) and of Intel(R) MPI.";

pub fn run(arguments: Vec<OsString>) -> Result<i32> {
    match options::parse(arguments)? {
        Request::Help => print(include_str!("help.txt")),
        Request::Version => print(&format!("mpirun (shimpi) {VERSION}\n{DIALECTS}\n")),
        Request::Run(options) => races::run(*options),
    }
}
