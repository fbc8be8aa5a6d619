//! The doctor's examination of the host that it runs on. Each check gives lines of findings.

use std::path::Path;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::process::{Resource, getrlimit};

use super::PROBLEM;
use crate::cli::{Result, print, words};
use shimpi_os::dynamic::Library;
use shimpi_os::infiniband;
use shimpi_os::interfaces::interfaces;
use shimpi_proto::control::VERSION;

/// With fewer open files or processes than this, a job of 256 ranks may not start.
const MIN_FILES_AND_PROCESSES: u64 = 2048;

/// RDMA pins its queues, windows and cached buffers. With a lower limit, long messages are registered anew or copied.
const MIN_LOCKED_BYTES: u64 = 64 << 20;

/// About what a job's shared memory reserves for each rank.
const SHARED_BYTES: u64 = 16 << 20;

/// A host's shared memory is one file. This size leaves room for 2,048 ranks.
const MIN_FILE_BYTES: u64 = 2048 * SHARED_BYTES;

pub fn examine() -> Result<i32> {
    let system = format!(
        "shimpi {VERSION} on {}, {} usable cores",
        std::env::consts::ARCH,
        shimpi_os::usable_cores()
    );
    let findings = [
        vec![format!("ok: {system}")],
        vec![limit(
            "open files",
            getrlimit(Resource::Nofile).maximum,
            MIN_FILES_AND_PROCESSES,
            "nofile",
        )],
        vec![limit(
            "processes",
            getrlimit(Resource::Nproc).current,
            MIN_FILES_AND_PROCESSES,
            "nproc",
        )],
        vec![shared_memory()],
        vec![network()],
        rdma(Path::new(infiniband::SYSFS)),
    ];
    print(&(findings.concat().join("\n") + "\n"))
}

fn limit(what: &str, limit: Option<u64>, enough: u64, item: &str) -> String {
    match limit {
        None => format!("ok: no limit on {what}"),
        Some(count) if count >= enough => format!("ok: up to {count} {what}"),
        Some(count) => format!(
            "{PROBLEM}only {count} {what} are allowed, and large jobs need {enough}\n  \
             hint: raise {item} in /etc/security/limits.conf, or with docker run --ulimit"
        ),
    }
}

fn shared_memory() -> String {
    if getrlimit(Resource::Fsize)
        .current
        .is_some_and(|bytes| bytes < MIN_FILE_BYTES)
    {
        return format!(
            "{PROBLEM}the limit on file size also limits shared memory\n  hint: run ulimit -f unlimited"
        );
    }
    match memfd_create("shimpi", MemfdFlags::CLOEXEC).and_then(|file| ftruncate(file, SHARED_BYTES))
    {
        Ok(()) => "ok: shared memory".into(),
        Err(error) => format!(
            "{PROBLEM}cannot make shared memory: {}\n  \
             hint: allow memfd_create in the container, or set SHIMPI_TRANSPORTS=tcp",
            words::reason(&error.into())
        ),
    }
}

fn network() -> String {
    let all = interfaces().unwrap_or_default();
    let working = all
        .iter()
        .filter(|interface| interface.running && !interface.address.is_loopback());
    let names: Vec<_> = working
        .map(|interface| {
            format!(
                "{} {}/{}",
                interface.name, interface.address, interface.prefix
            )
        })
        .collect();
    if names.is_empty() {
        return "note: no interface leads to other hosts".into();
    }
    format!("ok: interfaces {}", names.join(", "))
}

fn rdma(sysfs: &Path) -> Vec<String> {
    let mut findings = Vec::new();
    let mut any_active = false;
    for port in infiniband::ports(sysfs) {
        let state = port.state();
        any_active |= state == "ACTIVE";
        findings.push(match state.as_str() {
            "ACTIVE" => format!("ok: RDMA port {port}, {}", port.rate()),
            "INIT" => format!(
                "{PROBLEM}RDMA port {port} waits for a subnet manager\n  \
                 hint: run opensm on one host of the fabric"
            ),
            _ => format!("note: RDMA port {port} is {state}; check its cable if it should work"),
        });
    }
    if !any_active {
        findings.push("note: no active RDMA port, so TCP joins this host to others".into());
        return findings;
    }
    if Library::open("libibverbs.so.1").is_err() {
        findings.push(format!(
            "{PROBLEM}RDMA needs libibverbs.so.1\n  hint: install rdma-core"
        ));
    }
    let locked = getrlimit(Resource::Memlock)
        .current
        .filter(|_| !rustix::process::geteuid().is_root());
    findings.push(limit(
        "bytes of locked memory",
        locked,
        MIN_LOCKED_BYTES,
        "memlock",
    ));
    findings
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn rdma_ports_are_judged_by_their_state() {
        let sysfs = std::env::temp_dir().join(format!("shimpi-doctor-{}", std::process::id()));
        for (port, state) in [(1, "4: ACTIVE"), (2, "2: INIT"), (3, "1: DOWN")] {
            let directory = sysfs.join(format!("mlx5_0/ports/{port}"));
            fs::create_dir_all(&directory).unwrap();
            fs::write(directory.join("state"), state).unwrap();
            fs::write(directory.join("rate"), "100 Gb/sec (4X EDR)\n").unwrap();
        }
        let findings = rdma(&sysfs);
        fs::remove_dir_all(&sysfs).unwrap();
        assert_eq!(findings[0], "ok: RDMA port mlx5_0:1, 100 Gb/sec (4X EDR)");
        assert!(findings[1].starts_with(PROBLEM) && findings[1].contains("opensm"));
        assert!(findings[2].starts_with("note: RDMA port mlx5_0:3 is DOWN"));
    }
}
