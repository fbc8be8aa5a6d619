//! A job that is stuck is ended and explained, and one that is only slow is left alone.

mod lulls;

use std::os::unix::fs::symlink;

use rustix::process::Signal;

use crate::support::{Finished, Lab, Mpi, Run, Scenarios, Scratch, mpirun, tool};

const RECEIVE_FIRST: &str = "\
    mpirun: deadlock: all 2 ranks are waiting and no message is on its way
    rank 0 on node1  @receive first@  MPI_Recv from rank 1, tag 0, on MPI_COMM_WORLD
    rank 1 on node2  @receive first@  MPI_Recv from rank 0, tag 0, on MPI_COMM_WORLD
    hint: each receives before it sends; use MPI_Sendrecv, or let one send first";

const OF_MESSAGES: [(&str, &str); 8] = [
    (
        "wrong_tag",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @wrong tag@  MPI_Recv from rank 1, tag 8, on MPI_COMM_WORLD
        rank 1 on node2  @MPI_Finalize@  MPI_Finalize
        hint: rank 0 has a message from rank 1 with tag 7, but asks for tag 8; the tags must match",
    ),
    (
        "wrong_communicator",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @on world@  MPI_Probe from any rank, tag 0, on MPI_COMM_WORLD
        rank 1 on node2  @on rows@  MPI_Ssend to rank 0, tag 0, on rows
        hint: rank 0 has a message from rank 1 on rows, but asks on MPI_COMM_WORLD; \
            the communicators must match",
    ),
    (
        "skipped_barrier",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @not the barrier@  MPI_Recv from rank 1, tag 0, on MPI_COMM_WORLD
        rank 1 on node2  @/* the barrier@  MPI_Barrier on MPI_COMM_WORLD
        hint: every rank of MPI_COMM_WORLD must call MPI_Barrier, but some are elsewhere",
    ),
    (
        "pending_requests",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @all of them@  MPI_Waitall, pending: \
            a send to rank 1, tag 9, on MPI_COMM_WORLD; \
            a receive from rank 1, tag 1, on MPI_COMM_WORLD; \
            a receive from rank 1, tag 2, on MPI_COMM_WORLD; and 2 more
        rank 1 on node2  @all of them@  MPI_Waitall, pending: \
            a send to rank 0, tag 9, on MPI_COMM_WORLD; \
            a receive from rank 0, tag 1, on MPI_COMM_WORLD; \
            a receive from rank 0, tag 2, on MPI_COMM_WORLD; and 2 more
        hint: rank 0 has a message from rank 1 with tag 9, but asks for tag 1; the tags must match",
    ),
    ("funneled", RECEIVE_FIRST),
    ("multiple_without_threads", RECEIVE_FIRST),
    ("dormant_thread", RECEIVE_FIRST),
    ("callback_calls_mpi", RECEIVE_FIRST),
];

const OF_WINDOWS: [(&str, &str); 5] = [
    (
        "locks_cross",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @second lock@  MPI_Win_lock for the lock of rank 1, on window table
        rank 1 on node2  @second lock@  MPI_Win_lock for the lock of rank 0, on window table
        hint: rank 1 holds the lock that rank 0 waits for; all ranks must take locks in one order",
    ),
    (
        "keeps_lock",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @keeps the lock@  MPI_Barrier on MPI_COMM_WORLD
        rank 1 on node2  @wants the lock@  MPI_Win_lock for the lock of rank 0, on window table
        hint: rank 0 holds the lock that rank 1 waits for; \
            it must unlock before it waits for other ranks",
    ),
    (
        "starts_before_posting",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @start first@  MPI_Win_start for rank 1 to post, on window table
        rank 1 on node2  @start first@  MPI_Win_start for rank 0 to post, on window table
        hint: rank 1 must call MPI_Win_post for rank 0; post before MPI_Win_start, which may wait",
    ),
    (
        "never_completes",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @exposed@  MPI_Win_wait for rank 1 to complete, on window table
        rank 1 on node2  @frees the window@  MPI_Win_free on window table
        hint: rank 1 must call MPI_Win_start for rank 0, and then MPI_Win_complete",
    ),
    (
        "skipped_fence",
        "mpirun: deadlock: all 2 ranks are waiting and no message is on its way
        rank 0 on node1  @/* the fence@  MPI_Win_fence on window table
        rank 1 on node2  @not the fence@  MPI_Barrier on MPI_COMM_WORLD
        hint: every rank of window table must call MPI_Win_fence, but some are elsewhere",
    ),
];

const OF_FIVE_RANKS: [(&str, &str); 5] = [
    (
        "wrong_shift",
        "mpirun: deadlock: all 5 ranks are waiting and no message is on its way
        ranks 0-4 on node1, node2  @/* shift@  \
            MPI_Sendrecv from the next rank, tag 2, on MPI_COMM_WORLD
        hint: rank 0 has a message from rank 4, tag 1, on MPI_COMM_WORLD, \
            that none of its receives matches",
    ),
    (
        "never_told_to_stop",
        "mpirun: deadlock: all 5 ranks are waiting and no message is on its way
        rank 0 on node1  @MPI_Finalize@  MPI_Finalize
        ranks 1-4 on node1, node2  @next task@  MPI_Recv from any rank, tag 0, on MPI_COMM_WORLD
        hint: rank 0 reached MPI_Finalize without sending the message that rank 1 waits for",
    ),
    (
        "receive_first",
        "mpirun: deadlock: all 5 ranks are waiting and no message is on its way
        ranks 0-4 on node1, node2  @receive first@  \
            MPI_Recv from the previous rank, tag 0, on MPI_COMM_WORLD
        hint: each receives before it sends; use MPI_Sendrecv, or let one send first",
    ),
    (
        "peer_finalized",
        "mpirun: deadlock: all 5 ranks are waiting and no message is on its way
        rank 0 on node1  @MPI_Finalize@  MPI_Finalize
        ranks 1-4 on node1, node2  @from the finalized@  \
            MPI_Recv from rank 0, any tag, on MPI_COMM_WORLD
        hint: rank 0 reached MPI_Finalize without sending the message that rank 1 waits for",
    ),
    (
        "others_compute",
        "mpirun: deadlock: ranks 0-1 can never go on, whatever the other ranks do
        rank 0 on node1  @the pair@  MPI_Recv from rank 1, tag 0, on MPI_COMM_WORLD
        rank 1 on node1  @the pair@  MPI_Recv from rank 0, tag 0, on MPI_COMM_WORLD
        hint: each receives before it sends; use MPI_Sendrecv, or let one send first",
    ),
];

const OUT_OF_TIME: &str = "\
    mpirun: timeout: the job was still running after 3 s
    rank 0 on node1  @waits for the loop@  MPI_Recv from rank 1, tag 0, on MPI_COMM_WORLD
    rank 1 on node2  @/* the loop@  is not waiting in MPI";

const ONLY_SLOW: [&str; 9] = [
    "takes_turns",
    "wildcard",
    "polls",
    "holds_lock",
    "stopped",
    "thread_sends",
    "thread_times_out",
    "signal_wakes_thread",
    "thread_relays",
];

fn across(lab: &Lab, ranks: usize) -> Run {
    let hosts = format!("node1:{0},node2:{0}", ranks.div_ceil(2));
    mpirun(ranks).args(["-H", &hosts]).on(lab)
}

fn each_deadlock_is_explained(launcher: impl Fn(usize) -> Run) {
    let program = Scenarios::of("deadlocks");
    program.assert_reports(&launcher(2), &OF_MESSAGES);
    program.assert_reports(&launcher(2), &OF_WINDOWS);
    program.assert_reports(&launcher(5), &OF_FIVE_RANKS);
}

#[test]
fn on_one_host() {
    each_deadlock_is_explained(mpirun);
}

#[test]
fn on_two_hosts() {
    let lab = require!(Lab::start("plain", 2));
    each_deadlock_is_explained(|ranks| across(&lab, ranks));
}

#[test]
fn without_debug_information_the_function_is_named() {
    let program = Mpi::shimpi().compile_with("tests/programs/deadlocks.c", &["-g0", "-O0"]);
    let job = mpirun(1).arg(program).arg("receive_first").run();
    job.assert_status(1)
        .assert_says("in receive_first  MPI_Recv from rank 0")
        .assert_says("hint: rank 0 waits for itself")
        .assert_says("note: compile with -g");
}

#[track_caller]
fn assert_left_alone(job: &Finished) {
    job.assert_success().assert_says("finished");
    assert_eq!(job.stderr, "", "{job}");
}

#[test]
fn slow_programs_raise_no_alarm() {
    let jobs = Scenarios::of("slow").run_all(&mpirun(3), ONLY_SLOW);
    jobs.iter().for_each(assert_left_alone);
}

#[test]
fn a_programs_threads_are_not_taken_for_ours_by_their_name() {
    let scratch = Scratch::create();
    let program = scratch.path().join("shimpi-demo");
    symlink(Mpi::shimpi().compile("tests/programs/slow.c"), &program).unwrap();
    assert_left_alone(&mpirun(3).arg(program).arg("thread_sends").run());
}

#[test]
fn slow_programs_raise_no_alarm_on_two_hosts() {
    let lab = require!(Lab::start("plain", 2));
    let jobs = Scenarios::of("slow").run_all(&across(&lab, 3), ONLY_SLOW);
    jobs.iter().for_each(assert_left_alone);
}

#[test]
fn a_message_in_flight_raises_no_alarm() {
    let (lab, tc) = (require!(Lab::start("plain", 2)), require!(tool("tc")));
    let throttle = "qdisc add dev eth0 root tbf rate 240kbit burst 4kb limit 1mb";
    Run::new(tc)
        .args(throttle.split(' '))
        .on(&lab)
        .run()
        .assert_success();
    let job = Scenarios::of("slow")
        .job(across(&lab, 2), "in_flight")
        .run();
    assert_left_alone(&job);
    assert!(job.elapsed.as_secs() >= 3, "the link was not slowed\n{job}");
}

#[test]
fn a_signal_shows_where_ranks_are_and_the_job_goes_on() {
    let program = Scenarios::of("slow");
    let mut job = program.job(mpirun(3), "reads_input").spawn();
    job.wait_for("reading");
    // A rank that has yet to begin its wait, or to get a core, is left out of a status.
    let waits = ["MPI_Recv from rank 0, tag 1", "MPI_Recv from rank 1, tag 1"];
    for asked in 1.. {
        job.signal(Signal::URG);
        job.wait_for_times("mpirun: status after", asked);
        if asked >= 3 && waits.iter().all(|wait| job.output().contains(wait)) {
            break;
        }
    }
    job.type_in("go\n");
    let job = job.finish();
    job.assert_success()
        .assert_says("is not waiting in MPI")
        .assert_says("finished");
}

/// A rank that gets no core in time is listed without its line, so that run is made again.
#[track_caller]
fn assert_runs_out_of_time(launcher: impl Fn() -> Run) {
    let program = Scenarios::of("deadlocks");
    let run = |_| program.job(launcher(), "endless_loop").run();
    let is_whole = |job: &Finished| job.assert_status(124).stderr.matches(".c:").count() >= 2;
    let job = (0..3).map(run).find(is_whole);
    program.assert_report(&job.expect("both ranks"), OUT_OF_TIME);
}

#[test]
fn a_timeout_shows_where_each_rank_was() {
    assert_runs_out_of_time(|| mpirun(2).env("MPIEXEC_TIMEOUT", "3"));
}

#[test]
fn a_timeout_reaches_other_hosts() {
    let lab = require!(Lab::start("plain", 2));
    assert_runs_out_of_time(|| across(&lab, 2).args(["--timeout", "3"]));
}

#[test]
fn a_timeout_applies_to_any_program_and_must_be_a_time() {
    let limited = |seconds| mpirun(2).args(["--timeout", seconds]);
    let job = limited("0.2").args(["sleep", "100"]).run();
    job.assert_status(124)
        .assert_says("has not called MPI_Init");
    for never in ["0", "1e18"] {
        limited(never).args(["sleep", "0.1"]).run().assert_success();
    }
    for wrong in ["soon", "-1", "nan"] {
        let job = limited(wrong).arg("true").run();
        job.assert_failure()
            .assert_says("--timeout takes a number of seconds");
    }
}
