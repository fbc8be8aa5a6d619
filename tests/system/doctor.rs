//! `shimpi doctor` on a healthy machine and on clusters with something wrong.

use std::os::unix::fs::symlink;

use crate::support::{Lab, Level, Run, Scratch, staged, tool};

fn doctor() -> Run {
    Run::new(staged("bin/shimpi")).arg("doctor")
}

#[test]
fn a_low_limit_comes_with_its_fix_and_the_rest_is_still_checked() {
    let result = doctor()
        .under(["sh", "-c", "ulimit -n 100 && exec \"$@\"", "sh"])
        .run();
    result
        .assert_status(1)
        .assert_says("problem: only 100 open files are allowed")
        .assert_says("hint: raise nofile")
        .assert_says("ok: shared memory")
        .assert_says_times("latency", 1);
}

#[test]
fn one_bad_host_hides_nothing_about_the_others() {
    let lab = require!(Lab::start("plain", 2));
    let scratch = Scratch::create();
    let healthy = doctor()
        .args(["--copy", "--hostfile"])
        .arg(scratch.write("hosts", "node1:4\nnode2:4\n"));
    healthy
        .on(&lab)
        .run()
        .assert_success()
        .assert_says("eth0 10.77.0.2/24")
        .assert_says("No problem found");
    let result = doctor().args(["-H", "node1,nod3,node2"]).on(&lab).run();
    result
        .assert_status(1)
        .assert_says("problem: cannot log in to nod3")
        .assert_says("node1 to node2: latency")
        .assert_says("by tcp, ")
        .assert_says("% of the link's 10 Gb/s")
        .assert_says("1 problem found");
}

#[test]
fn a_firewall_fails_the_exchange() {
    require!(Level::Ci.reached());
    let lab = require!(Lab::start("firewall", 2));
    let result = doctor().args(["-H", "node1,node2"]).on(&lab).run();
    result
        .assert_status(1)
        .assert_says("messages\n  problem: rank")
        .assert_says("1 problem found");
}

#[test]
fn commands_of_several_mpis_get_a_warning() {
    let theirs = [
        require!(tool("mpif90.mpich")),
        require!(tool("mpicxx.openmpi")),
    ];
    let scratch = Scratch::create();
    let path = format!("{}:{}", scratch.path().display(), staged("bin").display());
    let examine = || doctor().env("PATH", &path).run();
    examine().assert_says_times("different MPIs", 0);

    for (file, name) in theirs.iter().zip(["mpif90", "mpicxx"]) {
        symlink(file, scratch.path().join(name)).unwrap();
    }
    examine()
        .assert_says("warning: the commands on PATH belong to different MPIs")
        .assert_says("MPICH in /usr/bin: mpif90\n")
        .assert_says("Open MPI in /usr/bin: mpicxx\n")
        .assert_says("/bin: mpicc, mpic++, mpiCC, mpifort, mpif77, mpirun, mpiexec\n");
}
