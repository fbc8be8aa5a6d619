//! The C entry points: each decodes its arguments, calls down, and encodes the result.
//!
//! `exports` is generated from `src/api/functions.txt`. For each function it wraps the pointers in
//! the types of [`args`] and runs the entry point of the same name inside [`call`], which raises
//! any error. So the entry points are safe Rust, and `MPI_Send` also serves `MPI_Send_c`.

// The names and argument lists are the standard's.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod args;
mod call;
mod envelope;
mod state;
mod table;

use args::{Address, Count, In, Out};
use call::{call, call_anytime};
use state::Mpi;

// The chapters.
mod collective;
mod comm;
mod completion;
mod datatype;
mod datatype_contents;
mod datatype_create;
mod environment;
mod generalized;
mod lifecycle;
mod op;
mod pack;
mod partitioned;
mod probe;
mod receive;
mod request;
mod send;
mod send_buffer;
mod sendrecv;
mod status;

use collective::*;
use comm::*;
use completion::*;
use datatype::*;
use datatype_contents::*;
use datatype_create::*;
use environment::*;
use generalized::*;
use lifecycle::*;
use op::*;
use pack::*;
use partitioned::*;
use probe::*;
use receive::*;
use request::*;
use send::*;
use send_buffer::*;
use sendrecv::*;
use status::*;

mod exports {
    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
