//! Jobs under a real Slurm, which `scripts/slurmlab` starts on the test hosts.

use crate::mpirun::{HELLO, executable};
use crate::support::{
    Finished, Lab, Level, Missing, Mpi, Run, Scratch, repository, root, staged, tool,
};

/// Each step prints its name, and then its output.
const JOB: &str = r#"#!/bin/sh
#SBATCH --nodes=2 --ntasks-per-node=2 --cpus-per-task=2 --partition=hpc --output=job.out
step() { name=$1; shift; { "$@"; echo "status $?"; } 2>&1 | sed "s/^/$name: /"; }
step mpirun "$MPIRUN" --explain "$HELLO"
step fewer "$MPIRUN" -ppn 1 "$HELLO"
step copy "$MPIRUN" --copy "$HELLO"
step failure "$MPIRUN" sh -c '[ $PMI_RANK = 3 ] && exit 9; exec sleep 100'
step tasks "$MPIRUN" -H node2 -n 1 sh -c 'echo $SLURM_NTASKS on $SLURMD_NODENAME'
step pmi2 srun --mpi=pmi2 "$HELLO"
step plain srun --mpi=none "$HELLO"
head -c 1000000 "$MPIRUN" >sent
"$MPIRUN" -H node2 -n 1 cat <sent >received
step bytes cmp sent received
"#;

#[test]
fn a_batch_job_takes_its_hosts_from_the_allocation() {
    require!(Level::Ci.reached());
    require!(root());
    require!(tool("slurmctld").and(tool("slurmd")).and(tool("munged")));
    let lab = require!(Lab::start("plain", 2));
    let scratch = Scratch::create();
    scratch.write("job.sh", JOB);
    let job = Run::new(repository("scripts/slurmlab"))
        .args(["sh", "-c", "sbatch --wait job.sh && cat job.out"])
        .env("MPIRUN", staged("bin/mpirun"))
        .env("HELLO", Mpi::shimpi().compile(HELLO))
        .dir(scratch.path())
        .timeout(120)
        .on(&lab)
        .run();
    for text in [
        "node1: ranks 0-1, started through srun",
        "node2: ranks 2-3, started through srun",
        "mpirun: Hello from rank 1 of 4 on node1",
        "mpirun: Hello from rank 3 of 4 on node2",
        "mpirun: status 0",
        "fewer: Hello from rank 1 of 2 on node2",
        "copy: Hello from rank 3 of 4 on node2",
        "failure: mpirun: rank 3 on node2 exited with status 9\nfailure: status 9",
        "tasks: 4 on node2",
        "pmi2: Hello from rank 3 of 4 on node2",
        "pmi2: status 0",
        "use srun --mpi=pmi2",
        "bytes: status 0",
    ] {
        job.assert_success().assert_says(text);
    }
}

/// Prints a rank's host, GPUs and number of processors.
const SHOW: &str = "#!/bin/sh\necho $(hostname) ${CUDA_VISIBLE_DEVICES:-none} $(nproc)\n";

/// Runs `script` on a cluster of `hosts`, where `show NAME COMMAND...` prints the sorted lines of a
/// command on one line.
pub fn on_slurm(
    hosts: usize,
    variables: &[(&str, &str)],
    script: &str,
) -> Result<Finished, Missing> {
    Level::Ci.reached()?;
    root()?;
    tool("script")?;
    tool("slurmctld").and(tool("slurmd")).and(tool("munged"))?;
    let (lab, scratch) = (Lab::start("plain", hosts)?, Scratch::create());
    executable(&scratch, "show", SHOW);
    let prelude = r#"PATH=$BIN:$PATH; show() { name=$1; shift; echo "$name:" $("$@" 2>&1 | LC_ALL=C sort | sed 's/$/;/'); }"#;
    let job = Run::new(repository("scripts/slurmlab"))
        .args(["sh", "-c", &format!("{prelude}\n{script}")])
        .env("NETLAB_HOSTS", hosts.to_string())
        .env("BIN", staged("bin"))
        .env("HELLO", Mpi::shimpi().compile(HELLO));
    let job = variables
        .iter()
        .fold(job, |job, (name, value)| job.env(name, value));
    Ok(job.dir(scratch.path()).timeout(120).on(&lab).run())
}

