//! The service thread: it keeps the network going while the program computes.
//!
//! It makes and accepts connections, writes out backlog that the program left behind, and notices
//! lost hosts. RDMA is the engine's work, so for that it has the engine poll. It sleeps when there is
//! nothing to do. All its
//! time-outs run on one [`Stopwatch`], so none counts time for which the process was stopped.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::epoll::EventFlags;

use super::shared::{Notice, Shared};
use super::wireup::WireUp;
use crate::sys::{poller::Poller, stopwatch::Stopwatch};
use crate::transport::Failure;
use crate::transport::tcp::{ConnectionId, Purpose, socket};

/// How often hosts and RDMA ports are checked. The verbs transport counts on this pace.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(2);
/// The longest that a coalesced send waits if the program makes no further call.
const TICK: Duration = Duration::from_millis(1);
/// Ticks slow down to this while a peer takes nothing.
const SLOWEST_TICK: Duration = Duration::from_millis(16);
/// Ticks go on for this long after the last backlog, so that the next sends need not wake us.
const LINGER: Duration = Duration::from_millis(50);

// The poller's tokens.
const WAKE_UP: u64 = 0;
const MANAGER: u64 = 1;
const OVERLAY: u64 = 2;
const NEGOTIATIONS: u64 = 3;
const IDLE_SOCKETS: u64 = 4;

fn out_of_order(cause: io::Error) -> Box<Failure> {
    let hint = match cause.raw_os_error() {
        Some(libc::EMFILE) => "; see `ulimit -n`",
        _ => "",
    };
    let cause = socket::describe(&cause);
    Failure::own(format!("cannot keep up connections: {cause}{hint}"))
}

pub struct Service {
    shared: Arc<Shared>,
    poller: Poller,
    wire_up: WireUp,
    /// The peers whose endpoints have backlog.
    backlogged: Vec<usize>,
    /// How soon to write backlog again.
    tick: Option<Duration>,
    last_backlog: Duration,
    /// Since when the engine has had notices that it has not taken.
    noticed: Option<Duration>,
}

impl Service {
    pub fn new(shared: Arc<Shared>, wire_up: WireUp) -> io::Result<Self> {
        let poller = Poller::new()?;
        poller.add(&shared.service_wake_up, WAKE_UP, EventFlags::IN)?;
        poller.add(&wire_up.manager, MANAGER, EventFlags::IN)?;
        poller.add(&wire_up.overlay, OVERLAY, EventFlags::IN)?;
        poller.add(&wire_up.negotiations, NEGOTIATIONS, EventFlags::IN)?;
        poller.add(&shared.idle_sockets, IDLE_SOCKETS, EventFlags::IN)?;
        Ok(Self {
            shared,
            poller,
            wire_up,
            backlogged: Vec::new(),
            tick: None,
            last_backlog: Duration::ZERO,
            noticed: None,
        })
    }

    pub fn run(mut self) {
        if let Err(failure) = self.serve() {
            match self.shared.upcalls.get() {
                Some(upcalls) => (upcalls.on_failure)(*failure),
                None => self.shared.fail(failure),
            }
        }
    }

    fn serve(&mut self) -> Result<(), Box<Failure>> {
        let mut stopwatch = Stopwatch::start();
        self.wire_up.connect_leaders(stopwatch.elapsed());
        let can_break =
            self.shared.job.host_names.len() > 1 || self.shared.devices.has_active_port();
        let mut next_check = can_break.then_some(LIVENESS_INTERVAL);
        loop {
            let deadline = self
                .wire_up
                .manager
                .deadline()
                .into_iter()
                .chain(next_check)
                .min();
            let limit = deadline.map(|deadline| {
                deadline
                    .saturating_sub(stopwatch.elapsed())
                    .min(Stopwatch::LONGEST_SLEEP)
            });
            let reminder = self.remind_engine(stopwatch.elapsed());
            let limits = [limit, self.tick, self.wire_up.negotiations.tick(), reminder];
            let ready = self.poller.wait(limits.into_iter().flatten().min());
            let now = stopwatch.elapsed();
            if ready.contains(&WAKE_UP) {
                self.shared.service_wake_up.drain();
            }
            self.shared.check()?;
            if !self.take_commands(now) {
                return Ok(());
            }
            let wire_up = &mut self.wire_up;
            if ready.contains(&OVERLAY) {
                wire_up.run_overlay(now);
            }
            if ready.contains(&MANAGER) || wire_up.manager.deadline().is_some_and(|due| now >= due)
            {
                wire_up.run_manager(now).map_err(out_of_order)?;
            }
            if ready.contains(&NEGOTIATIONS) || wire_up.negotiations.tick().is_some() {
                wire_up.run_negotiations(now);
            }
            if ready.contains(&IDLE_SOCKETS) {
                for peer in self.shared.idle_sockets.ready() {
                    self.shared.notify(Notice::Readable(peer as usize));
                }
            }
            self.write_backlog(now);
            if next_check.is_some_and(|due| now >= due) {
                self.wire_up.check_liveness(now);
                next_check = Some(now + LIVENESS_INTERVAL);
            }
        }
    }

    /// Has the engine poll if the program leaves its notices for a tick. Says how soon to look again.
    fn remind_engine(&mut self, now: Duration) -> Option<Duration> {
        if !(self.shared.has_notices() && self.shared.devices.has_active_port()) {
            self.noticed = None;
            return None;
        }
        let waited = now - *self.noticed.get_or_insert(now);
        if let Some(upcalls) = self.shared.upcalls.get().filter(|_| waited >= TICK) {
            (upcalls.poll)();
        }
        Some(waited.clamp(TICK, SLOWEST_TICK))
    }

    /// Returns false when it is time to stop.
    fn take_commands(&mut self, now: Duration) -> bool {
        let mut commands = self.shared.commands.lock();
        if !commands.backlogged.is_empty() {
            self.backlogged.append(&mut commands.backlogged);
            (self.tick, self.last_backlog) = (Some(TICK), now);
        } else if self.backlogged.is_empty() && now - self.last_backlog > LINGER {
            self.tick = None;
        }
        commands.is_ticking = self.tick == Some(TICK);
        let (connects, stop) = (std::mem::take(&mut commands.connects), commands.stop);
        let repairs = std::mem::take(&mut commands.repairs);
        drop(commands);
        for (peer, repair, is_done) in repairs {
            self.wire_up.request_repair(peer, repair, is_done, now);
        }
        for (peer, card) in connects {
            let purpose = Purpose::Data;
            self.wire_up
                .connect(ConnectionId { peer, purpose }, &card, now);
        }
        !stop
    }

    fn write_backlog(&mut self, now: Duration) {
        if self.backlogged.is_empty() {
            return;
        }
        let mut moved = false;
        self.backlogged.retain(|&peer| {
            let mut writer = self.shared.endpoints[peer].writer();
            let before = writer.unwritten();
            if let Err(cause) = writer.flush() {
                self.shared.connection_failed(peer, &cause);
                return false;
            }
            moved |= writer.unwritten() < before;
            !writer.is_settled()
        });
        self.last_backlog = now;
        let stuck = !moved && !self.backlogged.is_empty();
        let mut commands = self.shared.commands.lock();
        if commands.backlogged.is_empty() {
            let next = |tick: Duration| {
                if stuck {
                    SLOWEST_TICK.min(2 * tick)
                } else {
                    TICK
                }
            };
            self.tick = self.tick.map(next);
            commands.is_ticking = self.tick == Some(TICK);
        }
    }
}
