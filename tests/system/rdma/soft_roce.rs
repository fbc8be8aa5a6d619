//! RDMA over Soft-RoCE, between the two virtual machines of `scripts/rdma-vm`.
//!
//! Booting takes long, so all cases share one pair of machines, in order. `RDMA_CASES=flood,fork`
//! keeps the cases whose names contain one of those words.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs};

use super::FALLBACK;
use crate::soak;
use crate::support::{
    Finished, Level, Missing, Mpi, Run, Running, Scratch, files_in, repository, staged, tool,
};

/// Runs on host0: takes scripts from the shared directory, and leaves their results there.
const SERVE: &str = "echo host0 is up; while :; do until [ -e job ]; do sleep 0.1; done; mv job now; \
    timeout $0 bash now >out 2>err </dev/null; echo $? >result; mv result status; done";
/// Runs here: hands over one script, and ends as it did.
const RELAY: &str = "printf '%s\\n' \"$0\" >next && mv next job; until [ -e status ]; do sleep 0.05; done; \
    cat out; cat err >&2; read -r status <status; rm status; exit $status";

/// The time limit of one script, in addition to the length of a soak test.
const SCRIPT_SECONDS: u64 = 280;

/// Takes away root's right to lock any amount of memory.
const UNPRIVILEGED: &str = "setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock";
/// Undoes what a case broke, even if it failed.
const REPAIR: &str = "nft flush ruleset && ip link set eth0 up";

struct Machines {
    _qemu: Running,
    shared: Scratch,
    program: PathBuf,
}

impl Machines {
    fn boot() -> Result<Self, Missing> {
        for name in [
            "qemu-system-x86_64",
            "busybox",
            "cpio",
            "modprobe",
            "rdma",
            "nft",
        ] {
            tool(name)?;
        }
        let shared = Scratch::create();
        let qemu = Run::new(repository("scripts/rdma-vm"))
            .args(["--hosts", "2", "--", "bash", "-c", SERVE])
            .arg((SCRIPT_SECONDS + soak::seconds()).to_string())
            .env("RDMA_VM_CPUS", "1")
            .env("RDMA_VM_TIMEOUT", "3600")
            .env("TMPDIR", shared.path())
            .dir(shared.path())
            .timeout(400)
            .spawn();
        let program = super::scenarios();
        qemu.wait_for("host0 is up");
        Ok(Self {
            _qemu: qemu,
            shared,
            program,
        })
    }

    /// Runs a script on host0, where `$MPIRUN` and `$PROGRAM` are set.
    fn run(&self, script: &str) -> Finished {
        let (mpirun, program) = (staged("bin/mpirun"), &self.program);
        let script = format!("cd /tmp; MPIRUN={mpirun:?} PROGRAM={program:?}; {script}");
        Run::new("sh")
            .args(["-c", RELAY, &script])
            .dir(self.shared.path())
            .timeout(SCRIPT_SECONDS + soak::seconds() + 20)
            .run()
    }

    fn on_host1(&self, command: &str) {
        self.run(&format!("ssh host1 '{command} && echo done'"))
            .assert_says("done");
    }

    /// A job with a rank on each host, under a command such as `env`.
    fn across(&self, under: &str, words: &str) -> Finished {
        self.run(&format!("{under} $MPIRUN -H host0,host1 {words}"))
    }

    /// Runs a script, and gives the growth of one of host0's RDMA counters.
    fn counting<const N: usize>(&self, counters: [&str; N], script: &str) -> (Finished, [u64; N]) {
        self.counting_on("rxe0", counters, script)
    }

    fn counting_on<const N: usize>(
        &self,
        device: &str,
        counters: [&str; N],
        script: &str,
    ) -> (Finished, [u64; N]) {
        let show = format!("rdma statistic show link {device}/1");
        let job = self.run(&format!("{show}; {script} && {show}"));
        job.assert_success();
        let words: Vec<_> = job.stdout.split_whitespace().collect();
        let growth = counters.map(|counter| {
            let pairs = words.windows(2).filter(|pair| pair[0] == counter);
            let values: Vec<u64> = pairs.map(|pair| pair[1].parse().unwrap()).collect();
            values[1] - values[0]
        });
        (job, growth)
    }

    /// Four ranks fall back to TCP with one line that gives `reason`, or refuse to with the same.
    fn falls_back(&self, under: &str, reason: &str) {
        let job = self.across(under, "--explain -ppn 2 $PROGRAM");
        job.assert_success()
            .assert_says("passed on 4 ranks")
            .assert_says("host0 to host1: tcp");
        job.assert_says_times(FALLBACK, 1)
            .assert_says("passed over rdma: ");
        let line = job.stderr.lines().find(|line| line.starts_with(FALLBACK));
        assert!(line.unwrap().contains(reason), "{job}");

        let job = self.across(&format!("SHIMPI_TRANSPORTS=rdma {under}"), "$PROGRAM");
        job.assert_failure()
            .assert_says_times("SHIMPI_TRANSPORTS leaves out tcp", 1);
        job.assert_says(reason.rsplit(", ").next().unwrap());
    }

