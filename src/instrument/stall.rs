//! Telling `mpirun` what a waiting rank waits for: once when it has stalled, once when its lull has
//! grown long, and whenever asked.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use super::awaited::{analyse, is_blocking_probe, locks, unreceived};
use super::lull::Lulls;
use super::{Inspect, is_blocking_transfer};
use crate::control::{self, Report};
use crate::progress::lock;
use crate::sys::python;
use crate::sys::stack::Stack;
use crate::sys::tasks::{self, Task};
use shimpi_proto::diagnostics::{self, Awaited, FINAL_CALL, Frames, Lull, Query, Snapshot};

/// A wait in which nothing has happened for this long is a stall.
const STALL_AFTER: Duration = Duration::from_millis(400);
/// How often a stalled rank looks whether its other threads have changed, unless it is asked.
const THREADS_INTERVAL: Duration = Duration::from_secs(1);
/// A report lists this many of the things that a call waits for, and counts the rest.
const MOST_AWAITED: usize = 3;

/// What the program's other threads could do while one waits in MPI.
#[derive(PartialEq)]
enum Others {
    /// They may not call MPI, or these are all of them and each sleeps until another wakes it.
    /// Threads that look the same twice have not run in between.
    Dormant(Vec<Task>),
    Active,
}

/// A stall lasts while nothing happens in the wait, and the other threads stay as they are.
struct Stall {
    idle_since: Instant,
    others: Others,
    looked_at: Instant,
}

#[derive(Default)]
pub struct Reporter(RefCell<State>);

#[derive(Default)]
struct State {
    /// The number of stalls so far, and the latest.
    stalls: u64,
    stall: Option<Stall>,
    lulls: Lulls,
    reported_lull: Option<u64>,
    /// The latest round of queries that has been seen, and the latest that has been answered.
    asked: u64,
    answered: u64,
}

impl Reporter {
    /// Reports what is new, and answers `mpirun`'s queries. A stalled rank answers one call after it
    /// has read the query: the engine looks for work in between, so the answer shows that the stall
    /// outlasted the query.
    pub fn on_idle(&self, mpi: &dyn Inspect, idle_since: Instant) {
        let state = &mut *self.0.borrow_mut();
        let is_stalled = idle_since.elapsed() >= STALL_AFTER && !mpi.engine().has_rdma_under_way();
        if !is_stalled {
            state.read_queries();
        }
        let is_asked = std::mem::replace(&mut state.answered, state.asked) != state.asked;
        let is_new_stall = is_stalled && state.update_stall(mpi, idle_since, is_asked);
        // A loop of one-sided calls polls too, while it moves data that the engine never sees.
        let waits_or_polls = is_stalled || diagnostics::is_polling(lock::current_call().name);
        let lull = waits_or_polls
            .then(|| state.lulls.observe(mpi.engine()))
            .flatten();
        let long_lull = lull.and_then(Lull::number_if_long);
        let is_new_lull = long_lull.is_some() && long_lull != state.reported_lull;
        if is_asked || is_new_stall || is_new_lull {
            state.reported_lull = long_lull;
            let mut snapshot = Snapshot {
                round: state.asked,
                lull,
                ..snapshot(mpi)
            };
            if is_stalled {
                state.add_stall(mpi, &mut snapshot);
            }
            control::report(Report::Waiting { snapshot });
        }
        state.read_queries();
    }
}

impl State {
    fn read_queries(&mut self) {
        while let Some(Query { round }) = control::next_query() {
            self.asked = round;
        }
    }

    /// Says whether the stall is a new one.
    fn update_stall(&mut self, mpi: &dyn Inspect, idle_since: Instant, is_asked: bool) -> bool {
        let known = (self.stall.as_ref()).filter(|stall| stall.idle_since == idle_since);
        if !is_asked && known.is_some_and(|stall| stall.looked_at.elapsed() < THREADS_INTERVAL) {
            return false;
        }
        let others = others(mpi);
        let is_new = known.is_none_or(|stall| stall.others != others);
        self.stalls += u64::from(is_new);
        self.stall = Some(Stall {
            idle_since,
            others,
            looked_at: Instant::now(),
        });
        is_new
    }

    /// Puts the stall in `snapshot`, as far as the other threads allow.
    fn add_stall(&self, mpi: &dyn Inspect, snapshot: &mut Snapshot) {
        let is_active = |stall: &Stall| stall.others == Others::Active;
        if self.stall.as_ref().is_none_or(is_active) {
            // Another thread could cancel a request, and the program can end without any thread
            // but its main one.
            let call = lock::current_call();
            let is_collective = matches!(snapshot.awaited[..], [Awaited::Collective { .. }]);
            let has_request = call.name.starts_with("MPI_Wait");
            let is_final = is_blocking_transfer(call) || is_blocking_probe(call) || is_collective;
            if has_request || !is_final || !tasks::is_main_thread() {
                return;
            }
            snapshot.has_active_threads = true;
        } else if mpi.engine().has_other_waiters() {
            // Any rank may wake one of those.
            snapshot.awaited_ranks = None;
        }
        snapshot.stall = Some(self.stalls);
    }
}

fn others(mpi: &dyn Inspect) -> Others {
    // Below `MPI_THREAD_MULTIPLE`, no other thread may call MPI while this one is in it. At any
    // level, all must be done with it before `MPI_Finalize` (MPI §11.6.2).
    let is_last = *lock::current_call().name == FINAL_CALL && !mpi.engine().has_other_waiters();
    if !lock::is_threaded() || is_last {
        return Others::Dormant(Vec::new());
    }
    let Some(mut others) = tasks::of_program() else {
        return Others::Active;
    };
    others.retain(|task| task.id != tasks::this_thread());
    // Python runs its handlers in the main thread, and only once that is back from MPI.
    let is_deaf = || python::is_loaded() && tasks::is_main_thread();
    // A thread that waits for another job may be woken by one of ours.
    let stay_asleep =
        || !mpi.engine().has_other_jobs() && (is_deaf() || !tasks::may_be_woken_by_a_signal());
    match others.is_empty() || others.iter().all(|task| task.is_dormant) && stay_asleep() {
        true => Others::Dormant(others),
        false => Others::Active,
    }
}

fn snapshot(mpi: &dyn Inspect) -> Snapshot {
    let stack = Stack::capture();
    let call = lock::current_call();
    let (mut awaited, awaited_ranks) = analyse(mpi, call);
    let unlisted = awaited.split_off(awaited.len().min(MOST_AWAITED)).len();
    let traffic = mpi.engine().traffic().into_iter();
    let traffic = traffic.map(|(peer, t)| Frames {
        peer,
        sent: t.sent,
        received: t.received,
    });
    Snapshot {
        call: call.name.to_string(),
        awaited,
        unlisted,
        unreceived: unreceived(mpi),
        locks: locks(mpi),
        awaited_ranks,
        traffic: traffic.collect(),
        stack: stack.callers(),
        ..Snapshot::default()
    }
}
