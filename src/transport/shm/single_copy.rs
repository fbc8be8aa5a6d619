//! Get rendezvous within a host: one copy, by the kernel, from the send buffer to the receive buffer.
//!
//! The receiver needs no help. But a sender that waits has a core to spare, so the receiver posts
//! the copy in its [`CopyBlock`], and each of the two takes a piece at a time:
//!
//! ```text
//!   receiver                                      sender, at each poll
//!   write the addresses and the length
//!   unclaimed = (sender, pieces)  (Release) --->  claim a piece, if they are its own (Acquire)
//!   claim a piece, and read it                    write the piece
//!   wait for the sender's pieces  (Acquire) <---  helped += 1 (Release)
//! ```
//!
//! Invariant: the receiver posts no other copy, and uses neither buffer, while a piece is claimed
//! and not finished. So what a sender reads in the block after its claim is of that same copy.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rustix::process::{Pid, getppid};
use shimpi_os::processes::Peer;

use super::mailbox::{self, Direction, Mailbox};
use super::record::CachePadded;
use crate::control;
use crate::datatype::Buffer;
use crate::settings::{self, Setting};
use crate::sys::cross_memory::{self, Process};
use crate::transport::RemoteKey;

/// The system call takes as long as two copies of 16 KiB, so a shorter message gains nothing.
const LEAST_BYTES: usize = 64 << 10;
/// A shorter message stays in the caches, so two copies take less than the kernel does to pin its
/// pages, if each has a core.
const LEAST_BYTES_IF_SENDER_WAITS: usize = 1 << 20;
/// The spins for which a rank waits for another to poll. They take about as long as a system call.
const PATIENCE: u32 = 100;
/// A copy is cut in half, or into pieces of this size, so that a sender that is late still helps.
const LONGEST_PIECE: usize = 512 << 10;

/// What one rank shares with the others. All zeroes is its initial state.
#[repr(C)]
pub(super) struct CopyBlock {
    identity: CachePadded<[AtomicU64; 3]>,
    copy: CachePadded<SharedCopy>,
    mailbox: Mailbox,
}

struct SharedCopy {
    /// The sender's local rank in the upper half, and the number of pieces left in the lower.
    unclaimed: AtomicU64,
    from: AtomicUsize,
    to: AtomicUsize,
    len: AtomicUsize,
    /// How many pieces the sender is done with, and whether any of them failed.
    helped: AtomicU64,
    has_failed: AtomicBool,
}

fn piece_bytes(len: usize) -> usize {
    len.div_ceil(2).next_multiple_of(4096).min(LONGEST_PIECE)
}

impl SharedCopy {
    /// The bytes of one more piece of the copy from `sender`, if any is left.
    fn claim(&self, sender: usize) -> Option<Range<usize>> {
        let take = |word: u64| (word >> 32 == sender as u64 && word as u32 > 0).then(|| word - 1);
        let left = self.unclaimed.fetch_update(Acquire, Relaxed, take).ok()? as u32;
        let len = self.len.load(Relaxed);
        let start = (left as usize - 1) * piece_bytes(len);
        Some(start..len.min(start + piece_bytes(len)))
    }
}

pub struct SingleCopy {
    me: usize,
    /// By local rank.
    blocks: &'static [CopyBlock],
    processes: Box<[OnceCell<Option<Process>>]>,
    /// The peers that may still be reading. The buffers offered to each keep its token alive.
    readers: Vec<(usize, Rc<()>)>,
    /// A helper that lost its core would hold up its receiver.
    pub is_oversubscribed: bool,
}

impl SingleCopy {
    /// `None` if the user has ruled it out.
    pub(super) fn new(blocks: &'static [CopyBlock], me: usize) -> Option<Self> {
        if settings::number(Setting::SingleCopy) == 0 {
            return None;
        }
        let agent = control::socket().and_then(|socket| Peer::of(socket).ok());
        let agent = agent.and_then(|agent| Pid::from_raw(agent.pid as i32));
        let identity = cross_memory::offer(agent.or_else(getppid))?;
        for (word, value) in blocks[me].identity.0.iter().zip(identity) {
            word.store(value, Relaxed);
        }
        Some(Self {
            me,
            blocks,
            processes: blocks.iter().map(|_| OnceCell::new()).collect(),
            readers: Vec::new(),
            is_oversubscribed: false,
        })
    }

    /// The process of `peer`, if the kernel lets this one attach. Ask only once it has been heard from.
    pub fn process_of(&self, peer: usize) -> Option<Process> {
        let identity = self.blocks[peer].identity.0.each_ref();
        *self.processes[peer].get_or_init(|| Process::attach(identity.map(|it| it.load(Relaxed))))
    }

