//! A network in memory that delays, splits and interleaves frames as a seed dictates.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::os::fd::RawFd;
use std::rc::Rc;

use super::{CompletionId, Failure, Header, Network, PeerId, ReceiveHandler, Urgency};
use crate::datatype::Buffer;

/// The frames in flight between all simulated ranks.
pub struct Wires {
    /// For each receiver, the channels that hold something, by sender.
    channels: Vec<BTreeMap<PeerId, VecDeque<InFlight>>>,
    /// For each sender, the completion ids to hand back.
    delivered: Vec<Vec<CompletionId>>,
    random: fastrand::Rng,
    /// The number of frames that each rank has sent.
    pub frames_sent: Vec<usize>,
    /// The payload bytes that each rank has sent.
    pub bytes_sent: Vec<usize>,
    /// Each sender and receiver between which a frame has gone.
    pub pairs: BTreeSet<(PeerId, PeerId)>,
}

struct InFlight {
    header: Header,
    payload: Buffer,
    completion_id: Option<CompletionId>,
    /// Set once the frame has begun to arrive.
    destination: Option<Buffer>,
}

impl Wires {
    pub fn new(size: usize, seed: u64) -> Rc<RefCell<Self>> {
        Rc::new(RefCell::new(Self {
            channels: (0..size).map(|_| BTreeMap::new()).collect(),
            delivered: vec![Vec::new(); size],
            random: fastrand::Rng::with_seed(seed),
            frames_sent: vec![0; size],
            bytes_sent: vec![0; size],
            pairs: BTreeSet::new(),
        }))
    }
}

/// One rank's end of the [`Wires`].
pub struct Simulated {
    pub me: PeerId,
    pub wires: Rc<RefCell<Wires>>,
}

impl Network for Simulated {
    fn send(
        &mut self,
        to: PeerId,
        header: &Header,
        payload: &Buffer,
        completion_id: Option<CompletionId>,
        _: Urgency,
    ) -> bool {
        let wires = &mut *self.wires.borrow_mut();
        wires.frames_sent[self.me.index()] += 1;
        wires.bytes_sent[self.me.index()] += payload.len();
        wires.pairs.insert((self.me, to));
        // A queued payload is read as late as possible, which catches a sender that reuses it.
        let at_once = wires.random.bool();
        let frame = InFlight {
            header: *header,
            payload: if at_once {
                Buffer::from_vec(payload.to_vec())
            } else {
                payload.clone()
            },
            completion_id: completion_id.filter(|_| !at_once),
            destination: None,
        };
        wires.channels[to.index()]
            .entry(self.me)
            .or_default()
            .push_back(frame);
        at_once
    }

    /// Returns true while anything is in flight to this rank, so false on every rank means that
    /// nothing more can happen.
    fn poll(&mut self, handler: &mut dyn ReceiveHandler) -> Result<bool, Box<Failure>> {
        let Wires {
            channels,
            delivered,
            random,
            ..
        } = &mut *self.wires.borrow_mut();
        let channels = &mut channels[self.me.index()];
        let busy = !channels.is_empty() || !delivered[self.me.index()].is_empty();
        delivered[self.me.index()]
            .drain(..)
            .for_each(|completion_id| handler.sent(completion_id));
        channels.retain(|&from, channel| {
            while random.bool()
                && let Some(mut frame) = channel.pop_front()
            {
                let bytes = frame.payload.to_vec();
                if let Some(destination) = &frame.destination {
                    destination.write_at(0, &bytes[..bytes.len().min(destination.len())]);
                    handler.finish(from);
                } else if random.bool() {
                    handler.receive(from, &frame.header, &bytes);
                } else {
                    frame.destination = Some(handler.begin(from, &frame.header));
                    channel.push_front(frame);
                    continue;
                }
                delivered[from.index()].extend(frame.completion_id);
            }
            !channel.is_empty()
        });
        Ok(busy)
    }

    fn prepare_to_sleep(&mut self) -> Option<RawFd> {
        None
    }

    fn is_flushed(&self) -> bool {
        let wires = self.wires.borrow();
        wires
            .channels
            .iter()
            .all(|channels| !channels.contains_key(&self.me))
    }

    fn close(&mut self, _: &mut dyn ReceiveHandler) {}
}
