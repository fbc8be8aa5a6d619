//! The layout of the region that all ranks of a host share.
//!
//! In order: a [`Presence`] per rank, a ring per ordered pair, a pool of chunks per rank, and some
//! boards per rank. Most of it is never touched, and so takes no memory.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::board::{BOARD_BYTES, BOARDS, Board};
use super::pool::{self, CHUNK_BYTES};
use super::region::Region;
use super::ring::{self, Ring};

const PAGE: usize = 4096;
/// What the rings into one rank take together, unless that makes them smaller than the least.
const RING_BUDGET: usize = 1 << 20;
const LEAST_RING: usize = 4 << 10;
const LARGEST_RING: usize = 64 << 10;

/// How other ranks get a rank's attention.
#[repr(C, align(128))]
pub struct Presence {
    /// Bit `n % 64` is set by rank `n` after it writes to a ring that this rank is not watching.
    pub bells: AtomicU64,
    _rest_of_pair: [u8; 120],
    pub asleep: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Layout {
    ranks: usize,
    pub ring_capacity: usize,
    rings: usize,
    pools: usize,
    pool_bytes: usize,
    boards: usize,
    pub length: usize,
}

impl Layout {
    pub fn new(ranks: usize) -> Self {
        let ring_capacity =
            (RING_BUDGET / ranks.next_power_of_two()).clamp(LEAST_RING, LARGEST_RING);
        let rings = (ranks * size_of::<Presence>()).next_multiple_of(PAGE);
        let pools = (rings + ranks * ranks * ring::footprint(ring_capacity)).next_multiple_of(PAGE);
        let pool_bytes = pool::chunks(ranks) * CHUNK_BYTES;
        let boards = pools + ranks * pool_bytes;
        let length = boards + ranks * BOARDS * BOARD_BYTES;
        Self {
            ranks,
            ring_capacity,
            rings,
            pools,
            pool_bytes,
            boards,
            length,
        }
    }
}

/// Ranks are named here by their number on the host.
pub struct Segment {
    region: &'static Region,
    pub layout: Layout,
}

impl Segment {
    /// The region stays mapped until the process ends, so what points into it cannot dangle.
    pub fn new(region: Region, layout: Layout) -> Self {
        Self {
            region: Box::leak(Box::new(region)),
            layout,
        }
    }

    pub fn presence(&self, rank: usize) -> &'static Presence {
        let size = size_of::<Presence>();
        // SAFETY: the place is aligned and holds nothing else, and zeroes make a valid `Presence`.
        unsafe { self.region.at(rank * size, size).cast().as_ref() }
    }

    pub fn ring(&self, from: usize, to: usize) -> Ring {
        let Layout {
            ranks,
            ring_capacity,
            rings,
            ..
        } = self.layout;
        let size = ring::footprint(ring_capacity);
        // SAFETY: the place is aligned, and belongs to this pair alone.
        unsafe {
            Ring::new(
                self.region.at(rings + (to * ranks + from) * size, size),
                ring_capacity,
            )
        }
    }

    /// The address of the first `length` bytes of a chunk.
    #[inline]
    pub fn chunk(&self, owner: usize, chunk: u16, length: usize) -> NonNull<u8> {
        let pool = self.layout.pools + owner * self.layout.pool_bytes;
        self.region
            .at(pool + usize::from(chunk) * CHUNK_BYTES, length)
    }

    pub fn board(&self, owner: usize, number: usize) -> Board {
        assert!(number < BOARDS);
        let offset = self.layout.boards + (owner * BOARDS + number) * BOARD_BYTES;
        // SAFETY: the place is page-aligned, stays mapped, and is used only as this board.
        unsafe { Board::new(self.region.at(offset, BOARD_BYTES)) }
    }
}
