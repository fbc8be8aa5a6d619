//! How a rank waits: it spins, then yields its core, then sleeps until a peer wakes it.

use std::cell::{Cell, OnceCell};
use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};

use super::{Engine, lock};
use crate::sys::cores;
use crate::sys::sleep::{Alarm, Epoch, until_readable};

/// Idle polls before the first yield, when each rank has a core: some tens of microseconds.
const SPINS: u32 = 1000;
/// The same with a network, where each poll is a system call.
const NETWORK_SPINS: u32 = 100;
/// How long a rank with a core of its own yields before it sleeps. Going to sleep interrupts the
/// host's other ranks, so it should be rare.
const YIELD_TIME: Duration = Duration::from_millis(10);
/// The same on a crowded host, where a rank that yields still takes time from the others.
const CROWDED_YIELD_TIME: Duration = Duration::from_millis(1);
/// A sleeping rank looks around this often, even if nobody wakes it.
const NAP: Duration = Duration::from_millis(100);

/// How often a crowded rank checks that it is on the right core.
const MOVE_INTERVAL: Duration = Duration::from_millis(10);
/// How often an idle rank calls the function given to [`Engine::call_while_idle`], at most.
const IDLE_CALL_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Waiting {
    pub spins: u32,
    yield_time: Duration,
    /// Calls of [`Engine::poll`] in a row that found nothing to do.
    idle_polls: Cell<u32>,
    /// One thread sleeps on the transports' descriptors and on `alarm`.
    has_listener: Cell<bool>,
    alarm: OnceCell<Option<Alarm>>,
    /// Any others sleep until `epoch` advances.
    epoch: Epoch,
    has_sleepers: Cell<bool>,
    on_idle: Cell<fn(Instant)>,
    next_idle_call: Cell<Instant>,

    next_move_home: Cell<Instant>,
}

impl Waiting {
    pub fn new(crowded: bool, has_network: bool) -> Self {
        Self {
            next_move_home: Cell::new(Instant::now()),
            spins: match (crowded, has_network) {
                (true, _) => 0,
                (false, true) => NETWORK_SPINS,
                (false, false) => SPINS,
            },
            yield_time: if crowded {
                CROWDED_YIELD_TIME
            } else {
                YIELD_TIME
            },
            idle_polls: Cell::new(0),
            has_listener: Cell::new(false),
            alarm: OnceCell::new(),
            epoch: Epoch::default(),
            has_sleepers: Cell::new(false),
            on_idle: Cell::new(|_| {}),
            next_idle_call: Cell::new(Instant::now() + IDLE_CALL_INTERVAL),
        }
    }
}

