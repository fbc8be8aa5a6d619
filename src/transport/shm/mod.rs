//! Shared memory between the ranks of one host.
//!
//! Each ordered pair of ranks has a [ring] of records. A short frame is one record. A long frame is
//! a series of records that each name a chunk of the sender's [pool], so the sender fills one chunk
//! while the receiver empties another. In this module a peer is named by its local rank, which is
//! its position among the ranks of the host.

mod bulk_copy;
mod coll_segment;
mod control_block;
mod doorbell;
mod host;
mod lines;
mod mailbox;
#[cfg(test)]
mod model;
mod pair;
mod pool;
mod receive;
mod record;
mod region;
mod ring;
mod segment;
mod send;
mod setup;
mod single_copy;
mod spares;
#[cfg(test)]
mod tests;
mod wakeup;
mod window_memory;

// `model` puts loom's atomics in place of these, and stand-ins for `doorbell`, `lines` and `segment`.
use std::sync::atomic;

pub use bulk_copy::BulkCopy;
pub use coll_segment::{COLL_SEGMENT_FLAG_BYTES, COLL_SEGMENTS, CollSegment};
pub use doorbell::Doorbell;
pub(super) use doorbell::Fences;
pub use host::Shm;
pub use mailbox::Direction;
pub(super) use pair::Pair;
pub use region::{Region, RegionServer};
pub(super) use region::{is_same_user, unix_socket};
pub(super) use setup::Setup;
pub use single_copy::SingleCopy;
pub use window_memory::{WindowMemory, WindowShape};
