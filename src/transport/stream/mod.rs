//! Frames between ranks that share no memory, over a byte stream that TCP or verbs carries.
//!
//! An endpoint is connected when it is first used. A short frame costs one write and one read, and
//! a long payload goes straight from one user's buffer to the other's. This file is the program's
//! side; `service` is the thread that works while the program does not call MPI. Every pair connects
//! over TCP, and moves to RDMA before its first frame if it can. If its last rail dies, it moves back.

mod breakage;
mod coalescing;
mod endpoint;
mod failover;
mod negotiations;
mod per_peer;
mod rdma;
mod reader;
mod service;
mod shared;
#[cfg(test)]
mod tests;
mod wire;
mod wireup;

use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::Instant;

use rustix::event::epoll::EventFlags;

use super::tcp::{self, BusinessCard, OverlayTree};
use super::verbs::{Connection, Devices, LinkId, Links};
use super::{
    CompletionId, Failure, Header, Network, Outgoing, PeerId, Rdma, ReceiveHandler, Transport,
    Upcalls, Urgency,
};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::pmi::Job;
use crate::sys::{self, poller::Poller, stdio::reserve_stdio};
use coalescing::Coalescer;
use endpoint::COPY_LIMIT;
use failover::Preamble;
use per_peer::PerPeer;
pub(super) use reader::{STAGING_LEN, read_frames};
use service::Service;
use shared::{Notice, Shared};
pub(super) use wire::{Decoder, HEADER_LEN, encode as encode_header};
use wireup::WireUp;

/// Coalesced frames are written once they are this long, so that the peer can start on them.
const COALESCING_LIMIT: usize = 32 << 10;
/// Up to so many sockets are read in turn. Asking `epoll` about a single socket made short messages
/// 10% or more slower.
const FEW_SOCKETS: usize = 2;
/// A peer's data, overlay and heartbeat connections, and the parallel attempts to make them.
const DESCRIPTORS_PER_PEER: usize = 8;
/// The token of whatever is in the poller only to end a sleep.
const WAKE_UP: u64 = u64::MAX;

/// Every rank of the job calls this, once.
pub fn start(job: &Job, allow_rdma: bool, allow_tcp: bool) -> Result<Box<dyn Network>> {
    let _stdio = reserve_stdio();
    let host = job.hosts[job.rank];
    let local_rank = job.hosts[..job.rank]
        .iter()
        .filter(|&&it| it == host)
        .count();
    let devices = Devices::find(allow_rdma, local_rank).map_err(|text| error!(Arg, "{text}"))?;
    if !allow_tcp && !devices.has_active_port() {
        return Err(error!(
            Other,
            "{}",
            no_rdma("other ranks", &devices.passed_over())
        ));
    }
    let failed = |cause| error!(Other, "cannot start the network: {cause}");
    shimpi_os::allow_descriptors(DESCRIPTORS_PER_PEER * job.size);
    let (addresses, manager) = tcp::listen(job)?;
    job.put("tcp", &addresses.card.to_text())?;
    job.barrier()?;
    let mut neighbours = HashMap::new();
    if job.host_names.len() > 1 || devices.has_active_port() {
        for peer in OverlayTree::new(&job.hosts).neighbours(job.rank) {
            neighbours.insert(peer, card_of(job, peer)?);
        }
    }

    let shared = Arc::new(Shared::new(job, devices, allow_tcp).map_err(failed)?);
    let poller = Poller::new().map_err(failed)?;
    poller
        .add(&shared.program_wake_up, WAKE_UP, EventFlags::IN)
        .map_err(failed)?;
    let service = WireUp::new(shared.clone(), addresses, manager, neighbours)
        .and_then(|wire_up| Service::new(shared.clone(), wire_up))
        .map_err(failed)?;
    Ok(Box::new(StreamNetwork {
        service: Some(sys::threads::spawn("shimpi-network", || service.run()).map_err(failed)?),
        peers: PerPeer::new(job.size),
        shared,
        poller,
        sockets: Vec::new(),
        links: Links::new(job.size),
        has_told_of_failover: false,
        busy: Vec::new(),
        coalesced: Vec::new(),
        polls: 0,
        staging: vec![0; STAGING_LEN],
    }))
}

