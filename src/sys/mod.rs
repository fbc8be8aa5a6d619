//! The system calls that `std` and `rustix` leave unsafe or awkward, wrapped once.

pub mod cores;
mod process;

pub use cores::usable_cores;
pub use process::{allow_descriptors, exit_now, flush_c_streams, host_name, inherited};

#[cfg(feature = "library")]
pub mod cache;
#[cfg(feature = "tools")]
pub mod children;
pub mod dynamic;
#[cfg(feature = "library")]
pub mod inherited;
pub mod interfaces;
#[cfg(feature = "library")]
pub mod interrupt;
#[cfg(feature = "tools")]
pub mod mpi;
#[cfg(feature = "library")]
pub mod pmix;
#[cfg(feature = "library")]
pub mod poller;
#[cfg(feature = "library")]
pub mod sleep;
#[cfg(feature = "library")]
pub mod stack;
#[cfg(feature = "library")]
pub mod threads;

/// Bytes that nobody can guess.
pub fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    // The kernel never cuts a request of this size short.
    const { assert!(N <= 256) };
    let mut bytes = [0; N];
    let flags = rustix::rand::GetRandomFlags::empty();
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, flags))?;
    Ok(bytes)
}
