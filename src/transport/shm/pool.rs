//! The chunks through which one rank sends long payloads, to any peer.
//!
//! The pool has numbered *slots*, each of which holds some chunk: [readers exchange them](super::spares).
//! A slot is allocated for one record, and is free again once the reader has consumed that record.
//! A third of them are kept for the peers that hold none, so a few that do not read slow no other.

use std::collections::VecDeque;

/// Chunks of 8 or 16 KiB were no faster between cores that share a cache.
pub(super) const CHUNK_BYTES: usize = 32 << 10;
/// The chunks of all pools of a host, which every rank maps. Each pool's share is clamped to the two
/// numbers below.
const ALL_CHUNKS: usize = (192 << 20) / CHUNK_BYTES;
const LEAST_CHUNKS: usize = 24;
/// With a core for each rank, chunks are reused oldest first: one that has left its reader's cache is
/// three times as quick to write.
const MOST_CHUNKS: usize = 128;
/// Ranks that share cores share caches too, so they do best with few chunks, reused newest first.
const SHARED_CHUNKS_IF_OVERSUBSCRIBED: usize = 16;

/// The number of chunks that each rank has on a host with `ranks` ranks.
pub(super) fn chunks(ranks: usize) -> usize {
    (ALL_CHUNKS / ranks).clamp(LEAST_CHUNKS, MOST_CHUNKS)
}

/// How many of those are in its pool. The rest are its spares.
pub(super) fn slots(ranks: usize) -> usize {
    chunks(ranks) / 4 * 3
}

struct Allocation {
    slot: u16,
    peer: usize,
    /// The slot is free once the peer has consumed its ring up to this position.
    until: u64,
}

pub(super) struct Pool {
    slots: usize,
    is_oversubscribed: bool,
    /// Oldest first.
    free: VecDeque<u16>,
    /// The slots from here on have never been used, so their chunks take no memory.
    untouched: u16,
    in_use: Vec<Allocation>,
    in_use_by_peer: Vec<u32>,
}

impl Pool {
    pub fn new(ranks: usize) -> Self {
        Self {
            slots: slots(ranks),
            is_oversubscribed: false,
            free: VecDeque::new(),
            untouched: 0,
            in_use: Vec::new(),
            in_use_by_peer: vec![0; ranks],
        }
    }

    pub fn set_oversubscribed(&mut self, is_oversubscribed: bool) {
        self.is_oversubscribed = is_oversubscribed;
    }

    pub fn is_oversubscribed(&self) -> bool {
        self.is_oversubscribed
    }

    pub fn is_used_by(&self, peer: usize) -> bool {
        self.in_use_by_peer[peer] > 0
    }

    fn can_allocate(&self, peer: usize) -> bool {
        let most = match (self.is_used_by(peer), self.is_oversubscribed) {
            (false, _) => self.slots,
            (true, false) => self.slots / 3 * 2,
            (true, true) => SHARED_CHUNKS_IF_OVERSUBSCRIBED,
        };
        self.in_use.len() < most
    }

    /// Whether to [reclaim](Pool::reclaim) before allocating a chunk for `peer`.
    pub fn should_reclaim(&self, peer: usize) -> bool {
        self.is_oversubscribed || !self.can_allocate(peer)
    }

    /// A slot that `peer` holds until it has consumed its ring up to position `until`.
    #[inline]
    pub fn allocate(&mut self, peer: usize, until: u64) -> Option<u16> {
        if !self.can_allocate(peer) {
            return None;
        }
        let reused = if self.is_oversubscribed {
            self.free.pop_back()
        } else {
            self.free.pop_front()
        };
        let slot = reused.unwrap_or_else(|| {
            self.untouched += 1;
            self.untouched - 1
        });
        self.in_use.push(Allocation { slot, peer, until });
        self.in_use_by_peer[peer] += 1;
        Some(slot)
    }

    /// Frees the slots whose records have been consumed, given each reader's position.
    pub fn reclaim(&mut self, mut position_of: impl FnMut(usize) -> u64) {
        let (mut peer, mut position) = (usize::MAX, 0);
        self.in_use.retain(|allocation| {
            if peer != allocation.peer {
                (peer, position) = (allocation.peer, position_of(allocation.peer));
            }
            let is_free = position >= allocation.until;
            if is_free {
                self.free.push_back(allocation.slot);
                self.in_use_by_peer[peer] -= 1;
            }
            !is_free
        });
    }
}
