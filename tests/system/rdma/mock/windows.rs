//! Windows whose accesses go by RDMA.

use super::{Fabric, assert_passed, scenarios};
use crate::support::{Mpi, files_in, repository};

#[test]
fn accesses_and_locks_need_no_message() {
    for provider in ["mlx5", "small"] {
        let fabric = require!(Fabric::of(provider));
        assert_passed(&fabric.mpirun(4).arg(scenarios()).arg("stopped").run(), 4);
        let counters = fabric.take_counters();
        assert!(
            counters.atomics > 0 && counters.written_bytes > 0,
            "{counters:?}"
        );
    }
}

#[test]
fn a_device_without_atomics_still_reads_and_writes() {
    let fabric = require!(Fabric::of("no-atomics"));
    assert_passed(&fabric.mpirun(3).arg(scenarios()).arg("count").run(), 3);
    let counters = fabric.take_counters();
    assert!(
        counters.atomics == 0 && counters.written_bytes > 0,
        "{counters:?}"
    );
}

#[test]
fn an_access_out_of_range_is_an_error_and_no_failure_of_a_rail() {
    let fabric = require!(Fabric::of("mlx5"));
    assert_passed(
        &fabric.mpirun(2).arg(scenarios()).arg("below-zero").run(),
        2,
    );
}

#[test]
fn no_window_is_registered_where_a_forked_child_would_lack_it() {
    let fabric = require!(Fabric::of("old-kernel"));
    assert_passed(&fabric.mpirun(3).arg(scenarios()).arg("count").run(), 3);
    let counters = fabric.take_counters();
    assert_eq!([counters.atomics, counters.written_bytes], [0, 0]);
}

#[test]
fn the_c_tests_of_windows_pass() {
    let fabric = require!(Fabric::of("mlx5")).with_device("mock1");
    for source in files_in(&repository("c_tests"), "c") {
        let name = source.file_stem().unwrap().to_string_lossy();
        if name.starts_with("window_") {
            let program = Mpi::shimpi().compile(&source);
            assert_passed(&fabric.mpirun(3).arg(program).run(), 3);
        }
    }
    assert!(fabric.take_counters().atomics > 0);
}
