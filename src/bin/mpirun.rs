//! Runs an MPI job. `mpiexec` is a link to it.

use shimpi::{launch, tool};

fn main() -> std::process::ExitCode {
    tool::main("mpirun", launch::mpirun)
}