    /// With no active port anywhere, only `--explain` and a demand for RDMA bring up `reason`.
    fn stays_silent(&self, reason: &str) {
        let job = self.across("", "--explain $PROGRAM");
        job.assert_success()
            .assert_says("host0 to host1: tcp")
            .assert_says(reason);
        job.assert_says_times("RDMA:", 0);
        let job = self.across("SHIMPI_TRANSPORTS=rdma", "$PROGRAM");
        job.assert_failure()
            .assert_says("leaves out tcp")
            .assert_says(reason);
    }

    /// Runs a job that breaks its own network, and checks that it then ends in time.
    fn sabotaged(&self, script: &str) -> Finished {
        let job = self.run(&format!(
            "rm -f broken; {script}; status=$?; \
            echo seconds $(($(date +%s) - $(date -r broken +%s))); exit $status"
        ));
        job.assert_failure()
            .assert_says("sabotaged")
            .assert_says_times("lost RDMA contact", 1);
        let seconds = job.stdout.split_whitespace().last().unwrap().parse::<u32>();
        assert!(seconds.unwrap() < 30, "{job}");
        job
    }
}

fn a_command_line_for_ucx_gets_shared_memory_and_rdma(vm: &Machines) {
    let job = vm.run(
        "printf 'host0 slots=2\\nhost1 slots=2\\n' >host; cp $PROGRAM prog; ssh host1 cp $PROGRAM /tmp/prog; \
         $MPIRUN --explain -np 4 --mca pml ucx --hostfile host ./prog",
    );
    job.assert_success()
        .assert_says("passed on 4 ranks")
        .assert_says_times(": tcp", 0);
    job.assert_says("within host0: shm")
        .assert_says("within host1: shm");
    job.assert_says(
        "host0 to host1: rdma, rxe0:1 (GID 1, 10.78.0.1) on host0 to rxe0:1 (GID 1, 10.78.0.2)",
    );
}

fn long_messages_are_read_in_place(vm: &Machines) {
    let script = "$MPIRUN -H host0,host1 $PROGRAM 64MiB";
    let (job, [packets, sends]) = vm.counting(["sent_pkts", "rdma_sends"], script);
    // Copied, the last message alone would take 8,192 sends.
    assert!(packets > (80 << 20) / 4096 && sends < 500, "{job}");
}

fn a_buffer_stays_registered_and_never_sends_stale_pages(vm: &Machines) {
    let job = vm.across(
        "END_MAIN_THREAD=1",
        "$PROGRAM resend remap grow truncate cancel fork fork-between sleep",
    );
    assert_eq!(job.assert_success().output(), "passed on 2 ranks\n");
}

fn a_window_is_accessed_while_its_target_is_stopped(vm: &Machines) {
    let job =
        vm.run("ON_LAST='ssh host1' $MPIRUN -H host0,host1:2 $PROGRAM stopped count </dev/null");
    assert_eq!(job.assert_success().output(), "passed on 3 ranks\n");
}

fn the_doctor_compares_the_bandwidth_with_the_links_rate(vm: &Machines) {
    let job = vm.run("${MPIRUN%/*}/shimpi doctor -H host0,host1");
    job.assert_says("MB/s by rdma, ")
        .assert_says("% of the link's");
}

fn a_flood_loses_nothing(vm: &Machines) {
    let script = "$MPIRUN -H host0,host1:3 $PROGRAM flood";
    let (job, [packets]) = vm.counting(["rcvd_pkts"], script);
    assert!(packets > (3 << 20) / 4096, "{job}");
}

fn random_traffic_loses_and_reorders_nothing(vm: &Machines) {
    let program = Mpi::shimpi().compile("c_tests/soak.c");
    let soak = format!("{program:?} {} 7", soak::seconds());
    let job = vm.run(&format!(
        "SHIMPI_TRANSPORTS=rdma $MPIRUN -H host0,host1 {soak} >alone & \
         $MPIRUN --explain -H host0:2,host1:2 -n 3 {soak} : -n 1 env SHIMPI_TRANSPORTS=shm,tcp {soak} \
         && wait $! && cat alone"
    ));
    job.assert_success()
        .assert_says("passed on 4 ranks")
        .assert_says("passed on 2 ranks");
    for route in [
        "within host0: shm",
        "host0 to host1: rdma",
        "host0 to host1: tcp",
    ] {
        job.assert_says(route);
    }
    let counts = job
        .stdout
        .lines()
        .filter(|line| line.starts_with("checked"));
    for (name, count) in ["all three, 4 ranks", "RDMA, 2 ranks"].iter().zip(counts) {
        println!("{name}: {count}");
    }
}

