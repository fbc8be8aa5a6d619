//! The eager and rendezvous protocols: what each call and each arriving frame leads to.
//!
//! This does no I/O. Frames come in through [`ReceiveHandler`], and replies leave through `outbox`.
//! A message is matched by its first frame, on one ordered channel, so messages are non-overtaking
//! whichever protocol each takes.

mod buffering;
mod tools;

use rustc_hash::FxHashMap;

use super::envelope::{Envelope, MatchBits, Wildcards};
use super::flow_control::FlowControl;
use super::matching::{Body, Message, Posted, Unexpected};
use super::observer::Observer;
use super::packet::{DataSource, Packet, RtsPayload};
use super::request::{Completion, Request, Requests, State, Status};
use super::standstill::Detector;
use crate::datatype::Buffer;
use crate::settings::Setting;
use crate::transport::shm::BulkCopy;
use crate::transport::{CompletionId, Header, Outgoing, PeerId, ReceiveHandler, RemoteKey};
use buffering::Pulls;

/// The longest message that is sent eagerly. For the program's own it is only the default.
pub const EAGER_LIMIT: usize = Setting::EagerLimit.default_number();
/// The longest eager message that may arrive, whatever its sender's setting.
const LONGEST_EAGER: usize = Setting::EagerLimit.greatest_number();

/// The destination of a frame that has partly arrived.
enum Arriving {
    /// The data of a rendezvous, into the buffer of a receive.
    Data(Request),
    /// An eager message of this length, into the buffer of a receive.
    Expected(Request, usize),
    /// Into a temporary buffer, to be handled when it is whole.
    Buffered(Header, Buffer),
}

pub struct Protocol {
    pub requests: Requests,
    pub posted: Posted,
    pub unexpected: Unexpected,
    arriving: FxHashMap<PeerId, Arriving>,
    /// The rkey of each unanswered RTS that has one, by its sender and send.
    pub rkeys: FxHashMap<(PeerId, Request), RemoteKey>,
    /// The same for the data that came with an RTS.
    carried: FxHashMap<(PeerId, Request), Vec<u8>>,
    /// Frames to hand to the transports, in order.
    pub outbox: Vec<(PeerId, Outgoing)>,
    pub flow: FlowControl,
    pulls: Pulls,
    standstill: Detector,
    eager_limit: usize,
    /// A shorter send may take the fast path. It is 0 while there is an observer.
    fast_sends_below: usize,
}

impl Protocol {
    pub fn new(me: PeerId, size: usize) -> Self {
        let mut protocol = Self {
            requests: Requests::default(),
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            arriving: FxHashMap::default(),
            rkeys: FxHashMap::default(),
            carried: FxHashMap::default(),
            outbox: Vec::new(),
            flow: FlowControl::new(me, size),
            pulls: Pulls::default(),
            standstill: Detector::new(me, size),
            eager_limit: 0,
            fast_sends_below: 0,
        };
        protocol.apply_settings();
        protocol
    }

    /// Whether a standard send of `length` bytes may go eagerly, with no word to an observer.
    #[inline(always)]
    pub fn may_send_fast(&self, to: PeerId, length: usize) -> bool {
        length < self.fast_sends_below && self.flow.has_credit(to)
    }

    /// Whether a standard send of `length` bytes is short enough to go eagerly.
    #[inline(always)]
    pub fn is_eager(&self, envelope: &Envelope, length: usize) -> bool {
        match envelope.context.is_point_to_point() {
            true => length <= self.eager_limit,
            false => length <= EAGER_LIMIT,
        }
    }

    /// Gives a new receive the oldest unexpected message that it matches, or else posts it.
    pub fn match_or_post(&mut self, match_bits: MatchBits, receive: Request) {
        self.note_receive(receive, &match_bits);
        match self.take_unexpected(&match_bits) {
            Some(message) => self.deliver_unexpected(message, receive),
            None => {
                self.posted.push(match_bits, receive);
                self.requests.hook.notify(Observer::receive_queued);
            }
        }
    }

    /// Gives a new receive the message that a matching probe took.
    pub fn receive_probed(&mut self, message: Message, receive: Request) {
        self.note_receive(receive, &message.envelope.match_bits(Wildcards::ALL[0]));
        self.deliver_unexpected(message, receive);
    }

    fn deliver_unexpected(&mut self, message: Message, receive: Request) {
        let hook = &self.requests.hook;
        hook.notify(|observer| observer.matched(receive, &message.envelope, message.length()));
        self.deliver(message, receive);
    }

