//! The verbs transport: on mock devices, on Soft-RoCE in virtual machines, and its declarations.

mod layouts;
mod mock;
mod soft_roce;

use std::path::{Path, PathBuf};

use crate::support::{Missing, Mpi};

const FALLBACK: &str = "mpirun: using TCP instead of RDMA: ";

/// The program whose arguments name the scenarios to run.
fn scenarios() -> PathBuf {
    Mpi::shimpi().compile_with("tests/programs/rdma.c", &["-ldl", "-pthread"])
}

fn verbs_header() -> Result<(), Missing> {
    header("infiniband/verbs.h", "libibverbs-dev")
}

fn header(path: &str, package: &str) -> Result<(), Missing> {
    let is_installed = Path::new("/usr/include").join(path).exists();
    let missing = || Missing(format!("the package {package}"));
    is_installed.then_some(()).ok_or_else(missing)
}
