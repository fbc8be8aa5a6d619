//! The protocol of shared-memory collectives. Each rank of a team has a segment, in which it posts
//! data for the others to read in place.
//!
//! A team moves in numbered steps. In every step each rank posts once, perhaps no data, and may
//! then read what the others posted in that step.
//!
//! ```text
//! segment:  | users, last digest | log | slot 0 | slot 1 | ... | slot 127 | ring of long posts |
//! slot:     | stamp: step and digest | offset in the ring | a short post |
//!
//! rank A                                    rank B
//!   write the data of step s
//!   store stamp s (Release)  -------------->  load A's stamp s (Acquire)
//!                                             read A's data
//!   load B's stamp s+1 (Acquire)  <---------  store stamp s+1 (Release)
//!   reuse the memory of step s
//! ```
//!
//! **Invariant:** a rank reuses the memory of step s only after it has seen every rank's stamp for
//! a later step. A rank is done reading one step when it posts the next, so no other
//! acknowledgement is needed, and a rank that reads nothing may run ahead until it is out of slots
//! or of ring. A stamp also has a digest of the poster's calls so far, and no post is read unless
//! that equals the reader's own.
//!
//! Only its owner writes a segment, but for the count of its users. Nothing here waits.
//! `model` checks the protocol.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::log::{self, Log};
use super::{Buffer, CollSegment};
use crate::transport::shm::COLL_SEGMENT_FLAG_BYTES;

const WORD: usize = size_of::<u64>();
const CACHE_LINE: usize = 64;

// The layout of a segment.

/// How many members of the team have yet to drop it. At zero, the segment is free.
const USERS: usize = 0;
/// Zero until the owner has made its last call, and then a stamp with its last digest.
const LAST_DIGEST: usize = WORD;
const LOG: usize = CACHE_LINE;
/// Steps take the slots in turn. A slot has a stamp, the place of a long post in the ring, and
/// room for a short post, which so arrives in the same cache line as its stamp.
const SLOTS_START: usize = (LOG + log::WORDS * WORD).next_multiple_of(SLOT_BYTES);
const SLOTS: usize = 128;
const SLOT_BYTES: usize = 2 * CACHE_LINE;
const SHORT_POST: usize = SLOT_BYTES - 2 * WORD;
const RING_START: usize = COLL_SEGMENT_FLAG_BYTES;
const _: () = assert!(SLOTS_START + SLOTS * SLOT_BYTES <= RING_START);

/// Posts go back to the start of the ring after about this many, so short ones touch few pages.
const POSTS_PER_LAP: u64 = 64;
/// Ranks that share cores share caches too, so their posts go back after this many bytes.
const OVERSUBSCRIBED_LAP_BYTES: u64 = 64 << 10;

/// Prefetching a longer post would hold up the stores that follow for longer than a wait takes.
const LONGEST_PREFETCH: u64 = 2 << 10;

#[inline]
fn stamp(step: u64, digest: u32) -> u64 {
    step << 32 | u64::from(digest)
}

#[inline]
fn slot(step: u64) -> usize {
    SLOTS_START + step as usize % SLOTS * SLOT_BYTES
}

#[inline]
fn log_in(segment: CollSegment) -> Log<'static> {
    Log(segment.flags(LOG))
}

/// Takes one of this rank's own segments for a team of `users`, unless it is still in use. The
/// segment starts with a copy of `log`.
pub fn acquire(segment: CollSegment, users: usize, log: Log<'_>) -> bool {
    if segment.flag(USERS).load(Acquire) != 0 {
        return false;
    }
    for step in 0..SLOTS as u64 {
        segment.flag(slot(step)).store(0, Relaxed);
    }
    segment.flag(LAST_DIGEST).store(0, Relaxed);
    log_in(segment).copy_from(log);
    segment.flag(USERS).store(users as u64, Release);
    true
}

/// Gives back a segment for which no team was formed.
pub fn release(segment: CollSegment) {
    segment.flag(USERS).store(0, Release);
}

/// A rank has posted under another digest than this one did in the same step.
pub struct Diverged(pub usize);

struct Member {
    segment: CollSegment,
    /// The latest step that it is known to have posted.
    seen: Cell<u64>,
}

impl Member {
    /// The memory of a post. The owner writes it only before it posts it, and the others read it
    /// only between that and their own next posts.
    #[inline(always)]
    fn data(&self, step: u64, len: usize, ring_offset: impl FnOnce() -> u64) -> Buffer {
        let offset = match len {
            ..=SHORT_POST => slot(step) + 2 * WORD,
            _ => RING_START + ring_offset() as usize,
        };
        self.segment.buffer(offset, len)
    }
}

