//! The other launchers' settings for logins.

use std::fs;
use std::path::Path;

use super::RealSsh;
use crate::mpirun::{LOCAL_LOGIN, eventually, executable, line, sorted_lines};
use crate::support::{Level, Mpi, Run, Scratch};

/// A directory in which `ssh`, `rsh` and `agent` log their words, and run their command here.
fn shells() -> Scratch {
    let scratch = Scratch::create();
    let script = format!("#!/bin/sh\necho \"${{0##*/}} $*\" >>log\n{LOCAL_LOGIN}\n");
    for name in ["ssh", "rsh", "agent"] {
        executable(&scratch, name, &script);
    }
    scratch
}

fn mpirun_in(scratch: &Scratch, words: &str) -> Run {
    let path = format!("{}:/usr/bin:/bin", scratch.path().display());
    line(words).env("PATH", path).dir(scratch.path())
}

#[test]
fn each_setting_reaches_the_command_that_it_is_for() {
    require!(crate::support::namespaces());
    let ours = "-T -o BatchMode=yes -o ConnectTimeout=10 -- me@far";
    for (words, variable, expected) in [
        (
            "",
            "OMPI_MCA_plm_rsh_args=-p 2200",
            format!("ssh -p 2200 -x {ours}"),
        ),
        (
            "-bootstrap-exec-args -p2200",
            "",
            format!("ssh -p2200 -x {ours}"),
        ),
        (
            "-enable-x",
            "HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher",
            format!("ssh -X {ours}"),
        ),
        (
            "",
            "OMPI_MCA_plm_slurm_args=--exclusive",
            format!("ssh -x {ours}"),
        ),
        (
            "",
            "OMPI_MCA_plm_rsh_agent=none : ssh -n -4",
            format!("ssh -4 -x {ours}"),
        ),
        ("-mca plm_rsh_agent none:rsh", "", "rsh me@far".into()),
        ("-launcher rsh", "", "rsh me@far".into()),
        ("-mca plm rsh", "", format!("ssh -x {ours}")),
        (
            "-launcher-exec agent",
            "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=-q",
            "agent -q me@far".into(),
        ),
        ("", "SHIMPI_SSH=env A=b ssh", format!("ssh -x {ours}")),
        ("-launcher fork", "", String::new()),
    ] {
        let scratch = shells();
        let job = mpirun_in(&scratch, &format!("{words} -H me@far:1 echo ran"));
        let (name, value) = variable.split_once('=').unwrap_or(("UNUSED", ""));
        let job = job.env(name, value).isolated().run();
        assert_eq!(sorted_lines(&job), ["ran"]);
        let log = fs::read_to_string(scratch.path().join("log")).unwrap_or_default();
        assert_eq!(log.split(" exec ").next(), Some(&*expected), "{job}");
    }
}

#[test]
fn a_login_waits_until_one_of_the_64_before_it_has_ended() {
    let scratch = shells();
    // Each login notes whether it began before the gate opened, and then waits for that.
    let gated = "[ -e open ] || echo >>early; flock gate true";
    executable(
        &scratch,
        "ssh",
        format!("#!/bin/sh\n{gated}\n{LOCAL_LOGIN}\n"),
    );
    let gate = fs::File::create(scratch.path().join("gate")).unwrap();
    rustix::fs::flock(&gate, rustix::fs::FlockOperation::LockExclusive).unwrap();
    let job = mpirun_in(&scratch, "--flat-logins -H me@n[1-70]:1 echo").spawn();
    let early = || fs::read(scratch.path().join("early")).map_or(0, |lines| lines.len());
    eventually("64 logins began", || early() >= 64);
    scratch.write("open", "");
    rustix::fs::flock(&gate, rustix::fs::FlockOperation::Unlock).unwrap();
    assert_eq!(job.finish().assert_success().stdout.len(), 70);
    assert_eq!(early(), 64);
}

/// An `ssh` that logs where each login goes from and to. `on_worker` runs first if it is from one.
fn logging_ssh(on_worker: &str) -> Scratch {
    let scratch = Scratch::create();
    let script = format!(
        "#!/bin/sh\nfor word; do case $word in me@*) to=$word;; esac; done\n\
         if [ -n \"$AT\" ]; then {on_worker}; fi\n\
         echo \"${{AT:-mpirun}} $to\" >>'{}/log'\nexport AT=$to\n{LOCAL_LOGIN}\n",
        scratch.path().display()
    );
    executable(&scratch, "ssh", script);
    scratch
}

