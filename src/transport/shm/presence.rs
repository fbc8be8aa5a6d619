//! What a rank shows the others of itself: whether it sleeps, and on which core it runs.

use std::os::fd::RawFd;
use std::sync::atomic::Ordering::Relaxed;

use super::Shm;
use super::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use super::ring::Apart;
use crate::sys::cores;

#[derive(Default)]
#[repr(C)]
pub struct Presence {
    /// Bit `n % 64` is set by rank `n` after it writes to a ring that this rank is not watching.
    pub bells: AtomicU64,
    asleep: Apart<AtomicBool>,
    /// One more than the core on which it last waited long, or zero.
    core: Apart<AtomicUsize>,
}

impl Presence {
    #[inline(always)]
    pub fn is_asleep(&self) -> bool {
        self.asleep.0.load(Relaxed)
    }
}

impl Shm {
    /// Wakes `peer` if it sleeps. Call it after each write that the peer may be waiting for.
    #[inline(always)]
    pub fn wake(&self, peer: usize) {
        self.fences.light();
        let asleep = &self.peers[peer].presence.asleep.0;
        if asleep.load(Relaxed) && asleep.swap(false, Relaxed) {
            self.doorbell.ring(peer);
        }
    }

    pub fn prepare_to_sleep(&mut self) -> RawFd {
        for &peer in &self.congested {
            let control = self.peers[peer].writer.lines.control();
            control.wants_room.store(true, Relaxed);
        }
        self.presence.asleep.0.store(true, Relaxed);
        self.fences.heavy();
        self.doorbell.descriptor()
    }

    pub fn wake_up(&mut self) {
        self.presence.asleep.0.store(false, Relaxed);
        self.doorbell.silence();
    }

    /// The ranks of this host that are not asleep in MPI.
    fn awake(&self) -> impl Iterator<Item = usize> {
        let is_awake = |&peer: &usize| peer == self.me || !self.peers[peer].presence.is_asleep();
        (0..self.peers.len()).filter(is_awake)
    }

    /// Whether the host has more ranks than `cores`, but those that are awake have one each.
    pub fn only_sleepers_exceed(&self, cores: usize) -> bool {
        self.peers.len() > cores && self.awake().nth(cores).is_none()
    }

    /// Where this rank belongs if the host's ranks outnumber its cores: those that are awake share
    /// the cores evenly, with neighbours together.
    pub fn home_core(&self) -> Option<usize> {
        let awake: Vec<_> = self.awake().collect();
        let (cores, place) = (
            cores::allowed(),
            awake.partition_point(|&peer| peer < self.me),
        );
        let must_share = (2..self.peers.len()).contains(&cores.len()) && awake.len() > 1;
        must_share.then(|| cores[place * cores.len() / awake.len()])
    }

    /// Moves to a free core if a lower rank shares this one, as the kernel tends to arrange when
    /// one rank wakes another. Binding would prevent that, but would stack jobs on the same cores.
    pub fn step_aside(&self) {
        let core_of = |peer: usize| {
            self.peers[peer]
                .presence
                .core
                .0
                .load(Relaxed)
                .checked_sub(1)
        };
        let mut own = cores::current_core();
        if (0..self.me).any(|peer| core_of(peer) == Some(own)) {
            let taken: Vec<_> = (0..self.peers.len())
                .filter_map(core_of)
                .chain([own])
                .collect();
            let mut free = cores::allowed();
            free.retain(|core| !taken.contains(core));
            cores::move_to(&free);
            own = cores::current_core();
        }
        if core_of(self.me) != Some(own) {
            self.presence.core.0.store(own + 1, Relaxed);
        }
    }
}
