//! Joins the protocol's state machine to the transports.
//!
//! Invariant: every method leaves the protocol's outbox empty, so no reply waits for a later call.
//!
//! Within a host and over a network with RDMA read, the rendezvous is a get rendezvous: the RTS
//! carries an rkey for the send buffer, and in place of sending a CTS the receiver reads the data and
//! sends a FIN. If it cannot read, it sends the CTS after all. With RDMA a medium message goes that
//! way too. Its RTS is marked as throttled, so the receiver reads it even if no receive is posted.

use super::failure::end_job;
use crate::datatype::Buffer;
use crate::pmi::JobId;
use crate::pt2pt::matching::{Body, copy_whole};
use crate::pt2pt::observer::Hook;
use crate::pt2pt::packet::Packet;
use crate::pt2pt::protocol::Protocol;
use crate::pt2pt::request::{Requests, State};
use crate::pt2pt::standstill::Stall;
use crate::pt2pt::{Context, Envelope, MatchBits, Message, Request, Status};
use crate::transport::{
    CompletionId, EndpointTable, Header, LEAST_ZERO_COPY_BYTES, PeerId, RdmaAccess, ReadEnding,
    ReceiveHandler, Urgency,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// May complete before it is matched.
    Standard,
    /// A standard send that may be coalesced with the sends that follow it.
    MayCoalesce,
    /// One that nobody needs before a later send, or a wait for this one.
    Deferred,
    /// Completes only once it is matched.
    Synchronous,
}

pub(super) struct Driver {
    protocol: Protocol,
    endpoints: EndpointTable,
}

impl Driver {
    pub fn new(endpoints: EndpointTable, size: usize) -> Self {
        Self {
            protocol: Protocol::new(endpoints.me(), size),
            endpoints,
        }
    }

    #[inline(always)]
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    #[inline(always)]
    pub fn endpoints(&self) -> &EndpointTable {
        &self.endpoints
    }

    pub fn endpoints_mut(&mut self) -> &mut EndpointTable {
        &mut self.endpoints
    }

    #[inline(always)]
    pub fn requests(&mut self) -> &mut Requests {
        &mut self.protocol.requests
    }

    /// The context of the oldest active message whose server has not been told of it.
    pub fn next_active_message(&mut self) -> Option<Context> {
        self.protocol.unexpected.active_messages.pop_front()
    }

    /// Moves every frame that can move now. Returns whether any did.
    #[inline(always)]
    pub fn poll(&mut self) -> bool {
        let moved = self.endpoints.poll(&mut self.protocol);
        let moved = moved.unwrap_or_else(|failure| end_job(*failure));
        if moved {
            self.flush_outbox();
        }
        moved
    }

    /// Sends a standard message that fits one record of a shared-memory ring, if it can go at once.
    #[inline(always)]
    pub fn send_short(&mut self, to: PeerId, envelope: Envelope, data: &Buffer) -> bool {
        let header = Packet::Eager(envelope).encode(data.len());
        let is_sent = self.protocol.may_send_fast(to, data.len())
            && self.endpoints.send_short(to, &header, data);
        if is_sent {
            self.protocol.flow.count_eager_send(to, data.len());
        }
        is_sent
    }

    pub fn start_send(
        &mut self,
        to: PeerId,
        envelope: Envelope,
        data: Buffer,
        mode: SendMode,
    ) -> Request {
        let posted = self.protocol.note_send(to, &envelope, data.len());
        let send = self.send_first_frame(to, envelope, data, mode);
        if let Some(posted) = posted {
            self.protocol.note_started(send, posted);
        }
        send
    }

    #[inline(always)]
    fn send_first_frame(
        &mut self,
        to: PeerId,
        envelope: Envelope,
        data: Buffer,
        mode: SendMode,
    ) -> Request {
        if mode == SendMode::Synchronous || !self.protocol.is_eager(&envelope, data.len()) {
            return self.start_rendezvous(to, envelope, data);
        }
        if data.len() >= LEAST_ZERO_COPY_BYTES
            && let Some(rdma) = self.endpoints.rdma_to(to)
            && let Some((data, key)) = rdma.register_for_read(to, &data)
        {
            let send = self.protocol.send_rts(to, envelope, data, Some(key), true);
            self.flush_outbox();
            return send;
        }
        if !self.protocol.flow.has_credit(to) && self.must_throttle(to, &data, mode) {
            let send = self.protocol.send_rts(to, envelope, data, None, true);
            self.flush_outbox();
            return send;
        }
        let header = Packet::Eager(envelope).encode(data.len());
        let completion_id = CompletionId(self.protocol.requests.next().0);
        let urgency = match mode {
            SendMode::MayCoalesce => Urgency::MayCoalesce,
            // An RDMA post costs too little to be worth a delay.
            SendMode::Deferred if self.endpoints.rdma_to(to).is_none() => Urgency::Later,
            _ => Urgency::Now,
        };
        self.protocol.flow.count_eager_send(to, data.len());
        if self
            .endpoints
            .send(to, &header, &data, Some(completion_id), urgency)
        {
            Request::DONE
        } else {
            self.protocol.requests.start(State::Sending)
        }
    }

