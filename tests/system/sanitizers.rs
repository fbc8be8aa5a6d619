//! AddressSanitizer and Memcheck report a buffer that is too short, in every kind of call, and
//! nothing else.

use std::path::{Path, PathBuf};

use crate::support::{Level, Mpi, Run, Scratch, mpirun, tool};

const PROGRAM: &str = "tests/programs/sanitized.c";
/// Numbers of `int`s that are copied in line, by vectors, and by rendezvous.
const SIZES: [&str; 3] = ["2", "3000", "80000"];

fn assert_all_reported(launcher: Run, transport: &str, program: PathBuf, sizes: &[&str]) {
    let scratch = Scratch::create();
    let job = launcher.env("SHIMPI_TRANSPORTS", transport);
    let job = job.dir(scratch.path()).arg(program).args(sizes);
    (job.timeout(600).run())
        .assert_success()
        .assert_says("each mistake was reported, and nothing else")
        .assert_says("bytes to read, but its buffer ends after");
}

fn under_address_sanitizer(transport: &str, sizes: &[&str]) {
    let flags = ["-fsanitize=address", "-fsanitize-recover=address"];
    // Older sanitizers cannot cope with the randomness of newer kernels.
    let launcher = mpirun(2).under(["setarch", "--addr-no-randomize"]);
    let program = Mpi::shimpi().compile_with(PROGRAM, &flags);
    assert_all_reported(launcher, transport, program, sizes);
}

fn under_memcheck(valgrind: &Path, transport: &str, sizes: &[&str]) {
    let launcher = mpirun(2).arg(valgrind).arg("-q");
    assert_all_reported(launcher, transport, Mpi::shimpi().compile(PROGRAM), sizes);
}

#[test]
fn address_sanitizer_sees_every_kind_of_call() {
    require!(Level::Ci.reached());
    under_address_sanitizer("shm", &SIZES);
    under_address_sanitizer("tcp", &SIZES[2..]);
}

#[test]
fn memcheck_sees_every_kind_of_call() {
    require!(Level::Ci.reached());
    let valgrind = require!(tool("valgrind"));
    for transport in ["shm", "tcp"] {
        under_memcheck(&valgrind, transport, &SIZES[1..2]);
    }
}

#[test]
fn both_see_every_size_on_both_transports() {
    require!(Level::Full.reached());
    let valgrind = require!(tool("valgrind"));
    for transport in ["shm", "tcp"] {
        under_address_sanitizer(transport, &SIZES);
        under_memcheck(&valgrind, transport, &SIZES);
    }
}
