//! A target's mutex as an origin on another host takes it, by RDMA and with no help from the target.
//!
//! An adapter's atomics are not atomic with a processor's. So origins on other hosts contend for a
//! word of their own, by compare-and-swap. The winner then waits for the host's ranks to leave
//! theirs, as in Dekker's algorithm:
//!
//! ```text
//!   a rank of the target's host                 an origin on another host
//!   swap MUTEX to 1                             compare-and-swap REMOTE from 0 to its id
//!   read REMOTE; if it is set, back off         read MUTEX, until it is 0
//!   update the data                             read the data, update the copy, write that
//!   MUTEX = 0                                   compare-and-swap REMOTE from its id to 0
//! ```
//!
//! The origin runs nothing else meanwhile. If the rail dies, it has the target finish the job.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::lock_state::{LINE_BYTES, LockState, MUTEX_OFFSET, SHARED_OFFSET};
use crate::datatype::Buffer;
use crate::progress::Engine;
use crate::transport::{PeerId, RdmaAccess, RdmaOp, RdmaStep, RemoteKey, Repair};

/// An origin that finds the mutex taken waits twice as long each time, from about one round trip.
const FIRST_PAUSE: Duration = Duration::from_micros(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

pub struct RemoteMutex {
    pub engine: Rc<Engine>,
    pub peer: PeerId,
    /// Of the whole lock state, which starts with `REMOTE`.
    pub key: RemoteKey,
}

/// Some of a target's memory, and this process's copy of it.
pub type Copy<'a> = (RemoteKey, &'a Buffer);

fn step(op: RdmaOp, (key, local): Copy) -> RdmaStep {
    let local = local.clone();
    RdmaStep { op, key, local }
}

fn is_zero(word: &Buffer) -> bool {
    word.with_bytes(|bytes| bytes.iter().all(|&byte| byte == 0))
}

impl RemoteMutex {
    /// It reads the same in either byte order, since adapters differ in that of their atomics.
    fn id(&self) -> u64 {
        let half = u64::from(self.engine.rank().0) + 1;
        half | half.swap_bytes()
    }

    /// Says whether the steps were carried out, or gives `None` if none was begun.
    fn run(&self, steps: Vec<RdmaStep>) -> Option<bool> {
        let request = self
            .engine
            .start_rdma(self.peer, RdmaAccess::ordered(steps))?;
        let completion = self.engine.spin_until(|| self.engine.collect(request));
        Some(!completion.status.is_cancelled())
    }

    /// Fills a copy, with or without the mutex. Returns whether it could.
    pub fn read(&self, copy: Copy) -> bool {
        self.run(vec![step(RdmaOp::Read, copy)]) == Some(true)
    }

    /// Takes the mutex and fills `copy`. Gives `None`, and holds nothing, if RDMA cannot do that.
    pub fn enter(&self, copy: Copy) -> Option<()> {
        let words = Buffer::scratch(12);
        let (holder, mutex) = (words.slice(0, 8), words.slice(8, 4));
        let reads = || [(self.key.at(MUTEX_OFFSET), &mutex), copy].map(|it| step(RdmaOp::Read, it));
        let (expected, new) = (0, self.id());
        let take = || {
            step(
                RdmaOp::CompareAndSwap { expected, new },
                (self.key, &holder),
            )
        };

        let mut pause = FIRST_PAUSE;
        let mut is_whole = self.run([take()].into_iter().chain(reads()).collect())?;
        while is_whole && !is_zero(&holder) {
            let end = Instant::now() + pause;
            self.engine
                .spin_until(|| (Instant::now() >= end).then_some(()));
            pause = LONGEST_PAUSE.min(2 * pause);
            is_whole = self.run([take()].into_iter().chain(reads()).collect())?;
        }
        while is_whole && !is_zero(&mutex) {
            is_whole = self.run(reads().into()) == Some(true);
        }
        if !is_whole {
            self.repair(None);
        }
        is_whole.then_some(())
    }

    /// Writes back a copy that has `changed`, and lets go of the mutex.
    pub fn leave(&self, changed: Option<Copy>) {
        let (expected, new, holder) = (self.id(), 0, Buffer::scratch(8));
        let release = step(
            RdmaOp::CompareAndSwap { expected, new },
            (self.key, &holder),
        );
        let write = changed.map(|copy| step(RdmaOp::Write, copy));
        if self.run(write.into_iter().chain([release]).collect()) != Some(true) {
            self.repair(changed);
        }
    }

    #[cold]
    fn repair(&self, changed: Option<Copy>) {
        let (address, bytes) = changed.map_or((self.key.address, Vec::new()), |it| {
            (it.0.address, it.1.to_vec())
        });
        let (lock, holder) = (self.key.address, self.id());
        let repair = Repair {
            lock,
            holder,
            address,
            bytes,
        };
        self.engine.repair(self.peer, repair);
    }

    /// Runs `update` on the target's lock state. Gives `None` if RDMA cannot do that.
    pub fn with_locks<R>(&self, update: impl FnOnce(&LockState) -> R) -> Option<R> {
        let mut copy = Buffer::scratch(LINE_BYTES);
        self.enter((self.key, &copy))?;
        if LockState::from_copy(&copy).has_waiters() {
            copy = Buffer::scratch(self.key.len as usize);
            if !self.read((self.key, &copy)) {
                self.leave(None);
                return None;
            }
        }
        let state = LockState::from_copy(&copy);
        let result = update(&state);
        let shared = state
            .as_buffer()
            .slice(SHARED_OFFSET, copy.len() - SHARED_OFFSET);
        self.leave(Some((self.key.at(SHARED_OFFSET), &shared)));
        Some(result)
    }
}
