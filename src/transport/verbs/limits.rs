//! What a device and a path can do, and the size that each queue therefore gets.
//!
//! The manual promises that a queue is at least as large as was asked, but Linux's `rdmavt`
//! (Omni-Path and QLogic) accepts any inline size and writes back 0. Most drivers refuse a queue
//! that is too large. So a request stays within the limits that the device reports, and a queue is
//! then used only as far as was written back.

use std::ffi::c_int;

use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities};
use serde::{Deserialize, Serialize};

use super::ffi;

/// The longest send, and the size of a send or receive buffer.
pub const BUFFER_BYTES: usize = 8 << 10;
/// With half as many send buffers, a device pins 6 MiB.
pub const SRQ_DEPTH: u32 = 512;
/// With less room than for this many receives, a device is not used.
pub const FEWEST_RECEIVES: u32 = 16;

/// The requests that may be outstanding on all queue pairs of a device.
const MOST_REQUESTS: u32 = 1024;
/// The completion queue has room for that many three times: for those, for the flush of as many
/// after a failure, and for probes. An overrun would break every connection.
const COMPLETIONS_PER_REQUEST: u32 = 3;
const SEND_QUEUE_DEPTH: u32 = 64;
/// The RDMA reads that a queue pair has in flight, in each direction.
const READS_IN_FLIGHT: c_int = 16;
/// Assumed of a device that does not report its `max_cqe`. It is Soft-RoCE's, which is small.
const DEFAULT_MAX_CQE: u32 = (1 << 15) - 1;

/// The limits that `ibv_query_device` reports.
#[derive(Clone, Copy)]
pub struct DeviceLimits {
    pub send_queue_depth: u32,
    pub max_region_bytes: u64,
    /// 0 if the device cannot read, or cannot be read from.
    pub reads_in_flight: u8,
    pub has_atomics: bool,
    pub has_srq: bool,
    srq_depth: u32,
    max_cqe: u32,
}

impl DeviceLimits {
    /// For a library that cannot be asked. Creating a queue still fails or says what was granted.
    pub const ASSUMED: Self = Self {
        send_queue_depth: SEND_QUEUE_DEPTH,
        max_region_bytes: u64::MAX,
        reads_in_flight: READS_IN_FLIGHT as u8,
        has_atomics: false,
        has_srq: true,
        srq_depth: SRQ_DEPTH,
        max_cqe: DEFAULT_MAX_CQE,
    };

    pub fn of(device: &ffi::DeviceAttributes) -> Self {
        // One number serves both roles, since drivers mix them up: rxe checks the initiator's depth
        // against the responder's limit.
        let reads = device.max_qp_rd_atom.min(device.max_qp_init_rd_atom);
        let reads = reads.clamp(0, READS_IN_FLIGHT).checked_ilog2();
        let max_region_bytes = match device.max_mr_size {
            0 => u64::MAX,
            bytes => bytes,
        };
        let buffers = (max_region_bytes / BUFFER_BYTES as u64).clamp(1, SRQ_DEPTH.into());
        Self {
            send_queue_depth: at_most(SEND_QUEUE_DEPTH, device.max_qp_wr),
            max_region_bytes,
            // A power of two, since rxe rounds any other depth up, perhaps past the peer's.
            reads_in_flight: reads.map_or(0, |log| 1 << log),
            has_atomics: device.atomic_cap != ffi::ATOMIC_NONE,
            has_srq: device.max_srq > 0,
            srq_depth: at_most(buffers as u32, device.max_srq_wr),
            max_cqe: reported(device.max_cqe).unwrap_or(DEFAULT_MAX_CQE),
        }
    }

    /// The entries to ask of the completion queue.
    pub fn completion_entries(&self) -> u32 {
        (self.srq_depth + COMPLETIONS_PER_REQUEST * MOST_REQUESTS).min(self.max_cqe)
    }

    /// The send buffers to go with so many `receives`.
    pub fn send_buffers(&self, receives: u32) -> usize {
        let fit = self.max_region_bytes / BUFFER_BYTES as u64;
        fit.min((receives.max(FEWEST_RECEIVES) / 2).into()).max(2) as usize
    }

    /// The receives to ask of the SRQ. They get at most half of the completion queue.
    pub fn srq_depth(&self, completion_entries: u32) -> u32 {
        self.srq_depth.min(completion_entries.div_ceil(2))
    }
}

/// No working queue has room for nothing, so a size of 0 only means that it was not filled in.
pub fn reported(size: c_int) -> Option<u32> {
    u32::try_from(size).ok().filter(|&size| size > 0)
}

fn at_most(wanted: u32, limit: c_int) -> u32 {
    reported(limit).map_or(wanted, |limit| wanted.min(limit))
}

