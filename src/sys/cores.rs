//! How much of the machine this process may use.

use std::num::NonZero;

/// The number of processes that can run at once, by CPU affinity and cgroup quota.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The processor that this thread is running on.
#[cfg(feature = "library")]
pub fn current_core() -> usize {
    // SAFETY: it takes no arguments. A kernel too old for it gives -1, which is no processor.
    unsafe { libc::sched_getcpu() as u32 as usize }
}

/// Moves this thread off the `taken` processors if it is allowed another. It is not bound there.
#[cfg(feature = "library")]
pub fn move_off(taken: impl Iterator<Item = usize>) {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let Ok(allowed) = sched_getaffinity(None) else {
        return;
    };
    let mut free = allowed;
    taken
        .filter(|&core| core < CpuSet::MAX_CPU)
        .for_each(|core| free.unset(core));
    if free.count() > 0 && sched_setaffinity(None, &free).is_ok() {
        sched_setaffinity(None, &allowed).ok();
    }
}
