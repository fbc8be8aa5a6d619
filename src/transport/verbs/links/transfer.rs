//! Transfers: RDMA reads, writes and atomics, cut into pieces that are spread over a link's rails.
//!
//! A piece uses the program's memory if that can be registered, and else passes through a send
//! buffer. Without the cache each piece is registered just before it is posted, while the pieces
//! before it are on the wire.
//!
//! A write completes when the peer's device has it, which may be before its memory does. What follows
//! through the same device keeps behind it, but not what goes through another. So where the memory has
//! several ways in, a transfer ends with a read on each rail on which it has written.

use std::collections::VecDeque;
use std::rc::Rc;

use slab::Slab;

use super::super::ffi::{self, SendWr};
use super::super::limits::BUFFER_BYTES;
use super::super::memory::MemoryRegion;
use super::link::Link;
use super::rail::{Rail, Work};
use super::rendezvous::ReadId;
use super::resources::Resources;
use super::{LinkId, Links, Outcome};
use crate::datatype::Buffer;
use crate::transport::{
    CompletionId, LEAST_ZERO_COPY_BYTES, RdmaAccess, RdmaOp, RdmaStep, RemoteKey,
};

/// A registration takes as long as copying this much, so less is registered only for the cache.
pub const LEAST_UNCACHED_BYTES: usize = (128 << 10) + 1;
/// A rail gets no less of a long transfer, so a shorter one than twice this uses only one.
pub const LEAST_STRIPE_BYTES: usize = 64 << 10;
/// No piece is longer, so that segments can go between them.
pub const LONGEST_PIECE: usize = 1 << 20;
/// The next piece waits while a rail has this much outstanding.
const MOST_LOAD: usize = 4 * LONGEST_PIECE;

pub type Transfers = Slab<Transfer>;

/// Whom the end of a transfer concerns.
#[derive(Clone, Copy)]
pub enum Owner {
    Access(CompletionId),
    /// With the address in the sender of the part that it reads.
    Read(ReadId, u64),
}

pub struct Transfer {
    owner: Owner,
    steps: VecDeque<RdmaStep>,
    /// The bytes of the first step that have been posted.
    posted: usize,
    /// The best way to the first step's local memory that has not failed.
    way: Way,
    is_ordered: bool,
    /// The rail of its latest piece, and whether that was a read.
    latest: Option<(usize, bool)>,
    /// The rails on which it must still read, each with the key of a write.
    written: Vec<(usize, RemoteKey)>,
    outstanding: usize,
    is_queued: bool,
    has_failed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Cached,
    Registered,
    Copied,
}

pub struct Piece {
    transfer: usize,
    local: Buffer,
    is_fetched: bool,
    /// One of these two is what the device uses.
    _region: Option<Rc<MemoryRegion>>,
    buffer: Option<u16>,
}

impl Piece {
    pub fn len(&self) -> usize {
        self.local.len()
    }
}

impl Rail {
    pub fn can_carry(&self, step: &RdmaStep) -> bool {
        let limits = &self.connection.limits;
        let has_op = limits.has_atomics || !matches!(step.op, RdmaOp::CompareAndSwap { .. });
        let has_key = step.key.rkey(self.connection.remote_device).is_some();
        !self.is_dead && limits.reads_in_flight > 0 && has_op && has_key
    }
}

impl Transfer {
    fn may_use(&self, rail: &Rail) -> bool {
        match (self.is_ordered, self.latest) {
            (true, Some((latest, _))) => rail.id.index == latest && !rail.is_dead,
            (true, None) => self.steps.iter().all(|step| rail.can_carry(step)),
            (false, _) => rail.can_carry(&self.steps[0]),
        }
    }