    /// Starts a send by rendezvous. One that `is_throttled` may complete before it is matched.
    pub fn send_rts(
        &mut self,
        to: PeerId,
        envelope: Envelope,
        data: Buffer,
        rkey: Option<RemoteKey>,
        is_throttled: bool,
    ) -> Request {
        let length = data.len() as u64;
        let is_carried = data.len() <= RtsPayload::MOST_CARRIED && !is_throttled;
        let carried = || is_carried.then(|| DataSource::Carried(data.to_vec()));
        let source = rkey.map(DataSource::Rkey).or_else(carried);
        let send = self.requests.start(State::AwaitingCts {
            to,
            envelope,
            data,
            is_registered: rkey.is_some(),
            is_cancelling: false,
            is_abandoned: false,
        });
        let payload = Buffer::from_vec(
            RtsPayload {
                length,
                send,
                source,
                is_throttled,
            }
            .encode(),
        );
        self.post_frame(to, Packet::Rts(envelope), payload, None);
        send
    }

    /// Gives `message` to the receive that has matched it.
    fn deliver(&mut self, message: Message, receive: Request) {
        let envelope = &message.envelope;
        match &message.body {
            Body::Short { length, bytes } => {
                self.fill(receive, envelope, &bytes[..*length as usize])
            }
            Body::Copied(bytes) => self.fill(receive, envelope, bytes),
            Body::Streamed(data) => {
                let destination = self.requests.mark_matched(receive, envelope, data.len());
                destination.copy_from(&data.slice(0, destination.len()));
                self.complete_matched(receive);
            }
            &Body::Rendezvous { length, send } => {
                if let Some(bytes) = self.carried.remove(&(message.from, send)) {
                    let destination = self.requests.mark_matched(receive, envelope, bytes.len());
                    destination.write_at(0, &bytes[..destination.len()]);
                    // The receive ends once its FIN has gone, so the sender needs no later call.
                    let (fin, id) = (Packet::Fin { send }, CompletionId(receive.0));
                    return self.post_frame(message.from, fin, Buffer::empty(), Some(id));
                }
                let length = self
                    .requests
                    .mark_matched(receive, envelope, length as usize)
                    .len() as u64;
                self.reply(
                    message.from,
                    Packet::Cts {
                        send,
                        receive,
                        length,
                    },
                );
            }
            Body::Pulled(pull, data) => {
                self.requests.mark_matched(receive, envelope, data.len());
                self.claim_pull(*pull, receive, Buffer::clone(data));
            }
        }
    }

    /// Cancels `request` unless it has been matched. Either way, it will complete.
    pub fn cancel(&mut self, request: Request) {
        match self.requests.state(request) {
            Some(State::Posted(_)) => {
                self.posted.remove(request);
                self.requests
                    .complete(request, Completion::success(Status::CANCELLED));
            }
            Some(State::AwaitingCts {
                to,
                is_cancelling: is_cancelling @ false,
                ..
            }) => {
                *is_cancelling = true;
                let to = *to;
                self.reply(to, Packet::CancelRequest { send: request });
            }
            _ => {}
        }
    }

    /// Parts `request` from its buffer, so that it can finish detached and its peer does not wait
    /// for ever: a receive will discard its message, and a send goes on from a copy.
    ///
    /// Returns false if a transport holds the buffer. It is then free once the request completes,
    /// which takes only progress on the peer, and no matching call.
    pub fn abandon(&mut self, request: Request) -> bool {
        match self.requests.state(request) {
            Some(State::Posted(buffer)) => *buffer = Buffer::empty(),
            Some(State::AwaitingCts {
                data,
                is_registered,
                is_abandoned,
                ..
            }) => {
                let copy = (!*is_registered).then(|| Buffer::try_scratch(data.len(), 1));
                let Some(copy) = copy.flatten() else {
                    *is_abandoned = true;
                    self.cancel(request);
                    return false;
                };
                copy.copy_from(data);
                *data = copy;
            }
            Some(State::Sending | State::Matched(..)) => return false,
            Some(State::Running | State::Done(_)) | None => {}
        }
        true
    }

    /// Completes a posted receive with a whole payload.
    #[inline(always)]
    fn fill(&mut self, receive: Request, envelope: &Envelope, payload: &[u8]) {
        self.requests.complete_receive(
            receive,
            #[inline(always)]
            |buffer| copy_message(envelope, payload, buffer),
        );
    }

