//! The segments of shared-memory collectives, which publish flags and data instead of sending them.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use crate::datatype::Buffer;

/// The number of collective segments that each rank has.
pub const COLL_SEGMENTS: usize = 16;
/// The bytes for flags at the start of a segment. The data follows, and its size is a power of two.
pub const COLL_SEGMENT_FLAG_BYTES: usize = 32 << 10;

/// Page-aligned memory, zeroed when the job starts, that every rank of the host can use.
///
/// Data is published by a release store to a flag, and read after an acquire load of it.
#[derive(Clone, Copy)]
pub struct CollSegment {
    start: NonNull<u8>,
    data_bytes: usize,
}

impl CollSegment {
    /// # Safety
    /// `start` points to page-aligned memory for the flags and the data, which is never unmapped.
    pub(super) unsafe fn new(start: NonNull<u8>, data_bytes: usize) -> Self {
        Self { start, data_bytes }
    }

    #[inline]
    pub fn data_bytes(self) -> usize {
        self.data_bytes
    }

    #[inline]
    fn bytes(self) -> usize {
        COLL_SEGMENT_FLAG_BYTES + self.data_bytes
    }

    /// A segment in this process's own memory, for a simulated rank.
    #[cfg(test)]
    pub fn private() -> Self {
        const PAGE: usize = 4096;
        let data_bytes = 512 << 10;
        let memory = vec![0u8; COLL_SEGMENT_FLAG_BYTES + data_bytes + PAGE].leak();
        let start = memory.as_ptr().align_offset(PAGE);
        let start = NonNull::from(&mut memory[start..]).cast();
        Self { start, data_bytes }
    }

    #[inline]
    pub fn flag(self, offset: usize) -> &'static AtomicU64 {
        let [flag] = self.flags(offset);
        flag
    }

    /// `N` flags in a row.
    #[inline(always)]
    pub fn flags<const N: usize>(self, offset: usize) -> &'static [AtomicU64; N] {
        assert!(offset <= self.bytes() - size_of::<[AtomicU64; N]>());
        assert!(offset.is_multiple_of(align_of::<AtomicU64>()));
        // SAFETY: the words are aligned and inside the segment.
        unsafe { self.start.add(offset).cast().as_ref() }
    }

    #[inline(always)]
    pub fn buffer(self, offset: usize, length: usize) -> Buffer {
        assert!(offset <= self.bytes() && length <= self.bytes() - offset);
        // SAFETY: the bytes are inside the segment, which outlives any buffer.
        unsafe { Buffer::from_raw(self.start.add(offset).as_ptr(), length) }
    }
}
