//! The layout of the memory that all ranks of a host share, and the parts of it that one rank maps.
//!
//! In order: a [`ControlBlock`] and a [`CopyBlock`] per rank, the slots and chunks of each rank's pool, a ring per
//! ordered pair, and some collective segments per rank. Most of it is never touched, and so takes no
//! memory. It would still count against `ulimit -v`, so a rank maps only what it may use.
//!
//! The rings lie in square *tiles*, so that those of one rank take few mappings:
//!
//! ```text
//!              from ranks:  0-7    8-15   16-23
//!   to ranks 0-7          |      |  out |      |      rank 9 maps its row of tiles,
//!   to ranks 8-15         |  in  | both |  in  |      and each tile of its column
//!   to ranks 16-23        |      |  out |      |
//! ```

use std::cell::RefCell;
use std::collections::btree_map::{BTreeMap, Entry};
use std::io;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::coll_segment::{COLL_SEGMENT_FLAG_BYTES, COLL_SEGMENTS, CollSegment};
use super::control_block::ControlBlock;
use super::lines::{self, Lines};
use super::pool::{self, CHUNK_BYTES};
use super::region::Region;
use super::single_copy::CopyBlock;
use super::spares::Chunk;

/// A multiple of every page size, since a mapping starts on a page.
const ALIGNMENT: usize = 64 << 10;
/// The ranks along each side of a tile.
const TILE_EDGE: usize = 8;
/// The bytes that all rings into one rank take together. Each ring's share is clamped to the two
/// sizes below.
const RING_BUDGET: usize = 1 << 20;
const LEAST_RING: usize = 4 * lines::INLINE_LIMIT;
const LARGEST_RING: usize = 64 << 10;
/// The data bytes that one collective segment of every rank takes together, clamped per rank to the
/// two sizes below. Data is quickest to overwrite once it has left its readers' caches, so the
/// fewer ranks there are, the more each must cycle through.
const COLL_DATA_BUDGET: usize = 8 << 20;
const LEAST_COLL_DATA: usize = 512 << 10;
const LARGEST_COLL_DATA: usize = 2 << 20;

/// Sizes, and the offset at which each part starts.
#[derive(Clone, Copy)]
pub(super) struct SegmentLayout {
    ranks: usize,
    slots: usize,
    chunks: usize,
    chunks_per_rank: usize,
    rings: usize,
    ring_capacity: usize,
    tile_edge: usize,
    tile_bytes: usize,
    coll_segments: usize,
    coll_data_bytes: usize,
    length: usize,
}

impl SegmentLayout {
    pub fn new(ranks: usize) -> Self {
        let share_of = |budget| budget / ranks.next_power_of_two();
        let blocks = size_of::<ControlBlock>() + size_of::<CopyBlock>();
        let (slots, chunks_per_rank) = (ranks * blocks, pool::chunks(ranks));
        let all_chunks = ranks * chunks_per_rank;
        let chunks = (slots + all_chunks * size_of::<AtomicU32>()).next_multiple_of(ALIGNMENT);
        let rings = (chunks + all_chunks * CHUNK_BYTES).next_multiple_of(ALIGNMENT);
        let ring_capacity = share_of(RING_BUDGET).clamp(LEAST_RING, LARGEST_RING);
        let tile_edge = ranks.min(TILE_EDGE);
        let tile_bytes =
            (tile_edge.pow(2) * lines::footprint(ring_capacity)).next_multiple_of(ALIGNMENT);
        let coll_segments = rings + ranks.div_ceil(tile_edge).pow(2) * tile_bytes;
        let coll_data_bytes = share_of(COLL_DATA_BUDGET).clamp(LEAST_COLL_DATA, LARGEST_COLL_DATA);
        Self {
            ranks,
            slots,
            chunks,
            chunks_per_rank,
            rings,
            ring_capacity,
            tile_edge,
            tile_bytes,
            coll_segments,
            coll_data_bytes,
            length: coll_segments + ranks * COLL_SEGMENTS * coll_segment_bytes(coll_data_bytes),
        }
    }

    /// For two processes of different jobs, which have no collective segments.
    pub fn for_pair() -> Self {
        let whole = Self::new(2);
        Self {
            length: whole.coll_segments,
            ..whole
        }
    }

    /// The bytes of all of it.
    pub fn length(self) -> usize {
        self.length
    }

    #[cfg(test)]
    pub fn ring_capacity(self) -> usize {
        self.ring_capacity
    }
}

fn coll_segment_bytes(data_bytes: usize) -> usize {
    (COLL_SEGMENT_FLAG_BYTES + data_bytes).next_multiple_of(ALIGNMENT)
}

/// What one rank has mapped.
pub(super) struct Mappings {
    me: usize,
    layout: SegmentLayout,
    blocks_and_pools: Region,
    row: Region,
    /// Without the tile that is in the row too.
    column: Vec<Option<Region>>,
    /// A host keeps it, in order to map collective segments.
    memory: Option<OwnedFd>,
    coll_segments: RefCell<BTreeMap<usize, Region>>,
}

impl Mappings {
    pub fn new(memory: &OwnedFd, layout: SegmentLayout, me: usize) -> io::Result<Box<Self>> {
        let (tiles, own) = (
            layout.ranks.div_ceil(layout.tile_edge),
            me / layout.tile_edge,
        );
        let map_tiles = |first, count| {
            let offset = layout.rings + first * layout.tile_bytes;
            Region::map_part(memory, offset, count * layout.tile_bytes)
        };
        let in_column = |row| {
            (row != own)
                .then(|| map_tiles(row * tiles + own, 1))
                .transpose()
        };
        Ok(Box::new(Self {
            me,
            layout,
            blocks_and_pools: Region::map_part(memory, 0, layout.rings)?,
            row: map_tiles(own * tiles, tiles)?,
            column: (0..tiles).map(in_column).collect::<io::Result<_>>()?,
            memory: None,
            coll_segments: RefCell::default(),
        }))
    }
}

