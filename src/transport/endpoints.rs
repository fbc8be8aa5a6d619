//! The endpoint table: the transport by which this rank reaches each peer.

use std::io;
use std::os::fd::RawFd;
use std::time::Instant;

use super::choice::Allowed;
use super::jobs::OtherJobs;
use super::loopback::Loopback;
use super::shm::{Shm, SingleCopy};
use super::{
    CompletionId, Failure, Header, Network, Outgoing, PeerId, ProcessName, Rdma, ReceiveHandler,
    RemoteKey, Sleep, Transport, Upcalls, Urgency,
};
use crate::datatype::Buffer;
use crate::pmi::JobId;
use crate::sys::cross_memory::Process;
use crate::sys::zeroed::{self, Zeroable};

#[derive(Clone, Copy)]
#[repr(u32)]
enum Route {
    #[allow(dead_code, reason = "a table of routes starts as zeros")]
    Network = 0,
    Loopback,
    /// Holds the peer's local rank.
    Shm(u32),
    OtherJob,
}

// SAFETY: that is `Network`.
unsafe impl Zeroable for Route {}

pub struct EndpointTable {
    me: PeerId,
    /// By peer. It grows as processes of other jobs are met.
    routes: Vec<Route>,
    loopback: Loopback,
    shm: Option<Shm>,
    single_copy: Option<SingleCopy>,
    network: Option<Box<dyn Network>>,
    other_jobs: Option<Box<OtherJobs>>,
    /// There is one of the two above. A job of one host tests only this.
    has_network: bool,
    allowed: Allowed,
}

impl EndpointTable {
    /// `network` must reach every other rank that `shm` does not.
    pub fn new(
        me: PeerId,
        size: usize,
        shm: Option<Shm>,
        network: Option<Box<dyn Network>>,
    ) -> Self {
        let mut routes = zeroed::table(size);
        for (local, rank) in shm.iter().flat_map(Shm::members).enumerate() {
            routes[rank.index()] = Route::Shm(local as u32);
        }
        routes[me.index()] = Route::Loopback;
        Self {
            me,
            routes,
            loopback: Loopback::default(),
            shm,
            single_copy: None,
            has_network: network.is_some(),
            network,
            other_jobs: None,
            allowed: Allowed::ALL,
        }
    }

    /// The table, with only the `allowed` transports for other jobs, and `single_copy` within the host.
    pub(super) fn allowing(self, allowed: Allowed, single_copy: Option<SingleCopy>) -> Self {
        Self {
            allowed,
            single_copy,
            ..self
        }
    }

    pub fn may_use_tcp(&self) -> bool {
        self.allowed.tcp
    }

    /// The user with whose other jobs this process shares memory, unless it is set not to.
    pub fn shares_memory_with(&self) -> Option<u32> {
        (self.allowed.shm).then(|| rustix::process::geteuid().as_raw())
    }

    pub fn set_upcalls(&mut self, upcalls: Upcalls) {
        if let Some(network) = &mut self.network {
            network.set_upcalls(upcalls);
        }
    }

    pub fn other_jobs(&self) -> Option<&OtherJobs> {
        self.other_jobs.as_deref()
    }

    /// The transport to other jobs, which is opened if need be. This process is called `me` there.
    pub fn open_other_jobs(&mut self, me: ProcessName) -> io::Result<&mut OtherJobs> {
        let other_jobs = match &mut self.other_jobs {
            Some(other_jobs) => other_jobs,
            none => none.insert(Box::new(OtherJobs::new(me)?)),
        };
        self.has_network = true;
        Ok(other_jobs)
    }

    /// Closes the transport to other jobs, if nothing uses it.
    pub fn close_if_unused(&mut self) {
        if self.other_jobs.take_if(|jobs| jobs.is_unused()).is_some() {
            self.has_network = self.network.is_some();
        }
    }

    /// Adds a process of another job.
    pub fn add_peer(&mut self, peer: PeerId) {
        let length = self.routes.len().max(peer.index() + 1);
        self.routes.resize(length, Route::OtherJob);
    }

    pub fn disconnect(&mut self, job: JobId, handler: &mut dyn ReceiveHandler) {
        if let Some(other_jobs) = &mut self.other_jobs {
            other_jobs.disconnect(job, handler);
        }
    }

