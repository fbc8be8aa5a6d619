//! The receiving half: finding the rings that hold records, and reading them.
//!
//! A rank polls only the rings in its polling set: those of a few peers that have written lately.
//! Any other writer sets its bit in the rank's pending bitmap. So an idle poll reads a few cache
//! lines, however many ranks the host has.
//!
//! Invariant: once a write has ended, a ring that holds a record is in the polling set or has its
//! pending bit set. A ring leaves the set as a rank goes to [sleep](super::wakeup):
//!
//! ```text
//!   reader                                 writer
//!   is_polled = false                      publish a record
//!   heavy fence                            light fence
//!   if it has a record, mark it pending    if not is_polled, mark it pending
//! ```

use super::bulk_copy::BulkCopy;
use super::control_block::{ControlBlock, PENDING_BITS};
use super::record::Fragment;
use super::ring::Reader;
use super::segment::Segment;
use super::spares::Spares;
use super::wakeup::Wakeup;
use crate::datatype::Buffer;
use crate::transport::{Header, PeerId, ReceiveHandler};

/// The most rings in the polling set. Each adds a cache line to every idle poll.
const MOST_POLLED: usize = 8;
/// The most rings in the polling set of an oversubscribed host. Each ring is on a page of its own,
/// which misses the TLB after a context switch.
const MOST_POLLED_IF_OVERSUBSCRIBED: usize = 2;
/// The records read from one ring in one poll, so that a fast writer cannot hold a reader.
const MOST_RECORDS_PER_POLL: usize = 64;
/// Prefetch only before every Nth record, so that lines move in batches.
const PREFETCH_PERIOD: usize = 4;
/// A full polling set is reset after this many reads of rings outside it. A reset takes a heavy
/// fence, so the number doubles after each.
const MISSES_BEFORE_RESET: u32 = 256;
/// The most times that [`MISSES_BEFORE_RESET`] doubles, so that the set still follows a change.
const MOST_DOUBLINGS: u32 = 12;

/// A frame of which some fragments have arrived.
struct PartialFrame {
    destination: Buffer,
    offset: usize,
}

struct Peer {
    rank: PeerId,
    reader: Reader,
    partial: Option<PartialFrame>,
}

struct PollingSet {
    peers: Vec<usize>,
    capacity: usize,
    /// Reads of rings that did not fit the set, since its last reset.
    misses: u32,
    resets: u32,
    /// The position of the ring that [`Receiver::next_writer`] found last.
    latest: usize,
}

pub(super) struct Receiver {
    control_block: &'static ControlBlock,
    peers: Vec<Peer>,
    polling_set: PollingSet,
    segment: Segment,
    pub spares: Spares,
}

impl Receiver {
    pub fn new(segment: Segment, members: &[PeerId], me: usize) -> Self {
        let peer = |(peer, &rank)| Peer {
            rank,
            reader: Reader::new(segment.ring(peer, me)),
            partial: None,
        };
        Self {
            control_block: segment.control_block(me),
            peers: members.iter().enumerate().map(peer).collect(),
            polling_set: PollingSet {
                peers: Vec::new(),
                capacity: MOST_POLLED,
                misses: 0,
                resets: 0,
                latest: 0,
            },
            spares: Spares::new(segment.spare_chunks()),
            segment,
        }
    }

    pub fn set_oversubscribed(&mut self, is_oversubscribed: bool) {
        self.polling_set.capacity = match is_oversubscribed {
            true => MOST_POLLED_IF_OVERSUBSCRIBED,
            false => MOST_POLLED,
        };
    }

    /// Gives `handler` the records that have arrived. Returns whether there may have been any.
    #[inline]
    pub fn poll(&mut self, handler: &mut impl ReceiveHandler, wakeup: &Wakeup) -> bool {
        let mut moved = false;
        for index in 0..self.polling_set.peers.len() {
            let peer = self.polling_set.peers[index];
            if self.has_record(peer) {
                self.read_ring(peer, handler, wakeup);
                moved = true;
            }
        }
        if self.control_block.has_pending() {
            self.read_pending(handler, wakeup);
            moved = true;
        }
        moved
    }

