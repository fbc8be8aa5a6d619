//! The waiting loop, and how the threads of a rank share it.
//!
//! One thread, the *poller*, makes progress for all, and backs off as the [policy](super::backoff)
//! says. In the end it becomes the *sleeper*, on the transports' descriptors. A thread that has let
//! go of the lock, and finds that another has used the engine meanwhile, becomes a *follower*: it
//! parks until its own [`Event`]. So the thread that called last polls, and is left alone.
//!
//! ```text
//!           backs off               another thread was active
//!   sleeper <-------> poller <-----------------------------------> follower
//!           a descriptor       its event, or nobody polls any more
//! ```
//!
//! Invariant: while a follower is parked without a time-out, there is a sleeper, or else the
//! [progress thread](super::progress_thread) checks that somebody polls, and wakes a follower if not.
//! The library's lock guards all state here. `model` checks all of this.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::backoff::{Idle, Step};
use super::os::{self, AtomicU64, EventFd, Parker};
use super::{Engine, lock};
use crate::pt2pt::{MatchBits, Request};
use crate::transport::Sleep;

/// A follower takes over if nobody has polled during this many of its yields.
const YIELDS_PER_LOOK: u32 = 8;
/// Once threads have met, a poller does not spin until it has yielded this often with no other
/// thread active. Its spins would keep them off the core: four threads a rank took twice as long.
const YIELDS_UNTIL_ALONE: u32 = 64;
/// How long a follower parks if nothing can tell it of its event.
const LOOK_INTERVAL: Duration = Duration::from_millis(1);
/// How often the sleeper calls the idle hook.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

/// What must happen before a wait can end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    /// Anything at all, such as a peer's write to shared memory.
    Any,
    Completion(Request),
    /// The completion of any [watched](Engine::watch) request.
    WatchedCompletion,
    Message(MatchBits),
}

/// One thread's wait.
struct Wait<'e> {
    event: &'e Event,
    idle: Idle,
    /// The number under which it has armed the transports, or 0.
    arming: u64,
    is_follower: bool,
    yields_as_follower: u32,
}

struct Follower {
    event: Event,
    /// Nothing will tell it of its event, or that it must poll.
    must_look: bool,
    parker: Arc<Parker>,
}

#[derive(Default)]
pub(super) struct Waiters {
    /// Counts the polls of the program's threads. It may be read without the lock.
    polls: AtomicU64,
    /// Oldest first. Waking one removes it.
    followers: RefCell<VecDeque<Follower>>,
    /// The sleeper's event, and the engine's activity as it fell asleep.
    sleeper: Cell<Option<(Event, u64)>>,
    /// Lets another thread wake the sleeper.
    sleeper_wake_up: OnceCell<Option<EventFd>>,
    /// The threads that are in the middle of following or sleeping.
    absent: Cell<u32>,
    /// The threads that have let go of the lock, and will then look for signs of another.
    aside: Cell<u32>,
    /// Odd while the transports are armed to signal on `descriptors`. It never repeats.
    arming: Cell<u64>,
    descriptors: RefCell<Vec<RawFd>>,
    /// Two threads have been in MPI at once.
    have_met: Cell<bool>,
    /// What is left of [`YIELDS_UNTIL_ALONE`].
    contention: Cell<u32>,
}

impl Waiters {
    #[inline(always)]
    pub fn polls(&self) -> u64 {
        self.polls.load(Relaxed)
    }

    /// Helgrind would take the plain store in [`Waiters::count_poll`] for a race.
    pub fn hide_polls(&self) {
        crate::sys::threads::hide_from_helgrind(&self.polls);
    }

    #[inline(always)]
    fn count_poll(&self) {
        self.polls.store(self.polls().wrapping_add(1), Relaxed);
    }

    /// Whether there may be a follower or a sleeper.
    #[inline(always)]
    pub fn are_any(&self) -> bool {
        self.absent.get() > 0
    }

    /// Whether a thread is in a wait, and so will poll before long.
    pub fn will_poll(&self) -> bool {
        self.are_any() || self.aside.get() > 0
    }

    pub fn has_sleeper(&self) -> bool {
        self.sleeper.get().is_some()
    }

    /// Whether followers depend on a thread that is not asleep on the transports.
    pub fn need_a_poller(&self) -> bool {
        !self.has_sleeper() && !self.followers.borrow().is_empty()
    }

    /// Has the oldest follower poll.
    pub fn promote_a_follower(&self) {
        if let Some(follower) = self.followers.borrow_mut().pop_front() {
            follower.parker.set();
        }
    }