/// Runs a job on 100 hosts, and counts the logins that `mpirun` made and those that workers made.
fn count_logins(scratch: &Scratch, options: &str) -> [usize; 2] {
    let job = mpirun_in(scratch, &format!("{options} -H me@n[1-100]:1"));
    let job = job.arg(Mpi::shimpi().compile("examples/hello.c")).run();
    assert_eq!(job.assert_success().output().lines().count(), 100, "{job}");
    let log = fs::read_to_string(scratch.path().join("log")).unwrap();
    let own = log.lines().filter(|it| it.starts_with("mpirun")).count();
    [own, log.lines().count() - own]
}

/// `mpirun` makes a quarter of the logins, and again any that a busy worker is slow to make.
#[track_caller]
fn assert_logs_in_by_a_tree(scratch: &Scratch) {
    let counts = count_logins(scratch, "");
    assert!(matches!(counts, [25..50, 50..=75]), "{counts:?}");
}

#[test]
fn a_large_job_logs_in_by_a_tree_unless_it_is_told_not_to() {
    assert_logs_in_by_a_tree(&logging_ssh(":"));
    assert_eq!(
        count_logins(&logging_ssh(":"), "-mca plm_rsh_no_tree_spawn 1"),
        [100, 0]
    );
}

#[test]
fn mpirun_logs_in_itself_where_workers_cannot() {
    assert_eq!(count_logins(&logging_ssh("exit 255"), ""), [100, 0]);
    let one_is_closed = logging_ssh("[ $to != me@n7 ] || exit 255");
    assert_logs_in_by_a_tree(&one_is_closed);
    let log = fs::read_to_string(one_is_closed.path().join("log")).unwrap();
    assert!(log.lines().any(|line| line == "mpirun me@n7"), "{log}");
    require!(Level::Ci.reached());
    assert_eq!(count_logins(&logging_ssh("exec sleep 100"), ""), [100, 0]);
}

#[test]
fn a_relay_that_dies_is_named_and_leaves_no_rank_behind() {
    let scratch = logging_ssh(":");
    // The fifth host has a relay, which is among its rank's ancestors.
    let script = "echo $$ >>pids; echo up; [ $PMI_RANK = 4 ] || exec sleep 100; \
        until [ $(wc -l <pids) = 100 ]; do sleep 0.1; done; \
        pid=$$; until grep -qa -- --relay /proc/$pid/cmdline && [ $pid != $$ ]; do \
        pid=$(cut -d' ' -f4 /proc/$pid/stat); done; kill -9 $pid; exec sleep 100";
    let job = mpirun_in(&scratch, "-H me@n[1-100]:1 sh -c")
        .arg(script)
        .run();
    job.assert_failure()
        .assert_says_times("lost ", 1)
        .assert_says("lost n5,");
    let pids = fs::read_to_string(scratch.path().join("pids")).unwrap();
    let is_gone = |pid| !Path::new("/proc").join(pid).exists();
    eventually("the ranks are gone", || pids.lines().all(is_gone));
}

#[test]
fn a_stuck_agent_on_a_relays_host_leaves_no_rank_behind() {
    let scratch = logging_ssh(":");
    // The fifth host has a relay. Its rank stops its agent, and then has another rank fail the job.
    let script = "echo $$ >>pids; case $PMI_RANK in \
        0) until [ -e stopped ]; do sleep 0.1; done; exit 3;; \
        4) until [ $(wc -l <pids) = 100 ]; do sleep 0.1; done; kill -STOP $PPID; touch stopped;; \
        esac; exec sleep 100";
    let job = mpirun_in(&scratch, "-H me@n[1-100]:1 sh -c").arg(script);
    job.run().assert_status(3);
    let pids = fs::read_to_string(scratch.path().join("pids")).unwrap();
    let is_gone = |pid| !Path::new("/proc").join(pid).exists();
    eventually("the ranks are gone", || pids.lines().all(is_gone));
}

#[test]
fn each_dialect_reaches_a_real_sshd_on_another_port() {
    let ssh = require!(RealSsh::start());
    ssh.lab
        .filter_input("node2", "tcp dport 22 reject with tcp reset");
    let job = |words: &str| ssh.mpirun(&format!("-H node2:1 {words}"));
    for run in [
        job("-mca plm_rsh_args").args(["-p 2200", "hostname"]),
        job("-bootstrap ssh -bootstrap-exec-args").args(["-p 2200", "hostname"]),
        job("-mca plm_rsh_agent").args([&format!("{} -p 2200", ssh.client), "hostname"]),
        job("hostname").env("OMPI_MCA_plm_rsh_args", "-o Port=2200"),
        job("hostname").env("HYDRA_LAUNCHER_EXTRA_ARGS", "-p 2200"),
    ] {
        assert_eq!(sorted_lines(&run.run()), ["node2"]);
    }
    let wrong = job("-mca plm_rsh_args -p2201 hostname").run();
    wrong
        .assert_status(1)
        .assert_says("port 2201")
        .assert_says("-p2201 node2 true");
}
