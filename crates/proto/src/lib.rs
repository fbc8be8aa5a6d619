//! What ranks, agents and `mpirun` say to each other. Nothing here does I/O.

pub mod binding;
pub mod choices;
pub mod codec;
pub mod control;
pub mod diagnostics;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
pub mod launch;
pub mod pmi;
pub mod relay;
pub mod spawn;
pub mod trace;
