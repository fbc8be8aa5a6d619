//! A request as a future.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::task_of;
use crate::error::Result;
use crate::progress::Engine;
use crate::pt2pt::{Completion, Request, Status};

/// A request that is under way, whether or not it is being awaited yet.
///
/// Dropping it abandons the request: a receive discards its message, and a send goes on from a copy
/// of its data, so that the peer is not left waiting.
#[must_use]
pub struct Pending<'e> {
    engine: &'e Engine,
    request: Request,
}

impl Engine {
    /// The end of `request`, as a future.
    #[inline]
    pub fn pending(&self, request: Request) -> Pending<'_> {
        Pending {
            engine: self,
            request,
        }
    }

    /// Collects `request` if it has ended. Until then, its end will wake the polling task.
    #[inline]
    pub fn poll_completion(&self, request: Request, context: &Context) -> Poll<Completion> {
        if let Some(completion) = self.collect(request) {
            return Poll::Ready(completion);
        }
        if let Some(task) = task_of(context) {
            self.wake_task_when_done(request, task);
        }
        Poll::Pending
    }
}

impl Pending<'_> {
    /// Does [`Engine::poll_completion`].
    #[inline]
    pub fn poll_completion(&mut self, context: &Context) -> Poll<Completion> {
        let completion = ready!(self.engine.poll_completion(self.request, context));
        self.request = Request::DONE;
        Poll::Ready(completion)
    }

    /// Like awaiting, but keeps the status of a receive that failed.
    pub async fn completion(mut self) -> Completion {
        poll_fn(|context| self.poll_completion(context)).await
    }

    /// Leaves the request to finish unwatched. Its buffer must be one that the library owns.
    pub fn detach(mut self) {
        self.engine
            .detach(mem::replace(&mut self.request, Request::DONE));
    }
}

impl Future for Pending<'_> {
    type Output = Result<Status>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_completion(context).map(Completion::into_result)
    }
}

impl Drop for Pending<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.request != Request::DONE {
            self.engine.abandon(self.request);
        }
    }
}
