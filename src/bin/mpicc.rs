//! Compiles an MPI program. `mpicxx` is a link to it.

use shimpi::launch;

fn main() -> std::process::ExitCode {
    launch::main("mpicc", launch::compiler::mpicc)
}
