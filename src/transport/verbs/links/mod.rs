//! The engine's side of RDMA: a [link] to each peer, of one or more [rails](rail).
//!
//! A link carries the stream of bytes that its socket would have, in *segments*: sends that land in
//! the peer's shared receive queue (SRQ). Beside those go [transfers](transfer), the RDMA reads,
//! writes and atomics of a [rendezvous] or a window.
//!
//! Only the thread that holds the library's lock comes here, so nothing has a lock of its own.
//! [`Links::collect`] takes completions and needs nobody to give them to, so a send may call it for
//! room. [`Links::poll`] also delivers.

mod exposure;
mod link;
mod rail;
mod rendezvous;
mod resources;
mod transfer;

use std::collections::VecDeque;
use std::io::IoSlice;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

use super::credits::CreditPool;
use super::ffi::{self, WorkCompletion};
use super::immediate::{Immediate, Kind};
use super::limits::BUFFER_BYTES;
use super::shared_queues::{POLL_BATCH, SEND_QUEUE, SharedQueues};
use super::{Connection, PortId};
use crate::datatype::Buffer;
use crate::transport::{CompletionId, ReadEnding};
use link::{Arrival, Link};
use rail::{Rail, RailId, Work};
use rendezvous::Rendezvous;
use resources::Resources;
use transfer::Transfers;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LinkId(usize);

/// What the layer above must act on.
pub enum Outcome {
    /// The read of a get rendezvous is over.
    Read {
        peer: usize,
        ending: ReadEnding,
        is_whole: bool,
    },
    Access {
        id: CompletionId,
        is_whole: bool,
    },
    RailLost {
        peer: usize,
        /// The path and what befell it, unless the peer noticed first.
        reason: Option<String>,
        /// The path that now carries the stream. With none, TCP must take over.
        successor: Option<String>,
    },
    /// A device acknowledged segments, and never delivered them.
    DataLost {
        peer: usize,
    },
}

pub struct Links {
    links: Vec<Link>,
    resources: Resources,
    credits: CreditPool,
    transfers: Transfers,
    rendezvous: Rendezvous,
    /// The links that have something to post, and wait for room or credit.
    waiting: Vec<LinkId>,
    /// Segments that have arrived, in order, and that nobody has taken.
    inbox: VecDeque<(LinkId, Arrival)>,
    outcomes: VecDeque<Outcome>,
    /// The links on which a segment has overtaken another, by a rail that took over.
    disordered: Vec<LinkId>,
    batch: Vec<WorkCompletion>,
}

