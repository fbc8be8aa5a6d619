//! RDMA on mock devices that differ as real ones do. The mock aborts on any misuse, and its
//! counters show which way the data went.

mod fabric;
mod memory;
mod rails;
mod sites;
mod windows;

use super::{FALLBACK, scenarios};
use crate::support::{Finished, Level, Mpi, tool};
use fabric::Fabric;

const MIB: u64 = 1 << 20;
/// What the scenario `4MiB` sends in messages of 256 KiB or more, which go by rendezvous.
const LONG_BYTES: u64 = 4 * MIB + MIB + MIB / 4;
/// What each connection's two probes carry, at most.
const PROBE_BYTES: u64 = 2 * 8192;

/// Programs of the C suite that between them use every protocol.
const C_TESTS: [&str; 8] = [
    "p2p_order",
    "p2p_sizes",
    "p2p_datatypes",
    "p2p_cancel",
    "p2p_random",
    "p2p_truncate",
    "coll_exchange",
    "window_transfers",
];

#[track_caller]
fn assert_passed(job: &Finished, ranks: usize) {
    let expected = format!("passed on {ranks} ranks\n");
    assert!(job.assert_success().output() == expected, "{job}");
}

/// What a provider's limits leave of the data path.
struct Expected {
    inlines: bool,
    /// How much of [`LONG_BYTES`] moves by RDMA read. The rest is sent.
    read_bytes: u64,
}

const EVERYTHING: Expected = Expected {
    inlines: true,
    read_bytes: LONG_BYTES,
};

fn carries_everything(provider: &'static str, expected: Expected) {
    let fabric = require!(Fabric::of(provider));
    let run = |ranks, names: &[&str]| {
        let job = fabric.mpirun(ranks).arg(scenarios()).args(names);
        assert_passed(&job.run(), ranks);
        fabric.take_counters()
    };

    let counters = run(2, &["short", "4MiB"]);
    assert_eq!(counters.inline_sends > 0, expected.inlines, "{counters:?}");
    // The all-to-all with which the program opens reads less than 1 MiB more.
    let read = expected.read_bytes;
    assert!(
        (read..read + MIB).contains(&counters.read_bytes),
        "{counters:?}"
    );
    assert!(counters.sent_bytes > LONG_BYTES - read, "{counters:?}");

    let counters = run(5, &["flood", "count"]);
    assert!(counters.sent_bytes > 3 * MIB, "{counters:?}");

    // The sample differs by provider, so that each program runs on some.
    let first = provider.bytes().map(usize::from).sum::<usize>();
    let count = match Level::current() {
        Level::Quick => 1,
        Level::Ci => 3,
        Level::Full => C_TESTS.len(),
    };
    for name in C_TESTS.iter().cycle().skip(first).take(count) {
        let program = Mpi::shimpi().compile(format!("c_tests/{name}.c"));
        assert_passed(&fabric.mpirun(3).arg(program).run(), 3);
        let counters = fabric.take_counters();
        assert!(counters.sends > 6, "{name} sent only probes: {counters:?}");
    }
}

