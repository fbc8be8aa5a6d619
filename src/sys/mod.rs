//! The system calls that `std` and `rustix` leave unsafe or awkward, wrapped once.

pub mod cache;
pub mod cache_domain;
pub mod cores;
pub mod crash;
pub mod cross_memory;
pub mod inherited;
pub mod interrupt;
pub mod memory;
pub mod pmix;
pub mod poller;
mod process;
pub mod python;
pub mod sanitizer;
mod signals;
pub mod sleep;
pub mod stack;
pub mod stdio;
pub mod stopwatch;
pub mod tasks;
pub mod threads;
pub mod unmapping;
mod valgrind;
pub mod zeroed;

pub use process::{ProcessId, flush_c_streams};