    /// Whether a message for which there was no credit must go by rendezvous.
    #[cold]
    fn must_throttle(&mut self, to: PeerId, data: &Buffer, mode: SendMode) -> bool {
        // Its RTS would take the receiver as much memory, and the program is not waiting for it.
        if mode == SendMode::MayCoalesce
            && data.len() <= Body::SHORT
            && !self.endpoints.is_flushed()
        {
            return false;
        }
        self.poll();
        !self.protocol.flow.has_credit(to)
    }

    /// Sends an RTS. The request owns any registration of `data`, which therefore ends with it.
    fn start_rendezvous(&mut self, to: PeerId, envelope: Envelope, data: Buffer) -> Request {
        let registration = self.endpoints.register_for_read(to, &data);
        let (data, rkey) = registration.map_or((data, None), |(data, rkey)| (data, Some(rkey)));
        let send = self.protocol.send_rts(to, envelope, data, rkey, false);
        self.flush_outbox();
        send
    }

    /// Also returns whether the receive is known to have been posted, and to have matched nothing.
    ///
    /// It does not look into the ring. That cache miss would hold up the send that usually follows, and
    /// made a halo exchange a fifth slower.
    #[inline(always)]
    pub fn start_receive(&mut self, match_bits: MatchBits, buffer: Buffer) -> (Request, bool) {
        let receive = self.protocol.requests.start(State::Posted(buffer));
        let is_only_posted = self.protocol.unexpected.is_empty() && !self.protocol.is_observed();
        if is_only_posted {
            self.protocol.posted.push(match_bits, receive);
        } else {
            self.match_or_post(match_bits, receive);
        }
        (receive, is_only_posted)
    }

    #[inline(never)]
    fn match_or_post(&mut self, match_bits: MatchBits, receive: Request) {
        self.protocol.match_or_post(match_bits, receive);
        self.flush_outbox();
    }

    /// Starts to receive a message that [`Driver::matched_probe`] gave.
    pub fn start_receive_of(&mut self, message: Message, buffer: Buffer) -> Request {
        let receive = self.protocol.requests.start(State::Posted(buffer));
        self.protocol.receive_probed(message, receive);
        self.flush_outbox();
        receive
    }

    /// Receives without a request, if the message is whole, fits `buffer`, and is either unexpected
    /// or reaches the ring from `from` within `spins()`.
    #[inline(always)]
    pub fn receive_at_once(
        &mut self,
        match_bits: MatchBits,
        from: Option<PeerId>,
        buffer: &Buffer,
        spins: impl FnOnce() -> u32,
    ) -> Option<Status> {
        if self.protocol.is_observed() {
            return None;
        }
        let status = if self.protocol.unexpected.is_empty() {
            self.receive_from_ring(match_bits, from, buffer, spins())
        } else {
            self.protocol
                .receive_unexpected(match_bits, &buffer.clone())
        }?;
        self.flush_outbox();
        Some(status)
    }

    /// With both queues empty, the next message from a peer is the one that matching would pick,
    /// so it can be taken straight from the peer's ring.
    #[inline(always)]
    fn receive_from_ring(
        &mut self,
        match_bits: MatchBits,
        from: Option<PeerId>,
        buffer: &Buffer,
        spins: u32,
    ) -> Option<Status> {
        if !self.protocol.posted.is_empty() {
            return None;
        }
        let from = match from {
            Some(from) => from,
            // Any source will do, but the rings must not starve a network.
            None if self.endpoints.has_network() => return None,
            None => self.endpoints.shm_mut()?.next_writer(spins)?,
        };
        let (shm, peer) = self.endpoints.shm_to(from)?;
        let status = shm.receive_from(
            peer,
            spins,
            #[inline(always)]
            |header, payload| match Packet::decode(header) {
                Some(Packet::Eager(envelope)) if match_bits.matches(&envelope) => {
                    copy_whole(&envelope, payload, buffer)
                }
                _ => None,
            },
        )?;
        self.protocol.count_eager_arrival(from, status.bytes);
        Some(status)
    }

    /// The oldest unexpected message that matches.
    pub fn probe(&mut self, match_bits: &MatchBits) -> Option<&Message> {
        self.protocol.unexpected.peek(match_bits)
    }