macro_rules! providers {
    ($($test:ident: $provider:literal, $expected:expr;)*) => {
        $(#[test] fn $test() { carries_everything($provider, $expected) })*
    };
}

providers! {
    mlx5: "mlx5", EVERYTHING;
    rxe: "rxe", EVERYTHING;
    hfi1_grants_no_inline_data: "hfi1", Expected { inlines: false, ..EVERYTHING };
    small_limits: "small", EVERYTHING;
    queues_cut_and_written_back: "clamping", EVERYTHING;
    queues_cut_silently: "hiding", EVERYTHING;
    no_rdma_read: "no-read", Expected { inlines: false, read_bytes: 0 };
}

#[test]
fn data_moves_while_ranks_compute_and_memory_stays_bounded() {
    for (provider, name) in [
        ("mlx5", "p2p_overlap"),
        ("no-read", "p2p_overlap"),
        ("mlx5", "p2p_flood"),
    ] {
        let fabric = require!(Fabric::of(provider));
        let program = Mpi::shimpi().compile(format!("c_tests/{name}.c"));
        assert_passed(&fabric.mpirun(3).arg(program).run(), 3);
    }
}

#[test]
fn many_senders_cause_no_retry_and_a_full_srq_loses_nothing() {
    let fabric = require!(Fabric::of("mlx5"));
    assert_passed(&fabric.mpirun(33).arg(scenarios()).arg("flood").run(), 33);
    assert_eq!(fabric.take_counters().rnr_naks, 0);
    let fabric = require!(Fabric::of("hiding"));
    assert_passed(
        &fabric.mpirun(14).arg(scenarios()).arg("overflow").run(),
        14,
    );
    assert!(fabric.take_counters().rnr_naks > 0);
}

/// The limit is a fifth above the count in `docs/performance.md`. A mutex takes an atomic instruction,
/// which callgrind counts as a bus event.
#[test]
fn a_short_send_takes_few_instructions_and_no_atomic_one() {
    require!(tool("valgrind").and(Level::Ci.reached()));
    let fabric = require!(Fabric::of("mlx5"));
    let job = fabric
        .mpirun(2)
        .args(["valgrind", "--tool=callgrind", "--collect-bus=yes"]);
    // The second toggle leaves out the mock's own work.
    let job = job.args(["--toggle-collect=measured", "--toggle-collect=post_send"]);
    let job = job.args([
        "--zero-before=thousand_sends",
        "--dump-after=thousand_sends",
    ]);
    let job = job.arg("--callgrind-out-file=counts-%q{PMI_RANK}");
    job.arg(scenarios())
        .arg("short-sends")
        .run()
        .assert_success();
    let counts = fabric.read("counts-0.1");
    let totals = counts
        .lines()
        .find_map(|line| line.strip_prefix("totals: "));
    let mut totals = totals
        .unwrap()
        .split(' ')
        .map(|it| it.parse::<u64>().unwrap() / 1000);
    let (instructions, atomics) = (totals.next().unwrap(), totals.next().unwrap_or(0));
    assert!(
        (1..780).contains(&instructions) && atomics == 0,
        "{instructions}, {atomics}"
    );
}

#[test]
fn unlike_devices_obey_the_limits_of_both() {
    for (other, mtu, read_bytes) in [
        ("small", 512, LONG_BYTES),
        ("no-read", 4096, 0),
        ("virtual-function", 4096, LONG_BYTES),
    ] {
        for providers in [["mlx5", other], [other, "mlx5"]] {
            let fabric = require!(Fabric::of("mlx5"));
            let mut job = fabric.mpirun(1).arg("--explain");
            for (provider, next) in providers.into_iter().zip([&[":", "-n", "1"][..], &[]]) {
                let variable = format!("MOCK_VERBS_PROVIDER={provider}");
                job = job.args(["env", &variable]).arg(scenarios());
                job = job.args(["short", "4MiB"]).args(next);
            }
            job.run()
                .assert_success()
                .assert_says("passed on 2 ranks")
                .assert_says(&format!("MTU {mtu}"));
            let counters = fabric.take_counters();
            assert!(
                (read_bytes..read_bytes + MIB).contains(&counters.read_bytes),
                "{providers:?}: {counters:?}"
            );
        }
    }
}

#[test]
fn a_rank_that_waits_sleeps() {
    let fabric = require!(Fabric::of("hfi1"));
    assert_passed(&fabric.mpirun(2).arg(scenarios()).arg("sleep").run(), 2);
}

#[test]
fn completed_sends_arrive_with_no_further_call() {
    let fabric = require!(Fabric::of("hfi1"));
    let job = fabric.mpirun(2).arg(scenarios()).arg("abandon");
    job.run().assert_status(42);
    assert!(fabric.take_counters().sent_bytes > PROBE_BYTES + 4000);
}

#[test]
fn the_device_does_not_take_a_closed_standard_stream() {
    let fabric = require!(Fabric::of("mlx5"));
    let job = fabric.mpirun(2).env("CLOSE_STDIO", "1").arg(scenarios());
    assert_eq!(job.run().assert_success().output(), "");
    assert!(fabric.take_counters().sent_bytes > PROBE_BYTES);
}

/// Three ranks fall back to TCP with one line that gives `reason`, or refuse to with the same.
#[track_caller]
fn assert_falls_back(fabric: &Fabric, reason: &str) {
    let job = fabric.mpirun_with_fallback(3).arg(scenarios()).run();
    job.assert_success()
        .assert_says("passed on 3 ranks")
        .assert_says_times(FALLBACK, 1)
        .assert_says(reason);
    let job = fabric.mpirun(2).arg(scenarios()).run();
    job.assert_failure()
        .assert_says_times("SHIMPI_TRANSPORTS leaves out tcp", 1)
        .assert_says(reason);
    assert_eq!(fabric.take_counters().sends, 0);
}

#[test]
fn an_unusable_device_falls_back_to_tcp() {
    let fabric = require!(Fabric::of("no-srq"));
    assert_falls_back(&fabric, "cannot be used: it has no shared receive queues");
    let fabric = require!(Fabric::of("no-pinning"));
    assert_falls_back(&fabric, "mock0:1 cannot be used: ");
}

#[test]
fn a_lost_probe_falls_back_to_tcp() {
    let fabric = require!(Fabric::of("rxe"));
    fabric.inject("path-cut");
    assert_falls_back(&fabric, "nothing gets from mock0:1 (GID 0, 10.0.0.1)");
}

#[test]
fn probes_that_never_complete_cost_the_job_one_time_out() {
    require!(Level::Ci.reached());
    let fabric = require!(Fabric::of("mlx5"));
    fabric.inject("path-silent");
    let job = fabric.mpirun_with_fallback(8).arg(scenarios()).run();
    job.assert_success()
        .assert_says_times(FALLBACK, 1)
        .assert_says("(no answer)");
    // Seven pairs meet one after the other, and a time-out takes 8 s.
    assert!(job.elapsed.as_secs() < 3 * 8, "{job}");
}

/// One rank stops before it has posted its probe, and both stop while they wait for the probes.
#[test]
fn a_stop_during_the_probe_is_not_a_time_out() {
    require!(Level::Ci.reached());
    let fabrics = [require!(Fabric::of("mlx5")), require!(Fabric::of("mlx5"))];
    let one_stops = fabrics[0].mpirun(1).arg(scenarios()).args([
        ":",
        "-n",
        "1",
        "env",
        "MOCK_VERBS_STOP=post_send",
    ]);
    let both_stop = fabrics[1].mpirun(2).env("MOCK_VERBS_STOP", "poll_cq");
    for job in [one_stops, both_stop].map(|job| job.arg(scenarios()).spawn()) {
        job.finish()
            .assert_success()
            .assert_says("passed on 2 ranks");
    }
}

/// Starts a fault during a job that may not use TCP, which must end with one report that gives `reason`.
fn assert_ends_the_job(fault: &str, scenario: &str, reason: &str) {
    let fabric = require!(Fabric::of("mlx5"));
    let job = fabric.mpirun(2).env("SABOTAGE", format!("touch {fault}"));
    let job = job.arg(scenarios()).arg(scenario).run();
    job.assert_failure()
        .assert_says_times("lost RDMA contact", 1)
        .assert_says("mock0:1 (LID 5)")
        .assert_says(reason)
        .assert_says_times("misuse", 0);
}

#[test]
fn a_failed_send_ends_the_job() {
    assert_ends_the_job("path-cut", "break-busy", "retries exceeded");
}

#[test]
fn a_failed_read_ends_the_job() {
    assert_ends_the_job("read-denied", "break-busy", "remote access error");
}

#[test]
fn a_port_that_goes_down_while_idle_ends_the_job() {
    assert_ends_the_job("port-down", "break-idle", "has gone down");
}

#[test]
fn a_collective_that_fails_is_done_with_its_registered_buffers() {
    let fabric = require!(Fabric::of("mlx5"));
    let program = Mpi::shimpi().compile("c_tests/coll_failure.c");
    assert_passed(&fabric.mpirun(4).arg(program).run(), 4);
    assert!(fabric.take_counters().read_bytes > 0);
}
