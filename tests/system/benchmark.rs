//! The benchmark's cases run and get the right data. Their times are not judged here.

use crate::support::{Mpi, Scratch, mpirun};

#[test]
fn every_case_checks_out() {
    let cases = "pingpong:8 stream:1024 reply:65536 halo:1024 allreduce:65536 bcast:1024 \
        alltoall:8 barrier:0 column:1024 reverse:100 posted:100 put:8 write:8192 flood:100 share:8 \
        total:8";
    let scratch = Scratch::create();
    let job = mpirun(3)
        .arg(Mpi::shimpi().compile("benches/mpibench.c"))
        .arg("0.001")
        .args(cases.split_whitespace())
        .dir(scratch.path())
        .run();
    job.assert_success();
    for case in cases.split_whitespace() {
        job.assert_says(&format!("{case} "));
    }
}

#[test]
fn two_ranks_time_a_cache_line_only_in_a_file_that_is_there() {
    let (scratch, program) = (
        Scratch::create(),
        Mpi::shimpi().compile("benches/mpibench.c"),
    );
    let line = scratch.path().join("mpibench.line");
    let run = || {
        mpirun(2)
            .arg(&program)
            .args(["0.001", "barrier:0"])
            .dir(scratch.path())
            .run()
    };
    run().assert_success().assert_says_times("line-", 0);
    assert!(!line.exists());

    std::fs::write(&line, "").unwrap();
    run().assert_success();
    assert!(std::fs::read(&line).unwrap().iter().any(|&byte| byte != 0));
}
