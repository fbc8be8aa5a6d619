//! What the program's thread and the service thread have in common, and how each wakes the other.

use std::io;
use std::net::TcpStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustix::event::epoll::EventFlags;

use super::breakage;
use super::endpoint::{Endpoint, Writer};
use super::per_peer::PerPeer;
use crate::pmi::Job;
use crate::sys::poller::Poller;
use crate::sys::sleep::EventFd;
use crate::transport::tcp::BusinessCard;
use crate::transport::verbs::{Connection, Devices, PortId};
use crate::transport::{Failure, Repair, Upcalls};

pub struct Shared {
    pub job: Job,
    pub devices: Devices,
    pub allows_tcp: bool,
    /// By world rank.
    pub endpoints: PerPeer<Endpoint>,
    pub commands: Mutex<Commands>,
    pub service_wake_up: EventFd,
    /// The sockets of the peers that RDMA reaches, which the service thread watches for the engine.
    pub idle_sockets: Poller,
    notices: Mutex<Vec<Notice>>,
    has_notices: AtomicBool,
    /// Readable while there are notices.
    pub program_wake_up: EventFd,
    /// Set when this rank enters its last barrier, after which a peer may hang up.
    pub closing: AtomicBool,
    /// The first failure, until one of the two threads takes it.
    failure: Mutex<Option<Box<Failure>>>,
    has_failure: AtomicBool,
    pub upcalls: OnceLock<Upcalls>,
}

/// Work for the engine.
pub enum Notice {
    /// A peer's socket is ready. With these connections, RDMA carries the stream instead.
    Connected(usize, Vec<Connection>),
    /// The idle socket of a peer has something to read.
    Readable(usize),
    PortFailed(PortId),
    /// A device has completions.
    Completions,
}

/// Work for the service thread.
#[derive(Default)]
pub struct Commands {
    pub connects: Vec<(usize, BusinessCard)>,
    pub backlogged: Vec<usize>,
    /// Each with its peer, and the flag to set once that has answered.
    pub repairs: Vec<(usize, Repair, Arc<AtomicBool>)>,
    /// The service thread will look at these within a tick, so it need not be woken.
    pub is_ticking: bool,
    pub stop: bool,
}

impl Shared {
    pub fn new(job: &Job, devices: Devices, allows_tcp: bool) -> io::Result<Self> {
        Ok(Self {
            job: job.clone(),
            devices,
            allows_tcp,
            endpoints: PerPeer::new(job.size),
            commands: Mutex::default(),
            service_wake_up: EventFd::new()?,
            idle_sockets: Poller::new()?,
            notices: Mutex::default(),
            has_notices: AtomicBool::new(false),
            program_wake_up: EventFd::new()?,
            closing: AtomicBool::new(false),
            failure: Mutex::default(),
            has_failure: AtomicBool::new(false),
            upcalls: OnceLock::new(),
        })
    }

    /// A peer in words, such as `rank 3 on node2`.
    pub fn name_of(&self, peer: usize) -> String {
        format!("rank {peer} on {}", self.job.host_name(peer))
    }

    /// The established sockets, each with its peer.
    pub fn sockets(&self) -> impl Iterator<Item = (usize, &TcpStream)> {
        let all = self.endpoints.used();
        all.filter_map(|(peer, endpoint)| Some((peer, endpoint.socket.get()?)))
    }

    pub fn is_remote(&self, peer: usize) -> bool {
        self.job.hosts[peer] != self.job.hosts[self.job.rank]
    }

    /// Changes the service thread's commands, and wakes it.
    pub fn command(&self, change: impl FnOnce(&mut Commands)) {
        change(&mut self.commands.lock());
        self.service_wake_up.signal();
    }

    /// Ends a turn at writing to `peer`. The service thread will see to what is left unwritten.
    #[inline]
    pub fn release(&self, peer: usize, mut writer: Writer) {
        if writer.needs_reporting() {
            drop(writer);
            let mut commands = self.commands.lock();
            commands.backlogged.push(peer);
            if !std::mem::replace(&mut commands.is_ticking, true) {
                drop(commands);
                self.service_wake_up.signal();
            }
        }
    }

    /// Puts a new socket to use, and the RDMA `connections` that were negotiated over it.
    pub fn establish(&self, peer: usize, socket: TcpStream, connections: Vec<Connection>) {
        let socket = self.endpoints[peer].socket.get_or_init(|| socket);
        match connections.is_empty() {
            true => self.use_socket(peer, &[]),
            false => (self
                .idle_sockets
                .add(socket, peer as u64, EventFlags::IN | EventFlags::ET))
            .unwrap_or_else(|cause| self.lose(peer, &cause)),
        }
        self.notify(Notice::Connected(peer, connections));
    }

    /// Has the socket carry the stream to `peer`, starting with `first`.
    pub fn use_socket(&self, peer: usize, first: &[u8]) {
        let mut writer = self.endpoints[peer].use_socket(first);
        (writer.flush()).unwrap_or_else(|cause| self.connection_failed(peer, &cause));
        self.release(peer, writer);
    }

    pub fn notify(&self, notice: Notice) {
        let mut notices = self.notices.lock();
        notices.push(notice);
        self.has_notices.store(true, Relaxed);
        self.program_wake_up.signal();
    }

    #[inline]
    pub fn has_notices(&self) -> bool {
        self.has_notices.load(Relaxed)
    }

    pub fn take_notices(&self) -> Vec<Notice> {
        let mut notices = self.notices.lock();
        self.has_notices.store(false, Relaxed);
        self.program_wake_up.drain();
        std::mem::take(&mut *notices)
    }

    /// Leaves `failure` for whichever thread [checks](Shared::check) next, and wakes both.
    #[cold]
    pub fn fail(&self, failure: Box<Failure>) {
        self.failure.lock().get_or_insert(failure);
        self.has_failure.store(true, SeqCst);
        self.service_wake_up.signal();
        self.program_wake_up.signal();
    }

    /// Takes the failure, if there has been one.
    #[inline]
    pub fn check(&self) -> Result<(), Box<Failure>> {
        match self.has_failure.load(Relaxed) {
            true => self.failure.lock().take().map_or(Ok(()), Err),
            false => Ok(()),
        }
    }

    /// Fails because `cause` has broken the connection to `peer`, and gives "nothing was done".
    #[cold]
    pub fn lose<T: Default>(&self, peer: usize, cause: &io::Error) -> T {
        self.fail(breakage::failure(&self.job, peer, cause));
        T::default()
    }

    /// Fails, unless the peer has merely finished before us.
    #[cold]
    pub fn connection_failed(&self, peer: usize, cause: &io::Error) {
        if !(breakage::is_hang_up(cause) && self.closing.load(SeqCst)) {
            self.lose(peer, cause)
        }
    }
}
