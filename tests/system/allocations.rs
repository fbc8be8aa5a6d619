//! The calls that a program makes most often stay off the heap.

use crate::support::{Mpi, mpirun};

#[test]
fn short_blocking_collectives_allocate_nothing() {
    let program = Mpi::shimpi().compile("tests/programs/collective_allocations.c");
    let job = mpirun(3).arg(&program).run();
    job.assert_success()
        .assert_says_times("some at first, then 0\n", 3);
}
