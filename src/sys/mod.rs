//! The system calls that `std` and `rustix` leave unsafe or awkward, wrapped once.

mod cores;
mod process;

pub use cores::usable_cores;
pub use process::{exit_now, flush_c_streams, host_name, inherited};
