//! The sending half: writing frames into peers' rings, now or when there is room.

use std::collections::VecDeque;

use super::bulk_copy::BulkCopy;
use super::control_block::ControlBlock;
use super::pool::{CHUNK_BYTES, Pool};
use super::record::{Fragment, LINE, RECORD_HEAD};
use super::ring::Writer;
use super::segment::Segment;
use super::spares::Spares;
use super::wakeup::Wakeup;
use crate::datatype::Buffer;
use crate::sys::sanitizer;
use crate::transport::{CompletionId, Header, Outgoing, ReceiveHandler};

/// The fragment size for a non-contiguous payload. Packing is several times slower than copying,
/// and the reader cannot start until the first fragment is whole, so this is less than a chunk.
const PACKED_FRAGMENT_BYTES: usize = 4 << 10;

/// A frame in a backlog, and the bytes of its payload that have been sent.
struct Queued {
    frame: Outgoing,
    offset: usize,
}

struct Peer {
    control_block: &'static ControlBlock,
    writer: Writer,
    /// Frames that wait for room, oldest first.
    backlog: VecDeque<Queued>,
}

pub(super) struct Sender {
    me: usize,
    peers: Vec<Peer>,
    /// Exactly the peers whose backlog is not empty.
    congested: Vec<usize>,
    pool: Pool,
    segment: Segment,
}

impl Sender {
    pub fn new(segment: Segment, ranks: usize, me: usize) -> Self {
        let peer = |peer| Peer {
            control_block: segment.control_block(peer),
            writer: Writer::new(segment.ring(me, peer)),
            backlog: VecDeque::new(),
        };
        Self {
            me,
            peers: (0..ranks).map(peer).collect(),
            congested: Vec::new(),
            pool: Pool::new(ranks),
            segment,
        }
    }

    pub fn set_oversubscribed(&mut self, is_oversubscribed: bool) {
        self.pool.set_oversubscribed(is_oversubscribed);
    }

    #[inline(always)]
    pub fn is_flushed(&self) -> bool {
        self.congested.is_empty()
    }

    /// The rings whose readers must consume something before a queued frame can go.
    pub fn full_rings(&self) -> impl Iterator<Item = &Writer> {
        self.congested.iter().map(|&peer| &self.peers[peer].writer)
    }

    pub fn has_unread_records(&mut self, peer: usize) -> bool {
        self.peers[peer].writer.has_unread_records()
    }

    /// Uses the wait for a message from `peer` to take the cache misses of the next send to it.
    #[inline(always)]
    pub fn prepare_reply(&mut self, peer: usize) {
        self.peers[peer].writer.clear_for_next_record();
    }

    /// Sends a frame that fits one record, if none is queued ahead of it and the ring has room.
    #[inline(always)]
    pub fn send_short(
        &mut self,
        peer: usize,
        header: &Header,
        payload: &Buffer,
        wakeup: &Wakeup,
    ) -> bool {
        if !self.peers[peer].backlog.is_empty() {
            return false;
        }
        // A record known to be one line compiles to far fewer instructions, so only that is inlined.
        if payload.len() <= LINE - RECORD_HEAD {
            return self.write_inline(peer, header, payload, wakeup);
        }
        payload.len() <= self.segment.inline_limit()
            && self.write_lines(peer, *header, payload.clone(), wakeup)
    }

    #[inline(never)]
    fn write_lines(
        &mut self,
        peer: usize,
        header: Header,
        payload: Buffer,
        wakeup: &Wakeup,
    ) -> bool {
        self.write_inline(peer, &header, &payload, wakeup)
    }

    /// Returns true if the whole frame was written. Otherwise the rest of it joins the backlog.
    pub fn send(
        &mut self,
        peer: usize,
        header: &Header,
        payload: &Buffer,
        completion_id: Option<CompletionId>,
        wakeup: &Wakeup,
        spares: &mut Spares,
    ) -> bool {
        let mut offset = 0;
        if self.peers[peer].backlog.is_empty() {
            if self.write(peer, header, payload, &mut offset, wakeup, spares) {
                return true;
            }
            self.congested.push(peer);
            self.peers[peer].writer.set_backlog(true);
        }
        let frame = Outgoing {
            header: *header,
            payload: payload.clone(),
            completion_id,
        };
        self.peers[peer].backlog.push_back(Queued { frame, offset });
        false
    }