/// What a rank remembers of a post of its own, so as not to read lines that others poll.
#[derive(Clone, Copy, Default)]
struct Posted {
    /// Positions in the ring count all bytes so far, and never wrap.
    position: u64,
    digest: u32,
}

/// The segments of a team, from one member's side.
pub struct Segments {
    /// Whether the host has more ranks than cores. All members agree on it.
    pub oversubscribed: bool,
    /// Whether any member was [far](crate::transport::shm::BulkCopy::put) when they joined.
    pub are_far: bool,
    /// Private memory for the partial results of reductions, kept so that a call allocates nothing.
    pub workspace: OnceCell<Buffer>,
    members: Box<[Member]>,
    own: usize,
    /// The size of each member's ring, a power of two.
    ring_bytes: u64,
    /// The latest step that this rank has posted.
    step: Cell<u64>,
    /// A step that all are known to have posted.
    settled: Cell<u64>,
    /// The start and end of the latest reservation in the ring.
    reserved: Cell<(u64, u64)>,
    posted: Box<[Cell<Posted>; SLOTS]>,
}

impl Segments {
    /// Joins the segments that the members acquired. This rank is member number `own`.
    pub fn join(
        acquired: impl Iterator<Item = CollSegment>,
        own: usize,
        oversubscribed: bool,
    ) -> Self {
        let member = |segment| Member {
            segment,
            seen: Cell::new(0),
        };
        let members: Box<[_]> = acquired.map(member).collect();
        Self {
            oversubscribed,
            are_far: false,
            workspace: OnceCell::new(),
            ring_bytes: members[own].segment.data_bytes() as u64,
            members,
            own,
            step: Cell::new(0),
            settled: Cell::new(0),
            reserved: Cell::new((0, 0)),
            posted: Box::new(std::array::from_fn(|_| Cell::default())),
        }
    }