    pub fn me(&self) -> PeerId {
        self.me
    }

    /// Says whether this rank shares its core for now. That may change at any time.
    pub fn set_oversubscribed(&mut self, oversubscribed: bool) {
        if let Some(shm) = &mut self.shm {
            shm.set_oversubscribed(oversubscribed);
        }
        if let Some(single_copy) = &mut self.single_copy {
            single_copy.is_oversubscribed = oversubscribed;
        }
    }

    #[inline(always)]
    pub fn shm(&self) -> Option<&Shm> {
        self.shm.as_ref()
    }

    pub fn shm_mut(&mut self) -> Option<&mut Shm> {
        self.shm.as_mut()
    }

    /// Whether frames may come in another way than through this job's shared memory.
    #[inline(always)]
    pub fn has_network(&self) -> bool {
        self.has_network
    }

    /// The shared-memory transport and the peer's local rank, if that is the route to `peer`.
    #[inline(always)]
    pub fn shm_to(&mut self, peer: PeerId) -> Option<(&mut Shm, usize)> {
        match self.routes[peer.index()] {
            Route::Shm(local) => Some((self.shm.as_mut()?, local as usize)),
            _ => None,
        }
    }

    pub fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        self.network.as_mut()?.rdma()
    }

    /// [`EndpointTable::rdma`], if the network is the route to `peer`.
    pub fn rdma_to(&mut self, peer: PeerId) -> Option<&mut dyn Rdma> {
        let is_route = matches!(self.routes[peer.index()], Route::Network);
        self.rdma().filter(|_| is_route)
    }

    /// The single-copy path and the peer's local rank, if shared memory is the route to `peer`.
    pub fn single_copy_to(&mut self, peer: PeerId) -> Option<(&mut SingleCopy, usize)> {
        match self.routes[peer.index()] {
            Route::Shm(local) => Some((self.single_copy.as_mut()?, local as usize)),
            _ => None,
        }
    }

    /// Fills `destination` from a buffer that `peer` has offered, if a single copy suits and works.
    pub fn read_by_single_copy(&self, peer: PeerId, key: RemoteKey, destination: &Buffer) -> bool {
        let (Route::Shm(local), Some(shm), Some(single_copy)) =
            (self.routes[peer.index()], &self.shm, &self.single_copy)
        else {
            return false;
        };
        single_copy.should_read(destination.len(), || shm.is_away(local as usize))
            && single_copy.read(local as usize, key, destination)
    }

    /// The process of a peer that has been heard from, if this one may copy to and from it.
    pub fn process_of(&mut self, peer: PeerId) -> Option<Process> {
        let (single_copy, peer) = self.single_copy_to(peer)?;
        single_copy.process_of(peer)
    }

    /// Does [`Rdma::register_for_read`] on any route.
    pub fn register_for_read(&mut self, to: PeerId, data: &Buffer) -> Option<(Buffer, RemoteKey)> {
        match self.single_copy_to(to) {
            Some((single_copy, peer)) => single_copy.offer(peer, data),
            None => self.rdma_to(to)?.register_for_read(to, data),
        }
    }

    /// What carries the frames to and from `peer`, once that is known.
    pub fn transport_to(&self, peer: PeerId) -> Option<Transport> {
        match self.routes.get(peer.index())? {
            Route::Loopback => Some(Transport::Loopback),
            Route::Shm(_) => Some(Transport::Shm),
            Route::Network => self.network.as_ref()?.transport_to(peer),
            Route::OtherJob => self.other_jobs()?.transport_to(peer),
        }
    }

    /// Whether an idle `poll` enters the kernel.
    pub fn polls_by_system_call(&self) -> bool {
        let network = || {
            self.network
                .as_ref()
                .is_some_and(|it| it.polls_by_system_call())
        };
        let other_jobs = || {
            self.other_jobs()
                .is_some_and(OtherJobs::polls_by_system_call)
        };
        self.has_network && (network() || other_jobs())
    }

    /// Sends a frame that fits one record of a shared-memory ring, if it can go at once.
    #[inline(always)]
    pub fn send_short(&mut self, to: PeerId, header: &Header, payload: &Buffer) -> bool {
        match self.shm_to(to) {
            Some((shm, peer)) => shm.send_short(peer, header, payload),
            None => false,
        }
    }

    /// Sends or queues a frame, by the contract of [`Network::send`].
    pub fn send(
        &mut self,
        to: PeerId,
        header: &Header,
        payload: &Buffer,
        completion_id: Option<CompletionId>,
        urgency: Urgency,
    ) -> bool {
        match (self.routes[to.index()], &mut self.shm, &mut self.network) {
            (Route::Shm(peer), Some(shm), _) => {
                shm.send(peer as usize, header, payload, completion_id)
            }
            (Route::Network, _, Some(network)) => {
                network.send(to, header, payload, completion_id, urgency)
            }
            (Route::Loopback, ..) => {
                self.loopback.send(Outgoing {
                    header: *header,
                    payload: payload.clone(),
                    completion_id,
                });
                false
            }
            // A frame for a job that has left is dropped.
            (Route::OtherJob, ..) => (self.other_jobs.as_mut())
                .is_none_or(|jobs| jobs.send(to, header, payload, completion_id)),
            _ => unreachable!("no transport reaches rank {to}"),
        }
    }

    /// Moves frames on every transport, without blocking. Returns whether anything moved.
    #[inline]
    pub fn poll(&mut self, handler: &mut impl ReceiveHandler) -> Result<bool, Box<Failure>> {
        let mut moved = self.shm.as_mut().is_some_and(|shm| shm.poll(handler));
        if let Some(single_copy) = &mut self.single_copy {
            moved |= single_copy.poll();
        }
        if !self.loopback.is_flushed() {
            self.loopback.deliver(self.me, handler);
            moved = true;
        }
        if self.has_network {
            moved |= self.poll_networks(handler)?;
        }
        Ok(moved)
    }

    #[inline(never)]
    fn poll_networks(&mut self, handler: &mut dyn ReceiveHandler) -> Result<bool, Box<Failure>> {
        let mut moved = false;
        if let Some(network) = &mut self.network {
            moved = network.poll(handler)?;
        }
        if let Some(other_jobs) = &mut self.other_jobs {
            moved |= other_jobs.poll(handler)?;
            self.close_if_unused();
        }
        Ok(moved)
    }

    /// Asks peers to wake this rank, and returns the descriptors on which they will.
    /// Poll once more before sleeping: what came before the request wakes nobody.
    pub fn prepare_to_sleep(&mut self, sleep: Sleep) -> Vec<RawFd> {
        let doorbell = self.shm.as_mut().map(|shm| shm.prepare_to_sleep(sleep));
        let network = self
            .network
            .as_mut()
            .and_then(|network| network.prepare_to_sleep());
        let other_jobs = (self.other_jobs.iter_mut()).flat_map(|jobs| jobs.prepare_to_sleep(sleep));
        doorbell
            .into_iter()
            .chain(network)
            .chain(other_jobs)
            .collect()
    }

    /// Undoes [`EndpointTable::prepare_to_sleep`].
    pub fn wake_up(&mut self) {
        if let Some(shm) = &mut self.shm {
            shm.wake_up();
        }
        if let Some(other_jobs) = &mut self.other_jobs {
            other_jobs.wake_up();
        }
    }

    /// Does [`Network::needs_polling`].
    #[inline(always)]
    pub fn needs_polling(&self) -> bool {
        self.has_network && self.network.as_ref().is_some_and(|it| it.needs_polling())
    }

    /// Tells the peers that are outside MPI that this rank has been waiting a while.
    pub fn call_on_peers(&mut self, now: Instant) {
        if let Some(shm) = &mut self.shm {
            shm.call_on_peers();
        }
        if let Some(network) = &mut self.network {
            network.call_on_peers(now);
        }
    }

    /// Whether no frame is queued.
    pub fn is_flushed(&self) -> bool {
        self.loopback.is_flushed()
            && self.shm.as_ref().is_none_or(Shm::is_flushed)
            && self.other_jobs().is_none_or(OtherJobs::is_flushed)
            && self
                .network
                .as_ref()
                .is_none_or(|network| network.is_flushed())
    }

    /// Closes every connection without losing a frame. All ranks have entered `MPI_Finalize`.
    pub fn close(&mut self, handler: &mut dyn ReceiveHandler) {
        if let Some(other_jobs) = self.other_jobs.take() {
            other_jobs.close(handler);
        }
        if let Some(network) = &mut self.network {
            network.close(handler);
        }
    }
}