#[test]
fn ranks_see_all_that_the_job_has_on_their_node() {
    let script = r#"
gpus() { salloc -Q "$@" sh -c 'mpirun ./show; mpirun -H node2 -n 1 ./show' | cut -d' ' -f1,2 | uniq; }
show total gpus -N2 --gpus=8
show per-task gpus -N2 --ntasks-per-node=2 --gpus-per-task=1
show per-gpu gpus -N2 -n8 --ntasks-per-gpu=1
show per-node gpus -N2 --gres=gpu:3
show exact env SLURM_EXACT=1 SLURM_LABELIO=1 SRUN_CPUS_PER_TASK=9 salloc -Q -N2 -n2 mpirun hostname
show parts salloc -Q -w node1 -n1 : -w node[2-3] --ntasks-per-node=2 mpirun hostname
show ports salloc -Q -N4 mpirun hostname
sbatch -Q --wait -N2 --gres=gpu:2 -o chosen --wrap 'CUDA_VISIBLE_DEVICES=1 mpirun ./show'
show chosen cut -d' ' -f1,2 chosen
"#;
    let settings = [("SLURMLAB_SETTINGS", "SrunPortRange=61001-61008")];
    let job = require!(on_slurm(4, &settings, script));
    let gpus = |name: &str| {
        let line = job.stdout.lines().find_map(|line| line.strip_prefix(name));
        let mut seen: Vec<_> = line
            .unwrap_or_default()
            .split_terminator(';')
            .map(str::trim)
            .collect();
        seen.dedup();
        seen.join("; ")
    };
    for (name, expected) in [
        ("total:", "node1 0,1,2,3; node2 0,1,2,3"),
        ("per-task:", "node1 0,1; node2 0,1"),
        ("per-gpu:", "node1 0,1,2,3; node2 0,1,2,3"),
        ("per-node:", "node1 0,1,2; node2 0,1,2"),
        ("chosen:", "node1 1; node2 0,1"),
    ] {
        assert_eq!(gpus(name), expected, "{job}");
    }
    job.assert_says("exact: node1; node2;\n")
        .assert_says("parts: node1; node2; node2; node3; node3;\n")
        .assert_says("ports: node1; node2; node3; node4;\n");
}

#[test]
fn the_first_nodes_ranks_are_in_the_step_too() {
    let script = r#"
cat >job.sh <<'JOB'
#!/bin/sh
mpirun sh -c 'trap "echo USR1 on $(hostname); exit 0" USR1; : >ready$PMI_RANK; while :; do sleep 1 & wait; done' &
until [ -e ready0 -a -e ready1 ]; do sleep 0.1; done
scancel -s USR1 $SLURM_JOB_ID; wait $!; echo status $?
JOB
sbatch -Q --wait -N2 -o signalled job.sh; show signal cat signalled
echo 'mpirun ./show >seen; exit' >keys
script -qec 'srun -N2 --ntasks-per-node=2 --gpus-per-task=1 --pty bash --norc' /dev/null <keys >/dev/null
show gpus cut -d' ' -f1,2 seen
echo '$HELLO >typed; mpirun --bind-to none ./show >ranks; ./show >shell; exit' >keys
for mpi in none pmi2; do
    script -qec "srun --mpi=$mpi --cpu-bind=threads -N1 -n2 --pty bash --norc" /dev/null <keys >/dev/null
    show $mpi cat typed ranks shell; rm typed ranks shell
done
"#;
    let has_two = shimpi_os::usable_cores() >= 2;
    require!(
        has_two
            .then_some(())
            .ok_or(Missing("two processors".into()))
    );
    let settings = [
        ("SLURMLAB_SETTINGS", "TaskPlugin=task/affinity"),
        ("SLURMLAB_CPUS", "2"),
    ];
    let job = require!(on_slurm(2, &settings, script));
    job.assert_says("signal: USR1 on node1; USR1 on node2; status 0;");
    job.assert_says("gpus: node1 0,1; node1 0,1; node2 0,1; node2 0,1;");
    let seen = ": Hello from rank 0 of 1 on node1; node1 none 1; node1 none 2; node1 none 2;\n";
    job.assert_says_times(seen, 2);
}
