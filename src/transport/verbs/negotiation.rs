//! How two ranks agree, over their TCP connection, on RDMA paths or on doing without.
//!
//! Both run the same steps, and after each they tell each other how it went. So they give up a path
//! together, and end with the same result and the same reasons.

#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::net::TcpStream;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shimpi_proto::codec;

use super::credits::base_window;
use super::limits::PathLimits;
use super::ports::{self, PathEnd, Port};
use super::queue_pair::QpInfo;
use super::{Connection, Devices};
use crate::pmi::Job;
use crate::sys::stopwatch::Stopwatch;
use crate::transport::tcp::socket;

/// A device reports a lost probe sooner, after its retries. This limit is for one that stays silent.
const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
/// A further rail is not worth that wait. But a device in software needs a core to answer.
const RAIL_PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// A path that works usually answers within a millisecond. So this is all that any path gets once the
/// job has waited for one lost probe, and all that a further rail gets once a path has failed.
const SHORT_PROBE_TIMEOUT: Duration = Duration::from_millis(200);
/// After this many paths have failed, the rest are not probed.
const MOST_FAILURES: usize = 4;
/// No host's list of ports comes near this.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// A packet sequence number has 24 bits.
const PSN_MASK: u32 = (1 << 24) - 1;

pub struct Negotiated {
    /// One for each rail, in the same order at both ends.
    pub connections: Vec<Connection>,
    /// Why RDMA, or another pair of ports, is not used. The most telling reason comes first.
    pub passed_over: Vec<String>,
    /// There is no connection, though a port is active and the user has not ruled RDMA out.
    pub is_fallback: bool,
}

/// The first message: what one side has.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct PortList {
    allowed: bool,
    active: Vec<Port>,
    passed_over: Vec<String>,
    is_missed: bool,
}

/// Poll it whenever the socket is ready and, if there is an active port, several times a second.
pub async fn negotiate(
    devices: &Devices,
    job: &Job,
    peer: usize,
    socket: &TcpStream,
) -> io::Result<Negotiated> {
    let negotiation = Negotiation {
        devices,
        job,
        peer,
        socket,
    };
    let ours = PortList {
        allowed: devices.ports.is_some(),
        active: devices
            .ports
            .as_ref()
            .map(|ports| ports.active.clone())
            .unwrap_or_default(),
        passed_over: devices.passed_over(),
        is_missed: devices.ports.as_ref().is_some_and(|ports| ports.is_missed),
    };
    let theirs = exchange(socket, &ours).await?;
    let mut sides = [(job.rank, &ours), (peer, &theirs)];
    sides.sort_by_key(|side| side.0);
    let paths = ports::paths(&sides[0].1.active, &sides[1].1.active);

    let (mut connections, mut passed_over) = (Vec::new(), Vec::new());
    if paths.is_empty() && !ours.active.is_empty() && !theirs.active.is_empty() {
        let [a, b] = sides.map(|(rank, _)| job.host_name(rank));
        passed_over.push(format!(
            "the active ports of {a} and {b} have no link layer, kind of address and partition in common"
        ));
    }
    let mut rails: Vec<[PathEnd; 2]> = Vec::new();
    for mut ends in paths {
        ends.rotate_left(usize::from(peer < job.rank));
        // A slower rail would hold up its share of each long message.
        let rate = |[a, b]: &[PathEnd; 2]| a.port.megabits.min(b.port.megabits);
        let rules_out = |rail: &[PathEnd; 2]| {
            rate(rail) != rate(&ends) || (0..2).any(|end| rail[end].port == ends[end].port)
        };
        if passed_over.len() == MOST_FAILURES || rails.iter().any(rules_out) {
            continue;
        }
        match negotiation.try_path(ends, rails.is_empty()).await? {
            Ok(connection) => {
                connections.push(connection);
                rails.push(ends);
            }
            Err(reason) => passed_over.push(reason),
        }
    }
    // A side with no active port explains a fallback best, so its reasons come first.
    sides.sort_by_key(|side| (!side.1.active.is_empty(), !side.1.is_missed));
    for (rank, side) in sides {
        let here = |reason| format!("on {}, {reason}", job.host_name(rank));
        let fresh: Vec<_> = side
            .passed_over
            .iter()
            .map(here)
            .filter(|line| !passed_over.contains(line))
            .collect();
        passed_over.extend(fresh);
    }
    let is_expected = (sides.iter()).any(|(_, side)| !side.active.is_empty() || side.is_missed);
    let is_fallback = connections.is_empty() && is_expected && ours.allowed && theirs.allowed;
    Ok(Negotiated {
        connections,
        passed_over,
        is_fallback,
    })
}

struct Negotiation<'a> {
    devices: &'a Devices,
    job: &'a Job,
    peer: usize,
    socket: &'a TcpStream,
}

