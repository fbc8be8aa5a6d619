//! A link: the segments to and from one peer, which arrive once and in order even if a rail dies.
//!
//! Each end sends on its *main* rail, the one at its favourite port. A segment has a sequence number,
//! costs a [credit](super::super::credits), and keeps its send buffer until the peer's device has
//! acknowledged it. When the main rail dies, the segments that are not acknowledged go again on the
//! next. The receiver drops those that it has had.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::super::credits::{CreditPool, Window};
use super::super::ffi::{self, SendWr, Sge};
use super::super::immediate::{Immediate, Kind, distance};
use super::super::limits::BUFFER_BYTES;
use super::rail::{Rail, Work};
use super::resources::Resources;
use super::transfer::Piece;

/// A peer that has held up a send for this long is probably not in MPI.
const PATIENCE: Duration = Duration::from_millis(1);

/// A segment in a send buffer.
#[derive(Clone, Copy)]
pub struct Segment {
    kind: Kind,
    number: u32,
    pub buffer: u16,
    len: u16,
}

/// A segment in a receive buffer.
pub struct Arrival {
    pub kind: Kind,
    pub number: u32,
    pub device: usize,
    pub buffer: usize,
    pub len: usize,
}

pub struct Link {
    pub peer: usize,
    pub rails: Vec<Rail>,
    /// Out of range once every rail is dead.
    main: usize,
    /// The most that every rail can send at once.
    pub segment_bytes: usize,
    /// It is among those that wait to post.
    pub is_waiting: bool,

    /// The number of the next segment, and of the first that there is no credit for.
    next: u32,
    limit: u32,
    sent_bytes: u64,
    /// Segments of a rail that died. They go before any other, and then the notes do.
    again: VecDeque<Segment>,
    pub notes: VecDeque<Vec<u8>>,
    owes_status: bool,
    /// Those with pieces yet to post, oldest first.
    pub transfers: VecDeque<usize>,
    /// Each send that the peer could complete with no receive holds a clone.
    pub offers: Rc<()>,
    /// The value of `next` at which the peer began to hold up a send, and when it is overdue.
    held_up: (u32, Option<Instant>),

    window: Window,
    expected: u32,
    received_bytes: u64,
    /// Segments that have overtaken the expected one.
    early: Vec<Arrival>,
    is_closed: bool,
}

impl Link {
    pub fn new(peer: usize, rails: Vec<Rail>, window: Window) -> Self {
        let connections = || rails.iter().map(|rail| &rail.connection);
        let segment_bytes = connections().fold(BUFFER_BYTES, |bytes, it| it.within_path(bytes));
        let limit = connections().map(|it| it.credits).min().unwrap_or(0);
        Self {
            peer,
            main: favourite(&rails),
            rails,
            segment_bytes,
            is_waiting: false,
            next: 0,
            limit,
            sent_bytes: 0,
            again: VecDeque::new(),
            notes: VecDeque::new(),
            owes_status: false,
            transfers: VecDeque::new(),
            offers: Rc::new(()),
            held_up: (0, None),
            window,
            expected: 0,
            received_bytes: 0,
            early: Vec::new(),
            is_closed: false,
        }
    }

    #[inline(always)]
    pub fn main_rail(&self) -> Option<&Rail> {
        self.rails.get(self.main)
    }

    #[inline(always)]
    fn has_room(&self, resources: &Resources) -> bool {
        self.main_rail()
            .is_some_and(|rail| rail.has_room(resources))
    }

    #[inline(always)]
    fn can_send(&self, resources: &Resources) -> bool {
        self.next != self.limit
            && self.again.is_empty()
            && resources.has_send_buffer()
            && self.has_room(resources)
    }

    #[inline(always)]
    pub fn can_send_bytes(&self, resources: &Resources) -> bool {
        self.notes.is_empty() && self.can_send(resources)
    }

    /// Sends the next segment, of `len` bytes that `fill` writes. The link must be able to.
    #[inline(always)]
    pub fn send(
        &mut self,
        kind: Kind,
        len: usize,
        resources: &mut Resources,
        fill: impl FnOnce(&mut [u8]),
    ) {
        assert!(len <= BUFFER_BYTES);
        let buffer = resources.take_send_buffer();
        // SAFETY: the buffer was free, so no device is using it.
        fill(unsafe { std::slice::from_raw_parts_mut(resources.send_buffer(buffer), len) });
        let segment = Segment {
            kind,
            number: self.next,
            buffer,
            len: len as u16,
        };
        self.next = self.next.wrapping_add(1);
        self.sent_bytes += if kind == Kind::Bytes { len as u64 } else { 0 };
        self.post_segment(segment, 0, resources);
    }