    /// Posts the next piece of this transfer, which is number `id`. Returns whether there was room.
    fn post_piece(&mut self, id: usize, link: &mut Link, resources: &mut Resources) -> bool {
        let usable = link.rails.iter().filter(|rail| self.may_use(rail));
        let (rails, total) = (usable.clone().count(), self.steps[0].local.len());
        if rails == 0 {
            self.has_failed = true;
            return true;
        }
        let is_striped = total >= 2 * LEAST_STRIPE_BYTES;
        let rail = usable
            .filter(|rail| rail.has_room(resources) && rail.load < MOST_LOAD)
            .min_by_key(|rail| (is_striped.then_some(rail.load), rail.connection.preference));
        let Some(index) = rail.map(|rail| rail.id.index) else {
            return false;
        };
        let has_other_rails = link.rails.len() > 1;
        let rail = &mut link.rails[index];
        let stripe = match is_striped {
            true => total
                .div_ceil(rails)
                .clamp(LEAST_STRIPE_BYTES, LONGEST_PIECE),
            false => total,
        };
        let mut len = rail.connection.within_path(stripe.min(total - self.posted));
        let region = self.register(len, rail, resources);
        if region.is_none() {
            if !resources.has_send_buffer() {
                return false;
            }
            len = len.min(BUFFER_BYTES);
        }

        let mut request = self.request(rail);
        let RdmaStep { op, key, local } = &self.steps[0];
        let (local, is_fetched) = (local.slice(self.posted, len), *op != RdmaOp::Write);
        let has_other_ways = has_other_rails || key.has_several_devices();
        let needs_read = !is_fetched && has_other_ways && !self.is_ordered;
        if needs_read && self.written.iter().all(|&(rail, _)| rail != index) {
            self.written.push((index, *key));
        }
        let (sge, buffer) = match region.as_ref().zip(local.as_contiguous()) {
            Some((region, start)) => (region.sge(start, len), None),
            None => {
                let buffer = resources.take_send_buffer();
                if !is_fetched {
                    // SAFETY: the buffer was free, and has room for `len` bytes.
                    unsafe { local.read_raw(0, resources.send_buffer(buffer), len) };
                    let is_inline = len <= rail.connection.pair.max_inline;
                    request.send_flags |= if is_inline { ffi::SEND_INLINE } else { 0 };
                }
                (
                    rail.connection.queues.send.sge(buffer.into(), len),
                    Some(buffer),
                )
            }
        };
        self.latest = Some((index, *op == RdmaOp::Read));
        self.outstanding += 1;
        self.posted += len;
        if self.posted == total {
            self.steps.pop_front();
            (self.posted, self.way) = (0, Way::Cached);
        }
        let piece = Box::new(Piece {
            transfer: id,
            local,
            is_fetched,
            _region: region,
            buffer,
        });
        rail.load += len;
        // SAFETY: the piece keeps its memory, and its region or its send buffer.
        unsafe { rail.post(Work::Piece(piece), (&mut request, sge), resources) };
        true
    }

    /// Once all steps are posted, adds the read that follows its writes on one of the rails.
    fn follow_writes(&mut self) {
        if self.steps.is_empty()
            && let Some((rail, key)) = self.written.pop()
        {
            let (op, local) = (RdmaOp::Read, Buffer::scratch(1));
            self.steps.push_back(RdmaStep { op, key, local });
            (self.is_ordered, self.latest) = (true, Some((rail, false)));
        }
    }

    /// A region for the next `len` bytes of the first step, if it is worth one and can have one.
    fn register(
        &mut self,
        len: usize,
        rail: &Rail,
        resources: &mut Resources,
    ) -> Option<Rc<MemoryRegion>> {
        let (RdmaStep { op, local, .. }, queues) = (&self.steps[0], &rail.connection.queues);
        let start = local.as_contiguous()?.expose_provenance();
        if self.way == Way::Cached && local.len() >= LEAST_ZERO_COPY_BYTES {
            match resources.cache.get(queues, &(start..start + local.len())) {
                Some(region) => return Some(region),
                None => self.way = Way::Registered,
            }
        }
        if self.way == Way::Registered && local.len() >= LEAST_UNCACHED_BYTES {
            let access = if *op == RdmaOp::Write {
                0
            } else {
                ffi::ACCESS_LOCAL_WRITE
            };
            let start = start + self.posted;
            match resources.cache.register(queues, start..start + len, access) {
                Some(region) => return Some(region),
                None => self.way = Way::Copied,
            }
        }
        None
    }

