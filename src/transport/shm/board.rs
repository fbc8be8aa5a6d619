//! Shared memory lent to the collectives, which post flags and data there instead of sending them.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use crate::datatype::Buffer;

/// The number of boards that each rank has.
pub const BOARDS: usize = 16;
pub const BOARD_BYTES: usize = 544 << 10;

/// Page-aligned memory, zeroed when the job starts, that every rank of the host can use.
///
/// Data is published by a release store to a flag, and read after an acquire load of it.
#[derive(Clone, Copy)]
pub struct Board(NonNull<u8>);

impl Board {
    /// # Safety
    /// `start` points to `BOARD_BYTES` of page-aligned memory that is never unmapped.
    pub(super) unsafe fn new(start: NonNull<u8>) -> Self {
        Self(start)
    }

    /// A board in this process's own memory, for a simulated rank.
    #[cfg(test)]
    pub fn private() -> Self {
        const PAGE: usize = 4096;
        let memory = vec![0u8; BOARD_BYTES + PAGE].leak();
        let start = memory.as_ptr().align_offset(PAGE);
        Self(NonNull::from(&mut memory[start..]).cast())
    }

    #[inline]
    pub fn flag(self, offset: usize) -> &'static AtomicU64 {
        let [flag] = self.flags(offset);
        flag
    }

    /// `N` flags in a row.
    #[inline]
    pub fn flags<const N: usize>(self, offset: usize) -> &'static [AtomicU64; N] {
        assert!(offset <= BOARD_BYTES - size_of::<[AtomicU64; N]>());
        assert!(offset.is_multiple_of(align_of::<AtomicU64>()));
        // SAFETY: the words are aligned and inside the board.
        unsafe { self.0.add(offset).cast().as_ref() }
    }

    #[inline]
    pub fn buffer(self, offset: usize, length: usize) -> Buffer {
        assert!(offset <= BOARD_BYTES && length <= BOARD_BYTES - offset);
        // SAFETY: the bytes are inside the board, which outlives any buffer.
        unsafe { Buffer::from_raw(self.0.add(offset).as_ptr(), length) }
    }
}
