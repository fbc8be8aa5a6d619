//! A ring of records from one process to another, in cache [lines](super::lines).
//!
//! The reader polls the stamp of the line where it expects the next record. The writer looks at
//! the reader's position only when the ring seems full. Positions count lines from the start of
//! the job.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::atomic::{AtomicBool, AtomicU64};
use super::doorbell::Fences;
use super::lines::Lines;
use crate::transport::Header;

pub const LINE: usize = 64;
/// The bytes of a record that come before its payload.
pub const RECORD_HEAD: usize = 8 + size_of::<Header>();
/// The lines that the writer claims at once, and that the reader fetches ahead. Between chiplets
/// one line takes 150 ns, and each that goes with it adds at most 30 ns.
const CLAIM_BATCH: u64 = 10;
const FETCH_AHEAD: u64 = 16;

/// Keeps a value off its neighbours' lines, which processors fetch in pairs.
#[derive(Default)]
#[repr(align(128))]
pub struct Apart<T>(pub T);

#[derive(Default)]
#[repr(C)]
pub struct Control {
    /// Everything before this position has been read.
    consumed: AtomicU64,
    /// The writer is asleep until there is room.
    pub wants_room: AtomicBool,
    /// The reader polls this ring, so the writer need not ring its bell.
    pub watched: Apart<AtomicBool>,
}

/// The part of a frame's payload that one record carries.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Piece {
    pub length: u16,
    /// The writer's chunk that holds the bytes, unless they follow the header.
    chunk: u16,
}

impl Piece {
    const NO_CHUNK: u16 = u16::MAX;

    pub fn inline(length: usize) -> Self {
        Self::in_chunk(Self::NO_CHUNK, length)
    }

    pub fn in_chunk(chunk: u16, length: usize) -> Self {
        Self {
            length: length as u16,
            chunk,
        }
    }

    pub fn chunk(self) -> Option<u16> {
        (self.chunk != Self::NO_CHUNK).then_some(self.chunk)
    }

    pub fn inline_length(self) -> usize {
        if self.chunk == Self::NO_CHUNK {
            self.length.into()
        } else {
            0
        }
    }

    pub fn lines(self) -> u64 {
        (RECORD_HEAD + self.inline_length()).div_ceil(LINE) as u64
    }
}

/// Never zero on the first lap, when the ring is all zeroes.
pub fn stamp_at(position: u64) -> u32 {
    position as u32 ^ 0x8000_0000
}

pub struct Writer {
    pub lines: Lines,
    position: u64,
    /// The lines from `position` up to here have been [claimed](Writer::claim). There is always one.
    claimed: u64,
    /// The end of the room, by the reader's position when last seen.
    limit: u64,
    /// The lines of the latest record.
    latest: u64,
}

impl Writer {
    pub fn new(lines: Lines) -> Self {
        Self {
            lines,
            position: 0,
            claimed: 1,
            limit: lines.count,
            latest: 0,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Fetches the reader's position.
    pub fn refresh(&mut self) -> u64 {
        let consumed = self.lines.control().consumed.load(Acquire);
        self.limit = consumed + self.lines.count;
        consumed
    }

    #[inline(always)]
    pub fn has_room(&mut self, piece: Piece) -> bool {
        let next = self.position + piece.lines();
        next < self.limit || next < self.refresh() + self.lines.count
    }

    /// Appends a record, with `fill` writing its inline bytes. Returns false if there is no room.
    #[inline(always)]
    pub fn push(&mut self, header: &Header, piece: Piece, fill: impl FnOnce(&mut [u8])) -> bool {
        if !self.has_room(piece) {
            return false;
        }
        let (start, next) = (self.position, self.position + piece.lines());
        self.position = next;
        if self.claimed <= next {
            self.mark_empty(next);
            self.claimed = next + 1;
        }
        // SAFETY: there is room, and the callers keep to the limit on inline bytes.
        unsafe { self.lines.write(start, header, piece, fill) };
        self.lines.stamp(start).store(stamp_at(start), Release);
        self.latest = piece.lines();
        true
    }

    /// In a stream of short records, each would otherwise wait for its own line.
    #[inline(always)]
    pub fn claim_batch(&mut self) {
        if self.latest == 1 && self.claimed <= self.position + 1 {
            self.claim(self.position + CLAIM_BATCH);
        }
    }

    /// Gets ready for another record like the latest, while there is nothing else to do.
    #[inline(always)]
    pub fn claim_ahead(&mut self) {
        if self.claimed <= self.position + self.latest {
            self.claim(self.position + self.latest + 1);
        }
    }

    /// Marks the free lines before `end` as empty. The stores take the lines from the reader's
    /// cache, together and ahead of need.
    #[inline(never)]
    fn claim(&mut self, end: u64) {
        let end = end.min(self.limit);
        (self.claimed..end).for_each(|position| self.mark_empty(position));
        self.claimed = end;
    }

    /// Without this, an old payload could look like a stamp.
    #[inline(always)]
    fn mark_empty(&self, position: u64) {
        self.lines
            .stamp(position)
            .store(!stamp_at(position), Relaxed);
    }
}

pub struct Reader {
    pub lines: Lines,
    position: u64,
    /// The lines before this position have been prefetched.
    fetched: u64,
}

impl Reader {
    pub fn new(lines: Lines) -> Self {
        Self {
            lines,
            position: 0,
            fetched: 0,
        }
    }

    #[inline]
    pub fn has_record(&self) -> bool {
        self.lines.stamp(self.position).load(Acquire) == stamp_at(self.position)
    }

    /// The next record, and its inline bytes.
    #[inline(always)]
    pub fn peek(&self) -> Option<(&Header, Piece, &[u8])> {
        // SAFETY: the stamp published the record, and `consume` ends this borrow.
        self.has_record()
            .then(|| unsafe { self.lines.read(self.position) })
    }

    /// Starts to fetch the lines of the `records` that are expected from here on. Fetching more
    /// would take lines that the writer has claimed.
    #[inline(always)]
    pub fn read_ahead(&mut self, records: usize) {
        let end = self.position + FETCH_AHEAD.min(records as u64);
        self.fetched = self.fetched.max(self.position + 1);
        while self.fetched < end {
            self.lines.prefetch(self.fetched);
            self.fetched += 1;
        }
    }

    /// Whether the writer sleeps on a full ring, and this call is the one to wake it.
    #[inline(always)]
    pub fn owes_room(&self, fences: Fences) -> bool {
        fences.light();
        let wants_room = &self.lines.control().wants_room;
        wants_room.load(Relaxed) && wants_room.swap(false, SeqCst)
    }

    /// Gives the record that `peek` showed, and its chunk, back to the writer.
    #[inline(always)]
    pub fn consume(&mut self, piece: Piece) {
        self.position += piece.lines();
        if piece.lines() > 1 {
            // After a long record, the lines ahead are likely to be one that is still being written.
            self.fetched = self.position + FETCH_AHEAD;
        }
        self.lines.control().consumed.store(self.position, Release);
    }
}
