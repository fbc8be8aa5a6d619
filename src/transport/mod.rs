//! An ordered, reliable channel of frames to every peer, in this job or another.
//!
//! Transports know nothing of tags or communicators. [`EndpointTable`] picks one for each peer.

mod choice;
mod endpoints;
mod failure;
mod frame;
pub mod jobs;
mod loopback;
mod peers;
mod rdma;
pub mod shm;
#[cfg(test)]
pub mod simulated;
mod stream;
mod tcp;
mod verbs;

use std::os::fd::RawFd;
use std::time::Instant;

pub use choice::connect;
pub use endpoints::EndpointTable;
pub use failure::Failure;
pub use frame::{CompletionId, Header, Outgoing, PeerId, ReceiveHandler};
pub use peers::{Host, PeerTable, ProcessName, Roster};
pub use rdma::{
    Exposed, Exposure, LEAST_ZERO_COPY_BYTES, MAX_DEVICES, Rdma, RdmaAccess, RdmaOp, RdmaStep,
    ReadEnding, RemoteKey, Repair,
};

use crate::datatype::Buffer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Loopback,
    Shm,
    Tcp,
    Rdma,
}

/// Whether a frame may wait a moment, to be coalesced with the frames that follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    Now,
    MayCoalesce,
    /// Nobody needs it before a later frame or a poll.
    Later,
}

/// How long a thread means to sleep on the transports' descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sleep {
    UntilWoken,
    /// With a time-out, so it can afford to miss a wake-up. That spares the host's other ranks an
    /// interrupt.
    Briefly,
}

/// What a network's own thread calls, since the program's next poll may be hours away.
pub struct Upcalls {
    pub on_failure: fn(Failure) -> !,
    /// Has the engine poll, unless a call of the program is about to.
    pub poll: Box<dyn Fn() + Send + Sync>,
}

/// The transport to the ranks of this job that shared memory does not reach.
pub trait Network {
    /// Sends a frame after all earlier ones to `to`, without blocking.
    ///
    /// Returns true if the payload is no longer needed and the frame will arrive with no further
    /// call. Otherwise the frame is queued, and a later `poll` hands back its completion id.
    fn send(
        &mut self,
        to: PeerId,
        header: &Header,
        payload: &Buffer,
        completion_id: Option<CompletionId>,
        urgency: Urgency,
    ) -> bool;

    /// `None` if this rank has no active RDMA port.
    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        None
    }

    /// What carries the frames to and from `peer`, once that is known.
    fn transport_to(&self, _peer: PeerId) -> Option<Transport> {
        None
    }

    /// Moves frames in both directions, without blocking. Returns whether anything moved, or a
    /// failure that this or an earlier call has met.
    fn poll(&mut self, handler: &mut dyn ReceiveHandler) -> Result<bool, Box<Failure>>;

    fn set_upcalls(&mut self, _upcalls: Upcalls) {}

    /// A descriptor that becomes readable when `poll` has work. The engine calls this, polls once
    /// more, and then sleeps on it.
    fn prepare_to_sleep(&mut self) -> Option<RawFd>;

    /// Whether an idle `poll` enters the kernel, which makes it tens of times slower.
    fn polls_by_system_call(&self) -> bool {
        true
    }

    /// Whether a frame that has been taken will leave only at a later poll.
    fn needs_polling(&self) -> bool {
        false
    }

    /// Asks the peers that have long held up a send to poll. Call it now and then during a wait.
    fn call_on_peers(&mut self, _now: Instant) {}

    /// Whether no frame is queued.
    fn is_flushed(&self) -> bool;

    /// Closes every connection without losing a frame. All ranks have entered `MPI_Finalize`.
    fn close(&mut self, handler: &mut dyn ReceiveHandler);
}
