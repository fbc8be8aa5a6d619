//! The waiting policy: a rank with nothing to do spins, then yields its core, then sleeps.
//!
//! This does no I/O, and is given the time. Nothing here makes a call fail.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Spins before the first yield, when each rank has a core: some tens of microseconds.
///
/// A rank that shares its core does not spin. Letting the last rank of a core to enter a collective
/// spin saved a seventh of the context switches, but only 3 to 5% of the time.
const SPINS: u32 = 1000;
/// How long a rank with a core of its own yields before it sleeps. Going to sleep interrupts the
/// host's other ranks, so it should be rare.
const YIELD_TIME: Duration = Duration::from_millis(10);
/// How long a rank on an oversubscribed host yields. Even yielding takes time from the other ranks.
const YIELD_TIME_IF_OVERSUBSCRIBED: Duration = Duration::from_millis(1);
/// A rank that does not spin reads the clock only every Nth yield. The read touches more pages, and
/// after a context switch each of those is a TLB miss.
const YIELDS_PER_CLOCK_READ: u32 = 8;
/// How often a rank on an oversubscribed host counts the ranks that are awake, for each that there
/// is. Looking at one takes a cache miss, so counting takes under 1% of the time.
const COUNT_INTERVAL_PER_RANK: Duration = Duration::from_micros(50);
/// The time from the first yield to the first stall. The gaps then double, up to `LONGEST_STALL_GAP`.
const FIRST_STALL: Duration = Duration::from_micros(20);
/// On an oversubscribed host any wait lasts while others have their turns. Waking progress threads
/// for such waits made a short halo exchange of 8 ranks on 2 cores about half as long again.
const FIRST_STALL_IF_OVERSUBSCRIBED: Duration = Duration::from_micros(250);
const LONGEST_STALL_GAP: Duration = Duration::from_millis(1);
/// A loop of tests reads the clock at least this often, since it may begin to sleep between them.
const TESTS_PER_CLOCK_READ: u32 = 32;

/// What to do after a poll that found nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Spin,
    Yield,
    /// The wait is long enough to tell others of it.
    Stall {
        now: Instant,
        since: Instant,
    },
    Sleep {
        since: Instant,
    },
}

/// A stretch of polls that have found nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Idle {
    spins: u32,
    /// When the clock was first read, and when the next stall is due.
    times: Option<(Instant, Instant)>,
}

/// The calls in a row, such as `MPI_Test`, that have polled once and found nothing.
#[derive(Clone, Copy, Default)]
struct IdleTests {
    idle: Idle,
    /// The clock is next read at this call.
    next_read: u32,
}

impl Idle {
    pub fn skip_spins(&mut self) {
        self.spins = SPINS;
    }

    fn stall_if_due(&mut self, now: Instant, first: Duration) -> Option<Step> {
        let (since, due) = self.times.get_or_insert_with(|| (now, now + first));
        (now >= *due).then(|| {
            *due = now + LONGEST_STALL_GAP.min(now - *since);
            Step::Stall { now, since: *since }
        })
    }
}

pub(super) struct Backoff {
    is_oversubscribed: bool,
    /// The host's cores, if they are fewer than its ranks.
    scarce_cores: Option<usize>,
    /// The cores that the job's ranks leave free, unless the user has ruled on oversubscription.
    spare_cores: Option<usize>,
    /// Processes of connected jobs need more than those. Whether they are awake is not known.
    is_crowded_out: Cell<bool>,
    spins: Cell<u32>,
    yields: Cell<u32>,
    count_interval: Duration,
    next_count: Cell<Option<Instant>>,
    idle_tests: Cell<IdleTests>,
}

impl Backoff {
    /// For a host with so many `ranks` and `cores`. The user's word overrules those on whether it
    /// `is_oversubscribed`, since the user may know of other work.
    pub fn new(ranks: usize, cores: usize, is_oversubscribed: Option<bool>) -> Self {
        let spare_cores = is_oversubscribed
            .is_none()
            .then(|| cores.saturating_sub(ranks));
        let is_oversubscribed = is_oversubscribed.unwrap_or(ranks > cores);
        Self {
            is_oversubscribed,
            scarce_cores: (is_oversubscribed && ranks > cores).then_some(cores),
            spare_cores,
            is_crowded_out: Cell::new(false),
            spins: Cell::new(if is_oversubscribed { 0 } else { SPINS }),
            yields: Cell::new(0),
            count_interval: COUNT_INTERVAL_PER_RANK * ranks as u32,
            next_count: Cell::new(None),
            idle_tests: Cell::default(),
        }
    }

