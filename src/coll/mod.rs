//! Collectives.
//!
//! A call begins with [`Collective::begin`], which gives it its place in the communicator's order.
//! Its methods are plain `async fn`s: a blocking function runs one to its end, a nonblocking one
//! leaves it with the engine, and a persistent one does that at each start. One call may run any
//! number of them in turn, which is how communicators and windows are made. Those that are one
//! [`Round`] of messages start it at once instead.
//!
//! The functions of `intra` and `selection` that only choose the next one return `async` blocks, which
//! unlike an `async fn` can be marked for inlining. A layer would otherwise cost some 40 instructions.
//!
//! A module uses only those below it:
//!
//! | modules | job |
//! | --- | --- |
//! | `plan`, `short` | A program's call as data, or else run at once if it is one step in shared memory |
//! | `aliasing`, `audit` | Checks for overlapping buffers and for disagreements |
//! | `values`, `inter`, `intra`, `neighbourhood` | The collectives of a communicator |
//! | `hierarchy` | Two levels: within each node, and among the nodes' leaders |
//! | `selection` | The choice between shared memory and messages, for one level |
//! | `shm`, `algorithms` | Collectives through shared memory, and by messages |
//! | `steps`, `reduction_tree` | What a rank posts and reads in shared memory |
//! | `round`, `team`, `mismatch`, `call` | One call, its messages, and its errors |
//! | `state`, `node_map`, `segments`, `log` | What is kept for each communicator |
//! | `signature`, `blocks`, `reduction_order` | Plain values |

mod algorithms;
mod aliasing;
mod audit;
mod blocks;
mod call;
mod hierarchy;
mod inter;
mod intra;
mod log;
mod mismatch;
#[cfg(test)]
mod model;
mod neighbourhood;
mod node_map;
mod plan;
mod reduction_order;
mod reduction_tree;
mod round;
mod segments;
mod selection;
mod series;
mod shm;
mod short;
mod signature;
mod state;
mod steps;
mod team;
#[cfg(test)]
mod tests;
mod values;

// `model` puts stand-ins for these beneath `segments`.
use crate::datatype::Buffer;
use crate::transport::shm::CollSegment;

pub use algorithms::alltoall::AT_ONCE;
pub use algorithms::gather::LINEAR_RANKS;
pub use algorithms::scan::Prefix;
pub use aliasing::{overlap, overlap_each_other};
pub use audit::{
    call_with_tag, check_last_call, finalize, latest_call, note_rejected, tags_in_segments,
};
pub use blocks::Blocks;
pub use call::Collective;
pub use neighbourhood::Neighbourhood;
pub use plan::{Operands, Plan};
pub use round::Round;
pub use shm::SHORT_BLOCK;
pub use short::{Outcome, ShortCall};
pub use signature::{CallKind, Form, Signature};