    /// This rank's number among the members.
    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.own
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// Every other member, starting after this one.
    #[inline(always)]
    pub fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let (own, size) = (self.own, self.size());
        (own + 1..own + size).map(move |rank| rank.checked_sub(size).unwrap_or(rank))
    }

    /// A quarter of the ring, so that a rank can post while its previous post is being read,
    /// wherever the ring wraps.
    #[inline]
    pub fn longest_post(&self) -> usize {
        self.ring_bytes as usize / 4
    }

    #[inline]
    fn ring_offset(&self, position: u64) -> u64 {
        position & (self.ring_bytes - 1)
    }

    #[inline]
    fn posted(&self, step: u64) -> &Cell<Posted> {
        &self.posted[step as usize % SLOTS]
    }

    /// How far into the ring posts of `room` bytes go. It is never less than one post.
    #[inline]
    fn lap_bytes(&self, room: u64) -> u64 {
        let most = if self.oversubscribed {
            OVERSUBSCRIBED_LAP_BYTES.max(room)
        } else {
            u64::MAX
        };
        most.min(POSTS_PER_LAP * room)
    }

    /// Whether the next post may reach `end` in the ring, once all have posted in step `settled`.
    #[inline(always)]
    fn fits(&self, settled: u64, end: u64) -> bool {
        self.step.get() + 1 - settled < SLOTS as u64
            && end - self.posted(settled).get().position <= self.ring_bytes
    }

    /// Whether the others have come far enough for the next post to reach `end` in the ring.
    #[inline(never)]
    fn make_room(&self, end: u64) -> Result<bool, Diverged> {
        let needed =
            (self.settled.get()..=self.step.get()).find(|&settled| self.fits(settled, end));
        let needed = needed.expect("two posts fit in the ring");
        // Waiting for a later step than is needed keeps this rank from polling the cache lines that
        // a slower rank is about to write.
        self.have_posted_step(0..self.size(), needed.midpoint(self.step.get()))
    }

    /// The memory for this rank's next post, or `None` while others may still be reading it.
    #[inline(always)]
    pub fn reserve(&self, len: usize) -> Result<Option<Buffer>, Diverged> {
        let step = self.step.get() + 1;
        let (previous, mut start) = self.reserved.get();
        let mut end = start;
        if len > SHORT_POST {
            let room = len.next_multiple_of(CACHE_LINE) as u64;
            if self.ring_offset(start) + room > self.ring_bytes
                || self.ring_offset(previous) >= self.lap_bytes(room)
            {
                start = start.next_multiple_of(self.ring_bytes);
            }
            end = start + room;
        }
        if !self.fits(self.settled.get(), end) && !self.make_room(end)? {
            return Ok(None);
        }
        self.reserved.set((start, end));
        Ok(Some(
            self.members[self.own].data(step, len, || self.ring_offset(start)),
        ))
    }

    /// Gains ownership of the cache lines that the next post will use if it is as long as the last,
    /// by storing to them. The stores finish while this rank waits, and the post then costs its
    /// readers one fetch.
    #[inline(always)]
    pub fn prefetch_next_post(&self) {
        let (start, end) = self.reserved.get();
        let next_end = end + (end - start);
        if end - start <= LONGEST_PREFETCH && self.fits(self.settled.get(), next_end) {
            let segment = self.members[self.own].segment;
            segment
                .flag(slot(self.step.get() + 1) + WORD)
                .store(0, Relaxed);
            for position in (end..next_end).step_by(CACHE_LINE) {
                segment
                    .flag(RING_START + self.ring_offset(position) as usize)
                    .store(0, Relaxed);
            }
        }
    }

    /// Publishes what was written to the reservation. `digest` sums up the calls that led here.
    #[inline(always)]
    pub fn post(&self, digest: u32) {
        let step = self.step.get() + 1;
        let (position, _) = self.reserved.get();
        let own = &self.members[self.own];
        let [own_stamp, ring_offset] = own.segment.flags(slot(step));
        ring_offset.store(self.ring_offset(position), Relaxed);
        own_stamp.store(stamp(step, digest), Release);
        own.seen.set(step);
        self.step.set(step);
        self.posted(step).set(Posted { position, digest });
    }

    #[inline(always)]
    fn has_posted_step(&self, rank: usize, step: u64) -> Result<bool, Diverged> {
        let member = &self.members[rank];
        if member.seen.get() >= step {
            return Ok(true);
        }
        let found = member.segment.flag(slot(step)).load(Acquire);
        let lead = ((found >> 32) as i32).wrapping_sub(step as i32);
        if lead < 0 {
            return Ok(false);
        }
        if lead == 0 && found as u32 != self.posted(step).get().digest {
            return Err(Diverged(rank));
        }
        member.seen.set(step);
        Ok(true)
    }

    #[inline(always)]
    fn have_posted_step(&self, ranks: Range<usize>, step: u64) -> Result<bool, Diverged> {
        // Look at every rank even after one is found late, so that the cache misses overlap.
        let mut all = true;
        for rank in ranks.clone() {
            all &= self.has_posted_step(rank, step)?;
        }
        if all && ranks.len() == self.size() {
            self.settled.set(step);
        }
        Ok(all)
    }

    /// Whether all `ranks` have posted in the step in which this rank last did.
    #[inline(always)]
    pub fn have_posted(&self, ranks: Range<usize>) -> Result<bool, Diverged> {
        self.have_posted_step(ranks, self.step.get())
    }

    /// The `len` bytes that `rank` is known to have posted in this step. They are good until this
    /// rank posts again.
    #[inline(always)]
    pub fn read(&self, rank: usize, len: usize) -> Buffer {
        let (member, step) = (&self.members[rank], self.step.get());
        assert!(member.seen.get() == step, "the post has not been seen");
        member.data(step, len, || {
            member.segment.flag(slot(step) + WORD).load(Relaxed)
        })
    }

    #[inline]
    pub fn own_log(&self) -> Log<'_> {
        self.log(self.own)
    }

    #[inline]
    pub fn log(&self, rank: usize) -> Log<'_> {
        log_in(self.members[rank].segment)
    }

    /// Publishes the digest of this rank's last call, and compares it with those that others have
    /// published. The last rank to do so compares with everyone.
    pub fn post_last_digest(&self, digest: u32) -> Result<(), Diverged> {
        let last = stamp(1, digest);
        let own = self.members[self.own].segment;
        own.flag(LAST_DIGEST).store(last, SeqCst);
        let differs = |member: &Member| {
            let theirs = member.segment.flag(LAST_DIGEST).load(SeqCst);
            theirs != 0 && theirs != last
        };
        let rank = self.members.iter().position(differs);
        rank.map_or(Ok(()), |rank| Err(Diverged(rank)))
    }
}

impl Drop for Segments {
    fn drop(&mut self) {
        for member in &self.members {
            member.segment.flag(USERS).fetch_sub(1, Release);
        }
    }
}
