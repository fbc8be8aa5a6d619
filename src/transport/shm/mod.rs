//! Shared memory between the ranks of one host.
//!
//! Each ordered pair has a [ring] of records. A short frame is one record. A long one streams as
//! many, each naming a chunk of the sender's [pool], so that the sender fills one chunk while the
//! receiver empties another. Peers are named here by their number on the host.

mod board;
mod doorbell;
mod lent;
mod pool;
mod receive;
mod region;
mod ring;
mod segment;
mod send;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::Ordering::Relaxed;

pub use board::{BOARD_BYTES, BOARDS, Board};
pub use lent::{Lent, Shape};
pub use region::{Offer, Region};

use super::{Inbox, WorldRank};
use doorbell::{Doorbell, Fences};
use pool::Pool;
use receive::{Arriving, Watchlist};
use ring::{Reader, Writer};
use segment::{Layout, Presence, Segment};
use send::Departing;

struct Peer {
    rank: WorldRank,
    presence: &'static Presence,
    writer: Writer,
    /// Frames that wait for room, oldest first.
    backlog: VecDeque<Departing>,
    reader: Reader,
    arriving: Option<Arriving>,
}

pub struct Shm {
    me: usize,
    presence: &'static Presence,
    peers: Vec<Peer>,
    segment: Segment,
    inline_limit: usize,
    pool: Pool,
    /// The peers that have a backlog.
    congested: Vec<usize>,
    watchlist: Watchlist,
    doorbell: Doorbell,
    fences: Fences,
}

/// The first half of setting up. Every rank of the host must be this far before any goes on.
pub struct Joining {
    name: String,
    me: usize,
    members: Vec<WorldRank>,
    doorbell: Doorbell,
    offer: Option<Offer>,
}

impl Joining {
    /// `name` is unique to this job and host, and `members[me]` is this rank.
    pub fn new(name: String, members: Vec<WorldRank>, me: usize) -> io::Result<Self> {
        let length = Layout::new(members.len()).length;
        let offer = (me == 0).then(|| Offer::new(&name, length)).transpose()?;
        Ok(Self {
            doorbell: Doorbell::new(&name, me)?,
            name,
            me,
            members,
            offer,
        })
    }

    pub fn finish(self) -> io::Result<Shm> {
        let Self {
            name,
            me,
            members,
            doorbell,
            offer,
        } = self;
        let region = match offer {
            Some(offer) => offer.serve(members.len() - 1)?,
            None => Region::fetch(&name)?,
        };
        let segment = Segment::new(region, Layout::new(members.len()));
        let peer = |(peer, &rank)| Peer {
            rank,
            presence: segment.presence(peer),
            writer: Writer::new(segment.ring(me, peer)),
            backlog: VecDeque::new(),
            reader: Reader::new(segment.ring(peer, me)),
            arriving: None,
        };
        Ok(Shm {
            me,
            presence: segment.presence(me),
            peers: members.iter().enumerate().map(peer).collect(),
            inline_limit: ring::inline_limit(segment.layout.ring_capacity),
            segment,
            pool: Pool::new(members.len()),
            congested: Vec::new(),
            watchlist: Watchlist::default(),
            doorbell,
            fences: Fences::new(),
        })
    }
}

impl Shm {
    /// The ranks of this host, in rising order.
    pub fn members(&self) -> impl Iterator<Item = WorldRank> {
        self.peers.iter().map(|peer| peer.rank)
    }

    /// One of the boards of `owner`, if that rank is on this host.
    pub fn board(&self, owner: WorldRank, number: usize) -> Option<Board> {
        let owner = self
            .peers
            .binary_search_by_key(&owner, |peer| peer.rank)
            .ok()?;
        Some(self.segment.board(owner, number))
    }

    /// Moves frames in both directions. Returns whether anything moved.
    #[inline]
    pub fn poll(&mut self, inbox: &mut impl Inbox) -> bool {
        let sent = !self.congested.is_empty() && self.send_backlogs(inbox);
        self.receive(inbox) | sent
    }

    pub fn is_flushed(&self) -> bool {
        self.congested.is_empty()
    }

    /// Wakes `peer` if it sleeps. Call it after each write that the peer may be waiting for.
    #[inline]
    pub fn wake(&self, peer: usize) {
        self.fences.light();
        let asleep = &self.peers[peer].presence.asleep;
        if asleep.load(Relaxed) && asleep.swap(false, Relaxed) {
            self.doorbell.ring(peer);
        }
    }

    pub fn prepare_to_sleep(&mut self) -> RawFd {
        for &peer in &self.congested {
            self.peers[peer]
                .writer
                .ring
                .control()
                .wants_room
                .store(true, Relaxed);
        }
        self.presence.asleep.store(true, Relaxed);
        self.fences.heavy();
        self.doorbell.descriptor()
    }

    pub fn wake_up(&mut self) {
        self.presence.asleep.store(false, Relaxed);
        self.doorbell.silence();
    }
}
