//! The get rendezvous: the sender *offers* its buffer, and the receiver reads it.
//!
//! If the buffer is in the registration cache, the RTS has a key for all of it. Otherwise it has one
//! for the first part, and the sender registers the next ones while that is on the wire:
//!
//! ```text
//!   sender                                 receiver
//!   register part 0     RTS + key 0  ->
//!                                    <-    Next             read part 0
//!   register part 1     Part + key 1 ->
//!   register part 2     Part + key 2 ->                     read part 1
//!   deregister part 0                <-    Next, after 0    ...
//! ```
//!
//! If a read fails, the receiver asks for the data with a CTS after all.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use shimpi_proto::codec;

use super::super::ffi;
use super::super::memory::MemoryRegion;
use super::link::Link;
use super::resources::Resources;
use super::transfer::{LEAST_STRIPE_BYTES, LEAST_UNCACHED_BYTES, LONGEST_PIECE, Owner};
use super::{LinkId, Links, Outcome};
use crate::datatype::Buffer;
use crate::transport::{
    LEAST_ZERO_COPY_BYTES, RdmaAccess, RdmaOp, RdmaStep, ReadEnding, RemoteKey,
};

/// The parts of one buffer that are registered at a time. That also bounds the pinned memory.
const PARTS_AHEAD: usize = 4;

#[derive(Serialize, Deserialize)]
enum Note {
    /// Asks for more parts. The receiver is done with the one at address `after`.
    Next {
        offer: u32,
        after: Option<u64>,
    },
    Part(RemoteKey),
    /// The sender can register no more.
    Refusal {
        offer: u32,
    },
}

/// A send buffer that is registered in parts.
struct Offer {
    start: usize,
    len: usize,
    /// The bytes for which a key has been given.
    offered: usize,
    /// Those that may still be read, each with its address.
    parts: Vec<(u64, Rc<MemoryRegion>)>,
}

type Offers = Rc<RefCell<FxHashMap<u32, Offer>>>;

/// Dropping it ends an offer.
struct Withdrawal(Offers, u32);

impl Drop for Withdrawal {
    fn drop(&mut self) {
        self.0.borrow_mut().remove(&self.1);
    }
}

/// A link, and the number of its peer's offer.
pub type ReadId = (LinkId, u32);

struct Read {
    destination: Buffer,
    /// The address of the send buffer.
    source: u64,
    /// The bytes for which no key has come yet.
    missing: usize,
    parts_under_way: usize,
    has_failed: bool,
    ending: ReadEnding,
}

#[derive(Default)]
pub struct Rendezvous {
    latest_offer: u32,
    offers: Offers,
    reads: FxHashMap<ReadId, Read>,
}

impl Offer {
    /// Registers the next part, on each rail's device in turn.
    fn next_part(
        &mut self,
        offer: u32,
        link: &Link,
        resources: &mut Resources,
    ) -> Option<RemoteKey> {
        let step = (self.len.div_ceil(PARTS_AHEAD)).clamp(LEAST_UNCACHED_BYTES, LONGEST_PIECE);
        let (start, len) = (self.start + self.offered, step.min(self.len - self.offered));
        let turn = self.offered / step % link.readable_rails().count().max(1);
        let queues = &link.readable_rails().nth(turn)?.connection.queues;
        let region =
            (resources.cache).register(queues, start..start + len, ffi::ACCESS_REMOTE_READ)?;
        let mut key = RemoteKey::new(start, len);
        key.offer = offer;
        key.add_device(queues.index, region.rkey());
        self.parts.push((key.address, region));
        self.offered += len;
        Some(key)
    }
}

impl Link {
    fn readable_rails(&self) -> impl Iterator<Item = &super::rail::Rail> {
        let alive = self.rails.iter().filter(|rail| !rail.is_dead);
        alive.filter(|rail| rail.connection.limits.reads_in_flight > 0)
    }
}

impl Links {
    /// Does [`Rdma::register_for_read`](crate::transport::Rdma::register_for_read).
    pub fn offer(&mut self, link: LinkId, data: &Buffer) -> Option<(Buffer, RemoteKey)> {
        let (link, len) = (&self.links[link.0], data.len());
        let base = data
            .as_contiguous()
            .filter(|_| len >= LEAST_ZERO_COPY_BYTES)?;
        let (start, rendezvous) = (base.expose_provenance(), &mut self.rendezvous);
        rendezvous.latest_offer = rendezvous.latest_offer.wrapping_add(1);

        let mut rails = Vec::from_iter(link.readable_rails());
        if len < 2 * LEAST_STRIPE_BYTES {
            rails.sort_by_key(|rail| rail.connection.preference);
            rails.truncate(1);
        }
        let (mut key, mut regions) = (RemoteKey::new(start, len), Vec::new());
        key.offer = rendezvous.latest_offer;
        for queues in rails.iter().map(|rail| &rail.connection.queues) {
            let Some(region) = self.resources.cache.get(queues, &(start..start + len)) else {
                break;
            };
            key.add_device(queues.index, region.rkey());
            regions.push(region);
        }
        let mut withdrawal = None;
        if regions.is_empty() {
            let mut offer = (len >= LEAST_UNCACHED_BYTES).then_some(Offer {
                start,
                len,
                offered: 0,
                parts: Vec::new(),
            })?;
            key = offer.next_part(key.offer, link, &mut self.resources)?;
            rendezvous.offers.borrow_mut().insert(key.offer, offer);
            withdrawal = Some(Withdrawal(rendezvous.offers.clone(), key.offer));
        }
        let token = (len < LEAST_UNCACHED_BYTES).then(|| link.offers.clone());
        let owner = Rc::new((regions, withdrawal, token, data.clone()));
        // SAFETY: it is the memory of `data`, which the owner keeps.
        Some((unsafe { Buffer::from_owner(base, len, owner) }, key))
    }

