//! One collective call on a communicator: its signature, its sequence number and its tag.

use std::rc::Rc;

use super::log::Log;
use super::node_map::NodeMap;
use super::plan::Plan;
use super::series::Series;
use super::signature::{Form, Signature};
use super::state::State;
use crate::error::Result;
use crate::objects::comm::Comm;

/// A tag is the low bits of a sequence number, and one bit for each form of call that may still be
/// under way when those bits wrap.
pub(super) const SEQUENCE_MASK: u32 = (1 << 28) - 1;
pub(super) const NONBLOCKING_TAG: u32 = 1 << 28;
const PERSISTENT_TAG: u32 = 1 << 29;
pub(super) const UNNUMBERED_TAG: u32 = 1 << 30;

#[inline(always)]
pub(super) fn tag_of(form: Form, sequence: u32) -> u32 {
    match form {
        Form::Persistent => sequence & SEQUENCE_MASK | PERSISTENT_TAG,
        Form::Nonblocking => sequence & SEQUENCE_MASK | NONBLOCKING_TAG,
        Form::Blocking => sequence & SEQUENCE_MASK,
    }
}

/// Whose segments a call may use.
#[derive(Clone)]
enum Sharing {
    None,
    /// Those of the communicator's calls in the same form.
    Communicator,
    /// Ranks may start persistent requests in any order, so each has segments of its own.
    Request(Rc<Series>),
}

#[derive(Clone)]
pub struct Collective {
    pub(super) comm: Rc<Comm>,
    pub(super) state: Rc<State>,
    pub(super) signature: Signature,
    pub(super) sequence: u32,
    pub(super) tag: u32,
    /// That of its series, up to and including this call.
    pub(super) digest: u32,
    sharing: Sharing,
    /// Whether a message may be shorter than its receive buffer. Set it only for a call whose
    /// messages all go straight to the program's buffers.
    pub accepts_short_messages: bool,
    /// Whether the ranks that it waits for may first need this one to answer them.
    pub serves_peers: bool,
}

impl Collective {
    /// Begins the communicator's next call, which is blocking unless its signature has a form.
    #[inline(always)]
    pub fn begin(comm: &Rc<Comm>, signature: impl Into<Signature>) -> Self {
        let mut call = Self::unnumbered(comm, signature.into());
        let series = call.state.series_of(call.signature.form());
        call.sequence = series.record(call.signature);
        call.digest = series.digest.get();
        if call.signature.form() == Form::Blocking {
            call.sharing = Sharing::Communicator;
        }
        call.tag = tag_of(call.signature.form(), call.sequence);
        call
    }

    /// A call that matches however many calls each rank has made before.
    #[inline(always)]
    pub(super) fn unnumbered(comm: &Rc<Comm>, signature: Signature) -> Self {
        Self {
            comm: comm.clone(),
            state: State::of_or_new(comm),
            signature: match comm.remote {
                Some(_) => signature.between_groups(),
                None => signature,
            },
            sequence: 0,
            tag: UNNUMBERED_TAG,
            digest: 0,
            sharing: Sharing::None,
            accepts_short_messages: false,
            serves_peers: false,
        }
    }

    /// Tells this call from the others that may be under way on its communicator.
    pub fn tag(&self) -> u32 {
        self.tag
    }

    /// The log that has this call.
    #[inline]
    pub(super) fn log(&self) -> Log<'_> {
        self.state.series_of(self.signature.form()).log()
    }

    /// The series whose segments this call may use.
    #[inline(always)]
    pub(super) fn series(&self) -> Option<&Series> {
        match &self.sharing {
            Sharing::None => None,
            Sharing::Communicator => Some(self.state.series_of(self.signature.form())),
            Sharing::Request(series) => Some(series),
        }
    }

    /// That series, if it is a persistent request's own.
    #[inline(always)]
    pub(super) fn own_series(&self) -> Option<&Rc<Series>> {
        match &self.sharing {
            Sharing::Request(series) => Some(series),
            Sharing::None | Sharing::Communicator => None,
        }
    }

    /// Lets a nonblocking or persistent call run `plan` in shared memory, if that suits it. It must
    /// then be run by [`Collective::run_as_task`], in a task that starts at once.
    ///
    /// Nonblocking calls take turns there. Between hosts that would keep their messages from
    /// overlapping, so there they all go by messages.
    pub fn allow_segments_for(&mut self, plan: &Plan) {
        let is_on_one_node = matches!(self.state.node_map, NodeMap::OneNode);
        if is_on_one_node && self.comm.remote.is_none() && plan.suits_segments() {
            self.sharing = match self.signature.form() {
                Form::Persistent => Sharing::Request(Rc::new(self.state.blocking.branch())),
                _ => Sharing::Communicator,
            };
        }
    }

    /// Runs `work`, which is all that this call does, once it is the call's turn.
    #[inline(always)]
    pub async fn run_as_task<F: Future<Output = Result<()>>>(
        &self,
        work: impl FnOnce() -> F,
    ) -> Result<()> {
        let (state, engine) = (&self.state, &self.comm.engine);
        let (takes_turns, shares) = match self.sharing {
            Sharing::None => (false, false),
            Sharing::Communicator => (true, true),
            Sharing::Request(_) => (false, true),
        };
        if takes_turns {
            state.take_turn(engine).await;
        }
        if shares {
            state.enter_segments(self.tag);
        }
        let result = work().await;
        if shares {
            state.leave_segments(self.tag);
        }
        if takes_turns {
            state.end_turn(engine);
        }
        result
    }
}
