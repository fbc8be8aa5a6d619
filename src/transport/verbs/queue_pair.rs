//! A queue pair: creating it, connecting it to the peer's, and posting work requests to it.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::device::DeviceContext;
use super::ffi;
use super::limits::PathLimits;
use super::object::{Owned, check};
use super::ports::{LinkLayer, PathEnd};
use super::site::Site;

/// The longest send that is worth copying into its work request.
const MAX_INLINE: u32 = 192;
/// No call reports a driver's limit on inline data, so these sizes are tried in turn.
const SMALLER_INLINE_SIZES: [u32; 2] = [64, 0];
/// A packet is sent again after 4 µs × 2^17, half a second.
const ACK_TIMEOUT: u8 = 17;
/// The connection fails after this many repeats. Soft-RoCE takes 7, the maximum, to mean for ever.
const RETRY_COUNT: u8 = 6;
/// A receiver that is not ready (RNR) is only busy, so retry for ever, which is code 7.
const RNR_RETRY: u8 = 7;
/// The code for 0.64 ms between those retries.
const RNR_TIMER: u8 = 12;
const HOP_LIMIT: u8 = 64;

/// What the other end of a connection must know of a queue pair.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct QpInfo {
    pub number: u32,
    /// The sequence number of its first packet. It is random, so that a queue pair with the same
    /// address on another fabric does not accept that packet.
    pub psn: u32,
    pub limits: PathLimits,
    /// The segments that it takes before it has returned any credit.
    pub credits: u32,
}

/// Our end of a reliable connection.
pub struct QueuePair {
    pair: Owned<ffi::QueuePair>,
    device: Arc<DeviceContext>,
    /// The requests that the send queue holds, at least 1.
    pub depth: usize,
    /// A send up to this long may be inline. It is 0 on some drivers.
    pub max_inline: usize,
}

impl QueuePair {
    pub fn new(device: &Arc<DeviceContext>) -> Result<Self, String> {
        let mut pair = Self::create(device, MAX_INLINE);
        for max_inline in SMALLER_INLINE_SIZES {
            pair = pair.or_else(|_| Self::create(device, max_inline));
        }
        pair
    }

    fn create(device: &Arc<DeviceContext>, max_inline: u32) -> Result<Self, String> {
        let (depth, cq) = (device.limits.send_queue_depth, device.cq.raw().cast());
        let mut attributes = ffi::QpInitAttributes::default();
        (attributes.send_cq, attributes.recv_cq) = (cq, cq);
        (attributes.srq, attributes.qp_type) = (device.srq.raw(), ffi::QPT_RC);
        (attributes.max_send_wr, attributes.max_send_sge) = (depth, 1);
        attributes.max_inline_data = max_inline;
        // SAFETY: the queues belong to the device, which the pair keeps alive.
        let pair = unsafe { (device.verbs.create_qp)(device.domain.raw(), &mut attributes) };
        let pair = Owned::new(pair, device.verbs.destroy_qp, "make a queue pair")?;
        // The call has overwritten the capacities with those that it granted.
        if attributes.max_send_wr == 0 || attributes.max_send_sge == 0 {
            return Err("its driver granted a send queue that holds nothing".into());
        }
        Ok(Self {
            pair,
            device: device.clone(),
            depth: depth.min(attributes.max_send_wr) as usize,
            max_inline: MAX_INLINE.min(attributes.max_inline_data) as usize,
        })
    }

    pub fn number(&self) -> u32 {
        self.pair.get().qp_num
    }

    /// Takes the pair through INIT and RTR to RTS, and gives the limits that both ends now obey.
    pub fn connect(
        &self,
        (ours, local): (&PathEnd, QpInfo),
        (theirs, remote): (&PathEnd, QpInfo),
        site: &Site,
    ) -> Result<PathLimits, String> {
        use ffi::*;
        let limits = local.limits.shared_with(remote.limits);
        let mut to = QpAttributes::default();
        (to.port_num, to.source_port) = (ours.port.number as u8, ours.port.number as u8);
        (to.pkey_index, to.service_level) = (ours.pkey_index, site.service_level);
        (to.path_mtu, to.dest_qp_num) = (limits.mtu, remote.number);
        (to.sq_psn, to.rq_psn) = (local.psn, remote.psn);
        (to.max_rd_atomic, to.max_dest_rd_atomic) =
            (limits.reads_in_flight, limits.reads_in_flight);
        if limits.reads_in_flight > 0 {
            let atomics = if limits.has_atomics {
                ACCESS_REMOTE_ATOMIC
            } else {
                0
            };
            to.qp_access_flags = ACCESS_REMOTE_READ | ACCESS_REMOTE_WRITE | atomics;
        }
        (to.timeout, to.retry_cnt) = (ACK_TIMEOUT, RETRY_COUNT);
        (to.min_rnr_timer, to.rnr_retry) = (RNR_TIMER, RNR_RETRY);
        if let LinkLayer::InfiniBand { lid } = theirs.port.link_layer {
            to.dlid = lid as u16;
        }
        let gids = [ours, theirs].map(|end| match limits.needs_grh {
            true => end.gid_or_first(),
            false => end.gid,
        });
        if let [Some(source), Some(target)] = gids {
            (to.is_global, to.sgid_index, to.hop_limit) = (1, source.index as u8, HOP_LIMIT);
            to.traffic_class = site.traffic_class;
            to.dgid = [target.prefix.to_be(), target.id.to_be()];
        }
        let steps = [
            (
                QPS_INIT,
                QP_PKEY_INDEX | QP_PORT | QP_ACCESS_FLAGS,
                "use the port",
            ),
            (
                QPS_RTR,
                QP_AV
                    | QP_PATH_MTU
                    | QP_DEST_QPN
                    | QP_RQ_PSN
                    | QP_MAX_DEST_RD_ATOMIC
                    | QP_MIN_RNR_TIMER,
                "reach the other port",
            ),
            (
                QPS_RTS,
                QP_TIMEOUT | QP_RETRY_CNT | QP_RNR_RETRY | QP_SQ_PSN | QP_MAX_QP_RD_ATOMIC,
                "start sending",
            ),
        ];
        for (state, fields, what) in steps {
            to.qp_state = state;
            // SAFETY: the pair is live, and the attributes are plain numbers.
            let code = unsafe {
                (self.device.verbs.modify_qp)(self.pair.raw(), &mut to, QP_STATE | fields)
            };
            check(code, what)?;
        }
        Ok(limits)
    }

    /// Puts the pair in the error state, in which it touches no memory and answers no packet.
    pub fn stop(&self) {
        let mut to = ffi::QpAttributes::default();
        to.qp_state = ffi::QPS_ERR;
        // SAFETY: the pair is live. The call fails only if the device has stopped altogether.
        unsafe { (self.device.verbs.modify_qp)(self.pair.raw(), &mut to, ffi::QP_STATE) };
    }

    /// # Safety
    /// Unless the request is inline, its memory is registered and is left alone until it completes.
    #[inline(always)]
    pub unsafe fn post(&self, request: &mut ffi::SendWr, mut sge: ffi::Sge) -> Result<(), String> {
        // Some devices take a length of 0 to mean 2 GiB, so an empty send has no SGE.
        (request.num_sge, request.sg_list) = (c_int::from(sge.length > 0), &mut sge);
        let post = self.device.context.get().post_send;
        let post = post.ok_or("the driver cannot send")?;
        // SAFETY: the request is copied, and the caller vouches for the memory.
        let code = unsafe { post(self.pair.raw(), request, &mut ptr::null_mut()) };
        check(code, "post a send")
    }
}
