//! The doctor's own MPI program: every pair of ranks trades a message, and rank 0 then times a
//! ping-pong with each of the others. All bytes that return are checked.
//!
//! Rank 0 prints a line for each, with the microseconds of a short message and the MB/s of a long one.

use std::time::{Duration, Instant};

use crate::cli::{Failure, Result, print};
use crate::sys::mpi::Mpi;
use shimpi_spec::{Abi, Value};

/// The sizes that measure latency and bandwidth.
const SMALL: usize = 8;
const LARGE: usize = 4 << 20;

/// How long each size is timed for, with each peer.
const TIMING_PERIOD: Duration = Duration::from_millis(50);

/// The first byte of a ping says whether another follows.
const LAST: u8 = 0;
const MORE: u8 = 1;

/// The value of a predefined handle in the standard ABI.
fn handle(name: &str) -> usize {
    let constant = shimpi_spec::constants()
        .into_iter()
        .find(|constant| constant.name == name);
    let Some(Value::Number(text)) = constant.map(|constant| constant.value(Abi::Standard)) else {
        unreachable!("{name} is a number in the standard ABI");
    };
    usize::from_str_radix(text.trim_start_matches("0x"), 16).expect("handles are hexadecimal")
}

pub fn run(ranks: usize) -> Result<i32> {
    let mpi = Mpi::init(
        Abi::Standard.sonames()[0],
        handle("MPI_COMM_WORLD"),
        handle("MPI_BYTE"),
    );
    let mpi = mpi.map_err(Failure::new)?;
    let rank = mpi.rank();
    for peer in 0..ranks {
        if peer < rank {
            echo(&mpi, peer, SMALL);
        } else if peer > rank {
            ping(&mpi, peer, SMALL, Duration::ZERO)?;
        }
    }
    if rank > 0 {
        echo(&mpi, 0, SMALL);
        echo(&mpi, 0, LARGE);
    }
    for peer in (1..ranks).filter(|_| rank == 0) {
        let latency = ping(&mpi, peer, SMALL, TIMING_PERIOD)?.as_secs_f64() * 1e6;
        let bandwidth = LARGE as f64 / ping(&mpi, peer, LARGE, TIMING_PERIOD)?.as_secs_f64() / 1e6;
        print(&format!("{latency} {bandwidth}\n"))?;
    }
    mpi.finalize();
    Ok(0)
}

/// Runs a ping-pong for `duration`, and gives the best time that `size` bytes took one way.
fn ping(mpi: &Mpi, peer: usize, size: usize, duration: Duration) -> Result<Duration> {
    let mut sent: Vec<_> = (0..size).map(|at| (at % 251) as u8).collect();
    let mut returned = vec![0; size];
    // The first round registers the buffers, so a timed ping-pong has at least one more.
    let (began, mut best) = (Instant::now(), Duration::MAX);
    loop {
        sent[0] = if began.elapsed() < duration || best == Duration::MAX && !duration.is_zero() {
            MORE
        } else {
            LAST
        };
        sent[1] = sent[1].wrapping_add(1);
        let start = Instant::now();
        mpi.send(&sent, peer);
        mpi.receive(&mut returned, peer);
        best = best.min(start.elapsed() / 2);
        if returned != sent {
            return Err(Failure::new(format!(
                "a message came back changed from rank {peer}"
            )));
        }
        if sent[0] == LAST {
            return Ok(best);
        }
    }
}

/// Returns each of a peer's pings, up to its last.
fn echo(mpi: &Mpi, peer: usize, size: usize) {
    let mut message = vec![MORE; size];
    while message[0] != LAST {
        mpi.receive(&mut message, peer);
        mpi.send(&message, peer);
    }
}