/// The message for a job that may use only RDMA, and cannot.
fn no_rdma(whom: &str, reasons: &[String]) -> String {
    format!(
        "cannot reach {whom} by RDMA, and SHIMPI_TRANSPORTS leaves out tcp: {}",
        reasons.join("; ")
    )
}

fn card_of(job: &Job, peer: usize) -> Result<BusinessCard> {
    let text = job.get(peer, "tcp")?;
    BusinessCard::parse(&text).ok_or_else(|| {
        error!(
            Other,
            "the launcher garbled rank {peer}'s addresses: {text}"
        )
    })
}

struct StreamNetwork {
    shared: Arc<Shared>,
    service: Option<JoinHandle<()>>,
    /// By world rank.
    peers: PerPeer<Peer>,
    poller: Poller,
    /// The peers whose sockets we read.
    sockets: Vec<usize>,
    /// To the other peers.
    links: Links,
    has_told_of_failover: bool,
    /// The peers with something unwritten.
    busy: Vec<usize>,
    /// Sends that are copied and wait to share a write. Waiting for one is what writes them.
    coalesced: Vec<CompletionId>,
    polls: u64,
    staging: Vec<u8>,
}

#[derive(Default)]
struct Peer {
    /// The connection exists or has been asked for.
    known: bool,
    /// It is among `sockets`.
    is_polled: bool,
    /// The RDMA link that carries the stream to it.
    link: Option<LinkId>,
    /// Until the stream from it has moved to the socket, if that ever happens.
    preamble: Option<Preamble>,
    busy: bool,
    /// The poller also reports when the socket has room.
    awaits_room: bool,
    queue: VecDeque<Outgoing>,
    /// The bytes that the endpoint has taken of the first queued frame.
    taken: usize,
    coalescer: Coalescer,
    decoder: Decoder,
}

impl StreamNetwork {
    #[cold]
    fn connect(&mut self, to: usize) {
        self.peers[to].known = true;
        match card_of(&self.shared.job, to) {
            Ok(card) => (self.shared).command(|commands| commands.connects.push((to, card))),
            Err(error) => self.shared.fail(Failure::own(error)),
        }
    }

    #[cold]
    fn take_notices(&mut self, handler: &mut dyn ReceiveHandler) {
        for notice in self.shared.take_notices() {
            match notice {
                Notice::Connected(peer, connections) => self.adopt(peer, connections),
                Notice::Readable(peer) => drop(self.read(peer, handler)),
                Notice::PortFailed(port) => self.links.fail_port(port),
                Notice::Completions => {}
            }
        }
    }

    /// Starts to use what the service thread has established.
    fn adopt(&mut self, peer: usize, connections: Vec<Connection>) {
        self.peers[peer].known = true;
        if connections.is_empty() {
            return self.poll_socket(peer);
        }
        let link = self.links.adopt(peer, connections, |device| {
            (self.poller.add(device, WAKE_UP, EventFlags::IN))
                .unwrap_or_else(|cause| self.shared.lose(peer, &cause));
        });
        self.peers[peer].link = Some(link);
        self.peers[peer].preamble = Some(Preamble::new(link));
    }

    /// Reads the socket of `peer` at every poll from now on.
    fn poll_socket(&mut self, peer: usize) {
        if let Some(socket) = self.shared.endpoints[peer].socket.get() {
            self.sockets.push(peer);
            self.peers[peer].is_polled = true;
            (self.poller.add(socket, peer as u64, EventFlags::IN))
                .unwrap_or_else(|cause| self.shared.lose(peer, &cause));
        }
    }

