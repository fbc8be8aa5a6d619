//! What a transport carries: frames, each a fixed header and a payload of any length.

use std::fmt;

use crate::datatype::Buffer;

/// A process that this one can reach, as an index into its [peer table](super::peers). Those of its
/// own job have their rank in `MPI_COMM_WORLD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId(pub u32);

impl PeerId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Header {
    /// The payload's length in bytes.
    pub length: u64,
    /// The protocol's own fields, which a transport passes on unread.
    pub words: [u64; 3],
}

/// Names a queued frame to the protocol, so that a transport can say when it has been sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompletionId(pub u32);

/// A queued frame. Its payload stays valid until its completion id is handed back.
pub struct Outgoing {
    pub header: Header,
    pub payload: Buffer,
    pub completion_id: Option<CompletionId>,
}

/// Where a transport reports what happened. One peer's frames come in order, one at a time.
pub trait ReceiveHandler {
    /// How many frames are being waited for, from any peer. It is only a hint.
    fn awaited(&self) -> usize {
        0
    }

    /// A frame has arrived in one piece.
    fn receive(&mut self, from: PeerId, header: &Header, payload: &[u8]);

    /// A frame has begun to arrive. Returns the destination for its payload, which may be too short:
    /// the transport then drops the rest.
    fn begin(&mut self, from: PeerId, header: &Header) -> Buffer;

    /// The frame that `from` began has arrived in full.
    fn finish(&mut self, from: PeerId);

    /// A queued frame no longer needs its payload, and will arrive with no further MPI call.
    fn sent(&mut self, completion_id: CompletionId);

    /// An RDMA access has ended with its rail, and any part of it may have taken effect.
    fn failed(&mut self, _completion_id: CompletionId) {}
}
