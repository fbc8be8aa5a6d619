//! A series of collective calls that every rank makes in the same order.
//!
//! A segment serves one call at a time, in the same order on every rank, so each series has its own.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::AtomicU64;

use super::log::{self, Log};
use super::segments::Segments;
use super::signature::Signature;

/// A team that found no free segments tries again after this many calls. A try costs an allgather.
const CALLS_BETWEEN_TRIES: u32 = 1024;

pub struct Series {
    /// The shared-memory segments of this node's ranks.
    segments: OnceCell<Segments>,
    calls_until_try: Cell<u32>,
    /// A hash of the signatures of all calls so far.
    pub digest: Cell<u32>,
    /// The log, until it moves to a segment.
    private_log: [AtomicU64; log::WORDS],
}

impl Default for Series {
    fn default() -> Self {
        Self {
            segments: OnceCell::new(),
            calls_until_try: Cell::new(0),
            digest: Cell::new(0),
            private_log: [const { AtomicU64::new(0) }; log::WORDS],
        }
    }
}

impl Series {
    /// The series of the starts of a persistent request, which the latest call here has made.
    pub fn branch(&self) -> Self {
        let branch = Self::default();
        branch.log().copy_from(self.log());
        branch
    }

    #[inline]
    pub fn segments(&self) -> Option<&Segments> {
        self.segments.get()
    }

    pub fn adopt(&self, segments: Segments) {
        // More calls may have begun while the ranks agreed on the segments.
        segments.own_log().copy_from(self.log());
        self.segments.get_or_init(|| segments);
    }

    #[inline]
    pub fn log(&self) -> Log<'_> {
        (self.segments()).map_or(Log(&self.private_log), Segments::own_log)
    }

    /// Adds a call to the digest and the log, and returns its sequence number.
    #[inline(always)]
    pub fn record(&self, signature: Signature) -> u32 {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mix = |word: u64| word.wrapping_mul(GOLDEN_RATIO) >> 32;
        let digest = &self.digest;
        digest.set(mix(u64::from(digest.get()) << 32 | mix(signature.0)) as u32);
        self.log().push(signature)
    }

    /// Counts a call that lacked segments, and says whether it should try for them. All ranks of a
    /// node count the same calls.
    pub fn should_try_for_segments(&self) -> bool {
        let left = self.calls_until_try.get();
        self.calls_until_try
            .set(left.checked_sub(1).unwrap_or(CALLS_BETWEEN_TRIES));
        left == 0
    }
}