impl Negotiation<'_> {
    /// Connects our end of a path to theirs, and sends a probe each way. The outer error is the
    /// socket's, and the inner one the path's.
    async fn try_path(
        &self,
        [ours, theirs]: [PathEnd<'_>; 2],
        is_first: bool,
    ) -> io::Result<Result<Connection, String>> {
        let (here, there) = (
            self.job.host_name(self.job.rank),
            self.job.host_name(self.peer),
        );
        let path = format!("{ours} on {here} to {theirs} on {there}");
        let unusable = |reason| format!("on {here}, {} cannot be used: {reason}", ours.port);
        let unreachable = |reason| format!("nothing gets from {path} ({reason})");

        let failed = self.devices.failed_paths.lock().get(&path).cloned();
        let opened = failed.map_or_else(|| self.open(ours.port, &path).map_err(unusable), Err);
        let (mut connection, local) = match self.agree(opened).await? {
            Ok(opened) => opened,
            Err(reason) => return Ok(Err(reason)),
        };
        let remote = exchange(self.socket, &local).await?;
        (connection.remote_device, connection.credits) =
            (theirs.port.device_index.into(), remote.credits);
        connection.megabits = connection.megabits.min(theirs.port.megabits);
        let ends = ((&ours, local), (&theirs, remote));
        let connected = connection.pair.connect(ends.0, ends.1, &self.devices.site);
        let connected = connected.map(|limits| connection.limits = limits);
        let mut outcome = self.agree(connected.map_err(unreachable)).await?;
        if outcome.is_ok() {
            let probed = self.probe(&connection, is_first).await?;
            outcome = self.agree(probed.map_err(unreachable)).await?;
            (self.devices.is_in_doubt).fetch_or(outcome.is_err() && is_first, Relaxed);
        }
        if let Err(reason) = &outcome {
            let mut failed_paths = self.devices.failed_paths.lock();
            failed_paths.insert(path, reason.clone());
        }
        connection.path += &format!(", MTU {}", connection.limits.mtu_bytes());
        Ok(outcome.map(|()| connection))
    }

    fn open(&self, port: &Port, path: &str) -> Result<(Connection, QpInfo), String> {
        let queues = self.devices.open(port)?;
        let limits = PathLimits::of(
            &queues.device.active_port(port.number)?,
            &queues.device.limits,
        );
        let credits = base_window(queues.depth());
        let connection = Connection::new(queues, port, path.into())?;
        let random = shimpi_os::random().map_err(|cause| cause.to_string())?;
        let info = QpInfo {
            number: connection.pair.number(),
            psn: u32::from_ne_bytes(random) & PSN_MASK,
            limits,
            credits,
        };
        Ok((connection, info))
    }

    async fn probe(
        &self,
        connection: &Connection,
        is_first: bool,
    ) -> io::Result<Result<(), String>> {
        let (queues, number) = (&connection.queues, connection.pair.number());
        poll_fn(|_| match queues.admit_probe(number) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
        let posted = connection.send_probe();
        // The time-out starts once both probes are posted, since the peer may be stopped.
        exchange(self.socket, &()).await?;
        let mut stopwatch = Stopwatch::start();
        let wait = poll_fn(|_| {
            let limit = match is_first {
                _ if self.devices.is_in_doubt.load(Relaxed) => SHORT_PROBE_TIMEOUT,
                true => PROBE_TIMEOUT,
                false if self.devices.failed_paths.lock().is_empty() => RAIL_PROBE_TIMEOUT,
                false => SHORT_PROBE_TIMEOUT,
            };
            let is_late = stopwatch.elapsed() > limit;
            match posted
                .clone()
                .and_then(|()| queues.has_passed_probes(number))
            {
                Ok(false) if is_late => Poll::Ready(Err("no answer".into())),
                Ok(false) => Poll::Pending,
                outcome => Poll::Ready(outcome.map(drop)),
            }
        });
        Ok(wait.await)
    }

    /// Our outcome if the peer's is good too. Of two failures, the lower rank's stands for both.
    async fn agree<T>(&self, ours: Result<T, String>) -> io::Result<Result<T, String>> {
        let failure = ours.as_ref().err().cloned();
        Ok(match exchange(self.socket, &failure).await? {
            Some(theirs) if failure.is_none() || self.peer < self.job.rank => Err(theirs),
            _ => ours,
        })
    }
}

/// Sends one message, and receives the peer's of the same step.
async fn exchange<T: Serialize + DeserializeOwned>(socket: &TcpStream, ours: &T) -> io::Result<T> {
    let frame = codec::frame(ours);
    transfer(frame.len(), |done| {
        socket::write(socket, &[IoSlice::new(&frame[done..])])
    })
    .await?;
    receive(|bytes| socket::read(socket, &mut [], bytes)).await
}

/// Reads one message and no byte past it, since the stream's own frames may follow.
async fn receive<T: DeserializeOwned>(
    mut read: impl FnMut(&mut [u8]) -> io::Result<usize>,
) -> io::Result<T> {
    let mut received = Vec::new();
    loop {
        if let Some(message) = codec::unframe(&mut &received[..])? {
            return Ok(message);
        }
        let (start, missing) = (received.len(), codec::missing(&received));
        if missing > MAX_MESSAGE_BYTES {
            return Err(ErrorKind::InvalidData.into());
        }
        received.resize(start + missing, 0);
        transfer(missing, |done| read(&mut received[start + done..])).await?;
    }
}

/// Repeats `step`, which gives 0 when it must wait, until it has moved `total` bytes.
async fn transfer(
    total: usize,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    poll_fn(|_| {
        while done < total {
            match step(done)? {
                0 => return Poll::Pending,
                count => done += count,
            }
        }
        Poll::Ready(Ok(()))
    })
    .await
}
