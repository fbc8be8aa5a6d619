//! A round: sends and receives of one call that all start at once.
//!
//! It keeps nothing of the arguments that started it. So a collective that is one round needs no plan,
//! and no task either if its transfers end as they start.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::call::Collective;
use super::signature::Form;
use super::team::Team;
use crate::datatype::Buffer;
use crate::error::{Error, Result};
use crate::progress::Engine;
use crate::pt2pt::Request;
use crate::transport::PeerId;

/// The transfers that are still under way. Dropping it [abandons](crate::progress::Pending) them.
#[must_use]
pub struct Round {
    engine: Rc<Engine>,
    sends: Vec<Request>,
    /// Each with its sender, and the length that is expected.
    receives: VecDeque<(Request, PeerId, usize)>,
    failure: Option<Error>,
}

impl Round {
    /// `work` needs no other rank, and is done while the sends are on their way.
    #[inline(always)]
    pub(super) fn start(
        team: Team<'_>,
        sends: impl IntoIterator<Item = (usize, Buffer)>,
        work: impl FnOnce(),
        receives: impl IntoIterator<Item = (usize, Buffer)>,
    ) -> Self {
        let mut round = Self {
            engine: team.call.comm.engine.clone(),
            sends: Vec::new(),
            receives: VecDeque::new(),
            failure: None,
        };
        for (to, out) in sends {
            match team.start_send(to, &out) {
                Request::DONE => {}
                send => round.sends.push(send),
            }
        }
        work();
        round.failure = (receives.into_iter())
            .try_for_each(|(from, into)| round.receive(team, from, &into))
            .err();
        round
    }

    #[inline(always)]
    fn receive(&mut self, team: Team<'_>, from: usize, into: &Buffer) -> Result<()> {
        // Two messages from one rank must meet their receives in order.
        if !self.receives.is_empty() || !team.receive_at_once(from, into)? {
            let (receive, from) = (team.start_receive(from, into), team.world_rank(from));
            self.receives.push_back((receive, from, into.len()));
        }
        Ok(())
    }

    fn poll(&mut self, call: &Collective, context: &Context) -> Poll<Result<()>> {
        self.failure.take().map_or(Ok(()), Err)?;
        while let Some(&(receive, from, len)) = self.receives.front() {
            let completion = ready!(self.engine.poll_completion(receive, context));
            self.receives.pop_front();
            call.check_message(from, len, &completion)?;
        }
        while let Some(&send) = self.sends.last() {
            let completion = ready!(self.engine.poll_completion(send, context));
            self.sends.pop();
            completion.into_result()?;
        }
        Poll::Ready(Ok(()))
    }

    /// Fails unless each message is from the same call, and fills its buffer exactly.
    #[inline(always)]
    pub(super) fn end(mut self, call: &Collective) -> impl Future<Output = Result<()>> {
        poll_fn(move |context| self.poll(call, context))
    }

    /// Ends a call that is this round alone. Gives its request, which for a blocking call is done.
    #[inline(always)]
    pub fn end_call(self, call: Collective) -> Result<Request> {
        self.engine.note_fast_path();
        match self.sends.is_empty() && self.receives.is_empty() && self.failure.is_none() {
            true => Ok(Request::DONE),
            false => self.end_call_later(call),
        }
    }

    #[inline(never)]
    fn end_call_later(self, call: Collective) -> Result<Request> {
        let engine = self.engine.clone();
        match call.signature.form() {
            Form::Blocking => engine.block_on(self.end(&call)).map(|()| Request::DONE),
            _ => Ok(engine.spawn_background(async move { self.end(&call).await })),
        }
    }
}

impl Drop for Round {
    #[inline(always)]
    fn drop(&mut self) {
        let receives = self.receives.iter().map(|&(receive, ..)| receive);
        for request in receives.chain(self.sends.iter().copied()) {
            drop(self.engine.pending(request));
        }
    }
}
