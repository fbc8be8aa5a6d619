//! Connections that are authenticated but not yet in use: their two ranks first negotiate
//! whether to use RDMA.

use std::collections::HashMap;
use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rustix::event::epoll::EventFlags;

use super::shared::Shared;
use crate::control::{self, Report};
use crate::settings::{self, Setting};
use crate::sys::poller::Poller;
use crate::transport::Failure;
use crate::transport::verbs::{self, Negotiated};

/// An RDMA probe completes without making a socket ready, so it is polled for. The interval grows
/// with the wait, from the first of these to the second.
const FASTEST_TICK: Duration = Duration::from_millis(1);
const SLOWEST_TICK: Duration = Duration::from_millis(100);

/// A TCP connection in words, for `--explain`.
pub struct TcpRoute {
    pub address: String,
    pub megabits: u32,
    pub passed_over: Vec<String>,
}

struct Negotiation {
    future: Pin<Box<dyn Future<Output = (TcpStream, io::Result<Negotiated>)> + Send>>,
    route: TcpRoute,
}

pub struct Negotiations {
    shared: Arc<Shared>,
    poller: Poller,
    /// By peer.
    open: HashMap<usize, Negotiation>,
    last_activity: Instant,
    has_advised: bool,
}

impl Negotiations {
    pub fn new(shared: Arc<Shared>) -> io::Result<Self> {
        Ok(Self {
            shared,
            poller: Poller::new()?,
            open: HashMap::new(),
            last_activity: Instant::now(),
            has_advised: false,
        })
    }

    pub fn start(&mut self, peer: usize, socket: TcpStream, route: TcpRoute) -> io::Result<()> {
        self.poller.add(
            &socket,
            peer as u64,
            EventFlags::IN | EventFlags::OUT | EventFlags::ET,
        )?;
        let shared = self.shared.clone();
        let future = Box::pin(async move {
            let outcome = verbs::negotiate(&shared.devices, &shared.job, peer, &socket).await;
            (socket, outcome)
        });
        self.open.insert(peer, Negotiation { future, route });
        self.advance(peer);
        Ok(())
    }

    /// How soon [`run`](Self::run) is due even if no socket is ready.
    pub fn tick(&self) -> Option<Duration> {
        let may_be_probing = !self.open.is_empty() && self.shared.devices.has_active_port();
        may_be_probing.then(|| (self.last_activity.elapsed() / 2).clamp(FASTEST_TICK, SLOWEST_TICK))
    }

    pub fn run(&mut self) {
        let mut peers: Vec<_> = self
            .poller
            .ready()
            .into_iter()
            .map(|token| token as usize)
            .collect();
        if !peers.is_empty() {
            self.last_activity = Instant::now();
        }
        if self.tick().is_some() {
            peers = self.open.keys().copied().collect();
        }
        peers.into_iter().for_each(|peer| self.advance(peer));
    }

    fn advance(&mut self, peer: usize) {
        let Some(mut negotiation) = self.open.remove(&peer) else {
            return;
        };
        let Poll::Ready((socket, outcome)) = negotiation
            .future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        else {
            self.open.insert(peer, negotiation);
            return;
        };
        self.poller.remove(&socket);
        match outcome {
            Ok(outcome) if outcome.connections.is_empty() && !self.shared.allows_tcp => {
                let message = super::no_rdma(&self.shared.name_of(peer), &outcome.passed_over);
                self.shared.fail(Failure::own(message));
                // Hanging up would give the peer another failure to report than this one.
                std::mem::forget(socket);
            }
            Ok(outcome) => {
                self.report(peer, &outcome, negotiation.route);
                self.shared.establish(peer, socket, outcome.connections);
            }
            Err(cause) => self.shared.connection_failed(peer, &cause),
        }
    }

    fn report(&mut self, peer: usize, outcome: &Negotiated, route: TcpRoute) {
        let job = &self.shared.job;
        // Our `mpirun` prints only the first such report. Under another launcher only rank 0 reports.
        if outcome.is_fallback
            && (control::socket().is_some() || job.rank == 0)
            && let Some(reason) = outcome.passed_over.first()
            && !std::mem::replace(&mut self.has_advised, true)
        {
            control::report(Report::Fallback {
                text: format!("using TCP instead of RDMA: {reason}"),
            });
        }
        if settings::is_on(Setting::Explain) {
            let paths = Vec::from_iter(outcome.connections.iter().map(|it| &*it.path));
            let megabits = outcome.connections.iter().map(|it| it.megabits).sum();
            let (transport, address, megabits, mut passed_over) = match paths.is_empty() {
                false => ("rdma", paths.join("; "), megabits, Vec::new()),
                true => ("tcp", route.address, route.megabits, route.passed_over),
            };
            passed_over.extend(
                outcome
                    .passed_over
                    .iter()
                    .map(|reason| format!("rdma: {reason}")),
            );
            control::report(Report::Route {
                peer,
                transport: transport.into(),
                address,
                megabits,
                passed_over,
            });
        }
    }
}

impl AsFd for Negotiations {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}
