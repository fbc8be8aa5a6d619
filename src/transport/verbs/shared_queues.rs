//! One device's completion queue and SRQ, which all its connections share.
//!
//! The engine takes the completions. But the service thread must hear of its probes while the program
//! computes, so it too may empty the queue. It then defers what is not its own.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::device::DeviceContext;
use super::ffi::{self, WorkCompletion};
use super::immediate::{Immediate, Kind};
use super::limits::{self, BUFFER_BYTES};
use super::memory::{Buffers, RegisteredBuffers};

/// The completions that one poll takes.
pub const POLL_BATCH: usize = 16;
/// This bit is in the `wr_id` of every request on a send queue. A receive has the index of its buffer.
pub const SEND_QUEUE: u64 = 1 << 63;

pub struct SharedQueues {
    /// Its place among this rank's devices, and so in their [keys](crate::transport::RemoteKey).
    pub index: usize,
    pub receive: RegisteredBuffers,
    /// All devices have the same, so that any can send what another has failed to.
    pub send: RegisteredBuffers,
    state: Mutex<Completions>,
    pub device: Arc<DeviceContext>,
}

#[derive(Default)]
struct Completions {
    deferred: VecDeque<WorkCompletion>,
    /// The queue pairs that the engine has not adopted, by their numbers.
    probes: FxHashMap<u32, Probe>,
}

#[derive(Default)]
struct Probe {
    is_in_flight: bool,
    is_acknowledged: bool,
    has_arrived: bool,
    failure: Option<String>,
    /// What the peer has sent since its own probe passed.
    early: Vec<WorkCompletion>,
}

impl WorkCompletion {
    /// The receive buffer that it is of. After an error the opcode is not valid, but this is.
    #[inline]
    pub fn buffer(&self) -> Option<usize> {
        (self.wr_id & SEND_QUEUE == 0).then_some(self.wr_id as usize)
    }
}

impl SharedQueues {
    /// Takes up to `receives` buffers, and fewer if that many cannot be pinned. `send` are those of
    /// the devices that are open already.
    pub(super) fn open(
        (name, index): (&str, usize),
        mut receives: u32,
        send: Option<Arc<Buffers>>,
    ) -> Result<Arc<Self>, String> {
        let device = DeviceContext::open(name)?;
        receives = receives.min(device.srq_depth);
        let register = |receives: u32| {
            let new = || Buffers::new(device.limits.send_buffers(receives));
            let send = RegisteredBuffers::new(&device, send.clone().map_or_else(new, Ok)?)?;
            let receive = RegisteredBuffers::new(&device, Buffers::new(receives as usize)?)?;
            Ok::<_, String>((receive, send))
        };
        let (receive, send) = loop {
            match register(receives) {
                Err(_) if receives > limits::FEWEST_RECEIVES => receives /= 2,
                outcome => break outcome?,
            }
        };
        let queues = Self {
            index,
            receive,
            send,
            state: Mutex::default(),
            device,
        };
        (0..receives as usize).try_for_each(|buffer| queues.post_receive(buffer))?;
        Ok(Arc::new(queues))
    }

    /// The receives that are posted while none is in use.
    pub fn depth(&self) -> u32 {
        self.receive.buffers.count() as u32
    }

    /// Gives a receive buffer back to the device. Nothing may read it until its next completion.
    #[inline]
    pub fn post_receive(&self, buffer: usize) -> Result<(), String> {
        let sge = self.receive.sge(buffer, BUFFER_BYTES);
        // SAFETY: the buffers are registered for as long as the device lives.
        unsafe { self.device.post_receive(buffer as u64, sge) }
    }

    /// Fills the front of `batch` with completions of adopted queue pairs, and counts them.
    #[inline]
    pub fn poll(&self, batch: &mut [WorkCompletion]) -> Result<usize, String> {
        let state = &mut *self.state.lock();
        if state.deferred.is_empty() && state.probes.is_empty() {
            return self.device.poll(batch);
        }
        self.defer(state)?;
        let count = batch.len().min(state.deferred.len());
        (batch.iter_mut().zip(state.deferred.drain(..count))).for_each(|(to, it)| *to = it);
        Ok(count)
    }

    /// Whether there are completions, or a failure, that the engine has yet to see.
    pub(super) fn has_news(&self) -> bool {
        let state = &mut *self.state.lock();
        self.defer(state).is_err() || !state.deferred.is_empty()
    }

    /// Empties the completion queue.
    #[cold]
    fn defer(&self, state: &mut Completions) -> Result<(), String> {
        let mut batch = [WorkCompletion::default(); POLL_BATCH];
        loop {
            let count = self.device.poll(&mut batch)?;
            for completion in &batch[..count] {
                match state.probes.get_mut(&completion.qp_num) {
                    Some(probe) => self.complete_probe(probe, completion)?,
                    None => state.deferred.push_back(*completion),
                }
            }
            if count < POLL_BATCH {
                return Ok(());
            }
        }
    }

    fn complete_probe(&self, probe: &mut Probe, completion: &WorkCompletion) -> Result<(), String> {
        let buffer = completion.buffer();
        probe.is_in_flight &= buffer.is_some();
        if completion.status != ffi::WC_SUCCESS {
            let reason = self.device.status_text(completion.status);
            probe.failure.get_or_insert(reason);
        } else if buffer.is_none() {
            probe.is_acknowledged = true;
        } else if Immediate::decode(completion.imm_data).kind == Kind::Probe {
            probe.has_arrived = true;
        } else {
            probe.early.push(*completion);
            return Ok(());
        }
        buffer.map_or(Ok(()), |buffer| self.post_receive(buffer))
    }

    /// Keeps the completions of a new queue pair from the engine.
    pub(super) fn expect_probe(&self, qp_number: u32) {
        self.state.lock().probes.insert(qp_number, Probe::default());
    }

    /// Whether a queue pair may now post its probe. The completion queue must have room for that.
    pub(super) fn admit_probe(&self, qp_number: u32) -> bool {
        let state = &mut *self.state.lock();
        let is_broken = self.defer(state).is_err();
        let in_flight = state.probes.values().filter(|probe| probe.is_in_flight);
        let is_admitted = is_broken || in_flight.count() < self.device.max_requests;
        state.probes.entry(qp_number).or_default().is_in_flight = is_admitted;
        is_admitted
    }

    /// Whether the peer's probe has arrived, and ours has been acknowledged.
    pub(super) fn has_passed_probes(&self, qp_number: u32) -> Result<bool, String> {
        let state = &mut *self.state.lock();
        self.defer(state)?;
        let probe = state.probes.entry(qp_number).or_default();
        (probe.failure.clone()).map_or(Ok(probe.has_arrived && probe.is_acknowledged), Err)
    }

    /// Lets the engine have the completions of a queue pair, which it has adopted or which is gone.
    pub(super) fn end_probe(&self, qp_number: u32) {
        let state = &mut *self.state.lock();
        if state.probes.contains_key(&qp_number) {
            // Its last completions must not be taken for those of a later pair with the same number.
            let _ = self.defer(state);
            let probe = state.probes.remove(&qp_number).unwrap_or_default();
            state.deferred.extend(probe.early);
        }
    }

    /// Makes the descriptor readable at the next completion. Poll once more before sleeping on it.
    pub fn prepare_to_sleep(&self) -> Result<(), String> {
        while self.device.take_event() {}
        self.device.arm()
    }
}

impl AsFd for SharedQueues {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.device.as_fd()
    }
}