/// The requests that may be outstanding on a device with these queues.
pub fn max_requests(completion_entries: u32, srq_depth: u32) -> usize {
    let room = completion_entries.saturating_sub(srq_depth) / COMPLETIONS_PER_REQUEST;
    room.min(MOST_REQUESTS) as usize
}

/// Raises `ulimit -l` to its hard limit. If it stays too low, registering memory reports that.
pub fn raise_memlock() {
    let mut memlock = getrlimit(Resource::Memlock);
    memlock.current = memlock.maximum;
    let _ = setrlimit(Resource::Memlock, memlock);
}

/// The memory that this process may pin.
pub fn lockable_bytes() -> u64 {
    let is_exempt =
        capabilities(None).is_ok_and(|it| it.effective.contains(CapabilitySet::IPC_LOCK));
    let limit = getrlimit(Resource::Memlock).current;
    limit.filter(|_| !is_exempt).unwrap_or(u64::MAX)
}

/// The receives for each of so many `ports`, such that all buffers take half of `lockable_bytes`.
pub fn receives_for(lockable_bytes: u64, ports: usize) -> u32 {
    let buffers = lockable_bytes / 2 / ports as u64 / BUFFER_BYTES as u64;
    (buffers / 3 * 2).clamp(FEWEST_RECEIVES.into(), SRQ_DEPTH.into()) as u32
}

/// What one end of a connection can do. Both ends use what they have [in common](Self::shared_with).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathLimits {
    /// As an `enum ibv_mtu`.
    pub mtu: u32,
    /// The longest send or RDMA read.
    pub max_message_bytes: u32,
    /// With none, the program's memory is not used at all.
    pub reads_in_flight: u8,
    pub has_atomics: bool,
    /// Packets need a global route header even within a subnet, as on a virtual function.
    pub needs_grh: bool,
}

impl PathLimits {
    /// Before the ends have agreed: what any path can do.
    pub const LEAST: Self = Self {
        mtu: ffi::MTU_256,
        max_message_bytes: 256,
        reads_in_flight: 0,
        has_atomics: false,
        needs_grh: false,
    };

    pub fn of(port: &ffi::PortAttributes, device: &DeviceLimits) -> Self {
        Self {
            mtu: port.active_mtu,
            max_message_bytes: port.max_msg_sz,
            reads_in_flight: device.reads_in_flight,
            has_atomics: device.has_atomics,
            needs_grh: u32::from(port.flags) & ffi::QPF_GRH_REQUIRED != 0,
        }
    }

    /// The result is the same at both ends, and usable whatever the peer has sent.
    pub fn shared_with(self, peer: Self) -> Self {
        let message_bytes = self.max_message_bytes.min(peer.max_message_bytes);
        Self {
            mtu: self.mtu.min(peer.mtu).clamp(ffi::MTU_256, ffi::MTU_4096),
            max_message_bytes: message_bytes.max(Self::LEAST.max_message_bytes),
            reads_in_flight: self.reads_in_flight.min(peer.reads_in_flight),
            has_atomics: self.has_atomics && peer.has_atomics,
            needs_grh: self.needs_grh || peer.needs_grh,
        }
    }

    pub fn mtu_bytes(&self) -> u32 {
        128 << self.mtu
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_stay_within_any_reported_limits() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut limit = || 1 + (rng.i32(0..i32::MAX) >> rng.u32(..31));
            let mut device = ffi::DeviceAttributes::default();
            (device.max_qp_wr, device.max_srq_wr, device.max_cqe) = (limit(), limit(), limit());
            (device.max_qp_rd_atom, device.max_qp_init_rd_atom) = (limit() - 1, limit() - 1);
            device.max_mr_size = limit() as u64 * BUFFER_BYTES as u64;
            let limits = DeviceLimits::of(&device);

            let entries = limits.completion_entries();
            let receives = limits.srq_depth(entries);
            let requests = max_requests(entries, receives);
            assert!((1..=device.max_qp_wr as u32).contains(&limits.send_queue_depth));
            assert!((1..=device.max_srq_wr as u32).contains(&receives));
            assert!((1..=device.max_cqe as u32).contains(&entries));
            assert!(u64::from(receives) * BUFFER_BYTES as u64 <= device.max_mr_size);
            assert!(receives as usize + 3 * requests <= entries as usize);
            assert!(requests == MOST_REQUESTS as usize || entries == device.max_cqe as u32);
            let most_reads = device.max_qp_rd_atom.min(device.max_qp_init_rd_atom);
            let reads = c_int::from(limits.reads_in_flight);
            assert!((most_reads.min(READS_IN_FLIGHT) / 2..=most_reads).contains(&reads));
            assert!(reads.count_ones() <= 1);
        }
    }
}
