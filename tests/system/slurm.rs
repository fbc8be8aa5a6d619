//! Jobs under a real Slurm, which `scripts/slurmlab` starts on the test hosts.

use crate::mpirun::HELLO;
use crate::support::{Lab, Level, Mpi, Run, Scratch, repository, root, staged, tool};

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
