//! How much of the machine this process may use.

use std::num::NonZero;

/// The number of processes that can run at once, by CPU affinity and cgroup quota.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