    /// Removes the oldest unexpected message that matches.
    pub fn matched_probe(&mut self, match_bits: &MatchBits) -> Option<Message> {
        let message = self.protocol.take_unexpected(match_bits)?;
        self.flush_outbox();
        Some(message)
    }

    /// Tells the protocol and the peers that this rank has been waiting a while.
    pub fn on_stall(&mut self, stall: Stall) {
        self.protocol.on_stall(stall);
        self.flush_outbox();
        self.endpoints.call_on_peers(stall.now);
    }

    /// Starts `access` if RDMA reaches its keys. If its rail dies, it completes as cancelled.
    pub fn start_rdma(&mut self, peer: PeerId, access: RdmaAccess) -> Option<Request> {
        let id = CompletionId(self.protocol.requests.next().0);
        let is_started = self.endpoints.rdma_to(peer)?.start_access(peer, access, id);
        is_started.then(|| self.protocol.requests.start(State::Sending))
    }

    /// Cancels a send or receive that has not been matched. Either way, it will complete.
    pub fn cancel(&mut self, request: Request) {
        self.protocol.cancel(request);
        self.flush_outbox();
        // Programs expect a send to this rank to be settled at once, as nobody else need answer.
        if let Some(&mut State::AwaitingCts { to, .. }) = self.protocol.requests.state(request)
            && to == self.endpoints.me()
        {
            for _request_then_reply in 0..2 {
                self.poll();
            }
        }
    }

    /// Does [`Protocol::abandon`], and detaches the request if that succeeds.
    pub fn abandon(&mut self, request: Request) -> bool {
        let is_parted = self.protocol.abandon(request);
        if is_parted {
            self.protocol.requests.detach(request);
        }
        self.flush_outbox();
        is_parted
    }

    /// Wakes `peer` if it shares memory with this rank and sleeps.
    #[inline]
    pub fn wake(&mut self, peer: PeerId) {
        if let Some((shm, peer)) = self.endpoints.shm_to(peer) {
            shm.wake(peer);
        }
    }

    /// Gives the protocol its observer, if any, and has it read its settings afresh.
    pub fn configure(&mut self, hook: Hook) {
        self.protocol.configure(hook);
        self.flush_outbox();
    }

    /// Gets ready for frames to and from a rank of another job, which has `job_size` ranks.
    pub fn add_peer(&mut self, peer: PeerId, job_size: usize) {
        self.endpoints.add_peer(peer);
        self.protocol.flow.open_account(peer, job_size);
    }

    pub fn disconnect(&mut self, job: JobId) {
        self.endpoints.disconnect(job, &mut self.protocol);
        self.flush_outbox();
    }

    /// Closes the connections. All ranks have entered `MPI_Finalize`.
    pub fn close(&mut self) {
        self.endpoints.close(&mut self.protocol);
    }

    /// Hands the protocol's replies to the transports.
    #[inline(always)]
    fn flush_outbox(&mut self) {
        if !self.protocol.outbox.is_empty() {
            self.send_outbox();
        }
    }

    #[inline(never)]
    fn send_outbox(&mut self) {
        let mut outbox = std::mem::take(&mut self.protocol.outbox);
        for (to, frame) in outbox.drain(..) {
            self.protocol.flow.traffic_with(to).sent += 1;
            if !self.protocol.rkeys.is_empty() && self.read_in_place_of_cts(to, &frame.header) {
                continue;
            }
            self.send_frame(to, &frame.header, &frame.payload, frame.completion_id);
        }
        self.protocol.outbox = outbox;
    }

    fn send_frame(
        &mut self,
        to: PeerId,
        header: &Header,
        payload: &Buffer,
        id: Option<CompletionId>,
    ) {
        let is_sent = self.endpoints.send(to, header, payload, id, Urgency::Now);
        if let Some(id) = id.filter(|_| is_sent) {
            self.protocol.sent(id);
        }
    }

    /// Makes or starts a read if `reply` is the CTS for an RTS with an rkey. Returns whether it did.
    fn read_in_place_of_cts(&mut self, from: PeerId, reply: &Header) -> bool {
        if let Some(Packet::Cts { send, receive, .. }) = Packet::decode(reply)
            && let Some(rkey) = self.protocol.rkeys.remove(&(from, send))
            && let Some(State::Matched(destination, _)) = self.protocol.requests.state(receive)
        {
            let (fin, id) = (Packet::Fin { send }.encode(0), CompletionId(receive.0));
            if let Some(rdma) = self.endpoints.rdma_to(from) {
                let ending = ReadEnding {
                    fin,
                    completion_id: id,
                    cts: *reply,
                };
                return rdma.read(from, rkey, destination, ending);
            }
            if self.endpoints.read_by_single_copy(from, rkey, destination) {
                self.send_frame(from, &fin, &Buffer::empty(), Some(id));
                return true;
            }
        }
        false
    }
}