    fn request(&self, rail: &Rail) -> SendWr {
        let RdmaStep { op, key, .. } = &self.steps[0];
        let rkey = key.rkey(rail.connection.remote_device).unwrap_or_default();
        let mut request = SendWr::default();
        request.remote_addr = key.address.wrapping_add(self.posted as u64);
        (request.opcode, request.rkey_or_compare) = match *op {
            RdmaOp::Read => (ffi::WR_RDMA_READ, rkey.into()),
            RdmaOp::Write => (ffi::WR_RDMA_WRITE, rkey.into()),
            RdmaOp::CompareAndSwap { expected, new } => {
                (request.swap, request.atomic_rkey) = (new, rkey);
                (ffi::WR_ATOMIC_CMP_AND_SWP, expected)
            }
        };
        request.send_flags = ffi::SEND_SIGNALED;
        // A responder keeps the order of a queue pair's requests, except that it may delay a read.
        if self.is_ordered && self.latest.is_some_and(|(_, was_read)| was_read) {
            request.send_flags |= ffi::SEND_FENCE;
        }
        request
    }
}

impl Links {
    /// Starts `access` if the link has a rail for it, and returns whether it has. Its steps must
    /// not be empty.
    pub fn start_access(&mut self, link: LinkId, access: RdmaAccess, id: CompletionId) -> bool {
        let carries_all = |rail: &Rail| access.steps.iter().all(|step| rail.can_carry(step));
        let has_rail = self.links[link.0].rails.iter().any(carries_all);
        if has_rail {
            self.start_transfer(link, access, Owner::Access(id));
        }
        has_rail
    }

    pub fn has_transfers(&self) -> bool {
        !self.transfers.is_empty()
    }

    pub(super) fn start_transfer(&mut self, link: LinkId, access: RdmaAccess, owner: Owner) {
        let id = self.transfers.insert(Transfer {
            owner,
            steps: access.steps.into(),
            posted: 0,
            way: Way::Cached,
            is_ordered: access.is_ordered,
            latest: None,
            written: Vec::new(),
            outstanding: 0,
            is_queued: true,
            has_failed: false,
        });
        self.links[link.0].transfers.push_back(id);
        self.post(link);
    }

    /// Returns whether any has to wait.
    pub(super) fn post_transfers(&mut self, link: LinkId) -> bool {
        while let Some(&id) = self.links[link.0].transfers.front() {
            let (link, transfer) = (&mut self.links[link.0], &mut self.transfers[id]);
            transfer.follow_writes();
            if transfer.has_failed || transfer.steps.is_empty() {
                link.transfers.pop_front();
                transfer.is_queued = false;
                self.end_transfer_if_over(id);
            } else if !transfer.post_piece(id, link, &mut self.resources) {
                return true;
            }
        }
        false
    }

    pub(super) fn end_piece(&mut self, piece: Piece, is_whole: bool) {
        if let Some(buffer) = piece.buffer {
            if piece.is_fetched && is_whole {
                let start = self.resources.send_buffer(buffer);
                // SAFETY: the device has put that many bytes there.
                unsafe { piece.local.write_raw(0, start, piece.len()) };
            }
            self.resources.free_send_buffer(buffer);
        }
        let id = piece.transfer;
        drop(piece);
        self.transfers[id].outstanding -= 1;
        self.transfers[id].has_failed |= !is_whole;
        self.end_transfer_if_over(id);
    }

    fn end_transfer_if_over(&mut self, id: usize) {
        if self.transfers[id].is_queued || self.transfers[id].outstanding > 0 {
            return;
        }
        let transfer = self.transfers.remove(id);
        let is_whole = !transfer.has_failed;
        match transfer.owner {
            Owner::Access(id) => self.outcomes.push_back(Outcome::Access { id, is_whole }),
            Owner::Read(read, address) => self.end_part(read, address, is_whole),
        }
    }
}
