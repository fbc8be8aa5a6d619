//! The other tests lean on these helpers, so they must be able to fail.

use crate::support::{Lab, Peer, Run, Scratch, namespaces, repository};

#[test]
fn a_command_is_killed_at_its_time_limit() {
    let sleeper = Run::new("sleep").arg("60").timeout(0).run();
    assert_eq!(sleeper.status, None);
}

#[test]
fn an_isolated_command_sees_only_loopback() {
    require!(namespaces());
    let list = Run::new("ls").arg("/sys/class/net").isolated().run();
    list.assert_success()
        .assert_says("lo\n")
        .assert_says_times("eth", 0);
}

#[test]
fn a_lab_serves_several_commands() {
    let lab = require!(Lab::start("plain", 2));
    Run::new("hostname").on(&lab).run().assert_says("node1");
    Run::new("ssh")
        .args(["node2", "hostname"])
        .on(&lab)
        .run()
        .assert_says("node2");
}

#[test]
fn a_failed_check_fails_the_job() {
    let mpi = require!(Peer::DebianMpich.find_runnable());
    let scratch = Scratch::create();
    let source = scratch.write(
        "wrong.c",
        "#include \"check.h\"\n\
         int main(void) { test_begin(NULL, NULL); CHECK_EQ(size, 2); return test_end(); }\n",
    );
    let include = format!("-I{}", repository("c_tests").display());
    let job = mpi
        .mpirun(1)
        .arg(mpi.compile_with(source, &[&include]))
        .run();
    job.assert_failure().assert_says_times("passed", 0);
}
