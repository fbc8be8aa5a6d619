//! A reliable connection between two ports, as a negotiation makes it and the engine adopts it.

use std::sync::Arc;

use super::ffi;
use super::immediate::{Immediate, Kind};
use super::limits::{BUFFER_BYTES, PathLimits};
use super::queue_pair::QueuePair;
use super::shared_queues::{SEND_QUEUE, SharedQueues};

/// The send buffer that only probes use, and that nothing writes.
pub const PROBE_BUFFER: usize = 0;

/// Dropping it destroys the queue pair.
pub struct Connection {
    pub(super) pair: QueuePair,
    _probe: ProbeEnd,
    pub(super) queues: Arc<SharedQueues>,
    pub(super) port: u32,
    /// The [preference](super::ports::Port::preference) of that port.
    pub(super) preference: u8,
    pub(super) limits: PathLimits,
    /// The [index](SharedQueues::index) of the peer's device.
    pub(super) remote_device: usize,
    /// The segments that the peer takes before it has returned any credit.
    pub(super) credits: u32,
    /// The rate of the slower port.
    pub megabits: u32,
    /// Both ends in words.
    pub path: String,
}

/// Ends the probe once its queue pair is gone.
struct ProbeEnd(Arc<SharedQueues>, u32);

impl Drop for ProbeEnd {
    fn drop(&mut self) {
        self.0.end_probe(self.1);
    }
}

impl Connection {
    /// It is not connected yet.
    pub(super) fn new(
        queues: Arc<SharedQueues>,
        port: &super::ports::Port,
        path: String,
    ) -> Result<Self, String> {
        let pair = QueuePair::new(&queues.device)?;
        queues.expect_probe(pair.number());
        Ok(Self {
            _probe: ProbeEnd(queues.clone(), pair.number()),
            pair,
            queues,
            port: port.number,
            preference: port.preference,
            limits: PathLimits::LEAST,
            remote_device: 0,
            credits: 0,
            megabits: port.megabits,
            path,
        })
    }

    /// As much of `bytes` as both ports can carry in one message.
    pub(super) fn within_path(&self, bytes: usize) -> usize {
        bytes.min(self.limits.max_message_bytes as usize)
    }

    /// Sends a whole buffer, since a switch that drops long packets may still pass short ones.
    pub(super) fn send_probe(&self) -> Result<(), String> {
        let mut request = ffi::SendWr::send(Immediate {
            kind: Kind::Probe,
            limit: 0,
            number: 0,
        });
        (request.wr_id, request.send_flags) = (SEND_QUEUE, ffi::SEND_SIGNALED);
        let sge = (self.queues.send).sge(PROBE_BUFFER, self.within_path(BUFFER_BYTES));
        // SAFETY: the buffer is registered, and never changes.
        unsafe { self.pair.post(&mut request, sge) }
    }
}

impl ffi::SendWr {
    #[inline(always)]
    pub(super) fn send(immediate: Immediate) -> Self {
        let mut request = Self::default();
        (request.opcode, request.imm_data) = (ffi::WR_SEND_WITH_IMM, immediate.encode());
        request
    }
}
