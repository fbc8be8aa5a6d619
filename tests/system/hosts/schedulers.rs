//! Jobs under a real Grid Engine, and under imitations of the schedulers that Debian lacks.

use crate::mpirun::{HELLO, executable, line, sorted_lines};
use crate::support::{Lab, Level, Missing, Mpi, Run, Scratch, repository, root, staged};

/// Each launcher, as the shell that checks its documented arguments and leaves the host in `$1`.
const LAUNCHERS: [(&str, &str); 6] = [
    ("pbs_tmrsh", ":"),
    ("pbsdsh", "[ $1 = -h ] || exit; shift"),
    ("blaunch", ":"),
    (
        "qrsh",
        "[ \"$1 $2 $3\" = '-inherit -nostdin -noshell' ] || exit; shift 3",
    ),
    // The script of Kubeflow's operator passes no input on either.
    ("kubexec.sh", ":"),
    (
        "flux",
        "[ \"$*\" = 'kvs get resource.R' ] && exec cat R
         [ \"$1 $2\" = 'exec --noinput' ] || exit
         host=node$((${3#--rank=} + 1)); shift 3; set -- $host \"$@\"",
    ),
];

const FLUX_RESOURCES: &str = r#"{"version": 1, "execution": {"nodelist": ["node[1-3]"], "R_lite": [
    {"rank": "0,2", "children": {"core": "0"}}, {"rank": "1", "children": {"core": "2-3"}}]}}"#;

/// A job's directory, with the files that describe its hosts. Of the commands that reach them it
/// has only `launcher`, which carries no input, and either one variable or the output.
fn job_with(launcher: &str) -> Scratch {
    let scratch = Scratch::create();
    scratch.write("lines", "node1\nnode2\nnode3\nnode2\n");
    scratch.write(
        "columns",
        "node1 1 all.q@node1 UNDEFINED\nnode2 2 q 0,0:0,1\nnode3 1 q <NULL>\n",
    );
    scratch.write("slots", "node1 slots=1\nnode2 slots=2\nnode3 slots=1\n");
    scratch.write("R", FLUX_RESOURCES);
    let parse = LAUNCHERS
        .iter()
        .find(|row| row.0 == launcher)
        .map_or(":", |row| row.1);
    let enter = match launcher {
        "ssh" => "\"$@\"",
        "pbs_tmrsh" | "pbsdsh" => {
            "$host env PBS_JOBCOOKIE=$PBS_JOBCOOKIE \"$@\" </dev/null >/dev/null"
        }
        "blaunch" | "flux" => "$host env SHIMPI_SECRET=$SHIMPI_SECRET \"$@\" </dev/null >/dev/null",
        _ => "$host \"$@\" </dev/null",
    };
    let shift = if launcher == "ssh" {
        ""
    } else {
        "host=$1; shift"
    };
    executable(&scratch, "ssh", "#!/bin/sh\nexit 99\n");
    executable(
        &scratch,
        launcher,
        format!("#!/bin/sh\n{parse}\n{shift}\nexec /run/netlab/bin/ssh {enter}\n"),
    );
    scratch
}

/// `mpirun` with `words`, where `variables` has assignments with `;` between them.
fn mpirun_in(scratch: &Scratch, lab: &Lab, variables: &str, words: &str) -> Run {
    let path = format!("{}:/usr/bin:/bin", scratch.path().display());
    let assignments = variables.split(';').filter_map(|pair| pair.split_once('='));
    let job = assignments.fold(line(words), |job, (name, value)| job.env(name, value));
    job.env("PATH", path).dir(scratch.path()).on(lab)
}

#[test]
fn each_scheduler_gives_the_hosts_and_starts_the_agents() {
    let lab = require!(Lab::start("plain", 3));
    for (launcher, variables) in [
        ("pbs_tmrsh", "PBS_NODEFILE=lines;PBS_JOBCOOKIE=3F0A"),
        ("pbsdsh", "PBS_NODEFILE=lines;PBS_JOBCOOKIE=3F0A"),
        ("ssh", "PBS_NODEFILE=lines"),
        ("qrsh", "PE_HOSTFILE=columns"),
        ("qrsh", "PE_HOSTFILE=columns;OMPI_MCA_plm=rsh"),
        ("blaunch", "LSB_MCPU_HOSTS=node1 1 node2 2 node3 1 "),
        (
            "blaunch",
            "LSB_DJOB_HOSTFILE=lines;I_MPI_HYDRA_BOOTSTRAP=lsf",
        ),
        ("blaunch", "LSB_HOSTS=node1 node2 node2 node3"),
        (
            "flux",
            "FLUX_URI=local://x;SLURM_JOB_ID=1;SLURM_JOB_NODELIST=other",
        ),
        ("ssh", "LOADL_HOSTFILE=lines"),
        ("ssh", "COBALT_NODEFILE=lines"),
        ("ssh", "HYDRA_HOST_FILE=slots"),
        ("ssh", "I_MPI_HYDRA_HOST_FILE=slots"),
        (
            "kubexec.sh",
            "OMPI_MCA_orte_default_hostfile=slots;OMPI_MCA_plm_rsh_agent=kubexec.sh",
        ),
    ] {
        let scratch = job_with(launcher);
        let job = mpirun_in(&scratch, &lab, variables, "-l --stdin 3 sh -c");
        let job = job.arg("echo $(hostname) $(cat)").stdin("typed").run();
        let expected = ["[0] node1", "[1] node2", "[2] node2", "[3] node3 typed"];
        assert_eq!(sorted_lines(&job), expected, "{job}");
    }
}

#[test]
fn an_agent_calls_back_over_whichever_network_works() {
    for topology in ["docker0", "blackhole", "ipv6", "loopname"] {
        let lab = require!(Lab::start(topology, 2));
        let scratch = job_with("blaunch");
        let job = mpirun_in(
            &scratch,
            &lab,
            "LSB_HOSTS=node1 node2",
            "--ports 50000-50009",
        );
        let job = job.arg(Mpi::shimpi().compile(HELLO)).run();
        job.assert_success().assert_says("rank 1 of 2 on node2");
    }
}

#[test]
fn a_failure_under_a_scheduler_names_its_cause() {
    let lab = require!(Lab::start("plain", 3));
    let scratch = job_with("blaunch");
    let fails = |variables: &str, words: &str, status: i32, text: &str| {
        let job = mpirun_in(&scratch, &lab, variables, words).run();
        job.assert_status(status)
            .assert_says(text)
            .assert_says_times("mpirun: ", 1);
    };
    let lsf = "LSB_HOSTS=node1 node2";
    fails(
        "PBS_NODEFILE=gone",
        "true",
        1,
        "from PBS_NODEFILE: cannot read the hostfile gone",
    );
    fails(
        "LSB_MCPU_HOSTS=node1 node2",
        "true",
        1,
        "unset LSB_MCPU_HOSTS",
    );
    fails(
        "LSB_HOSTS=node9",
        "true",
        1,
        "blaunch could not start shimpi's agent on node9",
    );
    fails(lsf, "-launcher pbs true", 2, "not a job of that scheduler");
    fails(
        lsf,
        "-launcher pdsh true",
        2,
        "-launcher takes ssh, rsh, fork",
    );
    fails(lsf, "-rmk condor true", 2, "-rmk takes flux, slurm");
    fails(lsf, "-launcher ssh true", 1, "(exit status: 99)");
    executable(
        &scratch,
        "traitor",
        "#!/bin/sh\n[ $PMI_RANK = 0 ] || kill -9 $PPID; exec sleep 100\n",
    );
    fails(lsf, "./traitor", 1, "lost node2, with rank 1");
    lab.filter_input("node1", "meta l4proto tcp reject with tcp reset");
    fails(lsf, "true", 1, "cannot call mpirun back at port");
    let alone = mpirun_in(&scratch, &lab, lsf, "-rmk user -n 2 hostname").run();
    assert_eq!(sorted_lines(&alone), ["node1"; 2]);
}

/// `qrsh -inherit` takes a slot, so the second `mpirun` shows that the first has given its own back.
const GRID_ENGINE_JOB: &str = r#"
[ "$PE" = tight ] || PATH=/run/netlab/bin:$PATH
"$MPIRUN" --explain "$HELLO" && echo "$PE" | "$MPIRUN" -H node2 -n 1 sed 's/$/ input/'
"#;

fn grid_engine() -> Result<(), Missing> {
    let found = Run::new(repository("scripts/gridlab")).arg("--check").run();
    let missing = || Missing("Grid Engine, from scripts/gridlab --install".into());
    found.succeeded().then_some(()).ok_or_else(missing)
}

#[test]
fn under_a_real_grid_engine() {
    require!(Level::Ci.reached());
    require!(root().and_then(|()| grid_engine()));
    let lab = require!(Lab::start("plain", 2));
    let scratch = Scratch::create();
    scratch.write("job.sh", GRID_ENGINE_JOB);
    let submit = "for pe in tight loose; do \
        qsub -sync y -cwd -v MPIRUN,HELLO -j y -o out -pe $pe 4 job.sh; done; cat out";
    let job = Run::new(repository("scripts/gridlab"))
        .args(["sh", "-c", submit])
        .env("MPIRUN", staged("bin/mpirun"))
        .env("HELLO", Mpi::shimpi().compile(HELLO))
        .dir(scratch.path())
        .timeout(120)
        .on(&lab)
        .run();
    // The scheduler orders the hosts by their load.
    job.assert_success()
        .assert_says_times("exited with exit code 0", 2)
        .assert_says_times("of 4 on node1", 4)
        .assert_says_times("of 4 on node2", 4)
        .assert_says(": ranks 2-3, started through qrsh")
        .assert_says(": ranks 2-3, started through ssh")
        .assert_says("tight input")
        .assert_says("loose input");
}
