//! Other people's programs, unchanged, with our library swapped in. `make test-apps` runs these.

use std::fs;

use crate::support::{Finished, Level, Peer, Run, Scratch, mpirun, namespaces, repository, tool};
use crate::swapping::mpirun_with_no_other_mpi;

/// Seconds. An application has far more to do than a C test.
const TIME_LIMIT: u64 = 240;

#[test]
fn hpcc_reports_success() {
    require!(Level::Ci.reached());
    let hpcc = require!(tool("hpcc"));
    let scratch = Scratch::create();
    // With no input file it picks a size from this one: megabytes for all ranks together.
    scratch.write("hpccmemf.txt", "Total=16\n");
    let run = mpirun(4).arg(hpcc).env("OPENBLAS_NUM_THREADS", "1");
    run.dir(scratch.path())
        .timeout(TIME_LIMIT)
        .run()
        .assert_success();
    let report = fs::read_to_string(scratch.path().join("hpccoutf.txt")).unwrap();
    for line in [
        "Success=1",
        "CommWorldProcs=4",
        "MPIRandomAccess_Errors=0",
        "End of HPC Challenge tests.",
    ] {
        assert!(
            report.lines().any(|found| found == line),
            "no {line} in\n{report}"
        );
    }
    assert!(!report.contains("FAILED"), "{report}");
}

#[test]
fn lammps_melts_as_on_open_mpi() {
    require!(Level::Ci.reached());
    let lammps = require!(tool("lmp"));
    let open_mpi = require!(Peer::DebianOpenMpi.find_runnable());
    let melt = |launcher: Run| {
        let run = launcher
            .arg(&lammps)
            .args(["-log", "none", "-in", "tests/programs/melt.lammps"]);
        thermodynamics(&run.env("OMP_NUM_THREADS", "1").timeout(TIME_LIMIT).run())
    };
    let ours = melt(mpirun_with_no_other_mpi(4));
    assert_eq!(ours.len(), 7, "a heading and six steps: {ours:#?}");
    assert_eq!(ours, melt(open_mpi.mpirun(4)));
}

fn thermodynamics(lammps: &Finished) -> Vec<String> {
    let lines = lammps
        .assert_success()
        .assert_says("on 4 procs")
        .stdout
        .lines();
    let table = lines.skip_while(|line| !line.trim_start().starts_with("Step"));
    table
        .take_while(|line| !line.starts_with("Loop time"))
        .map(str::to_owned)
        .collect()
}

fn intel_benchmark(name: &str, last_benchmark: &str) {
    require!(Level::Ci.reached());
    let intel = require!(Peer::Intel.find());
    mpirun(4)
        .arg(intel.prefix.join("bin").join(name))
        .args(["-msglog", "2:17", "-iter", "4"])
        .timeout(TIME_LIMIT)
        .run()
        .assert_success()
        .assert_says(&format!("# Benchmarking {last_benchmark}"))
        .assert_says("All processes entering MPI_Finalize");
}

#[test]
fn imb_mpi1_finishes() {
    intel_benchmark("IMB-MPI1", "Barrier");
}

#[test]
fn imb_nbc_finishes() {
    intel_benchmark("IMB-NBC", "Ibarrier");
}

#[test]
fn imb_rma_finishes() {
    intel_benchmark("IMB-RMA", "Compare_and_swap");
}

#[test]
fn parallel_hdf5_writes_a_dataset() {
    require!(Level::Ci.reached());
    let (compiler, h5dump) = (require!(tool("h5pcc.mpich")), require!(tool("h5dump")));
    let scratch = Scratch::create();
    let in_scratch = |run: Run| run.dir(scratch.path()).run();
    let source = repository("tests/programs/hdf5_write.c");
    in_scratch(
        Run::new(compiler)
            .arg("-shlib")
            .arg(source)
            .args(["-o", "write"]),
    )
    .assert_success();
    in_scratch(mpirun(4).arg("./write")).assert_success();

    let dump = in_scratch(Run::new(h5dump).args(["--width=0", "table.h5"]));
    for row in 0..3 {
        let cells: Vec<_> = (0..8)
            .map(|column| (100 * row + column).to_string())
            .collect();
        dump.assert_says(&format!("({row},0): {}", cells.join(", ")));
    }
}

const PYTHON_PROGRAM: &str = "
from mpi4py import MPI
ranks = MPI.COMM_WORLD.gather({'rank': MPI.COMM_WORLD.rank})
if ranks:
    print(sum(item['rank'] for item in ranks), 'from', MPI.Get_library_version())
";

#[test]
fn the_wheel_of_mpi4py_finds_us() {
    require!(Level::Ci.reached());
    require!(namespaces());
    let python = require!(crate::support::mpi4py_python());
    for launcher in [mpirun(4), mpirun_with_no_other_mpi(4)] {
        let run = launcher.arg(&python).args(["-c", PYTHON_PROGRAM]);
        run.run().assert_success().assert_says("6 from shimpi");
    }
}

#[test]
fn the_tests_of_mpi4py_pass() {
    require!(Level::Ci.reached());
    require!(crate::support::mpi4py_python());
    let script = Run::new(repository("scripts/test-mpi4py"));
    let run = match Level::current() {
        Level::Full => script.timeout(3600),
        _ => script.env("TESTS", "sample").arg("3").timeout(600),
    };
    run.run().assert_success().assert_says("shimpi, 3 ranks: ");
}
