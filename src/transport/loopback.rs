//! The channel from a rank to itself.

use std::collections::VecDeque;

use super::{Inbox, Outgoing, WorldRank};

#[derive(Default)]
pub struct Loopback {
    queue: VecDeque<Outgoing>,
}

impl Loopback {
    pub fn send(&mut self, frame: Outgoing) {
        self.queue.push_back(frame);
    }

    pub fn is_flushed(&self) -> bool {
        self.queue.is_empty()
    }

    /// Copies every queued payload straight to its destination.
    pub fn deliver(&mut self, me: WorldRank, inbox: &mut impl Inbox) {
        for frame in self.queue.drain(..) {
            let place = inbox.begin(me, &frame.header);
            let length = place.len().min(frame.payload.len());
            place
                .slice(0, length)
                .copy_from(&frame.payload.slice(0, length));
            inbox.finish(me);
            if let Some(ticket) = frame.ticket {
                inbox.sent(ticket);
            }
        }
    }
}