    /// Sends a frame that has not gone straight to an RDMA link.
    #[inline(never)]
    fn send_through_endpoint(&mut self, to: usize, frame: Frame, hold: bool) -> bool {
        let (header, payload, completion_id) = frame;
        let length = HEADER_LEN + payload.len();
        if !self.peers[to].known {
            self.connect(to);
        }
        let frame = || Outgoing {
            header: *header,
            payload: payload.clone(),
            completion_id,
        };
        if !self.peers[to].queue.is_empty() {
            self.peers[to].queue.push_back(frame());
            return false;
        }
        if !hold && self.peers[to].link.is_some() {
            // Credits and send buffers may be waiting among the completions.
            self.links.collect();
        }
        let written = self.write(to, header, payload, hold);
        let (taken, unwritten) = written.unwrap_or_else(|cause| self.shared.lose(to, &cause));

        let peer = &mut self.peers[to];
        peer.coalescer.note_end_of_send(Instant::now);
        if (taken < length || unwritten > 0) && !std::mem::replace(&mut peer.busy, true) {
            self.busy.push(to);
        }
        if taken < length {
            peer.taken = taken;
            peer.queue.push_back(frame());
        } else if hold {
            // It completes at the next poll, so that waiting for it writes it.
            self.coalesced.extend(completion_id);
        }
        taken == length && !hold
    }

    /// Offers a frame to the endpoint of a peer with an empty queue, and gives the number of bytes
    /// taken and the number that the endpoint has left unwritten.
    fn write(
        &mut self,
        to: usize,
        header: &Header,
        payload: &Buffer,
        hold: bool,
    ) -> io::Result<(usize, usize)> {
        let link = self.peers[to].link;
        let mut writer = self.shared.endpoints[to].writer_to(&mut self.links, link);
        let length = HEADER_LEN + payload.len();
        let is_copied = length <= COPY_LIMIT && writer.unwritten() < COALESCING_LIMIT;
        let taken = if is_copied {
            writer.hold(header, payload);
            length
        } else {
            writer.push(header, payload, 0)?
        };
        if !(hold && is_copied) {
            writer.flush()?;
        }
        let unwritten = writer.unwritten();
        self.shared.release(to, writer);
        Ok((taken, unwritten))
    }

    /// Writes what it can to a busy peer. Returns whether anything moved.
    fn drain(&mut self, to: usize, handler: &mut dyn ReceiveHandler) -> io::Result<bool> {
        let peer = &mut self.peers[to];
        let mut writer = self.shared.endpoints[to].writer_to(&mut self.links, peer.link);
        let before = (peer.queue.len(), peer.taken, writer.unwritten());
        while let Some(frame) = peer.queue.front() {
            peer.taken = writer.push(&frame.header, &frame.payload, peer.taken)?;
            if peer.taken < HEADER_LEN + frame.payload.len() {
                break;
            }
            if let Some(completion_id) = frame.completion_id {
                handler.sent(completion_id);
            }
            peer.taken = 0;
            peer.queue.pop_front();
        }
        writer.flush()?;
        peer.busy = !peer.queue.is_empty() || writer.unwritten() > 0;
        let moved = !peer.busy || before != (peer.queue.len(), peer.taken, writer.unwritten());
        self.shared.release(to, writer);
        Ok(moved)
    }

    fn drain_all(&mut self, handler: &mut dyn ReceiveHandler) -> bool {
        let mut moved = !self.coalesced.is_empty();
        let mut busy = std::mem::take(&mut self.busy);
        busy.retain(|&to| {
            moved |= self
                .drain(to, handler)
                .inspect_err(|cause| self.shared.connection_failed(to, cause))
                .unwrap_or(false);
            if !self.peers[to].busy {
                self.await_room(to, false);
            }
            self.peers[to].busy
        });
        self.busy = busy;
        self.coalesced
            .drain(..)
            .for_each(|completion_id| handler.sent(completion_id));
        moved
    }

    fn await_room(&mut self, to: usize, wanted: bool) {
        if self.peers[to].awaits_room != wanted
            && self.peers[to].is_polled
            && let Some(socket) = self.shared.endpoints[to].socket.get()
        {
            let events = if wanted {
                EventFlags::IN | EventFlags::OUT
            } else {
                EventFlags::IN
            };
            (self.poller.change(socket, to as u64, events))
                .unwrap_or_else(|cause| self.shared.lose(to, &cause));
            self.peers[to].awaits_room = wanted;
        }
    }

    /// Reads what a peer has sent. Returns whether there was anything.
    fn read(&mut self, from: usize, handler: &mut dyn ReceiveHandler) -> bool {
        let outcome = match self.shared.endpoints[from].socket.get() {
            Some(_) if self.peers[from].preamble.is_some() => self.read_preamble(from, handler),
            Some(socket) if self.peers[from].is_polled => {
                let (decoder, rank) = (&mut self.peers[from].decoder, PeerId(from as u32));
                read_frames(socket, decoder, &mut self.staging, rank, handler)
            }
            _ => Ok(false),
        };
        let failed = |cause: &io::Error| self.shared.connection_failed(from, cause);
        outcome.inspect_err(failed).unwrap_or(false)
    }
}

