//! The protocol of shared-memory collectives under `loom`, which tries every order of its steps that
//! the memory model allows.
//!
//! `segments` is the library's own file, over stand-ins for the memory. A post that is read too early
//! or overwritten too soon shows as a race.

#![allow(clippy::duplicate_mod, dead_code)]

#[path = "../segments.rs"]
mod segments;
mod stand_ins;

use loom::thread;

use segments::{Diverged, Segments};
use stand_ins::{self as log, Buffer, CollSegment, Log, RING_BYTES};

/// A post that lies in its slot, and the longest in the ring.
const SHORT: usize = 8;
const LONG: usize = RING_BYTES / 4;
const SLOTS: u64 = 128;

struct Rank {
    number: usize,
    segments: Segments,
    own: CollSegment,
}

fn acquire(segment: CollSegment) -> bool {
    segments::acquire(segment, 2, Log(&Default::default()))
}

fn until<T>(ready: impl Fn() -> Result<Option<T>, Diverged>) -> T {
    loop {
        match ready() {
            Ok(Some(value)) => return value,
            Ok(None) => thread::yield_now(),
            Err(Diverged(rank)) => panic!("rank {rank} seems to have made another call"),
        }
    }
}

impl Rank {
    fn post(&self, length: usize, value: u64) {
        until(|| self.segments.reserve(length)).write(value);
        self.segments.post(0);
        self.segments.prefetch_next_post();
    }

    /// A broadcast from rank 0, which waits for no one while it has room.
    fn bcast(&self, length: usize, value: u64) {
        if self.number == 0 {
            return self.post(length, value);
        }
        self.post(0, 0);
        until(|| Ok(self.segments.have_posted(0..1)?.then_some(())));
        assert!(self.segments.read(0, length).holds(value));
    }

    fn allgather(&self, length: usize, value: u64) {
        self.post(length, value + self.number as u64);
        until(|| {
            Ok(self
                .segments
                .have_posted(0..self.segments.size())?
                .then_some(()))
        });
        let peer = 1 - self.number;
        assert!(self.segments.read(peer, length).holds(value + peer as u64));
    }
}

/// Runs `first` on both ranks in one thread, and then `program` on each in a thread of its own.
fn check(preemptions: usize, first: fn(&[Rank; 2]), program: fn(Rank)) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(preemptions), 5000);
    model.check(move || {
        let memory = [(); 2].map(|()| CollSegment::new());
        assert!(memory.into_iter().all(acquire));
        let ranks = [0, 1].map(|number| Rank {
            number,
            segments: Segments::join(memory.into_iter(), number, true),
            own: memory[number],
        });
        first(&ranks);
        let [root, other] = ranks;
        let other = thread::spawn(move || program(other));
        program(root);
        other.join().unwrap();
    });
}

#[test]
fn every_rank_reads_whole_posts() {
    check(
        2,
        |_| (),
        |rank| {
            rank.allgather(SHORT, 10);
            rank.allgather(LONG, 20);
        },
    );
}

#[test]
fn a_root_that_runs_ahead_does_not_lap_its_reader_in_the_ring() {
    check(
        1,
        |_| (),
        |rank| (1..=5).for_each(|value| rank.bcast(LONG, value)),
    );
}

#[test]
fn a_root_that_runs_ahead_does_not_lap_its_reader_in_the_slots() {
    check(
        1,
        |[root, _]| (1..SLOTS).for_each(|value| root.bcast(SHORT, value)),
        |rank| match rank.number {
            0 => (SLOTS..SLOTS + 2).for_each(|value| rank.bcast(SHORT, value)),
            _ => {
                rank.bcast(SHORT, 1);
                (1..SLOTS).for_each(|_| rank.post(0, 0));
            }
        },
    );
}

#[test]
fn a_segment_is_taken_again_only_after_its_last_reader() {
    check(
        2,
        |_| (),
        |rank| {
            rank.bcast(SHORT, 1);
            let Rank {
                number,
                segments,
                own,
            } = rank;
            drop(segments);
            if number == 0 && acquire(own) {
                let alone = Segments::join([own].into_iter(), 0, true);
                until(|| alone.reserve(SHORT)).write(2);
            }
        },
    );
}