fn completed_sends_arrive_with_no_further_call(vm: &Machines) {
    vm.across("SHIMPI_TRANSPORTS=rdma", "$PROGRAM abandon")
        .assert_status(42);
}

fn c_tests() -> Vec<PathBuf> {
    let filter = env::var("C_TESTS").unwrap_or("p2p_,coll_,window_".into());
    let is_wanted = |source: &PathBuf| {
        let name = source.file_name().unwrap().to_string_lossy();
        filter.split(',').any(|word| name.contains(word))
            && !fs::read_to_string(source).unwrap().contains("Suite: heavy")
    };
    let sources = files_in(&repository("c_tests"), "c")
        .into_iter()
        .filter(is_wanted);
    // Each takes some 5 s here, and the mock adapters run them too.
    let is_whole = Level::current() == Level::Full || env::var_os("C_TESTS").is_some();
    sources
        .step_by(if is_whole { 1 } else { 3 })
        .map(|source| Mpi::shimpi().compile(source))
        .collect()
}

fn the_c_tests_pass(vm: &Machines) {
    let rank_counts = if Level::current() == Level::Full {
        2..=4
    } else {
        2..=2
    };
    for ranks in rank_counts {
        for program in c_tests() {
            // Some of them need a directory that both hosts see.
            let directory = vm.shared.path();
            let script = format!(
                "SHIMPI_TRANSPORTS=rdma $MPIRUN -wdir {directory:?} -hosts host0,host1 -n {ranks} {program:?}"
            );
            let (job, [packets]) = vm.counting(["sent_pkts"], &script);
            job.assert_says(&format!("passed on {ranks} ranks"))
                .assert_says_times("mpirun:", 0);
            assert!(packets > 0, "{job}");
            println!(
                "{program:?} on {ranks} ranks: {packets} packets, {:.1?}",
                job.elapsed
            );
        }
    }
}

fn the_smaller_mtu_wins(vm: &Machines) {
    vm.on_host1("ip link set eth0 mtu 1500");
    let job = vm.across("", "--explain $PROGRAM");
    vm.on_host1("ip link set eth0 mtu 9000");
    job.assert_success().assert_says("MTU 1024");
}

fn no_library(vm: &Machines) {
    let hide = "unshare --mount sh -c 'mount --bind /dev/null /usr/lib/*/libibverbs.so.1 && exec \"$@\"' sh";
    vm.falls_back(hide, "libibverbs cannot be loaded");
}

fn a_low_limit_on_locked_memory(vm: &Machines) {
    vm.falls_back(
        &format!("prlimit --memlock=65536 {UNPRIVILEGED}"),
        "raise `ulimit -l`",
    );
    // With room for the queues but not for the message, it goes in parts.
    let job = vm.across(
        &format!("SHIMPI_TRANSPORTS=rdma prlimit --memlock=3000000 {UNPRIVILEGED}"),
        "$PROGRAM 4MiB",
    );
    assert_eq!(job.assert_success().output(), "passed on 2 ranks\n");
    let limit = format!("SHIMPI_TRANSPORTS=rdma prlimit --memlock=8388608 {UNPRIVILEGED}");
    let job = vm.run(&format!("{limit} $MPIRUN -n 2 $PROGRAM many-buffers"));
    assert_eq!(job.assert_success().output(), "passed on 2 ranks\n");
}

const DROP_ROCE: &str =
    "nft \"table ip t { chain c { type filter hook input priority 0; udp dport 4791 drop; }; }\"";

fn ports_that_cannot_reach_each_other(vm: &Machines) {
    vm.run(DROP_ROCE).assert_success();
    vm.falls_back("", "nothing gets from rxe0:1");
}

fn a_job_goes_on_over_tcp_when_its_path_dies(vm: &Machines) {
    let job = vm.across(&format!("SABOTAGE='{DROP_ROCE}'"), "$PROGRAM survive count");
    job.assert_success()
        .assert_says_times("mpirun:", 1)
        .assert_says("going on over TCP");
}