    /// Writes as much of each backlog as there is room for. Returns whether anything was written.
    pub fn send_backlogs(
        &mut self,
        handler: &mut impl ReceiveHandler,
        wakeup: &Wakeup,
        spares: &mut Spares,
    ) -> bool {
        let mut moved = false;
        let mut congested = std::mem::take(&mut self.congested);
        congested.retain(|&peer| {
            let before = self.peers[peer].writer.position();
            while let Some(mut next) = self.peers[peer].backlog.pop_front() {
                let Queued { frame, offset } = &mut next;
                if !self.write(peer, &frame.header, &frame.payload, offset, wakeup, spares) {
                    self.peers[peer].backlog.push_front(next);
                    break;
                }
                if let Some(completion_id) = frame.completion_id {
                    handler.sent(completion_id);
                }
            }
            moved |= self.peers[peer].writer.position() != before;
            let is_congested = !self.peers[peer].backlog.is_empty();
            if !is_congested {
                self.peers[peer].writer.set_backlog(false);
            }
            is_congested
        });
        self.congested = congested;
        moved
    }

    /// Writes as much as there is room for from `offset` on. Returns whether that was all.
    fn write(
        &mut self,
        peer: usize,
        header: &Header,
        payload: &Buffer,
        offset: &mut usize,
        wakeup: &Wakeup,
        spares: &mut Spares,
    ) -> bool {
        if payload.len() <= self.segment.inline_limit() {
            return self.write_inline(peer, header, payload, wakeup);
        }
        let fragment_bytes = match payload.as_contiguous() {
            Some(_) => CHUNK_BYTES,
            None => PACKED_FRAGMENT_BYTES,
        };
        while *offset < payload.len() {
            let length = fragment_bytes.min(payload.len() - *offset);
            let Some(slot) = self.allocate_slot(peer) else {
                // Peers that do not read may hold every chunk for ever, so the ring itself must do.
                let piece = payload.slice(*offset, length.min(self.segment.inline_limit()));
                if self.pool.is_used_by(peer)
                    || !self.write_lines(peer, *header, piece.clone(), wakeup)
                {
                    return false;
                }
                *offset += piece.len();
                continue;
            };
            let warm_bytes = spares.reuse(|warm| self.segment.exchange_chunk(self.me, slot, warm));
            let start = self.segment.chunk(self.me, slot, length);
            // SAFETY: the chunk was free, and nobody reads it until the record below names it.
            let shared = unsafe { Buffer::from_raw(start.as_ptr(), length) };
            let is_far = || {
                warm_bytes < length / 2
                    && !self.pool.is_oversubscribed()
                    && self.peers[peer].writer.is_reader_far()
            };
            BulkCopy::put(&payload.slice(*offset, length), &shared, is_far);
            // The chunk may come back with a peer's data, which Memcheck does not see written.
            sanitizer::mark_initialised(start.addr().get()..start.addr().get() + length);
            self.push(
                peer,
                header,
                Fragment::in_chunk(slot, length),
                wakeup,
                |_| (),
            );
            *offset += length;
        }
        true
    }

    #[inline(always)]
    fn write_inline(
        &mut self,
        peer: usize,
        header: &Header,
        payload: &Buffer,
        wakeup: &Wakeup,
    ) -> bool {
        self.push(
            peer,
            header,
            Fragment::inline(payload.len()),
            wakeup,
            #[inline(always)]
            |bytes| payload.read_at(0, bytes),
        )
    }

    /// Writes a record and makes sure that `peer` will notice it. Returns false if there is no room.
    #[inline(always)]
    fn push(
        &mut self,
        peer: usize,
        header: &Header,
        fragment: Fragment,
        wakeup: &Wakeup,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let Peer {
            writer,
            control_block,
            ..
        } = &mut self.peers[peer];
        if !writer.push(header, fragment, fill) {
            return false;
        }
        wakeup.fences().light();
        let will_notice = writer.is_polled() && !control_block.is_asleep();
        writer.clear_batch();
        if !will_notice {
            self.notify(peer, wakeup);
        }
        true
    }

    /// A slot for the next record to `peer`, if one is free and the ring has room for the record.
    fn allocate_slot(&mut self, peer: usize) -> Option<u16> {
        if !self.peers[peer].writer.has_room(Fragment::in_chunk(0, 0)) {
            return None;
        }
        if self.pool.should_reclaim(peer) {
            self.pool
                .reclaim(|reader| self.peers[reader].writer.load_consumed());
        }
        let until = self.peers[peer].writer.position() + 1;
        self.pool.allocate(peer, until)
    }

    /// Marks our ring as pending if `peer` does not poll it, and wakes `peer` if it sleeps.
    #[inline(never)]
    fn notify(&self, peer: usize, wakeup: &Wakeup) {
        let reader = &self.peers[peer];
        if !reader.writer.is_polled() {
            reader.control_block.mark_pending(self.me);
        }
        wakeup.wake(peer);
    }
}
