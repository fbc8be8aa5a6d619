//! What is measured on shimpi alone: its ABIs against the bare floor, its use of the machine, and
//! how both grow.

use crate::contender::{Contender, OPTIMISED, measure, with_stopwatch};
use crate::race::median;
use crate::report::{figure, print_grid};
use crate::support::{Mpi, Peer, Run};

fn one_case(library: &Contender, ranks: usize, seconds: &str, case: &str) -> Result<f64, String> {
    measure(library.on_one_host(ranks).args([seconds, case]), case)
}

pub fn abis_and_floor(ours: &Contender, rounds: usize) -> Result<(), String> {
    let mut standard = ours.clone();
    standard.name = "standard ABI";
    let mut abis = vec![standard];
    for (name, compilers) in [
        ("MPICH ABI", [Peer::Mpich, Peer::DebianMpich]),
        ("Open MPI ABI", [Peer::OpenMpi, Peer::DebianOpenMpi]),
    ] {
        match compilers.into_iter().find_map(|peer| peer.find().ok()) {
            Some(compiler) => abis.push(Contender::swapped(name, &compiler)),
            None => eprintln!("leaving out the {name}: it needs that peer's mpicc"),
        }
    }

    let bare = Mpi::shimpi().compile_with("benches/cache_line.c", OPTIMISED);
    let mut floors = Vec::new();
    let mut latencies = vec![Vec::new(); abis.len()];
    // These runs are short, and the differences small.
    for _ in 0..3 * rounds {
        floors.push(measure(Run::new(&bare), "cache-line")?);
        for (abi, samples) in abis.iter().zip(&mut latencies) {
            samples.push(one_case(abi, 2, "0.05", "pingpong:8")?);
        }
    }

    let floor = median(&floors).expect("a round");
    let line = |name: &str, samples: &[f64]| {
        let time = median(samples).expect("a round");
        vec![name.into(), figure(time), figure(time / floor)]
    };
    let mut rows = vec![line("a bare cache line", &floors)];
    rows.extend(
        abis.iter()
            .zip(&latencies)
            .map(|(abi, samples)| line(abi.name, samples)),
    );
    let header = ["path", "microseconds", "over the bare line"];
    print_grid("8 B one way through shared memory", &header, &rows);
    Ok(())
}

pub fn resources(ours: &Contender) -> Result<(), String> {
    let mut rows = Vec::new();
    for (what, case) in [
        ("a rank that waits 10 s, percent of a core", "idle:10"),
        (
            "a million waiting 4-byte messages, MiB over both ranks",
            "flood:1000000",
        ),
    ] {
        rows.push(vec![what.into(), figure(one_case(ours, 2, "1", case)?)]);
    }
    print_grid("Resources", &["case", "shimpi"], &rows);
    Ok(())
}

pub fn growth(ours: &Contender) -> Result<(), String> {
    let mut rows = Vec::new();
    for ranks in [2, 16, 64, 256] {
        let start = || measure(with_stopwatch(ours.on_one_host(ranks)), "elapsed");
        let starts = [start()?, start()?, start()?];
        rows.push(vec![
            ranks.to_string(),
            figure(median(&starts).expect("three runs")),
            figure(one_case(ours, ranks, "1", "total:8")?),
            figure(one_case(ours, ranks, "1", "share:8")?),
            // Long batches, so that the idle ranks are asleep for nearly all of each.
            figure(one_case(ours, ranks, "2", "pingpong:8")?),
        ]);
    }
    let header = [
        "ranks",
        "start and end, ms",
        "memory in all, MiB",
        "largest share, MiB",
        "8 B between two, us",
    ];
    print_grid("Growth with the ranks on one host", &header, &rows);

    rows.clear();
    for depth in [10_000, 100_000, 1_000_000] {
        let time = |case| one_case(ours, 2, "0.5", &format!("{case}:{depth}")).map(figure);
        rows.push(vec![depth.to_string(), time("reverse")?, time("posted")?]);
    }
    let header = ["depth", "waiting messages", "posted receives"];
    print_grid(
        "Growth with the queues (microseconds per message)",
        &header,
        &rows,
    );
    Ok(())
}