    #[inline(always)]
    pub fn has_record(&self, peer: usize) -> bool {
        self.peers[peer].reader.has_record()
    }

    #[cold]
    pub fn has_any_record(&self) -> bool {
        let mut polled = self.polling_set.peers.iter();
        self.control_block.has_pending() || polled.any(|&peer| self.has_record(peer))
    }

    /// Whether `peer` has frames for this rank that wait for room.
    pub fn has_more_to_come(&self, peer: usize) -> bool {
        self.peers[peer].reader.has_more_to_come()
    }

    /// Spins until the ring from `peer` has a record, at most `spins` times.
    #[inline(always)]
    pub fn spin_for_record(&self, peer: usize, spins: u32) {
        let reader = &self.peers[peer].reader;
        for _ in 0..spins {
            if reader.has_record() {
                break;
            }
            std::hint::spin_loop();
        }
    }

    /// A peer whose ring has a record, or gets one within `spins`. The polled rings take turns.
    /// If another ring is pending, it gives none, so that a full poll follows.
    #[inline(never)]
    pub fn next_writer(&mut self, spins: u32) -> Option<PeerId> {
        let set = &mut self.polling_set;
        for _ in 0..=spins {
            if self.control_block.has_pending() {
                break;
            }
            for _ in 0..set.peers.len() {
                set.latest += 1;
                if set.latest >= set.peers.len() {
                    set.latest = 0;
                }
                let peer = &self.peers[set.peers[set.latest]];
                if peer.reader.has_record() {
                    return Some(peer.rank);
                }
            }
            std::hint::spin_loop();
        }
        None
    }

    /// Shows `accept` the next record from `peer`, if that is a whole frame. The record is consumed
    /// unless `accept` returns `None`.
    #[inline(always)]
    pub fn receive_from<T>(
        &mut self,
        peer: usize,
        wakeup: &Wakeup,
        accept: impl FnOnce(&Header, &[u8]) -> Option<T>,
    ) -> Option<T> {
        let reader = &mut self.peers[peer].reader;
        let (header, fragment, bytes) = next_record(reader, &self.segment, peer)?;
        if header.length != bytes.len() as u64 {
            return None;
        }
        let accepted = accept(header, bytes)?;
        consume(reader, fragment, (self.segment, peer), &mut self.spares);
        if reader.take_room_request(wakeup.fences()) {
            wakeup.wake(peer);
        }
        Some(accepted)
    }

    #[inline(never)]
    fn read_ring(&mut self, peer: usize, handler: &mut impl ReceiveHandler, wakeup: &Wakeup) {
        let Peer {
            rank,
            reader,
            partial,
        } = &mut self.peers[peer];
        let is_awaited = handler.awaited() > 0;
        for count in 0..MOST_RECORDS_PER_POLL {
            // Return to the program as soon as all of its posted receives are complete.
            if is_awaited && handler.awaited() == 0 && partial.is_none() {
                break;
            }
            if count % PREFETCH_PERIOD == 0 {
                // The longer a run of records has been, the more are likely to follow.
                reader.prefetch(handler.awaited().max(2 * count));
            }
            let Some((header, fragment, bytes)) = next_record(reader, &self.segment, peer) else {
                break;
            };
            if header.length == bytes.len() as u64 {
                handler.receive(*rank, header, bytes);
                consume(reader, fragment, (self.segment, peer), &mut self.spares);
            } else {
                add_fragment(partial, *rank, header, bytes, handler);
                consume(reader, fragment, (self.segment, peer), &mut self.spares);
                // Stop after a long frame: the program may post the next receive, which saves a copy.
                if partial.is_none() {
                    break;
                }
            }
        }
        if reader.take_room_request(wakeup.fences()) {
            wakeup.wake(peer);
        }
    }

