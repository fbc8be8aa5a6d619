//! Credit-based flow control, which bounds the bytes that wait in a rank's unexpected queue.
//!
//! An eager message costs its sender credit, and a sender with none left uses rendezvous. The
//! receiver returns credit as messages arrive. But while its unexpected bytes exceed its *budget*,
//! it returns only the credit of messages that have been received.
//!
//! ```text
//!   credit at the sender --eager message--> owed by the receiver --credit frame--> credit again
//! ```
//!
//! Invariant: a pair's credit, what is owed and what is on the wire add up to one *window*. So
//! the unexpected bytes exceed the budget by no more than a window for each peer.

use std::collections::BTreeSet;

use crate::settings::Setting;
use crate::sys::zeroed::{self, Zeroable};
use crate::transport::PeerId;

/// The unexpected bytes that a rank takes before it holds its senders back, by default.
pub const BUDGET: usize = Setting::UnexpectedBudget.default_number();
/// What a message costs beside its data. With this, a million messages of 8 bytes fit the budget.
const ENVELOPE_COST: usize = 16;
/// The windows of all peers together, as far as the two limits below allow.
const ALL_WINDOWS: usize = 16 << 20;
/// Four of the longest eager messages.
const LEAST_WINDOW: usize = 512 << 10;
/// More than a fast network holds in flight.
pub const LARGEST_WINDOW: usize = 8 << 20;
/// Credit returns once this share of a window is due.
const RETURNS_PER_WINDOW: usize = 4;

#[inline(always)]
fn cost(length: usize) -> usize {
    length + ENVELOPE_COST
}

/// The window of those that send to a rank of a job of `size`.
fn window(size: usize) -> usize {
    (ALL_WINDOWS / (size - 1).max(1)).clamp(LEAST_WINDOW, LARGEST_WINDOW)
}

/// The frames exchanged with one peer. While the counts differ from the peer's, one is on its way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub sent: u64,
    pub received: u64,
}

#[derive(Clone, Default)]
struct Account {
    traffic: Traffic,
    /// This rank may send eagerly while this is under the window of its own job.
    spent: isize,
    /// The cost of what has arrived since credit was last returned.
    owed: usize,
    /// The cost of the peer's messages in the unexpected queue.
    held: usize,
}

// SAFETY: it is plain numbers.
unsafe impl Zeroable for Account {}

pub struct FlowControl {
    /// By peer.
    accounts: Vec<Account>,
    window: isize,
    least_return: usize,
    /// The cost of all messages in the unexpected queue.
    held: usize,
    budget: usize,
    /// The budget while it is not [raised](FlowControl::raise_budget).
    usual_budget: usize,
    /// The peers whose credit is being withheld.
    throttled: BTreeSet<PeerId>,
}

impl FlowControl {
    pub fn new(me: PeerId, size: usize) -> Self {
        let window = window(size);
        let mut accounts: Vec<Account> = zeroed::table(size);
        // A rank that held back its own sends would wait for itself.
        accounts[me.index()].spent = isize::MIN / 2;
        Self {
            accounts,
            window: window as isize,
            least_return: window / RETURNS_PER_WINDOW,
            held: 0,
            budget: BUDGET,
            usual_budget: BUDGET,
            throttled: BTreeSet::new(),
        }
    }

    /// Starts afresh with a rank of another job, which has `job_size` ranks. Credit that was on its
    /// way when the two last parted is lost.
    pub fn open_account(&mut self, peer: PeerId, job_size: usize) {
        let length = self.accounts.len().max(peer.index() + 1);
        self.accounts.resize(length, Account::default());
        let account = &mut self.accounts[peer.index()];
        (account.spent, account.owed) = (self.window - window(job_size) as isize, 0);
    }

    /// By the index of each peer that there has been any with.
    pub fn traffic(&self) -> impl Iterator<Item = (usize, Traffic)> {
        let all = self.accounts.iter().map(|it| it.traffic).enumerate();
        all.filter(|(_, traffic)| traffic.sent + traffic.received > 0)
    }

    #[inline(always)]
    pub fn traffic_with(&mut self, peer: PeerId) -> &mut Traffic {
        &mut self.accounts[peer.index()].traffic
    }

    /// Whether the next message to `to` may be eager. The last one may overdraw.
    #[inline(always)]
    pub fn has_credit(&self, to: PeerId) -> bool {
        self.accounts[to.index()].spent < self.window
    }

    #[inline(always)]
    pub fn count_eager_send(&mut self, to: PeerId, length: usize) {
        let account = &mut self.accounts[to.index()];
        account.traffic.sent += 1;
        account.spent += cost(length) as isize;
    }

    pub fn add_credit(&mut self, to: PeerId, credit: usize) {
        let account = &mut self.accounts[to.index()];
        account.spent = account.spent.saturating_sub_unsigned(credit);
    }

    /// Returns whether to ask for the [credit that is due](FlowControl::take_credit_due).
    #[inline(always)]
    #[must_use]
    pub fn count_eager_arrival(&mut self, from: PeerId, length: usize) -> bool {
        let account = &mut self.accounts[from.index()];
        account.traffic.received += 1;
        account.owed += cost(length);
        account.owed >= self.least_return
    }

    /// Counts data that joins the unexpected queue.
    #[inline(always)]
    pub fn hold(&mut self, from: PeerId, length: usize) {
        self.accounts[from.index()].held += cost(length);
        self.held += cost(length);
    }

    /// Counts data that leaves the unexpected queue.
    #[inline(always)]
    pub fn release(&mut self, from: PeerId, length: usize) {
        self.accounts[from.index()].held -= cost(length);
        self.held -= cost(length);
    }

    pub fn is_within_budget(&self) -> bool {
        self.held < self.budget
    }

    pub fn set_budget(&mut self, budget: usize) {
        (self.budget, self.usual_budget) = (budget, budget);
    }

    /// Makes room for as much again as is held, until the queue has drained.
    pub fn raise_budget(&mut self) {
        self.budget = self.budget.max(2 * self.held);
    }

    /// The credit to return to `peer` now, if that is worth a frame.
    pub fn take_credit_due(&mut self, peer: PeerId) -> Option<usize> {
        if self.held <= self.usual_budget / 2 {
            self.budget = self.usual_budget;
        }
        let is_within_budget = self.is_within_budget();
        let account = &mut self.accounts[peer.index()];
        let due = match is_within_budget {
            true => account.owed,
            false => account.owed.saturating_sub(account.held),
        };
        let due = (due >= self.least_return).then_some(due);
        account.owed -= due.unwrap_or(0);
        if account.owed >= self.least_return {
            self.throttled.insert(peer);
        } else {
            self.throttled.remove(&peer);
        }
        due
    }

    #[inline(always)]
    pub fn is_throttling(&self) -> bool {
        !self.throttled.is_empty()
    }

    /// A peer whose credit was withheld, if the budget now allows its return.
    pub fn next_to_resume(&self) -> Option<PeerId> {
        let first = self.throttled.first().copied();
        first.filter(|_| self.is_within_budget())
    }
}