/// The mapped parts, addressed by local rank.
#[derive(Clone, Copy)]
pub(super) struct Segment(&'static Mappings);

impl Segment {
    /// The mappings stay until the process ends, so what points into them cannot dangle.
    pub fn of_host(memory: OwnedFd, ranks: usize, me: usize) -> io::Result<Self> {
        let mut mappings = Mappings::new(&memory, SegmentLayout::new(ranks), me)?;
        mappings.memory = Some(memory);
        Ok(Self(Box::leak(mappings)))
    }

    /// # Safety
    /// The mappings stay where they are, and outlive the segment and all that is got from it.
    pub unsafe fn borrowing(mappings: &Mappings) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonNull::from(mappings).as_ref() })
    }

    /// The longest payload that goes inline in a ring.
    pub fn inline_limit(&self) -> usize {
        lines::INLINE_LIMIT
    }

    pub fn control_block(&self, rank: usize) -> &'static ControlBlock {
        let size = size_of::<ControlBlock>();
        // SAFETY: the place is aligned and holds nothing else, and zeroes make a valid `ControlBlock`.
        unsafe { (self.0.blocks_and_pools.at(rank * size, size).cast()).as_ref() }
    }

    /// By local rank.
    pub fn copy_blocks(&self) -> &'static [CopyBlock] {
        let ranks = self.0.layout.ranks;
        let offset = ranks * size_of::<ControlBlock>();
        let start = (self.0.blocks_and_pools).at(offset, ranks * size_of::<CopyBlock>());
        // SAFETY: the place is aligned and holds nothing else, and zeroes make a valid `CopyBlock`.
        unsafe { std::slice::from_raw_parts(start.cast().as_ptr(), ranks) }
    }

    /// One of the two ranks must be this one.
    pub fn ring(&self, from: usize, to: usize) -> Lines {
        let Mappings {
            me,
            layout,
            row,
            column,
            ..
        } = self.0;
        assert!([from, to].contains(me));
        let (edge, size) = (layout.tile_edge, lines::footprint(layout.ring_capacity));
        let in_tile = (to % edge * edge + from % edge) * size;
        let start = match &column[to / edge] {
            Some(tile) => tile.at(in_tile, size),
            None => row.at(from / edge * layout.tile_bytes + in_tile, size),
        };
        // SAFETY: the place is aligned, and belongs to this pair alone.
        unsafe { Lines::new(start, layout.ring_capacity) }
    }

    /// A slot of a pool, and the chunk that it holds at first. The word says how the one that it holds
    /// now differs from that. Whoever may use the chunk may change the word.
    #[inline]
    fn slot(&self, owner: usize, slot: u16) -> (&AtomicU32, u32) {
        let first = owner * self.0.layout.chunks_per_rank + usize::from(slot);
        let size = size_of::<AtomicU32>();
        let word = (self.0.blocks_and_pools).at(self.0.layout.slots + first * size, size);
        // SAFETY: the place is aligned and holds nothing else.
        (unsafe { word.cast().as_ref() }, first as u32)
    }

    /// The address of the first `length` bytes of the chunk in a slot.
    #[inline]
    pub fn chunk(&self, owner: usize, slot: u16, length: usize) -> NonNull<u8> {
        let (word, first) = self.slot(owner, slot);
        let chunk = (word.load(Relaxed) ^ first) as usize;
        (self.0.blocks_and_pools).at(self.0.layout.chunks + chunk * CHUNK_BYTES, length)
    }

    /// Puts `chunk` in a slot, and gives the one that was there.
    pub fn exchange_chunk(&self, owner: usize, slot: u16, Chunk(chunk): Chunk) -> Chunk {
        let (word, first) = self.slot(owner, slot);
        let previous = word.load(Relaxed);
        word.store(chunk ^ first, Relaxed);
        Chunk(previous ^ first)
    }

    /// The chunks with which this rank starts beside those of its pool.
    pub fn spare_chunks(&self) -> impl Iterator<Item = Chunk> {
        let Mappings { me, layout, .. } = self.0;
        let first = me * layout.chunks_per_rank;
        let end = first + layout.chunks_per_rank;
        (first + pool::slots(layout.ranks)..end).map(|it| Chunk(it as u32))
    }

    /// The first use maps it, along with those of the same number of a tile's other ranks.
    pub fn coll_segment(&self, owner: usize, number: usize) -> io::Result<CollSegment> {
        assert!(number < COLL_SEGMENTS);
        let Mappings {
            layout,
            memory,
            coll_segments,
            ..
        } = self.0;
        let bytes = coll_segment_bytes(layout.coll_data_bytes);
        let first = owner - owner % layout.tile_edge;
        let offset = layout.coll_segments + (number * layout.ranks + first) * bytes;
        let length = layout.tile_edge.min(layout.ranks - first) * bytes;
        let memory = memory
            .as_ref()
            .expect("only a host has collective segments");
        let mut mapped = coll_segments.borrow_mut();
        let region = match mapped.entry(offset) {
            Entry::Occupied(region) => region.into_mut(),
            Entry::Vacant(place) => place.insert(Region::map_part(memory, offset, length)?),
        };
        let start = region.at((owner - first) * bytes, bytes);
        // SAFETY: the place is page-aligned, stays mapped, and is used only as this collective segment.
        Ok(unsafe { CollSegment::new(start, layout.coll_data_bytes) })
    }
}