    pub fn is_oversubscribed(&self) -> bool {
        self.is_oversubscribed || self.is_crowded_out.get()
    }

    /// Says how many processes of connected jobs run on this host.
    pub fn share_host_with(&self, neighbours: usize) {
        let is_crowded_out = self.spare_cores.is_some_and(|spare| neighbours > spare);
        if self.is_crowded_out.replace(is_crowded_out) != is_crowded_out {
            self.spins
                .set(if self.is_oversubscribed() { 0 } else { SPINS });
        }
    }

    fn first_stall(&self) -> Duration {
        match self.is_oversubscribed() {
            true => FIRST_STALL_IF_OVERSUBSCRIBED,
            false => FIRST_STALL,
        }
    }

    /// Whether this rank has a core to itself, be it only while others sleep.
    #[inline(always)]
    pub fn has_core(&self) -> bool {
        self.spins() > 0
    }

    /// The spins before the first yield of a wait.
    #[inline(always)]
    pub fn spins(&self) -> u32 {
        self.spins.get()
    }

    /// Whether the next step is a spin. If so, it counts as `cost` of them.
    #[inline(always)]
    pub fn try_spin(&self, idle: &mut Idle, cost: u32) -> bool {
        let may_spin = idle.spins < self.spins();
        idle.spins += if may_spin { cost } else { 0 };
        may_spin
    }

    /// The next step of a call that waits.
    #[inline]
    pub fn step(
        &self,
        idle: &mut Idle,
        spin_cost: u32,
        clock: impl FnOnce() -> Instant,
        ranks_awake: impl FnOnce() -> usize,
    ) -> Step {
        if self.try_spin(idle, spin_cost) {
            return Step::Spin;
        }
        self.yields.set(self.yields.get().wrapping_add(1));
        let Some((since, _)) = idle.times else {
            if self.spins() > 0 || self.yields.get().is_multiple_of(YIELDS_PER_CLOCK_READ) {
                let now = clock();
                idle.stall_if_due(now, self.first_stall());
                self.decide_on_spins(now, ranks_awake);
            }
            return Step::Yield;
        };
        let (now, yield_time) = match self.is_oversubscribed() {
            true => (clock(), YIELD_TIME_IF_OVERSUBSCRIBED),
            false => (clock(), YIELD_TIME),
        };
        idle.stall_if_due(now, self.first_stall())
            .unwrap_or(match now - since < yield_time {
                true => Step::Yield,
                false => Step::Sleep { since },
            })
    }

    /// On an oversubscribed host, a rank spins while the ranks that are awake have a core each.
    fn decide_on_spins(&self, now: Instant, ranks_awake: impl FnOnce() -> usize) {
        // Count at once after spinning in vain: the spin may have kept a woken rank off the core.
        if let Some(cores) = self.scarce_cores
            && !self.is_crowded_out.get()
            && (self.spins() > 0 || self.next_count.get().is_none_or(|due| now >= due))
        {
            self.next_count.set(Some(now + self.count_interval));
            self.spins
                .set(if ranks_awake() <= cores { SPINS } else { 0 });
        }
    }

