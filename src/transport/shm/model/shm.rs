//! The files of the shared-memory transport, compiled a second time over stand-ins.

#![allow(clippy::duplicate_mod, dead_code)]

#[path = "../control_block.rs"]
mod control_block;
#[path = "../host.rs"]
mod host;
#[path = "../pool.rs"]
mod pool;
#[path = "../receive.rs"]
mod receive;
#[path = "../record.rs"]
mod record;
#[path = "../ring.rs"]
mod ring;
#[path = "../send.rs"]
mod send;
#[path = "../wakeup.rs"]
mod wakeup;

#[path = "stand_ins.rs"]
mod stand_ins;

use loom::sync::atomic;

use crate::transport::PeerId;
use crate::transport::shm::{bulk_copy, coll_segment, spares};
use stand_ins::{self as doorbell, self as lines, self as segment};

/// One rank of a modelled host.
pub struct Rank {
    pub shm: host::Shm,
    doorbell: doorbell::Doorbell,
    progress_doorbell: doorbell::Doorbell,
}

impl Rank {
    /// The ranks of a host, each for a thread of its own.
    pub fn all(ranks: usize) -> Vec<Self> {
        let members: Vec<_> = (0..ranks as u32).map(PeerId).collect();
        let memory = stand_ins::Memory::new(ranks);
        let doorbells =
            |me| [me, wakeup::progress_doorbell(ranks, me)].map(|number| memory.doorbell(number));
        let rank = |me| {
            let [doorbell, progress_doorbell] = doorbells(me);
            let shm = host::Shm::new(members.clone(), me, memory.segment(me), doorbells(me));
            Self {
                shm,
                doorbell,
                progress_doorbell,
            }
        };
        (0..ranks).map(rank).collect()
    }

    /// Blocks until a peer rings the doorbell.
    pub fn sleep(&self) {
        self.doorbell.wait();
    }

    /// Blocks until a peer rings the progress thread.
    pub fn sleep_until_called_on(&self) {
        self.progress_doorbell.wait();
    }

    /// Adds the ring from rank 1 to the polling set, and then resets the set.
    pub fn poll_and_then_drop_a_ring(&mut self) {
        self.shm.poll_and_then_drop(1);
    }
}
