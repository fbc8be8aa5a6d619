//! Ranks that disagree on a collective are told both sides' calls, even when nothing hangs.
//! Other mistakes in a collective are named for what they are.

use crate::support::{Mpi, mpirun};

/// Each scenario of `disagree.c`, and what the job must say once.
const DISAGREEMENTS: [(&str, &str); 13] = [
    (
        "size",
        "ranks disagree on collective call number 2 on MPI_COMM_WORLD (MPI_ERR_NOT_SAME)
  rank 0 called MPI_Bcast of 4 bytes with root 0
  rank 1 called MPI_Bcast of 8 bytes with root 0
  hint: count times the size of the datatype must be the same on all ranks",
    ),
    (
        "op",
        "rank 0 called MPI_Allreduce of 4 bytes by MPI_SUM
  rank 1 called MPI_Allreduce of 4 bytes by MPI_MAX",
    ),
    (
        "all-send",
        "rank 0 called MPI_Gather of 4 bytes with root 1
  rank 1 called MPI_Gather of 4 bytes with root 0",
    ),
    (
        "alone",
        "rank 0 never made this call
  rank 1 called MPI_Reduce of 4 bytes by MPI_SUM with root 0",
    ),
    // Two calls differ, and either may be noticed first.
    (
        "order",
        "hint: all ranks must call the same collectives in the same order",
    ),
    ("counts", "rank 1 sent 4 bytes\n  rank 0 expected 12 bytes"),
    (
        "unexpected",
        "rank 0 called MPI_Alltoallv, and sent 4 bytes\n  rank 1 never received them",
    ),
    (
        "freed",
        "call number 2 on copy (MPI_ERR_NOT_SAME)
  rank 0 called MPI_Bcast of 4 bytes with root 0
  rank 1 called MPI_Bcast of 4 bytes with root 1",
    ),
    (
        "rejected-root",
        "rank 0 called MPI_Scatter of 8 bytes with root 0
  rank 1 called MPI_Scatter of 4 bytes with root 0
  note: ",
    ),
    // A rank that learns of a rejected call from a message cannot name it.
    ("rejected-root", " failed earlier on rank 0"),
    (
        "own-type",
        "sends itself 8 bytes (1 of MPI_DOUBLE), but has room for 4 bytes (1 of MPI_INT); \
         the counts are equal, but the datatypes differ in size (MPI_ERR_TRUNCATE)",
    ),
    (
        "own-total",
        "sends itself 8 bytes (2 of MPI_INT), but has room for 4 bytes (1 of MPI_INT); \
         both counts are for one rank, not for all together (MPI_ERR_TRUNCATE)",
    ),
    (
        "own-count",
        "sends itself 4 bytes (1 of MPI_INT), but expects 12 bytes (3 of MPI_INT) (MPI_ERR_COUNT)",
    ),
];

#[test]
fn ranks_that_disagree_are_told_both_calls() {
    let program = Mpi::shimpi().compile("tests/programs/disagree.c");
    for transport in ["shm", "tcp"] {
        for (scenario, report) in DISAGREEMENTS {
            let job = mpirun(2).env("SHIMPI_TRANSPORTS", transport);
            let job = job.arg(&program).arg(scenario).run();
            job.assert_failure().assert_says_times(report, 1);
        }
    }
}

#[test]
fn a_disagreement_after_a_rejected_call_names_that_call() {
    let program = Mpi::shimpi().compile("tests/programs/disagree.c");
    let job = mpirun(2).arg(&program).arg("rejected-gather").run();
    job.assert_failure()
        .assert_says("note: MPI_Gather failed earlier on rank 0");
    assert!(!job.stderr.contains("hint"), "{job}");
}

#[test]
fn check_reports_buffers_that_overlap_and_not_those_that_interleave() {
    let program = Mpi::shimpi().compile("tests/programs/disagree.c");
    let check = |scenario| mpirun(2).arg("--check").arg(&program).arg(scenario).run();
    check("aliased")
        .assert_failure()
        .assert_says("MPI_Scatter has send and receive buffers that overlap");
    check("twice")
        .assert_failure()
        .assert_says("MPI_Gatherv receives into the same memory twice");
    check("interleaved").assert_success();
}