    /// Offers `data` to `peer`, by the contract of
    /// [`Rdma::register_for_read`](crate::transport::Rdma::register_for_read).
    pub fn offer(&mut self, peer: usize, data: &Buffer) -> Option<(Buffer, RemoteKey)> {
        let start = data.as_contiguous().filter(|_| data.len() >= LEAST_BYTES)?;
        let known = self.readers.iter().find(|&&(reader, _)| reader == peer);
        let token = known.map(|(_, token)| token.clone()).unwrap_or_else(|| {
            let token = Rc::new(());
            self.readers.push((peer, token.clone()));
            token
        });
        // SAFETY: it is the memory of `data`, which the owner keeps.
        let offered =
            unsafe { Buffer::from_owner(start, data.len(), Rc::new((data.clone(), token))) };
        Some((
            offered,
            RemoteKey::new(start.expose_provenance(), data.len()),
        ))
    }

    /// Whether to [read](Self::read) a message of `len` bytes, and not have its sender write it.
    pub fn should_read(&self, len: usize, is_sender_away: impl Fn() -> bool) -> bool {
        // A sender that has only just left `MPI_Isend` is often about to wait.
        let stays_away = |_| {
            std::hint::spin_loop();
            is_sender_away()
        };
        len >= LEAST_BYTES_IF_SENDER_WAITS
            || self.is_oversubscribed
            || (0..PATIENCE).all(stays_away)
    }

    /// Whether a copy of `len` bytes may be [asked for](Self::ask).
    pub fn may_ask(&self, len: usize) -> bool {
        len <= mailbox::MOST_BYTES && !self.is_oversubscribed
    }

    /// Has `peer` copy between a buffer and an address of its own, if it polls soon. Returns whether it did.
    ///
    /// # Safety
    /// The peer has exposed those bytes for that.
    pub unsafe fn ask(&self, peer: usize, request: (Direction, usize, &Buffer)) -> bool {
        let mut spins = 0..PATIENCE;
        let keeps_waiting = || {
            // The peer may be asking this rank.
            self.blocks[self.me].mailbox.serve();
            spins.next().is_some()
        };
        // SAFETY: the caller's promise.
        unsafe { self.blocks[peer].mailbox.ask(request, keeps_waiting) }
    }

    /// Fills `destination` from a buffer that `peer` has offered. Returns whether it could.
    pub fn read(&self, peer: usize, key: RemoteKey, destination: &Buffer) -> bool {
        let (Some(process), Some(to)) = (self.process_of(peer), destination.as_contiguous()) else {
            return false;
        };
        let (from, len) = (key.address as usize, destination.len());
        // SAFETY: the bytes are within `destination`, to which there is no reference.
        let read = |bytes: Range<usize>| unsafe {
            process.read(
                from + bytes.start,
                to.wrapping_add(bytes.start),
                bytes.len(),
            )
        };
        if self.is_oversubscribed || len < LEAST_BYTES {
            return read(0..len);
        }
        let copy = &self.blocks[self.me].copy.0;
        let mut helpers_share = len.div_ceil(piece_bytes(len)) as u64;
        copy.from.store(from, Relaxed);
        copy.to.store(to.expose_provenance(), Relaxed);
        copy.len.store(len, Relaxed);
        copy.helped.store(0, Relaxed);
        copy.has_failed.store(false, Relaxed);
        copy.unclaimed
            .store((peer as u64) << 32 | helpers_share, Release);
        let mut is_whole = true;
        while let Some(bytes) = copy.claim(peer) {
            is_whole = is_whole && read(bytes);
            helpers_share -= 1;
        }
        while copy.helped.load(Acquire) < helpers_share {
            std::thread::yield_now();
        }
        is_whole && !copy.has_failed.load(Relaxed)
    }

    /// Does what peers want of this rank's memory. Returns whether there was anything.
    #[inline(always)]
    pub fn poll(&mut self) -> bool {
        self.blocks[self.me].mailbox.serve() | (!self.readers.is_empty() && self.help())
    }

    /// Writes pieces of the copies that peers are making from this rank. Returns whether it did.
    #[inline(never)]
    fn help(&mut self) -> bool {
        self.readers
            .retain(|(_, token)| Rc::strong_count(token) > 1);
        let mut has_helped = false;
        for &(peer, _) in &self.readers {
            let copy = &self.blocks[peer].copy.0;
            // A peer that has posted a copy has published its identity.
            while copy.unclaimed.load(Acquire) as u32 > 0
                && let Some(process) = self.process_of(peer)
                && let Some(bytes) = copy.claim(self.me)
            {
                let [from, to] = [&copy.from, &copy.to].map(|it| it.load(Relaxed) + bytes.start);
                let from = std::ptr::with_exposed_provenance(from);
                // SAFETY: the receiver has posted these bytes as its destination.
                if !unsafe { process.write(from, to, bytes.len()) } {
                    copy.has_failed.store(true, Relaxed);
                }
                copy.helped.fetch_add(1, Release);
                has_helped = true;
            }
        }
        has_helped
    }
}