impl Engine {
    /// Makes progress until `ready` gives a value.
    #[inline]
    pub fn wait_for<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        let mut idle_polls = 0u32;
        let mut idle_since = None;
        let mut descriptors = None;
        loop {
            let activity = self.activity.get();
            if let Some(value) = ready() {
                if descriptors.is_some() {
                    self.wake_up();
                }
                return value;
            }
            self.progress();
            if self.activity.get() != activity {
                (idle_polls, idle_since) = (0, None);
                if lock::is_threaded() {
                    self.rouse_threads();
                    lock::take_turns();
                }
                if descriptors.take().is_some() {
                    self.wake_up();
                }
            } else if self.may_spin(idle_polls) && !lock::is_threaded() {
                idle_polls += 1;
                std::hint::spin_loop();
            } else {
                self.rest(&mut idle_since, &mut descriptors);
            }
        }
    }

    /// A network that has only RDMA links is as quick to poll as shared memory.
    #[inline]
    fn may_spin(&self, idle_polls: u32) -> bool {
        idle_polls < self.waiting.spins
            || !self.crowded
                && idle_polls < SPINS
                && !self.core.borrow().links.polls_by_system_call()
    }

    /// Asks `ready` for a value without waiting, but with progress if it has none at first.
    #[inline]
    pub fn test<T>(&self, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
        // Progress after `ready` could make its value stale.
        self.note_shortcut();
        if let Some(value) = ready() {
            return Some(value);
        }
        self.poll();
        ready()
    }

    /// Makes progress once, for a call that must not wait. A loop of such calls yields too.
    pub fn poll(&self) {
        let activity = self.activity.get();
        self.progress();
        let idle_polls = &self.waiting.idle_polls;
        idle_polls.set(if self.activity.get() == activity {
            idle_polls.get() + 1
        } else {
            0
        });
        if idle_polls.get() > self.waiting.spins {
            idle_polls.set(0);
            let now = Instant::now();
            self.note_idle(now, now);
            lock::released(std::thread::yield_now);
        }
    }

    /// Has `on_idle` called now and then while the rank has nothing to do, with the moment since
    /// which nothing has happened in its wait. The rank looks for work between any two calls.
    pub fn call_while_idle(&self, on_idle: fn(Instant)) {
        self.waiting.on_idle.set(on_idle);
    }

    fn note_idle(&self, now: Instant, since: Instant) {
        if now >= self.waiting.next_idle_call.get() {
            self.waiting.next_idle_call.set(now + IDLE_CALL_INTERVAL);
            self.waiting.on_idle.get()(since);
        }
    }

    /// Yields, or after long enough sleeps. Sleep takes two calls with a last look between them:
    /// the first asks to be woken and fills in `descriptors`, and the second waits on them.
    #[inline(never)]
    fn rest(&self, idle_since: &mut Option<Instant>, descriptors: &mut Option<Vec<RawFd>>) {
        let now = Instant::now();
        if idle_since.is_none() && !lock::is_threaded() {
            self.spread_out(now);
        }
        let since = *idle_since.get_or_insert(now);
        self.note_idle(now, since);
        if let Some(descriptors) = descriptors.take() {
            self.sleep(descriptors);
        } else if now - since < self.waiting.yield_time {
            lock::released(std::thread::yield_now);
        } else {
            *descriptors = Some(self.core.borrow_mut().links.prepare_to_sleep());
        }
    }

    /// Keeps the host's ranks evenly on its cores, which the kernel is slow to do for ranks that yield.
    fn spread_out(&self, now: Instant) {
        let core = self.core.borrow();
        let Some(shm) = core.links.shm() else { return };
        if !self.crowded {
            shm.step_aside();
        } else if now >= self.waiting.next_move_home.get() {
            self.waiting.next_move_home.set(now + MOVE_INTERVAL);
            if let Some(home) = shm
                .home_core()
                .filter(|&home| home != cores::current_core())
            {
                cores::move_to(&[home]);
            }
        }
    }

    fn sleep(&self, mut descriptors: Vec<RawFd>) {
        let Waiting {
            has_listener,
            alarm,
            epoch,
            has_sleepers,
            ..
        } = &self.waiting;
        has_sleepers.set(true);
        if has_listener.replace(true) {
            let seen = epoch.now();
            return lock::released(|| epoch.wait_past(seen, NAP));
        }
        let alarm = alarm.get_or_init(|| lock::is_threaded().then(Alarm::new).and_then(Result::ok));
        descriptors.extend(alarm.as_ref().map(Alarm::as_raw_fd));
        lock::released(|| until_readable(&descriptors, NAP));
        has_listener.set(false);
        if let Some(alarm) = alarm {
            alarm.silence();
            self.rouse_threads();
        }
        self.wake_up();
    }

    #[inline(never)]
    fn wake_up(&self) {
        if !self.waiting.has_listener.get() {
            self.core.borrow_mut().links.wake_up();
        }
    }

    /// Makes the threads that sleep in MPI look again, since this one may have done their work.
    pub fn rouse_threads(&self) {
        let Waiting {
            has_listener,
            alarm,
            epoch,
            has_sleepers,
            ..
        } = &self.waiting;
        if has_sleepers.replace(false) {
            epoch.advance();
            if has_listener.get()
                && let Some(Some(alarm)) = alarm.get()
            {
                alarm.ring();
            }
        }
    }
}
