//! One rank's shared-memory transport: its sending half, its receiving half, and their wake-ups.

use std::os::fd::RawFd;

use super::coll_segment::CollSegment;
use super::doorbell::Doorbell;
use super::receive::Receiver;
use super::segment::Segment;
use super::send::Sender;
use super::wakeup::Wakeup;
use crate::datatype::Buffer;
use crate::transport::{CompletionId, Header, PeerId, ReceiveHandler, Sleep};

pub struct Shm {
    members: Vec<PeerId>,
    segment: Segment,
    sender: Sender,
    receiver: Receiver,
    wakeup: Wakeup,
    progress_doorbell: Option<Doorbell>,
}

impl Shm {
    /// `members` are the ranks of this host in rising order, and `members[me]` is this rank.
    pub(super) fn new(
        members: Vec<PeerId>,
        me: usize,
        segment: Segment,
        [doorbell, progress_doorbell]: [Doorbell; 2],
    ) -> Self {
        let blocks = Vec::from_iter((0..members.len()).map(|peer| segment.control_block(peer)));
        Self {
            sender: Sender::new(segment, members.len(), me),
            receiver: Receiver::new(segment, &members, me),
            wakeup: Wakeup::new(blocks, me, doorbell),
            progress_doorbell: Some(progress_doorbell),
            members,
            segment,
        }
    }

    /// Says whether the host has more ranks than cores.
    pub fn set_oversubscribed(&mut self, is_oversubscribed: bool) {
        self.sender.set_oversubscribed(is_oversubscribed);
        self.receiver.set_oversubscribed(is_oversubscribed);
    }

    /// The world rank of each local rank.
    pub fn members(&self) -> &[PeerId] {
        &self.members
    }

    /// The number of ranks of the host that are not asleep in MPI.
    pub fn ranks_awake(&self) -> usize {
        self.wakeup.ranks_awake()
    }

    /// The doorbell that peers ring when they [call on](Shm::call_on_peers) this rank.
    pub fn take_progress_doorbell(&mut self) -> Option<Doorbell> {
        self.progress_doorbell.take()
    }

    /// One of the collective segments of a local rank.
    pub fn coll_segment(&self, owner: usize, number: usize) -> std::io::Result<CollSegment> {
        self.segment.coll_segment(owner, number)
    }

    /// Sends a frame that fits one record, if none is queued ahead of it and the ring has room.
    #[inline(always)]
    pub fn send_short(&mut self, peer: usize, header: &Header, payload: &Buffer) -> bool {
        self.sender.send_short(peer, header, payload, &self.wakeup)
    }

    /// Sends or queues a frame, by the contract of [`Network::send`](crate::transport::Network::send).
    #[inline]
    pub fn send(
        &mut self,
        peer: usize,
        header: &Header,
        payload: &Buffer,
        completion_id: Option<CompletionId>,
    ) -> bool {
        self.sender.send(
            peer,
            header,
            payload,
            completion_id,
            &self.wakeup,
            &mut self.receiver.spares,
        )
    }

    /// Spins up to `spins` times for the next frame from `peer`. If that is one record, shows it to
    /// `accept`, which leaves it in the ring by returning `None`.
    #[inline(always)]
    pub fn receive_from<T>(
        &mut self,
        peer: usize,
        spins: u32,
        accept: impl FnOnce(&Header, &[u8]) -> Option<T>,
    ) -> Option<T> {
        if !self.receiver.has_record(peer) && self.sender.is_flushed() {
            self.sender.prepare_reply(peer);
            self.receiver.spin_for_record(peer, spins);
        }
        self.receiver.receive_from(peer, &self.wakeup, accept)
    }

    /// A peer that has a frame for this rank, or sends one within `spins`.
    #[inline]
    pub fn next_writer(&mut self, spins: u32) -> Option<PeerId> {
        let spins = if self.sender.is_flushed() { spins } else { 0 };
        self.receiver.next_writer(spins)
    }

    /// Moves frames in both directions. Returns whether anything moved.
    #[inline]
    pub fn poll(&mut self, handler: &mut impl ReceiveHandler) -> bool {
        let sent = !self.sender.is_flushed()
            && self
                .sender
                .send_backlogs(handler, &self.wakeup, &mut self.receiver.spares);
        self.receiver.poll(handler, &self.wakeup) | sent
    }

    /// Whether no frame is queued.
    pub fn is_flushed(&self) -> bool {
        self.sender.is_flushed()
    }

    /// Wakes `peer` if it sleeps. Call it after each write that the peer may be waiting for.
    #[inline(always)]
    pub fn wake(&self, peer: usize) {
        self.wakeup.wake(peer);
    }

    /// Wakes the progress threads of the peers that this rank may be waiting for: those that have
    /// not read its records, and those that have more to write to it.
    pub fn call_on_peers(&mut self) {
        for peer in 0..self.members.len() {
            if self.sender.has_unread_records(peer) || self.receiver.has_more_to_come(peer) {
                self.wakeup.call_on(peer);
            }
        }
    }

    /// Lets peers wake the progress thread. Returns whether one is waiting already.
    #[inline(always)]
    pub fn go_away(&self) -> bool {
        self.wakeup
            .go_away(|| self.receiver.has_any_record() || !self.is_flushed())
    }

    /// Whether the program of `peer` has left MPI with work outstanding. It is only a hint.
    pub fn is_away(&self, peer: usize) -> bool {
        self.segment.control_block(peer).is_away()
    }

    /// Undoes [`Shm::go_away`].
    #[inline(always)]
    pub fn come_back(&self) {
        self.wakeup.come_back();
    }

    /// Asks the peers to wake this rank, and returns the descriptor on which they will. Poll once
    /// more before sleeping on it.
    pub fn prepare_to_sleep(&mut self, sleep: Sleep) -> RawFd {
        let descriptor = self.wakeup.announce_sleep(self.sender.full_rings());
        self.call_on_peers();
        if sleep == Sleep::UntilWoken {
            self.wakeup.fences().heavy();
            self.call_on_peers();
        }
        descriptor
    }

    /// Undoes [`Shm::prepare_to_sleep`].
    pub fn wake_up(&mut self) {
        self.wakeup.wake_up();
    }

    /// Adds `peer` to the polling set, and then resets the set.
    #[cfg(test)]
    pub(super) fn poll_and_then_drop(&mut self, peer: usize) {
        self.receiver.poll_and_then_drop(peer, &self.wakeup);
    }
}