    fn wake_followers(&self, mut should_wake: impl FnMut(&Follower) -> bool) {
        self.followers.borrow_mut().retain(|follower| {
            let wakes = should_wake(follower);
            if wakes {
                follower.parker.set();
            }
            !wakes
        });
    }

    pub fn wake_sleeper(&self) {
        if let Some(Some(wake_up)) = self.sleeper_wake_up.get() {
            wake_up.signal();
        }
    }

    /// Runs `pause` with the lock let go, as a thread that others may have to wake.
    fn while_absent<T>(&self, pause: impl FnOnce() -> T) -> T {
        self.absent.set(self.absent.get() + 1);
        let result = lock::released(pause);
        self.absent.set(self.absent.get() - 1);
        result
    }
}

impl Engine {
    /// Makes progress until `ready` gives a value, which it does only after `event`.
    #[inline(always)]
    pub(super) fn wait_for_event<T>(
        &self,
        event: &Event,
        mut ready: impl FnMut() -> Option<T>,
    ) -> T {
        let mut wait = Wait {
            event,
            idle: Idle::default(),
            arming: 0,
            is_follower: false,
            yields_as_follower: 0,
        };
        loop {
            let activity = self.activity.get();
            if let Some(value) = ready() {
                self.disarm_if_own(&mut wait);
                return value;
            }
            self.take_step(&mut wait, activity);
        }
    }

    /// Every poll of the program's threads begins with this.
    #[inline(always)]
    pub(super) fn begin_poll(&self) {
        self.waiters.count_poll();
        self.note_new_work();
        self.come_back();
    }

    /// Does what comes between two looks at the wait's condition. `activity` is from before the last.
    #[inline(never)]
    fn take_step(&self, wait: &mut Wait, activity: u64) {
        if wait.is_follower {
            return self.follow(wait);
        }
        self.progress();
        if self.activity.get() != activity {
            wait.idle = Idle::default();
            self.disarm_if_own(wait);
        } else {
            if self.waiters.contention.get() > 0 {
                wait.idle.skip_spins();
            }
            match self.back_off(&mut wait.idle) {
                Step::Spin => {}
                Step::Yield => self.step_aside(wait, || lock::released(os::yield_now)),
                Step::Stall { now, since } => self.stall(now, since, !self.waiters.have_met.get()),
                Step::Sleep { since } => self.sleep(wait, since),
            }
        }
        if lock::is_wanted() {
            self.step_aside(wait, lock::take_turns);
        }
    }

    /// Runs `pause`, which lets go of the lock, and follows any thread that was active meanwhile.
    #[inline(never)]
    fn step_aside(&self, wait: &mut Wait, pause: impl FnOnce()) {
        let before = (self.waiters.polls(), self.activity.get());
        self.waiters.aside.update(|count| count + 1);
        pause();
        self.waiters.aside.update(|count| count - 1);
        let contention = &self.waiters.contention;
        contention.set(contention.get().saturating_sub(1));
        if before != (self.waiters.polls(), self.activity.get()) {
            contention.set(YIELDS_UNTIL_ALONE);
            self.waiters.have_met.set(true);
            (wait.is_follower, wait.idle) = (true, Idle::default());
            self.disarm_if_own(wait);
        }
    }

    /// Sleep takes two calls, with a last poll between them. The first arms the transports.
    #[cold]
    fn sleep(&self, wait: &mut Wait, since: Instant) {
        let waiters = &self.waiters;
        if waiters.has_sleeper() {
            // It will see that this thread has polled, and follow.
            waiters.wake_sleeper();
            return self.step_aside(wait, || lock::released(os::yield_now));
        }
        self.come_back();
        if wait.arming == 0 || wait.arming != waiters.arming.get() {
            self.arm(Sleep::UntilWoken);
            wait.arming = waiters.arming.get();
            return;
        }
        let wake_up = waiters.sleeper_wake_up.get_or_init(|| EventFd::new().ok());
        let mut descriptors = waiters.descriptors.borrow().clone();
        descriptors.extend(wake_up.as_ref().map(EventFd::as_raw_fd));
        self.ask_for_news_of(wait.event);
        self.note_new_work();
        let (event, mut is_woken) = (*wait.event, false);
        self.step_aside(wait, || {
            waiters.sleeper.set(Some((event, self.activity.get())));
            is_woken = self.sleep_on(&descriptors, since);
            waiters.sleeper.set(None);
        });
        if is_woken {
            wake_up.as_ref().map(EventFd::drain);
            self.disarm_if_own(wait);
        }
    }