    /// The buffer that a `Data` frame fills.
    fn destination_of(&mut self, from: PeerId, header: &Header, receive: Request) -> Buffer {
        match self.requests.state(receive) {
            Some(State::Matched(destination, _)) if destination.len() as u64 == header.length => {
                destination.clone()
            }
            _ => corrupt(from, header),
        }
    }

    fn complete_matched(&mut self, receive: Request) {
        if let Some(State::Matched(_, completion)) = self.requests.state(receive) {
            let completion = completion.clone();
            self.requests.complete(receive, completion);
            self.pass_on_if_claimed(receive);
        }
    }

    /// Returns whether a receive was posted for the message.
    fn arrive(&mut self, message: Message) -> bool {
        let receive = self.posted.take(&message.envelope);
        self.requests.hook.notify(|observer| {
            let sizes = (message.length(), message.held_bytes());
            observer.arrived(message.from, &message.envelope, sizes, receive);
        });
        match receive {
            Some(receive) => self.deliver(message, receive),
            None => self.keep_unexpected(message),
        }
        receive.is_some()
    }

    fn arrive_eagerly(&mut self, from: PeerId, envelope: Envelope, body: Body) {
        let message = Message {
            envelope,
            from,
            body,
        };
        let length = message.length();
        self.arrive(message);
        self.count_eager_arrival(from, length);
    }

    /// Handles a whole frame that is not an eager message, or any that an observer is to hear of.
    /// Returns `None` if it breaks the protocol.
    #[inline(never)]
    fn handle_slowly(&mut self, from: PeerId, header: &Header, payload: &[u8]) -> Option<()> {
        let packet = Packet::decode(header)?;
        if !matches!(packet, Packet::Eager(_)) {
            self.flow.traffic_with(from).received += 1;
        }
        match packet {
            Packet::Eager(envelope) => {
                self.arrive_eagerly(from, envelope, Body::Copied(payload.into()))
            }
            Packet::Rts(envelope) => {
                let RtsPayload {
                    length,
                    send,
                    source,
                    is_throttled,
                } = RtsPayload::decode(payload)?;
                match source {
                    Some(DataSource::Rkey(rkey)) => drop(self.rkeys.insert((from, send), rkey)),
                    Some(DataSource::Carried(data)) => {
                        drop(self.carried.insert((from, send), data))
                    }
                    None => {}
                }
                let is_matched = self.arrive(Message {
                    envelope,
                    from,
                    body: Body::Rendezvous { length, send },
                });
                if is_throttled && !is_matched {
                    (length <= LONGEST_EAGER as u64)
                        .then(|| self.pull_when_possible(from, send))?;
                }
            }
            Packet::Cts {
                send,
                receive,
                length,
            } => {
                let state = self.requests.state(send)?;
                let State::AwaitingCts { data, .. } = state else {
                    return None;
                };
                let wanted =
                    (length <= data.len() as u64).then(|| data.slice(0, length as usize))?;
                *state = State::Sending;
                self.post_frame(
                    from,
                    Packet::Data { receive },
                    wanted,
                    Some(CompletionId(send.0)),
                );
            }
            Packet::Data { receive } => {
                self.destination_of(from, header, receive)
                    .write_at(0, payload);
                self.complete_matched(receive);
            }
            Packet::CancelRequest { send } => {
                if let Some(message) = self.unexpected.remove_rts(from, send) {
                    let hook = &self.requests.hook;
                    hook.notify(|observer| observer.dequeued(&message));
                    self.rkeys.remove(&(from, send));
                    self.carried.remove(&(from, send));
                    self.pulls.forget(from, send);
                    self.reply(from, Packet::CancelAck { send });
                }
            }
            Packet::CancelAck { send } => {
                let &mut State::AwaitingCts {
                    envelope,
                    ref data,
                    is_abandoned,
                    ..
                } = self.requests.state(send)?
                else {
                    return None;
                };
                // The receiver can no longer read the buffer, but may yet post its receive.
                if is_abandoned && let Some(copy) = Buffer::try_scratch(data.len(), 1) {
                    copy.copy_from(data);
                    let again = self.send_rts(from, envelope, copy, None, false);
                    self.requests.detach(again);
                }
                self.requests
                    .complete(send, Completion::success(Status::CANCELLED));
            }
            Packet::Fin { send } => {
                let State::AwaitingCts { .. } = self.requests.state(send)? else {
                    return None;
                };
                self.requests.complete(send, Completion::EMPTY);
            }
            Packet::Credit(credit) => self.flow.add_credit(from, credit as usize),
            Packet::Token(token) => self.standstill.receive(token),
        }
        Some(())
    }

