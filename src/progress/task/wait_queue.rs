//! A condition variable for tasks.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::mem;
use std::task::Poll;

use super::task_of;
use crate::progress::Engine;
use crate::pt2pt::request::TaskId;

/// Tasks whose conditions come true in the order in which they began to wait.
///
/// Only the first is woken by a change, and it wakes the next as it leaves. So a change costs the
/// same however many wait.
#[derive(Default)]
pub struct WaitQueue(RefCell<VecDeque<TaskId>>);

impl WaitQueue {
    /// Waits until `ready` gives a value. It is told the polling task if that is the first here, so
    /// that it can have a request [wake](Engine::wake_task_when_done) it. The future must be run to its end.
    pub fn until<T>(
        &self,
        engine: &Engine,
        mut ready: impl FnMut(Option<TaskId>) -> Option<T>,
    ) -> impl Future<Output = T> {
        let mut has_joined = false;
        poll_fn(move |context| {
            let Some(task) = task_of(context) else {
                return ready(None).map_or(Poll::Pending, Poll::Ready);
            };
            if !mem::replace(&mut has_joined, true) {
                self.0.borrow_mut().push_back(task);
            }
            let is_first = self.0.borrow().front() == Some(&task);
            let Some(value) = ready(is_first.then_some(task)) else {
                return Poll::Pending;
            };
            let mut tasks = self.0.borrow_mut();
            if is_first {
                tasks.pop_front();
                tasks.front().inspect(|&&next| engine.wake_task(next));
            } else if let Some(place) = tasks.iter().rposition(|&other| other == task) {
                tasks.remove(place);
            }
            Poll::Ready(value)
        })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Says that the conditions may have changed.
    pub fn notify(&self, engine: &Engine) {
        match self.0.borrow().front() {
            Some(&first) => engine.wake_task(first),
            None => engine.note_activity(),
        }
    }
}