    /// Returns whether a descriptor ended the sleep.
    ///
    /// A time-out is for the idle hook. Looking for work then too is only a safety net, which would
    /// keep tests from noticing a lost wake-up.
    fn sleep_on(&self, descriptors: &[RawFd], since: Instant) -> bool {
        let activity = self.activity.get();
        while !self
            .waiters
            .while_absent(|| os::until_readable(descriptors, Some(LONGEST_SLEEP)))
        {
            if os::has_safety_net() {
                return false;
            }
            self.call_idle_hook((self.activity.get() == activity).then_some(since));
        }
        true
    }

    /// Asks the transports to signal on the descriptors that this gives. Poll once more before
    /// sleeping on them: what came before wakes nobody.
    pub(super) fn arm(&self, sleep: Sleep) -> Vec<RawFd> {
        let (waiters, descriptors) = (&self.waiters, self.prepare_to_sleep(sleep));
        waiters.arming.set((waiters.arming.get() + 1) | 1);
        waiters.descriptors.replace(descriptors.clone());
        descriptors
    }

    /// Undoes [`Engine::arm`]. There must be no sleeper.
    #[inline]
    pub(super) fn disarm(&self) {
        if self.waiters.arming.get() % 2 == 1 {
            self.end_arming();
        }
    }

    #[inline(always)]
    fn disarm_if_own(&self, wait: &mut Wait) {
        if wait.arming != 0 && std::mem::take(&mut wait.arming) == self.waiters.arming.get() {
            self.end_arming();
        }
    }

    #[cold]
    fn end_arming(&self) {
        let waiters = &self.waiters;
        waiters.arming.set(waiters.arming.get() + 1);
        self.wake_up();
        waiters.wake_followers(|follower| follower.must_look);
        if waiters.need_a_poller() {
            self.watch_over_followers();
        }
    }

    /// Leaves the polling to another thread, until the wait may be over or nobody polls.
    #[cold]
    fn follow(&self, wait: &mut Wait) {
        let waiters = &self.waiters;
        let parks = wait.yields_as_follower >= os::YIELDS_BEFORE_PARKING;
        let must_look = parks && !self.watch_over_followers() || *wait.event == Event::Any;
        let parker = Arc::new(Parker::default());
        self.ask_for_news_of(wait.event);
        waiters.followers.borrow_mut().push_back(Follower {
            event: *wait.event,
            must_look,
            parker: parker.clone(),
        });
        let timeout = (must_look && !waiters.has_sleeper()).then_some(LOOK_INTERVAL);
        let mut polls = waiters.polls();
        waiters.while_absent(|| {
            if parks {
                return parker.park(timeout);
            }
            loop {
                let yields = if must_look { 1 } else { YIELDS_PER_LOOK };
                (0..yields)
                    .take_while(|_| !parker.is_set())
                    .for_each(|_| os::yield_now());
                wait.yields_as_follower += yields;
                let is_tired = wait.yields_as_follower >= os::YIELDS_BEFORE_PARKING;
                if parker.is_set() || must_look || is_tired || waiters.polls() == polls {
                    return;
                }
                polls = waiters.polls();
            }
        });
        wait.is_follower = !parker.is_set() && (waiters.polls() != polls || waiters.has_sleeper());
        waiters.wake_followers(|follower| Arc::ptr_eq(&follower.parker, &parker));
        self.stop_watching_if_unneeded();
        self.note_new_work();
    }

    /// Wakes the threads whose events have happened.
    #[inline(never)]
    pub(super) fn wake_waiters(&self) {
        let (waiters, news) = (&self.waiters, self.take_news());
        if news.are_any() {
            waiters.wake_followers(|follower| self.has_happened(&follower.event, news));
            if let Some((event, _)) = waiters.sleeper.get()
                && self.has_happened(&event, news)
            {
                waiters.wake_sleeper();
            }
        }
    }

    /// Wakes the sleeper if another thread's calls may have given it something to poll for.
    pub(super) fn wake_sleeper_for_new_work(&self) {
        let waiters = &self.waiters;
        let Some((event, activity)) = waiters.sleeper.get() else {
            return;
        };
        waiters.have_met.set(true);
        let anybody_looks = || {
            event == Event::Any
                || waiters
                    .followers
                    .borrow()
                    .iter()
                    .any(|follower| follower.must_look)
        };
        if self.activity.get() != activity && (self.has_work_to_poll() || anybody_looks()) {
            waiters.wake_sleeper();
        }
    }
}
