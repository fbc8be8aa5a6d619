//! Compiles an MPI program. `mpicxx` is a link to it.

use shimpi::{launch, tool};

fn main() -> std::process::ExitCode {
    tool::main("mpicc", launch::compiler::mpicc)
}
