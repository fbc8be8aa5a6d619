//! A view of what a rank is waiting for, for reports on a job that is stuck.

use std::collections::BTreeMap;

use super::Engine;
use crate::pt2pt::flow_control::Traffic;
use crate::pt2pt::request::{Request, State};
use crate::pt2pt::{Envelope, MatchBits, Message, Status};
use crate::transport::PeerId;

impl Engine {
    /// A number that changes whenever a frame moves, or a request starts or ends.
    pub fn activity(&self) -> u64 {
        self.activity.get()
    }

    /// How often the program's threads have polled.
    pub fn polls(&self) -> u64 {
        self.waiters.polls()
    }

    /// Whether a thread besides this one is parked in a wait.
    pub fn has_other_waiters(&self) -> bool {
        self.waiters.are_any()
    }

    /// The frames exchanged with each world rank that there have been any with.
    pub fn traffic(&self) -> BTreeMap<usize, Traffic> {
        self.driver.borrow().protocol().flow.traffic().collect()
    }

    /// Whether nothing can happen until a peer matches one of this rank's sends or receives.
    pub fn has_only_unmatched_work(&self) -> bool {
        let driver = self.driver.borrow();
        let awaits_match_or_is_done = |(_, state): (Request, &State)| {
            matches!(
                state,
                State::AwaitingCts {
                    is_cancelling: false,
                    ..
                } | State::Posted(_)
                    | State::Done(_)
            )
        };
        driver.endpoints().is_flushed()
            && driver
                .protocol()
                .requests
                .iter()
                .all(awaits_match_or_is_done)
    }

    /// The receives that no message has matched, oldest first.
    pub fn unmatched_receives(&self) -> Vec<(MatchBits, Request)> {
        self.driver
            .borrow()
            .protocol()
            .posted
            .iter()
            .copied()
            .collect()
    }

    /// The status of a request that is done, or of a receive that is matched and awaits its data.
    pub fn match_of(&self, request: Request) -> Option<Status> {
        match self.driver.borrow_mut().requests().state(request)? {
            State::Done(completion) | State::Matched(_, completion) => Some(completion.status),
            _ => None,
        }
    }

    /// The sends that wait for a receive to match them.
    pub fn unmatched_sends(&self) -> Vec<(PeerId, Envelope, Request)> {
        let driver = self.driver.borrow();
        let unmatched = |(send, state): (Request, &State)| match state {
            State::AwaitingCts { to, envelope, .. } => Some((*to, *envelope, send)),
            _ => None,
        };
        driver
            .protocol()
            .requests
            .iter()
            .filter_map(unmatched)
            .collect()
    }

    /// Shows `visit` each message that no receive has matched, oldest first.
    pub fn visit_unexpected(&self, visit: impl FnMut(&Message)) {
        self.driver
            .borrow()
            .protocol()
            .unexpected
            .iter()
            .for_each(visit);
    }
}
