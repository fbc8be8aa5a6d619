//! The `shimpi` command, which is also `mpirun`'s agent.

mod check;
mod inspect;
mod swap_in;

use std::ffi::OsString;

use shimpi_proto::control::VERSION;

use crate::agent;
use crate::cli::{self, Failure, Result};
use crate::{doctor, mpirun};

const HELP: &str = "\
usage: shimpi COMMAND

  info             show what is installed, and which MPI functions work
  check PATH...    show which MPI each program or library was built for, and what it uses that
                   shimpi lacks; a directory is searched. The status is 0 if all can be swapped in.
  run PROGRAM [ARGUMENT]...
                   run a program on shimpi, alone or under another launcher; it takes mpirun's --abi
  env              print the variables that put every later program of a shell on shimpi
  doctor           check this machine: limits, shared memory, interfaces, RDMA and real messages
  doctor --hostfile FILE
                   check a cluster, ssh and versions too; it takes mpirun's -H, --copy and --ssh
  --version        show the version

Examples:
  shimpi check ./solver /opt/software
  srun --mpi=pmi2 -n 64 shimpi run ./solver
  eval \"$(shimpi env)\"
  shimpi doctor --hostfile hosts --copy
";

pub fn run(arguments: Vec<OsString>) -> Result<i32> {
    let words: Vec<_> = arguments
        .iter()
        .map(|word| word.to_str().unwrap_or_default())
        .collect();
    match words[..] {
        ["agent", ref arguments @ ..] => agent::run(arguments),
        ["spawner", ref arguments @ ..] => mpirun::spawner::run(arguments),
        ["-V" | "--version"] => cli::print(&format!("shimpi {VERSION}\n")),
        ["-h" | "--help" | "help"] | [_, "-h" | "--help"] => cli::print(HELP),
        ["doctor", ..] => doctor::run(arguments[1..].to_vec()),
        ["probe-host"] => doctor::host::examine(),
        ["probe-exchange", ranks] => {
            doctor::exchange::run(ranks.parse().map_err(|_| Failure::usage(HELP.trim_end()))?)
        }
        ["info"] => inspect::info(),
        ["check", _, ..] => check::run(&arguments[1..]),
        ["run", ..] => swap_in::run(&arguments[1..]),
        ["env", ..] => swap_in::env(&arguments[1..]),
        _ => Err(Failure::usage(HELP.trim_end())),
    }
}