impl Links {
    pub fn new(ranks: usize) -> Self {
        Self {
            links: Vec::new(),
            resources: Resources::default(),
            credits: CreditPool::new(ranks - 1),
            transfers: Transfers::default(),
            rendezvous: Rendezvous::default(),
            waiting: Vec::new(),
            inbox: VecDeque::new(),
            outcomes: VecDeque::new(),
            disordered: Vec::new(),
            batch: Vec::new(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Makes a link of `connections`, which both ends have in the same order. `watch` gets the
    /// descriptor of each device that is new.
    pub fn adopt(
        &mut self,
        peer: usize,
        connections: Vec<Connection>,
        mut watch: impl FnMut(BorrowedFd),
    ) -> LinkId {
        let link = LinkId(self.links.len());
        let depth = connections.iter().map(|it| it.queues.depth()).min();
        let window = self.credits.open_window(depth.unwrap_or(0));
        let rails = (connections.into_iter().enumerate()).map(|(index, connection)| {
            let on_new = |queues: &Arc<SharedQueues>| watch(queues.as_fd());
            let device = self.resources.device_of(&connection.queues, on_new);
            let (id, number) = (RailId { link, index }, connection.pair.number());
            self.resources.devices[device].rails.insert(number, id);
            connection.queues.end_probe(number);
            Rail::new(id, device, connection)
        });
        self.links.push(Link::new(peer, rails.collect(), window));
        self.batch.resize(POLL_BATCH, WorkCompletion::default());
        link
    }

    /// Sends `head` and `payload` with one copy and one post, if they fit a segment and there is room.
    #[inline(always)]
    pub fn send(&mut self, link: LinkId, head: &[u8], payload: &Buffer) -> bool {
        let (link, len) = (&mut self.links[link.0], head.len() + payload.len());
        if len > link.segment_bytes || !link.can_send_bytes(&self.resources) {
            return false;
        }
        link.send(Kind::Bytes, len, &mut self.resources, |segment| {
            let (start, rest) = segment.split_at_mut(head.len());
            start.copy_from_slice(head);
            payload.read_at(0, rest);
        });
        true
    }

    /// Sends what there is room and credit for, and counts those bytes.
    pub fn write(&mut self, link: LinkId, parts: &[IoSlice]) -> usize {
        let link = &mut self.links[link.0];
        let (mut done, total) = (0, parts.iter().map(|part| part.len()).sum());
        while done < total && link.can_send_bytes(&self.resources) {
            let len = link.segment_bytes.min(total - done);
            let fill = |segment: &mut [u8]| gather(parts, done, segment);
            link.send(Kind::Bytes, len, &mut self.resources, fill);
            done += len;
        }
        done
    }

    /// Gives `take` the bytes that have arrived, each with its peer. Returns whether anything moved.
    #[inline]
    pub fn poll(&mut self, mut take: impl FnMut(usize, &[u8])) -> bool {
        let moved = self.collect() | !self.inbox.is_empty();
        while let Some((id, arrival)) = self.inbox.pop_front() {
            let queues = &self.resources.devices[arrival.device].queues;
            let start = queues.receive.buffers.at(arrival.buffer);
            // SAFETY: the device has filled the buffer, which is posted again only below.
            let bytes = unsafe { std::slice::from_raw_parts(start, arrival.len) };
            match arrival.kind {
                Kind::Bytes => take(self.links[id.0].peer, bytes),
                _ => self.take_note(id, bytes),
            }
            self.resources.release(arrival.device, arrival.buffer);
            if self.links[id.0].count_taken(&mut self.credits) {
                self.wait(id);
            }
        }
        if !moved {
            self.resources.tidy_up();
        }
        if !self.waiting.is_empty() {
            self.post_waiting();
        }
        moved || !self.outcomes.is_empty()
    }

    pub fn next_outcome(&mut self) -> Option<Outcome> {
        self.outcomes.pop_front()
    }

    /// Takes a batch of completions from each device. Returns whether there were any.
    #[inline]
    pub fn collect(&mut self) -> bool {
        let mut moved = self.collect_batches();
        if !self.disordered.is_empty() || !self.resources.failures.is_empty() {
            self.recover();
            moved = true;
        }
        moved
    }

    #[inline]
    fn collect_batches(&mut self) -> bool {
        let mut moved = false;
        for device in 0..self.resources.devices.len() {
            let count = self.resources.poll(device, &mut self.batch);
            (0..count).for_each(|index| self.complete(device, self.batch[index]));
            moved |= count > 0;
        }
        moved
    }

    fn complete(&mut self, device: usize, completion: WorkCompletion) {
        let Resources { devices, .. } = &self.resources;
        match (
            devices[device].rails.get(&completion.qp_num),
            completion.buffer(),
        ) {
            (Some(&rail), buffer) if completion.status == ffi::WC_SUCCESS => match buffer {
                Some(buffer) => self.arrive(rail.link, (device, buffer), &completion),
                None => self.acknowledge(rail, completion.wr_id & !SEND_QUEUE),
            },
            // Without a rail, its connection failed its probe and is gone.
            (rail, buffer) => {
                let reason = |_| devices[device].queues.device.status_text(completion.status);
                let failure = rail.copied().zip(Some(rail.map(reason)));
                self.resources.failures.extend(failure);
                if let Some(buffer) = buffer {
                    self.resources.release(device, buffer);
                }
            }
        }
    }

    /// Ends the requests of a rail up to `position`.
    fn acknowledge(&mut self, id: RailId, position: u64) {
        while let Some(work) =
            self.links[id.link.0].rails[id.index].take_completed(position, &mut self.resources)
        {
            match work {
                Work::Segment(segment) => self.resources.free_send_buffer(segment.buffer),
                Work::Status => {}
                Work::Piece(piece) => self.end_piece(*piece, true),
            }
        }
    }

    #[inline]
    fn arrive(&mut self, id: LinkId, (device, buffer): (usize, usize), received: &WorkCompletion) {
        let (link, immediate) = (&mut self.links[id.0], Immediate::decode(received.imm_data));
        link.raise_limit(immediate.limit);
        if immediate.kind == Kind::Status {
            let dead = (link.rails.iter()).filter(|it| immediate.number >> it.id.index & 1 == 1);
            self.resources.failures.extend(dead.map(|it| (it.id, None)));
            return self.resources.release(device, buffer);
        }
        let arrival = Arrival {
            kind: immediate.kind,
            number: immediate.number,
            device,
            buffer,
            len: BUFFER_BYTES.min(received.byte_len as usize),
        };
        if let Some(repeat) = link.sort(arrival, |it| self.inbox.push_back((id, it))) {
            self.resources.release(repeat.device, repeat.buffer);
        } else if link.has_gap() {
            self.disordered.push(id);
        }
    }

    /// Gives up the rails that have failed, and fills the gaps that a change of rail has left.
    #[cold]
    fn recover(&mut self) {
        // A sender goes on from its first segment that was not acknowledged. So all before that one
        // are in some completion queue by now.
        while self.links_have_gaps() && self.collect_batches() {}
        for id in std::mem::take(&mut self.disordered) {
            let link = &self.links[id.0];
            let loss = link
                .has_gap()
                .then_some(Outcome::DataLost { peer: link.peer });
            self.outcomes.extend(loss);
        }
        for (rail, reason) in std::mem::take(&mut self.resources.failures) {
            self.give_up(rail, reason);
        }
    }

    fn links_have_gaps(&self) -> bool {
        self.disordered.iter().any(|id| self.links[id.0].has_gap())
    }

    fn give_up(&mut self, id: RailId, reason: Option<String>) {
        let link = &mut self.links[id.link.0];
        if link.rails[id.index].is_dead {
            return;
        }
        let pieces = link.give_up(id.index, &mut self.resources);
        let path = &link.rails[id.index].connection.path;
        let successor = link.main_rail().map(|it| it.connection.path.clone());
        let is_cut_off = successor.is_none();
        self.outcomes.push_back(Outcome::RailLost {
            peer: link.peer,
            reason: reason.map(|reason| format!("{path}: {reason}")),
            successor,
        });
        pieces.into_iter().for_each(|it| self.end_piece(it, false));
        if is_cut_off {
            self.abandon_reads(id.link);
        }
        self.wait(id.link);
    }

    /// Gives up the rails of a port of ours that has gone down.
    pub fn fail_port(&mut self, port: PortId) {
        let rails = self.links.iter().flat_map(|link| &link.rails);
        let failed = rails.filter(|it| (it.connection.queues.index, it.connection.port) == port);
        let reason = Some("the port at this end has gone down".to_owned());
        let failures = failed.map(|rail| (rail.id, reason.clone()));
        self.resources.failures.extend(failures);
    }

    /// Gives up a link whose peer has moved to TCP, and counts the bytes that came over it. The next
    /// poll delivers the last of them.
    pub fn close(&mut self, id: LinkId) -> u64 {
        for index in 0..self.links[id.0].rails.len() {
            self.give_up(RailId { link: id, index }, None);
        }
        while self.collect() {}
        self.links[id.0].close()
    }

    /// Of a link with no rail left: the bytes that may not have arrived, and the offset in the stream
    /// at which they start.
    pub fn take_unacknowledged(&mut self, id: LinkId) -> (u64, Vec<u8>) {
        self.links[id.0].take_unacknowledged(&mut self.resources)
    }

    /// Has the next poll post what the link has to post.
    fn wait(&mut self, id: LinkId) {
        if !std::mem::replace(&mut self.links[id.0].is_waiting, true) {
            self.waiting.push(id);
        }
    }

    #[inline(never)]
    fn post_waiting(&mut self) {
        // A credit stands for a posted receive.
        self.resources.post_receives();
        for id in std::mem::take(&mut self.waiting) {
            self.links[id.0].is_waiting = false;
            self.post(id);
        }
    }

    /// Posts what it can of all that a link has queued.
    fn post(&mut self, id: LinkId) {
        let has_segments = self.links[id.0].post_segments(&mut self.resources);
        if self.post_transfers(id) || has_segments {
            self.wait(id);
        }
    }

    /// Whether all that is left to do is the devices' work, or the peers'.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty()
            && self.inbox.is_empty()
            && self.outcomes.is_empty()
            && self.resources.failures.is_empty()
    }

    /// The peers that have kept this rank waiting for a while, and may not be in MPI to know it.
    pub fn overdue_peers(&mut self, now: Instant) -> Vec<usize> {
        let overdue = |link: &mut Link| link.is_overdue(now).then_some(link.peer);
        self.links.iter_mut().filter_map(overdue).collect()
    }

    /// Makes the devices' descriptors readable at the next completion. Poll once more before sleeping.
    pub fn prepare_to_sleep(&mut self) {
        self.resources.prepare_to_sleep();
    }

    /// Unpins the program's buffers.
    pub fn close_cache(&mut self) {
        self.resources.cache.close();
    }
}

/// Fills `out` with the bytes of `parts` that follow the first `skip`.
fn gather(parts: &[IoSlice], mut skip: usize, mut out: &mut [u8]) {
    for part in parts {
        let rest = &part[skip.min(part.len())..];
        skip -= part.len() - rest.len();
        let (filled, empty) = out.split_at_mut(rest.len().min(out.len()));
        filled.copy_from_slice(&rest[..filled.len()]);
        out = empty;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stretch_of_the_parts_is_gathered() {
        let parts = [&b"ab"[..], b"", b"cde", b"f"].map(IoSlice::new);
        for start in 0..=6 {
            for end in start..=6 {
                let mut out = vec![0; end - start];
                gather(&parts, start, &mut out);
                assert_eq!(out, b"abcdef"[start..end]);
            }
        }
    }
}
