//! A ring of records from one process to another.
//!
//! A record starts on a cache line with a stamp, the frame's header and the start of its payload,
//! so a short message costs one line. The reader polls the stamp where it expects the next record.
//! The writer looks at the reader's position only when the ring seems full.
//!
//! Positions count lines from the start of the job. A record that passes the end of the ring runs
//! on into spare room after it, so that its payload is always contiguous.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::transport::Header;

const LINE: usize = 64;

/// The start of a ring. Each half has a pair of lines, which processors fetch together.
#[repr(C, align(128))]
pub struct Control {
    /// Everything before this position has been read.
    consumed: AtomicU64,
    /// The writer is asleep until there is room.
    pub wants_room: AtomicBool,
    _rest_of_pair: [u8; 119],
    /// The reader polls this ring, so the writer need not ring its bell.
    pub watched: AtomicBool,
}

#[repr(C)]
struct Record {
    stamp: AtomicU32,
    piece: Piece,
    header: Header,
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

    fn inline_length(self) -> usize {
        if self.chunk == Self::NO_CHUNK {
            self.length.into()
        } else {
            0
        }
    }

    fn lines(self) -> u64 {
        (size_of::<Record>() + self.inline_length()).div_ceil(LINE) as u64
    }
}

/// Never zero on the first lap, when the ring is all zeroes.
pub fn stamp_at(position: u64) -> u32 {
    position as u32 ^ 0x8000_0000
}

/// The longest payload that goes in a ring of `capacity` bytes.
pub const fn inline_limit(capacity: usize) -> usize {
    capacity / 32
}

/// The shared memory that a ring of `capacity` bytes takes.
pub const fn footprint(capacity: usize) -> usize {
    size_of::<Control>() + capacity + inline_limit(capacity).next_multiple_of(2 * LINE)
}

#[derive(Clone, Copy)]
pub struct Ring {
    start: NonNull<u8>,
    lines: u64,
}

impl Ring {
    /// # Safety
    /// `start` is aligned for [`Control`] and points to `footprint(capacity)` bytes, first zeroed
    /// and never unmapped, which only one writer and one reader use. `capacity` is a power of two.
    pub unsafe fn new(start: NonNull<u8>, capacity: usize) -> Self {
        Self {
            start,
            lines: (capacity / LINE) as u64,
        }
    }

    pub fn control(self) -> &'static Control {
        // SAFETY: by the contract of `new`. Its fields that change are atomic.
        unsafe { self.start.cast().as_ref() }
    }

    fn record(self, position: u64) -> *mut Record {
        let offset = size_of::<Control>() + (position & (self.lines - 1)) as usize * LINE;
        self.start.as_ptr().wrapping_add(offset).cast()
    }

    fn stamp(self, position: u64) -> &'static AtomicU32 {
        // SAFETY: the line is inside the ring, and any bytes make a valid stamp.
        unsafe { &(*self.record(position)).stamp }
    }
}

pub struct Writer {
    pub ring: Ring,
    position: u64,
    /// The reader's position, when last seen.
    consumed: u64,
}

impl Writer {
    pub fn new(ring: Ring) -> Self {
        Self {
            ring,
            position: 0,
            consumed: 0,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Fetches the reader's position.
    pub fn refresh(&mut self) -> u64 {
        self.consumed = self.ring.control().consumed.load(Acquire);
        self.consumed
    }

    #[inline]
    pub fn has_room(&mut self, piece: Piece) -> bool {
        let end = self.position + piece.lines();
        end <= self.consumed + self.ring.lines || end <= self.refresh() + self.ring.lines
    }

    /// Appends a record, with `fill` writing its inline bytes. Returns false if there is no room.
    #[inline]
    pub fn push(&mut self, header: &Header, piece: Piece, fill: impl FnOnce(&mut [u8])) -> bool {
        debug_assert!(piece.inline_length() <= inline_limit(self.ring.lines as usize * LINE));
        if !self.has_room(piece) {
            return false;
        }
        let record = self.ring.record(self.position);
        let next = self.position + piece.lines();
        // An old payload could, by chance, look like the next record's stamp.
        if self.ring.stamp(next).load(Relaxed) == stamp_at(next) {
            self.ring.stamp(next).store(!stamp_at(next), Relaxed);
        }
        // SAFETY: the reader has left these lines, and reads nothing of them but the stamp until
        // that is set. The spare room holds whatever passes the end of the ring.
        unsafe {
            fill(std::slice::from_raw_parts_mut(
                record.add(1).cast(),
                piece.inline_length(),
            ));
            (*record).piece = piece;
            (*record).header = *header;
        }
        self.ring
            .stamp(self.position)
            .store(stamp_at(self.position), Release);
        self.position = next;
        true
    }
}

pub struct Reader {
    pub ring: Ring,
    position: u64,
}

impl Reader {
    pub fn new(ring: Ring) -> Self {
        Self { ring, position: 0 }
    }

    #[inline]
    pub fn has_record(&self) -> bool {
        self.ring.stamp(self.position).load(Acquire) == stamp_at(self.position)
    }

    /// The next record, and its inline bytes.
    #[inline]
    pub fn peek(&self) -> Option<(&Header, Piece, &[u8])> {
        self.has_record().then(|| {
            let record = self.ring.record(self.position);
            // SAFETY: the stamp published the record, and the writer keeps off it until `consume`,
            // which ends this borrow.
            unsafe {
                let piece = (*record).piece;
                let bytes = std::slice::from_raw_parts(record.add(1).cast(), piece.inline_length());
                (&(*record).header, piece, bytes)
            }
        })
    }

    /// Gives the record that `peek` showed, and its chunk, back to the writer.
    #[inline]
    pub fn consume(&mut self, piece: Piece) {
        self.position += piece.lines();
        self.ring.control().consumed.store(self.position, Release);
    }
}
