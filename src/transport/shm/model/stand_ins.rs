//! Shared memory, fences and doorbells that `loom` can track.

use std::os::fd::RawFd;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::SeqCst;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU32, fence};
use loom::sync::{Condvar, Mutex};

use super::coll_segment::CollSegment;
use super::control_block::ControlBlock;
use super::record::{Fragment, RingControl};
use super::spares::Chunk;
use crate::transport::Header;

/// A ring this short fills and wraps within three frames.
const LINES: usize = 4;
const INLINE_LIMIT: usize = 64;
const CHUNK_BYTES: usize = 256;

#[derive(Default)]
struct Line {
    stamp: AtomicU32,
    record: UnsafeCell<Option<(Header, Fragment, Vec<u8>)>>,
}

#[derive(Default)]
struct Ring {
    control: RingControl,
    lines: [Line; LINES],
}

#[derive(Clone, Copy)]
pub(super) struct Lines {
    ring: &'static Ring,
}

impl Lines {
    pub fn count(self) -> u64 {
        LINES as u64
    }

    pub fn control(self) -> &'static RingControl {
        &self.ring.control
    }

    fn line(self, position: u64) -> &'static Line {
        &self.ring.lines[position as usize % LINES]
    }

    pub fn stamp(self, position: u64) -> &'static AtomicU32 {
        &self.line(position).stamp
    }

    pub fn prefetch(self, _: u64) {}

    /// # Safety
    /// The reader has left the record's lines. `loom` checks that.
    pub unsafe fn write(
        self,
        position: u64,
        header: &Header,
        fragment: Fragment,
        fill: impl FnOnce(&mut [u8]),
    ) {
        let mut bytes = vec![0; fragment.inline_length()];
        fill(&mut bytes);
        for line in position..position + fragment.lines() {
            let record = (line == position).then(|| (*header, fragment, bytes.clone()));
            // SAFETY: `loom` stops the test if the reader could be here.
            self.line(line)
                .record
                .with_mut(|place| unsafe { *place = record });
        }
    }

    /// # Safety
    /// A record is published at `position`. `loom` checks that.
    pub unsafe fn read<'r>(self, position: u64) -> (&'r Header, Fragment, &'r [u8]) {
        // SAFETY: `loom` stops the test if the writer could be here.
        let look = |line| self.line(line).record.with(|place| unsafe { &*place });
        let (header, fragment, bytes) = look(position).as_ref().expect("a record starts here");
        assert!((position + 1..position + fragment.lines()).all(|line| look(line).is_none()));
        (header, *fragment, bytes)
    }
}

/// What one rank owns.
struct Share {
    control_block: ControlBlock,
    /// From each rank.
    rings: Vec<Ring>,
    chunk: UnsafeCell<[u8; CHUNK_BYTES]>,
}

#[derive(Default)]
struct Bell {
    is_ringing: Mutex<bool>,
    change: Condvar,
}

#[derive(Clone, Copy)]
pub(super) struct Memory(&'static [Share], &'static [Bell]);

impl Memory {
    pub fn new(ranks: usize) -> Self {
        let share = |_| Share {
            control_block: ControlBlock::default(),
            rings: (0..ranks).map(|_| Ring::default()).collect(),
            chunk: UnsafeCell::new([0; CHUNK_BYTES]),
        };
        let bells = (0..2 * ranks).map(|_| Bell::default());
        Self(
            Vec::leak((0..ranks).map(share).collect()),
            Vec::leak(bells.collect()),
        )
    }

    pub fn segment(self, me: usize) -> Segment {
        Segment { shares: self.0, me }
    }

    pub fn doorbell(self, me: usize) -> Doorbell {
        Doorbell { bells: self.1, me }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Segment {
    shares: &'static [Share],
    me: usize,
}

impl Segment {
    pub fn inline_limit(&self) -> usize {
        INLINE_LIMIT
    }

    pub fn control_block(&self, rank: usize) -> &'static ControlBlock {
        &self.shares[rank].control_block
    }

    pub fn ring(&self, from: usize, to: usize) -> Lines {
        Lines {
            ring: &self.shares[to].rings[from],
        }
    }

    pub fn chunk(&self, owner: usize, chunk: u16, length: usize) -> NonNull<u8> {
        assert!(chunk == 0 && length <= CHUNK_BYTES);
        let cell = &self.shares[owner].chunk;
        // The caller uses the bytes before its next atomic step, so it counts as using them now.
        let start = match owner == self.me {
            true => cell.with_mut(|bytes| bytes),
            false => cell.with(|bytes| bytes.cast_mut()),
        };
        NonNull::new(start).unwrap().cast()
    }

    pub fn spare_chunks(&self) -> impl Iterator<Item = Chunk> {
        std::iter::empty()
    }

    pub fn exchange_chunk(&self, _owner: usize, _slot: u16, _chunk: Chunk) -> Chunk {
        unreachable!("the model has no spares")
    }

    pub fn coll_segment(&self, _owner: usize, _number: usize) -> std::io::Result<CollSegment> {
        unreachable!("the model has no collectives")
    }
}

/// Both are full fences here, which is what the pair amounts to.
#[derive(Clone, Copy, Default)]
pub(super) struct Fences;

impl Fences {
    pub fn new() -> Self {
        Self
    }

    pub fn light(self) {
        fence(SeqCst);
    }

    pub fn heavy(self) {
        fence(SeqCst);
    }
}

pub struct Doorbell {
    bells: &'static [Bell],
    me: usize,
}

impl Doorbell {
    pub fn descriptor(&self) -> RawFd {
        self.me as RawFd
    }

    pub fn ring(&self, number: usize) {
        *self.bells[number].is_ringing.lock().unwrap() = true;
        self.bells[number].change.notify_one();
    }

    pub fn drain(&self) {
        *self.bells[self.me].is_ringing.lock().unwrap() = false;
    }

    /// Blocks until the doorbell is rung.
    pub fn wait(&self) {
        let Bell { is_ringing, change } = &self.bells[self.me];
        let mut is_ringing = is_ringing.lock().unwrap();
        while !*is_ringing {
            is_ringing = change.wait(is_ringing).unwrap();
        }
    }
}
