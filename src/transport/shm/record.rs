//! What the writer and the reader of a ring share: its control words, and the parts of a record.

use std::sync::atomic::AtomicU16;

use super::atomic::{AtomicBool, AtomicU64};
use crate::transport::Header;

/// The bytes of a cache line, which is the unit of a ring.
pub(super) const LINE: usize = 64;
/// The bytes of a record before its payload: the stamp, the [`Fragment`] and the frame's header.
pub(super) const RECORD_HEAD: usize = 8 + size_of::<Header>();

/// Prevents false sharing. It takes two lines, because processors fetch lines in pairs.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct CachePadded<T>(pub T);

#[derive(Default)]
#[repr(C)]
pub(super) struct RingControl {
    /// Every record before this position has been read.
    pub consumed: AtomicU64,
    /// The writer sleeps, and is to be woken when the reader frees any room.
    pub wants_room: AtomicBool,
    /// The writer has frames that wait for room. It is only a hint.
    pub has_backlog: AtomicBool,
    pub reader: CachePadded<ReaderState>,
}

/// What the writer often asks about the reader, and which seldom changes.
#[derive(Default)]
pub(super) struct ReaderState {
    /// The ring is in the reader's polling set, so the writer need not mark it as pending.
    pub is_polled: AtomicBool,
    /// Where the reader was when it last read a chunk. It is only a hint.
    pub cache_domain: AtomicU16,
}

/// The part of a frame's payload that one record carries.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Fragment {
    length: u16,
    /// The slot of the writer's pool whose chunk holds the bytes, unless they are inline.
    chunk: u16,
}

impl Fragment {
    const NO_CHUNK: u16 = u16::MAX;

    /// A fragment whose bytes follow the header in the ring.
    pub fn inline(length: usize) -> Self {
        Self::in_chunk(Self::NO_CHUNK, length)
    }

    pub fn in_chunk(chunk: u16, length: usize) -> Self {
        Self {
            length: length as u16,
            chunk,
        }
    }

    pub fn length(self) -> usize {
        self.length.into()
    }

    pub fn chunk(self) -> Option<u16> {
        (self.chunk != Self::NO_CHUNK).then_some(self.chunk)
    }

    pub fn inline_length(self) -> usize {
        if self.chunk == Self::NO_CHUNK {
            self.length()
        } else {
            0
        }
    }

    /// The lines of the ring that this fragment's record takes.
    pub fn lines(self) -> u64 {
        (RECORD_HEAD + self.inline_length()).div_ceil(LINE) as u64
    }
}