fn two_rails_share_a_long_message_and_one_takes_over(vm: &Machines) {
    let add = |host| {
        format!(
            "ip address add 10.79.0.{host}/24 dev eth1 && ip link set eth1 mtu 9000 up && \
             rdma link add rxe1 type rxe netdev eth1"
        )
    };
    vm.run(&add(1)).assert_success();
    vm.on_host1(&add(2));
    let script = "$MPIRUN -H host0,host1 $PROGRAM 4MiB";
    let packets = ["rxe0", "rxe1"].map(|device| vm.counting_on(device, ["sent_pkts"], script).1[0]);
    let sabotage = DROP_ROCE.replace("udp", "iif eth0 udp");
    let job = vm.across(&format!("SABOTAGE='{sabotage}'"), "$PROGRAM survive count");
    vm.run("rdma link delete rxe1").assert_success();
    vm.on_host1("rdma link delete rxe1");

    println!("packets on each rail: {packets:?}");
    assert!(
        packets.iter().all(|&it| it > (2 << 20) / 4096),
        "{packets:?}"
    );
    job.assert_success()
        .assert_says_times("mpirun:", 1)
        .assert_says("going on from rxe1:1");
}

fn a_path_that_dies_ends_a_job_without_tcp(vm: &Machines) {
    let job = vm.sabotaged(&format!(
        "SHIMPI_TRANSPORTS=rdma SABOTAGE='{DROP_ROCE} && touch broken' $MPIRUN -H host0,host1 $PROGRAM break-busy"
    ));
    job.assert_says("rxe0:1 (GID 1, 10.78.0.2) on host1");
}

fn a_port_that_dies_while_idle_ends_a_job_without_tcp(vm: &Machines) {
    let job = vm.sabotaged(
        "SABOTAGE='ip link set eth0 down && touch broken' SHIMPI_TRANSPORTS=rdma $MPIRUN -n 2 $PROGRAM break-idle",
    );
    job.assert_says("rxe0:1").assert_says("has gone down");
}

/// Takes the devices apart step by step, so it comes last.
fn ports_that_are_down_or_missing(vm: &Machines) {
    vm.run("ip link add idle type dummy && rdma link add down0 type rxe netdev idle")
        .assert_success();
    let job = vm.across("", "--explain $PROGRAM");
    job.assert_success()
        .assert_says("host0 to host1: rdma, rxe0:1")
        .assert_says_times(FALLBACK, 0);
    job.assert_says("passed over rdma: on host0, down0:1 is not active but down");

    vm.on_host1("rdma link delete rxe0");
    vm.falls_back("", "on host1, there is no RDMA device");

    vm.run("rdma link delete rxe0").assert_success();
    vm.on_host1("ip link add idle type dummy && rdma link add down0 type rxe netdev idle");
    vm.stays_silent("down0:1 is not active but down");

    vm.run("rdma link delete down0").assert_success();
    vm.on_host1("rdma link delete down0");
    vm.stays_silent("there is no RDMA device");
}

macro_rules! cases {
    ($($case:ident,)*) => { &[$((stringify!($case), $case),)*] };
}

type Case = (&'static str, fn(&Machines));

const CASES: &[Case] = cases![
    a_command_line_for_ucx_gets_shared_memory_and_rdma,
    long_messages_are_read_in_place,
    a_buffer_stays_registered_and_never_sends_stale_pages,
    a_window_is_accessed_while_its_target_is_stopped,
    the_doctor_compares_the_bandwidth_with_the_links_rate,
    a_flood_loses_nothing,
    random_traffic_loses_and_reorders_nothing,
    completed_sends_arrive_with_no_further_call,
    the_c_tests_pass,
    the_smaller_mtu_wins,
    no_library,
    a_low_limit_on_locked_memory,
    ports_that_cannot_reach_each_other,
    a_job_goes_on_over_tcp_when_its_path_dies,
    two_rails_share_a_long_message_and_one_takes_over,
    a_path_that_dies_ends_a_job_without_tcp,
    a_port_that_dies_while_idle_ends_a_job_without_tcp,
    ports_that_are_down_or_missing,
];

#[test]
fn between_two_virtual_machines() {
    require!(Level::Ci.reached());
    let vm = require!(Machines::boot());
    let filter = env::var("RDMA_CASES").unwrap_or_default();
    let mut cases = CASES.to_vec();
    cases.retain(|(name, _)| filter.split(',').any(|word| name.contains(word)));
    assert!(!cases.is_empty(), "no case matches RDMA_CASES={filter}");
    let mut failed = Vec::new();
    for (name, case) in cases {
        let start = Instant::now();
        if catch_unwind(AssertUnwindSafe(|| case(&vm))).is_err() {
            failed.push(name);
        }
        vm.run(REPAIR).assert_success();
        println!("{name}: {:.1?}", start.elapsed());
    }
    assert!(failed.is_empty(), "these failed: {failed:?}");
}
