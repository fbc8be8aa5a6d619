//! A job that fails says why, once, with the right rank and status, on one host and on two.

use crate::mpirun::HELLO;
use crate::support::{Lab, Level, Mpi, Peer, Run, mpirun};

pub const FAULTS: &str = "tests/programs/faults.c";

/// Runs each scenario on two ranks, of which the second is on `host`.
fn each_fault_is_named(compiler: &Mpi, launcher: &Run, host: &str) {
    let program = compiler.compile(FAULTS);
    let rank_1 = |what: &str| format!("mpirun: rank 1 on {host} {what}");
    for (scenario, status, text) in [
        (
            "early-exit",
            Some(1),
            rank_1("exited without calling MPI_Finalize"),
        ),
        ("segfault", Some(139), rank_1("died of SIGSEGV")),
        ("killed", Some(137), rank_1("died of SIGKILL")),
        ("abort", Some(7), rank_1("called MPI_Abort with code 7")),
        (
            "truncated",
            None,
            format!("mpirun: rank 1 on {host}: MPI_Recv"),
        ),
        ("bad-rank", None, ": MPI_Send".into()),
        ("before-init", None, ": MPI_Comm_rank".into()),
    ] {
        let job = launcher.clone().arg(&program).arg(scenario).run();
        job.assert_failure()
            .assert_says_times(&text, 1)
            .assert_says_times("mpirun:", 1);
        assert!(status.is_none() || status == job.status, "{job}");
    }
}

#[test]
fn on_one_host() {
    each_fault_is_named(&Mpi::shimpi(), &mpirun(2), &shimpi::sys::host_name());
}

#[test]
fn on_two_hosts() {
    let lab = require!(Lab::start("plain", 2));
    let launcher = mpirun(2).args(["-H", "node1,node2"]).on(&lab);
    each_fault_is_named(&Mpi::shimpi(), &launcher, "node2");
}

#[test]
fn when_built_by_a_peer() {
    require!(Level::Ci.reached());
    for peer in [Peer::DebianMpich, Peer::DebianOpenMpi] {
        each_fault_is_named(
            &require!(peer.find()),
            &mpirun(2),
            &shimpi::sys::host_name(),
        );
    }
}

#[test]
fn a_rank_that_never_joins_is_named() {
    let job = mpirun(2)
        .arg(Mpi::shimpi().compile(HELLO))
        .args([":", "true"])
        .run();
    job.assert_status(1)
        .assert_says("mpirun: rank 2 on ")
        .assert_says("without calling MPI_Init");
}

#[test]
fn ranks_that_we_end_are_not_blamed() {
    let job = mpirun(4)
        .args(["sh", "-c", "[ $PMI_RANK = 2 ] && exit 3; exec sleep 100"])
        .run();
    let host = shimpi::sys::host_name();
    assert_eq!(
        job.assert_status(3).stderr,
        format!("mpirun: rank 2 on {host} exited with status 3\n")
    );
}

#[test]
fn a_library_of_another_version_is_refused() {
    let pretend = "SHIMPI_CONTROL_FD=${SHIMPI_CONTROL_FD%:*}:0.0.1 exec \"$0\"";
    let job = mpirun(1)
        .args(["sh", "-c", pretend])
        .arg(Mpi::shimpi().compile(HELLO))
        .run();
    job.assert_status(1)
        .assert_says("but mpirun is from shimpi 0.0.1");
}
