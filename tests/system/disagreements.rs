//! Ranks that disagree on a collective are told both sides' calls, even when nothing hangs.

use crate::support::{Mpi, mpirun};

/// Each scenario of `disagree.c`, and what the job must say once.
const DISAGREEMENTS: [(&str, &str); 8] = [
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
