//! Runs an MPI job. `mpiexec` is a link to it.

use shimpi::launch;

fn main() -> std::process::ExitCode {
    launch::main("mpirun", launch::mpirun)
}
