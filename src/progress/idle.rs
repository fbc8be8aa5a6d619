//! Waiting and testing, as the layers above see them; and what `waiting` and `progress_thread` ask of
//! the protocol, the transports and the tasks.

use std::cell::Cell;
use std::os::fd::RawFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::backoff::{Idle, Step};
use super::progress_thread::Need;
use super::waiting::Event;
use super::{Engine, lock, os};
use crate::pt2pt::MatchBits;
use crate::pt2pt::request::Waiter;
use crate::pt2pt::standstill::Stall;
use crate::transport::Sleep;
use crate::transport::shm::{Doorbell, Shm};

/// Spins between two polls of sockets, in place of one. Such a poll locks the socket against the
/// kernel's delivery, so the pause cuts the latency by a tenth.
const SPINS_PER_SYSTEM_CALL: u32 = 16;
/// The least time between two calls of the function given to [`Engine::call_while_idle`].
const IDLE_CALL_INTERVAL: Duration = Duration::from_millis(100);

/// The lock guards it. It is a static so that a call can test it without finding the engine.
static LEAVE_IS_DUE: AtomicBool = AtomicBool::new(false);

/// Whether the call that is ending must [leave](Engine::leave) the engine.
#[inline(always)]
pub fn leave_is_due() -> bool {
    LEAVE_IS_DUE.load(Relaxed)
}

/// As a function and not a closure, it gives all its callers one copy of [`Engine::poll_noting`].
fn note_nothing() {}

/// The function that an idle rank calls now and then.
pub(super) struct IdleHook {
    function: Cell<fn(Instant)>,
    next_call: Cell<Instant>,
}

impl IdleHook {
    pub fn new() -> Self {
        Self {
            function: Cell::new(|_| {}),
            next_call: Cell::new(Instant::now() + IDLE_CALL_INTERVAL),
        }
    }

    fn call_if_due(&self, now: Instant, idle_since: Instant) {
        if now >= self.next_call.get() {
            self.next_call.set(now + IDLE_CALL_INTERVAL);
            self.function.get()(idle_since);
        }
    }
}

/// The kinds of [`Event`] that may have happened.
#[derive(Clone, Copy)]
pub(super) struct News {
    completion: bool,
    watched_completion: bool,
    message: bool,
}

impl News {
    pub fn are_any(self) -> bool {
        self.completion || self.watched_completion || self.message
    }
}

impl Engine {
    /// Makes progress until `ready` gives a value. If another thread changes its answer, that one
    /// must [note activity](Engine::note_activity), and another process must [wake](Engine::wake).
    #[inline]
    pub fn wait_for<T>(&self, ready: impl FnMut() -> Option<T>) -> T {
        self.wait_for_event(&Event::Any, ready)
    }

    /// Waits until `ready` gives a value, which takes a [watched](Engine::watch) request to complete.
    pub fn wait_for_completed<T>(&self, ready: impl FnMut() -> Option<T>) -> T {
        self.wait_for_event(&Event::WatchedCompletion, ready)
    }

    /// Waits until `ready` gives a value, which takes an unexpected message with `match_bits`.
    pub fn wait_for_message<T>(
        &self,
        match_bits: &MatchBits,
        ready: impl FnMut() -> Option<T>,
    ) -> T {
        self.wait_for_event(&Event::Message(*match_bits), ready)
    }

    /// Asks `ready` for a value without waiting. If it has none, makes progress and asks again.
    #[inline]
    pub fn test<T>(&self, ready: impl FnMut() -> Option<T>) -> Option<T> {
        self.test_noting(note_nothing, ready)
    }

    /// A [test](Engine::test) that runs `note` if the idle hook may be about to look at the call.
    #[inline]
    pub fn test_noting<T>(
        &self,
        note: impl FnOnce(),
        mut ready: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        // This may make progress, which after `ready` could make its value stale.
        self.note_fast_path();
        if let Some(value) = ready() {
            return Some(value);
        }
        self.poll_noting(note);
        ready()
    }

    /// Makes progress once, for a call that must not wait. A loop of such calls yields too.
    pub fn poll(&self) {
        self.poll_noting(note_nothing);
    }

    #[inline(never)]
    fn poll_noting(&self, note: impl FnOnce()) {
        match self.backoff.step_after_test(!self.progress(), Instant::now) {
            Step::Stall { now, .. } => {
                note();
                self.stall(now, now, false);
            }
            Step::Yield => lock::released(os::yield_now),
            Step::Spin | Step::Sleep { .. } => {}
        }
    }

    /// Has `on_idle` called now and then while the rank has nothing to do, with the moment since
    /// which nothing has happened in its wait. Work that comes between two calls ends that stretch.
    pub fn call_while_idle(&self, on_idle: fn(Instant)) {
        self.idle_hook.function.set(on_idle);
    }

    /// Notes that the call under way may leave work outstanding, or have ended another's wait.
    #[inline(always)]
    pub fn note_new_work(&self) {
        LEAVE_IS_DUE.store(true, Relaxed);
    }

    /// Ends a call of the program, which may now compute for any length of time. It has nothing to
    /// do unless [`leave_is_due`].
    #[inline(always)]
    pub fn leave(&self) {
        LEAVE_IS_DUE.store(false, Relaxed);
        self.hand_over();
    }

    /// The pauses between two polls. Polling with no pause was no faster.
    #[inline(always)]
    fn pauses_per_spin(&self) -> u32 {
        match self.driver.borrow().endpoints().polls_by_system_call() {
            true => SPINS_PER_SYSTEM_CALL,
            false => 1,
        }
    }

