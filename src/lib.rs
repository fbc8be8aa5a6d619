//! shimpi: an MPI library, and the tools that compile and launch its programs.
//!
//! Each layer uses only those listed before it. `docs/architecture.md` is the tour.

// Shared by the library and the tools.

pub mod sys;

pub mod api;
pub mod codec;
pub mod evidence;

pub mod control;
pub mod pmi;

// The library.

#[cfg(feature = "library")]
#[macro_use]
pub mod error;

#[cfg(feature = "library")]
pub mod bootstrap;

#[cfg(feature = "library")]
pub mod datatype;

#[cfg(feature = "library")]
pub mod transport;

#[cfg(feature = "library")]
pub mod engine;

#[cfg(feature = "library")]
pub mod model;

#[cfg(feature = "library")]
pub mod coll;

#[cfg(feature = "library")]
pub mod comm;

#[cfg(feature = "library")]
pub mod rma;

#[cfg(feature = "library")]
pub mod io;

#[cfg(feature = "library")]
pub mod abi;

#[cfg(feature = "library")]
mod capi;

// The tools.

#[cfg(feature = "tools")]
pub mod tool;

#[cfg(feature = "tools")]
pub mod diagnose;

#[cfg(feature = "tools")]
pub mod launch;

#[cfg(feature = "tools")]
pub mod doctor;