    fn reply(&mut self, to: PeerId, packet: Packet) {
        self.post_frame(to, packet, Buffer::empty(), None);
    }

    fn post_frame(
        &mut self,
        to: PeerId,
        packet: Packet,
        payload: Buffer,
        completion_id: Option<CompletionId>,
    ) {
        let header = packet.encode(payload.len());
        self.outbox.push((
            to,
            Outgoing {
                header,
                payload,
                completion_id,
            },
        ));
    }
}

impl ReceiveHandler for Protocol {
    #[inline(always)]
    fn awaited(&self) -> usize {
        self.posted.len()
    }

    #[inline(always)]
    fn receive(&mut self, from: PeerId, header: &Header, payload: &[u8]) {
        let (Some(Packet::Eager(envelope)), false) = (Packet::decode(header), self.is_observed())
        else {
            return self
                .handle_slowly(from, header, payload)
                .unwrap_or_else(|| corrupt(from, header));
        };
        match self.posted.take(&envelope) {
            Some(receive) => self.fill(receive, &envelope, payload),
            None => {
                self.flow.hold(from, payload.len());
                self.unexpected.push_copy(from, envelope, payload);
            }
        }
        self.count_eager_arrival(from, payload.len());
    }

    fn begin(&mut self, from: PeerId, header: &Header) -> Buffer {
        let length = header.length as usize;
        let expected = match Packet::decode(header) {
            Some(Packet::Data { receive }) => Some((
                Arriving::Data(receive),
                self.destination_of(from, header, receive),
            )),
            Some(Packet::Eager(envelope)) if length <= LONGEST_EAGER => {
                let receive = self.posted.take(&envelope);
                receive.map(|receive| {
                    self.requests.hook.notify(|observer| {
                        observer.arrived(from, &envelope, (length, length), Some(receive));
                    });
                    (
                        Arriving::Expected(receive, length),
                        self.requests.mark_matched(receive, &envelope, length),
                    )
                })
            }
            Some(_) if length <= RtsPayload::MAX_BYTES => None,
            _ => corrupt(from, header),
        };
        let (arriving, destination) = match expected {
            Some(expected) => expected,
            None => {
                let destination = Buffer::scratch(length);
                (
                    Arriving::Buffered(*header, destination.clone()),
                    destination,
                )
            }
        };
        self.arriving.insert(from, arriving);
        destination
    }

    fn finish(&mut self, from: PeerId) {
        match self
            .arriving
            .remove(&from)
            .expect("a frame finishes after it begins")
        {
            Arriving::Data(receive) => {
                self.flow.traffic_with(from).received += 1;
                self.complete_matched(receive);
            }
            Arriving::Expected(receive, length) => {
                self.complete_matched(receive);
                self.count_eager_arrival(from, length);
            }
            // A receive may have been posted meanwhile, so the message is matched afresh.
            Arriving::Buffered(header, data) => match Packet::decode(&header) {
                Some(Packet::Eager(envelope)) => {
                    self.arrive_eagerly(from, envelope, Body::Streamed(Box::new(data)));
                }
                _ => self.receive(from, &header, &data.to_vec()),
            },
        }
    }

    fn sent(&mut self, completion_id: CompletionId) {
        let request = Request(completion_id.0);
        match self.requests.state(request) {
            // The frame was the FIN after an RDMA read.
            Some(State::Matched(..)) => self.complete_matched(request),
            _ => self.requests.complete(request, Completion::EMPTY),
        }
    }

    fn failed(&mut self, completion_id: CompletionId) {
        let cancelled = Completion::success(Status::CANCELLED);
        self.requests.complete(Request(completion_id.0), cancelled);
    }
}

/// Copies as much of a message as `buffer` holds.
#[inline(always)]
fn copy_message(envelope: &Envelope, payload: &[u8], buffer: &Buffer) -> Completion {
    BulkCopy::read(&payload[..payload.len().min(buffer.len())], buffer, 0);
    Completion::of_receive(envelope, payload.len(), buffer.len())
}

/// Only ranks of this job can send frames, so one of them has a fault. Nothing can be trusted.
#[cold]
fn corrupt(from: PeerId, header: &Header) -> ! {
    panic!("rank {from} sent a frame that breaks the protocol: {header:?}")
}
