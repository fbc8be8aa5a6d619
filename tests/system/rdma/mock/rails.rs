//! Several rails, and what happens when they die.

use super::{Fabric, LONG_BYTES, assert_passed, scenarios};
use crate::support::{Finished, Level};

const LOST: &str = "mpirun: lost RDMA contact with rank";

#[test]
fn a_long_message_uses_both_rails_and_ranks_spread_over_them() {
    for provider in ["mlx5", "old-kernel"] {
        let fabric = require!(Fabric::of(provider)).with_device("mock1");
        let job = fabric.mpirun(2).arg(scenarios()).arg("4MiB");
        assert_passed(&job.run(), 2);
        let counters = fabric.take_counters();
        let share = LONG_BYTES / 4..LONG_BYTES * 3 / 4;
        assert!(share.contains(&counters.read_by_mock1), "{counters:?}");
        let share = counters.sends / 5..counters.sends * 4 / 5;
        assert!(share.contains(&counters.sends_of_mock1), "{counters:?}");
    }
}

#[test]
fn ranks_send_from_the_nearest_port_and_a_slower_one_is_no_rail() {
    let fabric = require!(Fabric::of("mlx5")).with_device("mock1");
    fabric.describe("infiniband/mock1/device/numa_node", "1000");
    assert_passed(&fabric.mpirun(2).arg(scenarios()).arg("short").run(), 2);
    assert_eq!(fabric.take_counters().sends_of_mock1, 2, "only the probes");

    fabric.describe("infiniband/mock1/ports/1/rate", "25 Gb/sec (1X EDR)");
    assert_passed(&fabric.mpirun(2).arg(scenarios()).arg("4MiB").run(), 2);
    assert_eq!(fabric.take_counters().read_by_mock1, 0);
}

#[track_caller]
fn assert_went_on(job: &Finished, way: &str) {
    job.assert_success()
        .assert_says("passed on 3 ranks")
        .assert_says_times("mpirun:", 1)
        .assert_says(LOST)
        .assert_says(way);
}

/// Cuts rails at seeded points of each scenario. What was on them has arrived, unknown to its sender.
#[test]
fn no_message_and_no_access_is_lost_or_repeated_when_a_rail_dies() {
    let rounds = match Level::current() {
        Level::Quick => 1,
        Level::Ci => 3,
        Level::Full => 40,
    };
    let one = require!(Fabric::of("mlx5"));
    let cached = require!(Fabric::of("mlx5")).with_device("mock1");
    let uncached = require!(Fabric::of("old-kernel")).with_device("mock1");
    let mut rng = fastrand::Rng::with_seed(21);
    for _ in 0..rounds {
        for (names, responses) in [("short 4MiB", 400), ("count", 2000), ("medium flood", 600)] {
            let two = if names == "short 4MiB" {
                &uncached
            } else {
                &cached
            };
            // The first responses are to the probes.
            let [first, second] =
                [10..responses / 2, responses / 2..responses].map(|it| rng.u32(it));
            for (job, cuts, way) in [
                (
                    one.mpirun_with_fallback(3),
                    format!("{first}"),
                    "going on over TCP",
                ),
                (
                    two.mpirun_with_fallback(3),
                    format!("{first},{second}"),
                    "going on from mock",
                ),
            ] {
                let job = job.env("MOCK_VERBS_CUT", cuts).arg(scenarios());
                assert_went_on(&job.args(names.split(' ')).run(), way);
            }
        }
    }
}

#[test]
fn a_job_goes_on_over_tcp_when_its_network_fails() {
    for fault in ["path-cut", "read-denied"] {
        let fabric = require!(Fabric::of("mlx5"));
        let job = fabric
            .mpirun_with_fallback(3)
            .env("SABOTAGE", format!("touch {fault}"));
        assert_went_on(
            &job.arg(scenarios()).arg("survive").run(),
            "going on over TCP",
        );
    }
}

#[test]
fn a_send_that_fails_after_it_has_completed_arrives_with_no_further_call() {
    let fabric = require!(Fabric::of("hfi1"));
    let job = fabric
        .mpirun_with_fallback(2)
        .env("SABOTAGE", "touch path-cut");
    let job = job.arg(scenarios()).arg("break-abandon").run();
    job.assert_status(42).assert_says_times(LOST, 1);
}
