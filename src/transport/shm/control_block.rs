//! The words that each rank shares with all other ranks of its host.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::atomic::{AtomicBool, AtomicU64};
use super::record::CachePadded;

/// The bits of the pending bitmap. Local ranks that differ by a multiple of this share a bit.
pub(super) const PENDING_BITS: usize = u64::BITS as usize;

/// The words of the set of writers. Local ranks that differ by a multiple of its bits share one.
const WRITER_WORDS: usize = 32;

/// One rank's control block. All zeroes is its initial state.
#[derive(Default)]
#[repr(C)]
pub(super) struct ControlBlock {
    /// The pending bitmap: which rings outside the polling set may hold records.
    pending: AtomicU64,
    asleep: CachePadded<AtomicBool>,
    absence: CachePadded<Absence>,
    /// The ranks from [`PENDING_BITS`] on that have ever written. The ring of any other is not looked
    /// at, since even reading shared memory makes the kernel give it a page.
    writers: CachePadded<[std::sync::atomic::AtomicU64; WRITER_WORDS]>,
}

/// The words by which peers [call on](super::wakeup) a rank whose program is outside MPI.
#[derive(Default)]
struct Absence {
    is_away: AtomicBool,
    is_awaited: AtomicBool,
}

impl ControlBlock {
    /// Notes that the ring from `writer` to this block's rank may hold records.
    pub fn mark_pending(&self, writer: usize) {
        let bit = 1 << (writer % PENDING_BITS);
        if !self.may_have_heard_from(writer) {
            self.writers.0[writer / PENDING_BITS % WRITER_WORDS].fetch_or(bit, SeqCst);
        }
        self.pending.fetch_or(bit, SeqCst);
    }

    #[inline]
    pub fn may_have_heard_from(&self, writer: usize) -> bool {
        let word = &self.writers.0[writer / PENDING_BITS % WRITER_WORDS];
        writer < PENDING_BITS || word.load(SeqCst) >> (writer % PENDING_BITS) & 1 != 0
    }

    #[inline(always)]
    pub fn has_pending(&self) -> bool {
        self.pending.load(Relaxed) != 0
    }

    /// Returns the pending bitmap, and clears it.
    pub fn take_pending(&self) -> u64 {
        self.pending.swap(0, SeqCst)
    }

    #[inline(always)]
    pub fn is_asleep(&self) -> bool {
        self.asleep.0.load(Relaxed)
    }

    pub fn set_asleep(&self, is_asleep: bool) {
        self.asleep.0.store(is_asleep, Relaxed);
    }

    /// Marks a sleeping rank as awake. Returns true to the one caller that must then wake it.
    #[inline(always)]
    pub fn take_asleep(&self) -> bool {
        self.is_asleep() && self.asleep.0.swap(false, Relaxed)
    }

    #[inline(always)]
    pub fn set_away(&self, is_away: bool) {
        self.absence.0.is_away.store(is_away, Relaxed);
    }

    pub fn is_away(&self) -> bool {
        self.absence.0.is_away.load(Relaxed)
    }

    /// Returns true to the one caller that must wake the progress thread of a rank that is away.
    pub fn take_away(&self) -> bool {
        self.is_away() && self.absence.0.is_away.swap(false, Relaxed)
    }

    /// The release shows the records that wait to the rank that takes the flag.
    pub fn set_awaited(&self) {
        self.absence.0.is_awaited.swap(true, SeqCst);
    }

    #[inline(always)]
    pub fn is_awaited(&self) -> bool {
        self.absence.0.is_awaited.load(Relaxed)
    }

    pub fn take_awaited(&self) -> bool {
        self.absence.0.is_awaited.swap(false, SeqCst)
    }
}