    #[inline(always)]
    fn post_segment(&mut self, segment: Segment, flags: u32, resources: &mut Resources) {
        let rail = &mut self.rails[self.main];
        let (connection, len) = (&rail.connection, segment.len.into());
        let mut request = SendWr::send(Immediate {
            kind: segment.kind,
            limit: self.window.announce(),
            number: segment.number,
        });
        request.send_flags = match len <= connection.pair.max_inline {
            true => flags | ffi::SEND_INLINE,
            false => flags,
        };
        let sge = connection.queues.send.sge(segment.buffer.into(), len);
        // SAFETY: the buffer is not free until the segment has been acknowledged.
        unsafe { rail.post(Work::Segment(segment), (&mut request, sge), resources) };
    }

    /// Posts the status and the segments that are queued. Returns whether any has to wait.
    pub fn post_segments(&mut self, resources: &mut Resources) -> bool {
        if self.owes_status && self.has_room(resources) {
            let dead = self.rails.iter().filter(|rail| rail.is_dead);
            let mut request = SendWr::send(Immediate {
                kind: Kind::Status,
                limit: self.window.announce(),
                number: dead.map(|rail| 1 << rail.id.index).sum(),
            });
            let request = (&mut request, Sge::default());
            // SAFETY: it has no memory.
            unsafe { self.rails[self.main].post(Work::Status, request, resources) };
            self.owes_status = false;
        }
        while self.has_room(resources)
            && let Some(segment) = self.again.pop_front()
        {
            self.post_segment(segment, ffi::SEND_SIGNALED, resources);
        }
        while self.can_send(resources)
            && let Some(note) = self.notes.pop_front()
        {
            self.send(Kind::Note, note.len(), resources, |to| {
                to.copy_from_slice(&note)
            });
        }
        let has_more = self.owes_status || !self.again.is_empty() || !self.notes.is_empty();
        has_more && self.main_rail().is_some()
    }

    #[inline]
    pub fn raise_limit(&mut self, low_bits: u32) {
        self.limit = (self.limit).wrapping_add(distance(low_bits, self.limit).max(0) as u32);
    }

    /// Gives `deliver` the segments that are now in order. Returns `arrival` if it is a repeat.
    #[inline]
    pub fn sort(&mut self, arrival: Arrival, mut deliver: impl FnMut(Arrival)) -> Option<Arrival> {
        let is_early = |it: &Arrival| it.number == arrival.number;
        if distance(arrival.number, self.expected) < 0
            || self.is_closed
            || self.early.iter().any(is_early)
        {
            return Some(arrival);
        }
        self.early.push(arrival);
        while let Some(at) =
            (self.early.iter()).position(|it| distance(it.number, self.expected) == 0)
        {
            let next = self.early.swap_remove(at);
            self.expected = self.expected.wrapping_add(1);
            self.received_bytes += if next.kind == Kind::Bytes {
                next.len as u64
            } else {
                0
            };
            deliver(next);
        }
        None
    }

    #[inline]
    pub fn has_gap(&self) -> bool {
        !self.early.is_empty()
    }

    /// Counts a segment that has been taken, and returns whether a status is now due.
    #[inline]
    pub fn count_taken(&mut self, pool: &mut CreditPool) -> bool {
        self.owes_status |= self.window.take(pool);
        self.owes_status
    }

    /// Stops a rail, and gives the pieces that were on it.
    pub fn give_up(&mut self, rail: usize, resources: &mut Resources) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for work in self.rails[rail].stop(resources).into_iter().rev() {
            match work {
                Work::Segment(segment) => self.again.push_front(segment),
                Work::Status => {}
                Work::Piece(piece) => pieces.push(*piece),
            }
        }
        self.main = favourite(&self.rails);
        self.owes_status = true;
        pieces
    }

    /// Takes no more segments, and counts the bytes of those so far.
    pub fn close(&mut self) -> u64 {
        self.is_closed = true;
        self.received_bytes
    }

    pub fn take_unacknowledged(&mut self, resources: &mut Resources) -> (u64, Vec<u8>) {
        let mut bytes = Vec::new();
        for segment in self.again.drain(..) {
            if segment.kind == Kind::Bytes {
                let start = resources.send_buffer(segment.buffer);
                // SAFETY: the segment is there until its buffer is freed.
                bytes.extend(unsafe { std::slice::from_raw_parts(start, segment.len.into()) });
            }
            resources.free_send_buffer(segment.buffer);
        }
        (self.sent_bytes - bytes.len() as u64, bytes)
    }

    /// True once for each time that the peer holds up a send for long.
    pub fn is_overdue(&mut self, now: Instant) -> bool {
        let is_held_up = self.next == self.limit || Rc::strong_count(&self.offers) > 1;
        if !is_held_up || self.main_rail().is_none() {
            return false;
        }
        if self.held_up.0 != self.next {
            self.held_up = (self.next, Some(now + PATIENCE));
        }
        self.held_up.1.take_if(|due| now >= *due).is_some()
    }
}

/// The live rail whose port this rank prefers.
fn favourite(rails: &[Rail]) -> usize {
    let alive = rails.iter().filter(|rail| !rail.is_dead);
    let best = alive.min_by_key(|rail| rail.connection.preference);
    best.map_or(usize::MAX, |rail| rail.id.index)
}