    /// The step after a call that polls once and must not wait. A loop of such calls yields too,
    /// but never sleeps.
    #[inline]
    pub fn step_after_test(&self, was_idle: bool, clock: impl FnOnce() -> Instant) -> Step {
        let IdleTests {
            mut idle,
            mut next_read,
        } = self.idle_tests.take();
        if !was_idle {
            return Step::Spin;
        }
        idle.spins = idle.spins.wrapping_add(1);
        let should_yield = idle.spins.is_multiple_of(self.spins() + 1);
        // The program may compute or sleep between its calls, so even a few of them may take long.
        let stall = (should_yield || idle.spins >= next_read).then(|| {
            let now = clock();
            let is_slow = (idle.times).is_some_and(|(_, due)| now > due + LONGEST_STALL_GAP);
            let calls = if is_slow { 1 } else { idle.spins };
            next_read = idle.spins.wrapping_add(calls.min(TESTS_PER_CLOCK_READ));
            idle.stall_if_due(now, self.first_stall())
        });
        self.idle_tests.set(IdleTests { idle, next_read });
        stall.flatten().unwrap_or(if should_yield {
            Step::Yield
        } else {
            Step::Spin
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_micros(1);

    /// The steps of a wait up to its first sleep, if each takes a tick.
    fn steps(backoff: &Backoff, ranks_awake: usize) -> Vec<Step> {
        let (mut idle, start) = (Idle::default(), Instant::now());
        let step = |ticks| backoff.step(&mut idle, 1, || start + ticks * TICK, || ranks_awake);
        let is_awake = |step: &Step| !matches!(step, Step::Sleep { .. });
        (0..).map(step).take_while(is_awake).collect()
    }

    fn count(steps: &[Step], wanted: Step) -> u32 {
        steps.iter().filter(|&&step| step == wanted).count() as u32
    }

    /// How long the wait had lasted at each stall.
    fn stalls(steps: &[Step]) -> Vec<Duration> {
        let length = |step: &Step| match *step {
            Step::Stall { now, since } => Some(now - since),
            _ => None,
        };
        steps.iter().filter_map(length).collect()
    }

    #[test]
    fn a_rank_with_a_core_spins_then_yields_then_sleeps() {
        let steps = steps(&Backoff::new(4, 4, None), 4);
        let (spins, rest) = steps.split_at(SPINS as usize);
        assert_eq!(
            (count(spins, Step::Spin), count(rest, Step::Spin)),
            (SPINS, 0)
        );
        assert_eq!(rest.len() as u32 * TICK, YIELD_TIME);
    }

    #[test]
    fn stalls_begin_soon_and_grow_rare() {
        let stalls = stalls(&steps(&Backoff::new(1, 1, None), 1));
        assert_eq!(stalls[..3], [1, 2, 4].map(|times| times * FIRST_STALL));
        assert!(
            stalls.len() < 20
                && stalls
                    .windows(2)
                    .all(|pair| pair[1] - pair[0] <= LONGEST_STALL_GAP)
        );
    }

    #[test]
    fn an_oversubscribed_rank_spins_only_while_those_awake_have_a_core_each() {
        let backoff = Backoff::new(8, 2, None);
        let first = steps(&backoff, 2);
        assert_eq!(
            count(&first[..YIELDS_PER_CLOCK_READ as usize], Step::Spin),
            0
        );
        assert!(!stalls(&first).is_empty() && (first.len() as u32) * TICK < YIELD_TIME / 2);
        assert_eq!(backoff.spins(), SPINS);
        steps(&backoff, 3);
        assert_eq!(count(&steps(&backoff, 3), Step::Spin), 0);
    }

    #[test]
    fn an_oversubscribed_rank_stalls_later() {
        let stalls = stalls(&steps(&Backoff::new(8, 2, None), 8));
        assert_eq!(stalls[0], FIRST_STALL_IF_OVERSUBSCRIBED);
    }

    #[test]
    fn the_user_has_the_last_word_on_oversubscription() {
        let (shared, alone) = (
            Backoff::new(2, 8, Some(true)),
            Backoff::new(8, 2, Some(false)),
        );
        for _ in 0..2 {
            assert_eq!(count(&steps(&shared, 1), Step::Spin), 0);
            assert_eq!(count(&steps(&alone, 8), Step::Spin), SPINS);
        }
    }

    #[test]
    fn a_loop_of_tests_yields_and_a_slow_one_stalls_at_its_second_call() {
        let (backoff, start) = (Backoff::new(1, 1, None), Instant::now());
        let tests = |calls, gap: Duration| {
            backoff.step_after_test(false, || unreachable!());
            Vec::from_iter(
                (0..calls).map(|call| backoff.step_after_test(true, || start + call * gap)),
            )
        };
        let quick = tests(3 * SPINS, Duration::ZERO);
        assert_eq!((count(&quick, Step::Yield), stalls(&quick).len()), (2, 0));
        assert_eq!(stalls(&tests(2, FIRST_STALL)), [FIRST_STALL]);
        assert_eq!(stalls(&tests(100, Duration::from_millis(10))).len(), 99);
    }
}