    /// Pauses between two polls, and returns false once there has been enough of that.
    pub(super) fn spin(&self, idle: &mut Idle) -> bool {
        let pauses = self.pauses_per_spin();
        (0..pauses).for_each(|_| std::hint::spin_loop());
        self.backoff.try_spin(idle, pauses)
    }

    /// The next step of a wait. If that is a spin, it has been taken.
    #[inline(always)]
    pub(super) fn back_off(&self, idle: &mut Idle) -> Step {
        let pauses = self.pauses_per_spin();
        let ranks_awake = || {
            self.driver
                .borrow()
                .endpoints()
                .shm()
                .map_or(usize::MAX, Shm::ranks_awake)
        };
        let had_core = self.backoff.has_core();
        let step = self.backoff.step(idle, pauses, Instant::now, ranks_awake);
        if step == Step::Spin {
            (0..pauses).for_each(|_| std::hint::spin_loop());
        } else if self.backoff.has_core() != had_core {
            self.tell_transports_of_core();
        }
        step
    }

    #[cold]
    pub(super) fn tell_transports_of_core(&self) {
        let mut driver = self.driver.borrow_mut();
        (driver.endpoints_mut()).set_oversubscribed(!self.backoff.has_core());
    }

    /// Tells peers and instruments of a wait that has found nothing to do `since` a while.
    #[cold]
    pub(super) fn stall(&self, now: Instant, since: Instant, is_blocked: bool) {
        let operations = self.activity.get().wrapping_sub(self.fruitful_polls.get());
        // The search for a standstill does not see other jobs, whose ranks may be computing.
        let is_blocked = is_blocked && !self.has_other_jobs();
        self.driver.borrow_mut().on_stall(Stall {
            now,
            operations,
            is_blocked,
        });
        if self.peer_table().has_met_other_jobs() {
            self.check_on_other_jobs();
        }
        self.idle_hook.call_if_due(now, since);
    }

    /// `idle_since` is `None` if another thread has been active.
    pub(super) fn call_idle_hook(&self, idle_since: Option<Instant>) {
        let now = Instant::now();
        self.idle_hook.call_if_due(now, idle_since.unwrap_or(now));
    }

    pub(super) fn prepare_to_sleep(&self, sleep: Sleep) -> Vec<RawFd> {
        self.driver
            .borrow_mut()
            .endpoints_mut()
            .prepare_to_sleep(sleep)
    }

    pub(super) fn wake_up(&self) {
        self.driver.borrow_mut().endpoints_mut().wake_up();
    }

    /// Has [`Engine::take_news`] tell of `event`.
    pub(super) fn ask_for_news_of(&self, event: &Event) {
        match *event {
            Event::Completion(request) => self
                .driver
                .borrow_mut()
                .requests()
                .set_waiter(request, Waiter::Thread),
            Event::Any | Event::WatchedCompletion | Event::Message(_) => {}
        }
    }

    #[inline]
    pub(super) fn take_news(&self) -> News {
        let mut driver = self.driver.borrow_mut();
        let message = !driver.protocol().unexpected.is_empty();
        let ready = &mut driver.requests().ready;
        News {
            completion: std::mem::take(&mut ready.has_thread),
            watched_completion: std::mem::take(&mut ready.has_any),
            message,
        }
    }

    pub(super) fn has_happened(&self, event: &Event, news: News) -> bool {
        match event {
            Event::Any => false,
            Event::Completion(request) => news.completion && self.is_done(*request),
            Event::WatchedCompletion => news.watched_completion,
            Event::Message(match_bits) => news.message && self.probe(match_bits).is_some(),
        }
    }

    /// Whether a poll may have work that no descriptor of the transports will tell of.
    pub(super) fn has_work_to_poll(&self) -> bool {
        self.tasks.are_ready()
            || self.has_wakeups()
            || !self.driver.borrow().endpoints().is_flushed()
    }

    /// What the outstanding work needs of the progress thread, if there is any.
    #[inline(always)]
    pub(super) fn need(&self) -> Option<Need> {
        let driver = self.driver.borrow();
        let (protocol, endpoints) = (driver.protocol(), driver.endpoints());
        let has_transfers = protocol.requests.has_transfers();
        if self.tasks.have_background_work() || endpoints.needs_polling() {
            Some(Need::Ticks)
        } else if !has_transfers && protocol.posted.is_empty() && !self.tasks.are_listening() {
            None
        } else if endpoints.has_network() {
            Some(Need::Ticks)
        } else if has_transfers {
            Some(Need::SlowTicks)
        } else {
            endpoints.shm().map(|_| Need::Doorbell)
        }
    }

    /// Lets the host's other ranks ring the progress thread. Returns whether one is waiting already.
    #[inline(always)]
    pub(super) fn announce_absence(&self) -> bool {
        self.driver
            .borrow()
            .endpoints()
            .shm()
            .is_some_and(Shm::go_away)
    }

    #[inline(always)]
    pub(super) fn announce_return(&self) {
        if let Some(shm) = self.driver.borrow().endpoints().shm() {
            shm.come_back();
        }
    }

    pub(super) fn take_progress_doorbell(&self) -> Option<Doorbell> {
        self.driver
            .borrow_mut()
            .endpoints_mut()
            .shm_mut()?
            .take_progress_doorbell()
    }
}