/// A header, its payload, and the id to hand back if it is queued.
type Frame<'a> = (&'a Header, &'a Buffer, Option<CompletionId>);

impl Network for StreamNetwork {
    fn transport_to(&self, peer: PeerId) -> Option<Transport> {
        let Peer {
            link, is_polled, ..
        } = self.peers[peer.index()];
        let is_tcp = is_polled || !self.shared.devices.has_active_port();
        (link.map(|_| Transport::Rdma)).or(is_tcp.then_some(Transport::Tcp))
    }

    fn send(
        &mut self,
        to: PeerId,
        header: &Header,
        payload: &Buffer,
        completion_id: Option<CompletionId>,
        urgency: Urgency,
    ) -> bool {
        let peer = &mut self.peers[to.index()];
        let hold = peer
            .coalescer
            .should_hold(urgency, Instant::now, self.polls)
            && HEADER_LEN + payload.len() <= COPY_LIMIT;
        if let Some(link) = peer.link
            && !(peer.busy || hold)
            && self.links.send(link, &wire::encode(header), payload)
        {
            peer.coalescer.note_end_of_send(Instant::now);
            return true;
        }
        self.send_through_endpoint(to.index(), (header, payload, completion_id), hold)
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        self.shared.devices.has_active_port().then_some(self)
    }

    fn set_upcalls(&mut self, upcalls: Upcalls) {
        self.shared.upcalls.get_or_init(|| upcalls);
    }

    fn poll(&mut self, handler: &mut dyn ReceiveHandler) -> Result<bool, Box<Failure>> {
        self.polls += 1;
        let mut moved = self.shared.has_notices();
        if moved {
            self.take_notices(handler);
        }
        if !self.links.is_empty() {
            moved |= self.poll_links(handler);
        }
        if !self.busy.is_empty() || !self.coalesced.is_empty() {
            moved |= self.drain_all(handler);
        }
        if self.sockets.len() <= FEW_SOCKETS {
            for i in 0..self.sockets.len() {
                moved |= self.read(self.sockets[i], handler);
            }
        } else {
            for token in self
                .poller
                .ready()
                .into_iter()
                .filter(|&token| token != WAKE_UP)
            {
                moved |= self.read(token as usize, handler);
            }
        }
        self.shared.check().map(|()| moved)
    }

    fn prepare_to_sleep(&mut self) -> Option<RawFd> {
        for i in 0..self.busy.len() {
            self.await_room(self.busy[i], true);
        }
        self.links.prepare_to_sleep();
        Some(self.poller.as_fd().as_raw_fd())
    }

    fn polls_by_system_call(&self) -> bool {
        !self.sockets.is_empty()
    }

    fn needs_polling(&self) -> bool {
        // The service thread writes to sockets.
        !self.links.is_empty() && !self.is_flushed()
    }

    fn call_on_peers(&mut self, now: Instant) {
        for peer in self.links.overdue_peers(now) {
            self.call_on(peer);
        }
    }

    fn is_flushed(&self) -> bool {
        self.busy.is_empty() && self.coalesced.is_empty() && self.links.is_idle()
    }

    fn close(&mut self, handler: &mut dyn ReceiveHandler) {
        // Past this barrier every rank has all that it waited for, so no frame can be lost and no
        // request needs passing on. Without a launcher to run it, the job is over anyway.
        self.shared.closing.store(true, SeqCst);
        match self.shared.devices.has_active_port() {
            true => self.poll_through_barrier(handler),
            false => drop(self.shared.job.barrier()),
        }
        self.shared.command(|commands| commands.stop = true);
        if let Some(service) = self.service.take() {
            let _ = service.join();
        }
        for (_, socket) in self.shared.sockets() {
            let _ = socket.shutdown(std::net::Shutdown::Both);
        }
        self.sockets.clear();
        self.links.close_cache();
    }
}