    /// Reads the rings that the pending bitmap names.
    #[inline(never)]
    fn read_pending(&mut self, handler: &mut impl ReceiveHandler, wakeup: &Wakeup) {
        let mut pending = self.control_block.take_pending();
        while pending != 0 {
            let bit = pending.trailing_zeros() as usize;
            pending &= pending - 1;
            for peer in (bit..self.peers.len()).step_by(PENDING_BITS) {
                if self.control_block.may_have_heard_from(peer) && self.has_record(peer) {
                    self.add_to_polling_set(peer, wakeup);
                    self.read_ring(peer, handler, wakeup);
                    self.mark_pending_if_unread(peer);
                }
            }
        }
    }

    fn mark_pending_if_unread(&self, peer: usize) {
        if self.has_record(peer) {
            self.control_block.mark_pending(peer);
        }
    }

    /// Adds `peer` if the set has room, and otherwise counts a miss.
    fn add_to_polling_set(&mut self, peer: usize, wakeup: &Wakeup) {
        let set = &mut self.polling_set;
        if set.peers.contains(&peer) {
            return;
        }
        if set.peers.len() < set.capacity {
            set.peers.push(peer);
            self.peers[peer].reader.set_polled(true);
        } else {
            set.misses += 1;
            if set.misses > MISSES_BEFORE_RESET << set.resets.min(MOST_DOUBLINGS) {
                self.reset_polling_set(wakeup);
            }
        }
    }

    /// Empties the polling set, so that the peers that write next fill it.
    fn reset_polling_set(&mut self, wakeup: &Wakeup) {
        let set = &mut self.polling_set;
        set.misses = 0;
        set.resets += 1;
        let dropped = std::mem::take(&mut set.peers);
        for &peer in &dropped {
            self.peers[peer].reader.set_polled(false);
        }
        wakeup.fences().heavy();
        for peer in dropped {
            self.mark_pending_if_unread(peer);
        }
    }

    /// Adds `peer` to the polling set, and then resets the set.
    #[cfg(test)]
    pub fn poll_and_then_drop(&mut self, peer: usize, wakeup: &Wakeup) {
        self.add_to_polling_set(peer, wakeup);
        assert_eq!(self.polling_set.peers, [peer]);
        self.reset_polling_set(wakeup);
    }
}

/// Copies one fragment of a long frame to its destination.
#[inline(never)]
fn add_fragment(
    partial: &mut Option<PartialFrame>,
    from: PeerId,
    header: &Header,
    bytes: &[u8],
    handler: &mut impl ReceiveHandler,
) {
    let frame = partial.get_or_insert_with(|| PartialFrame {
        destination: handler.begin(from, header),
        offset: 0,
    });
    let room = frame.destination.len().saturating_sub(frame.offset);
    if room > 0 {
        BulkCopy::read(
            &bytes[..bytes.len().min(room)],
            &frame.destination,
            frame.offset,
        );
    }
    frame.offset += bytes.len();
    if frame.offset as u64 == header.length {
        *partial = None;
        handler.finish(from);
    }
}

/// The next record from `writer`, with its bytes, whether they are inline or in a chunk.
#[inline(always)]
fn next_record<'r>(
    reader: &'r Reader,
    segment: &Segment,
    writer: usize,
) -> Option<(&'r Header, Fragment, &'r [u8])> {
    let (header, fragment, inline) = reader.peek()?;
    let bytes = fragment.chunk().map_or(inline, |chunk| {
        reader.tell_cache_domain();
        let start = segment.chunk(writer, chunk, fragment.length());
        // SAFETY: the record published the chunk, which is ours until the record is consumed.
        unsafe { std::slice::from_raw_parts(start.as_ptr(), fragment.length()) }
    });
    Some((header, fragment, bytes))
}

/// Gives a record back to its writer, but keeps its chunk if there is a spare to leave for it.
#[inline(always)]
fn consume(
    reader: &mut Reader,
    fragment: Fragment,
    (segment, writer): (Segment, usize),
    spares: &mut Spares,
) {
    if let Some(slot) = fragment.chunk() {
        spares.keep(fragment.length(), move |cold| {
            segment.exchange_chunk(writer, slot, cold)
        });
    }
    reader.consume(fragment);
}