    /// Does [`Rdma::read`](crate::transport::Rdma::read).
    pub fn start_read(
        &mut self,
        link: LinkId,
        key: RemoteKey,
        destination: &Buffer,
        ending: ReadEnding,
    ) -> bool {
        if destination.is_empty() || self.links[link.0].readable_rails().next().is_none() {
            return false;
        }
        let read = Read {
            destination: destination.clone(),
            source: key.address,
            missing: destination.len(),
            parts_under_way: 0,
            has_failed: false,
            ending,
        };
        self.rendezvous.reads.insert((link, key.offer), read);
        if key.len < destination.len() as u64 {
            let (offer, after) = (key.offer, None);
            self.send_note(link, &Note::Next { offer, after });
        }
        self.start_part(link, key);
        true
    }

    fn send_note(&mut self, link: LinkId, note: &Note) {
        self.links[link.0].notes.push_back(codec::encode(note));
        if self.links[link.0].post_segments(&mut self.resources) {
            self.wait(link);
        }
    }

    /// A note may come after its rendezvous has ended.
    pub(super) fn take_note(&mut self, link: LinkId, bytes: &[u8]) {
        match codec::decode(bytes).expect("a peer's note is well formed") {
            Note::Next { offer, after } => self.offer_more(link, offer, after),
            Note::Part(key) => self.start_part(link, key),
            Note::Refusal { offer } => self.abandon_read((link, offer)),
        }
    }

    fn offer_more(&mut self, link: LinkId, number: u32, after: Option<u64>) {
        let offers = self.rendezvous.offers.clone();
        let mut offers = offers.borrow_mut();
        let Some(offer) = offers.get_mut(&number) else {
            return;
        };
        offer.parts.retain(|&(address, _)| Some(address) != after);
        while offer.offered < offer.len
            && offer.parts.len() < PARTS_AHEAD
            && let Some(key) = offer.next_part(number, &self.links[link.0], &mut self.resources)
        {
            self.send_note(link, &Note::Part(key));
        }
        if offer.offered < offer.len && offer.parts.is_empty() {
            self.send_note(link, &Note::Refusal { offer: number });
        }
    }

    fn start_part(&mut self, link: LinkId, key: RemoteKey) {
        let read = self.rendezvous.reads.get_mut(&(link, key.offer));
        let Some(read) = read.filter(|read| read.missing > 0 && !read.has_failed) else {
            return;
        };
        let (offset, len) = (
            key.address - read.source,
            read.missing.min(key.len as usize),
        );
        let local = read.destination.slice(offset as usize, len);
        read.missing -= len;
        read.parts_under_way += 1;
        let (op, owner) = (RdmaOp::Read, Owner::Read((link, key.offer), key.address));
        let access = RdmaAccess::unordered(vec![RdmaStep { op, key, local }]);
        self.start_transfer(link, access, owner);
    }

    pub(super) fn end_part(&mut self, id: ReadId, address: u64, is_whole: bool) {
        let read = (self.rendezvous.reads.get_mut(&id)).expect("a read outlasts its parts");
        read.parts_under_way -= 1;
        read.has_failed |= !is_whole;
        if read.missing > 0 && !read.has_failed {
            let (offer, after) = (id.1, Some(address));
            self.send_note(id.0, &Note::Next { offer, after });
        }
        self.end_read_if_over(id);
    }

    /// Gives up the reads of a link that has no rail left.
    pub(super) fn abandon_reads(&mut self, link: LinkId) {
        let reads = self.rendezvous.reads.keys().filter(|id| id.0 == link);
        for id in Vec::from_iter(reads.copied()) {
            self.abandon_read(id);
        }
    }

    fn abandon_read(&mut self, id: ReadId) {
        if let Some(read) = self.rendezvous.reads.get_mut(&id) {
            read.has_failed = true;
            self.end_read_if_over(id);
        }
    }

    fn end_read_if_over(&mut self, id: ReadId) {
        let read = &self.rendezvous.reads[&id];
        if read.parts_under_way == 0 && (read.missing == 0 || read.has_failed) {
            self.outcomes.push_back(Outcome::Read {
                peer: self.links[id.0.0].peer,
                ending: read.ending,
                is_whole: !read.has_failed,
            });
            self.rendezvous.reads.remove(&id);
        }
    }
}
