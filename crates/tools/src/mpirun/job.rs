//! `mpirun`'s event loop: it supervises the agents from the first login to the last exit.
//!
//! Output and heartbeats have threads of their own, so signals and failures are seen while output
//! is backed up, and a slow file never makes this host look lost. Deadlines are on the [`clock`]
//! that leaves out the time for which `mpirun` was stopped.

mod spawning;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{self, Signal};
use shimpi_proto::control::{Message, Report};
use shimpi_proto::launch::{AgentCommand, AgentEvent, HEARTBEAT_INTERVAL};
use shimpi_proto::spawn::Outcome;

use super::console::Console;
use super::explain::{self, Route, Routes};
use super::login::cannot_start;
use super::options::Options;
use super::output::Writer;
use super::peers::Peers;
use super::plan::Plan;
use super::races::Journal;
use super::root_cause::RootCause;
use super::spawner::Parent;
use super::startup;
use super::stdin::Input;
use super::world::World;
use crate::cli::{Failure, Result, words};
use crate::reports::{Action, Monitor, STATUS_SIGNAL};
use crate::sys::signals::{self, FORWARDED, Signals, asks_to_end};
use crate::sys::{buffers, children, clock};
use spawning::Spawns;

/// How long Ctrl-Z waits for a full pipe to take the news that `mpirun` is about to stop.
const PAUSE_WITHIN: Duration = Duration::from_secs(2);

/// How long the last output waits for a stuck reader, once the user has asked `mpirun` to go.
const READER_TIMEOUT: Duration = Duration::from_secs(1);

/// Ctrl-C twice within this range ends ranks that ignore it. `timeout` sends a signal twice at once.
const SECOND_INTERRUPT: std::ops::Range<Duration> =
    Duration::from_millis(100)..Duration::from_secs(3);

/// The exit status of a job that Ctrl-C has ended.
const INTERRUPTED: i32 = 128 + libc::SIGINT;

struct Job<'job> {
    options: &'job Options,
    /// The first world's.
    plan: Rc<Plan>,
    /// The first, whose root cause also takes what is no world's fault, and then the spawned ones.
    worlds: Vec<World<'job>>,
    /// The program that stands in for the first world, if it has started `mpirun` and not the reverse.
    parent: Option<&'job mut Parent>,
    spawns: Spawns,
    peers: Peers,
    signals: Signals,
    console: Console,
    writer: Writer,
    input: Input,
    /// The nodes whose ranks read it.
    input_nodes: BTreeSet<usize>,
    monitor: Monitor<'job>,
    journal: &'job mut Journal,
    routes: Routes,
    notices: Vec<String>,
    told_of_fallback: bool,
    told_of_failover: bool,
    next_beat: Instant,
    last_interrupt: Option<Instant>,
    /// The first failure to write output.
    output_failure: Option<Failure>,
}

/// Runs a job and gives its exit status. With a `parent`, it runs only what that one spawns.
pub fn run<'job>(
    options: &'job Options,
    parent: Option<&'job mut Parent>,
    journal: &'job mut Journal,
) -> Result<i32> {
    // These read files of any size and speed, and start no agent. So signals keep their default
    // actions until they are done.
    let plan = Rc::new(Plan::new(options)?);
    journal.begin(plan.host_of_each_rank(), plan.program_files())?;
    let mut first = World::first(Rc::clone(&plan), options)?;
    if parent.is_some() {
        first.agents.end();
    }
    let monitor = Monitor::new(
        &options.diagnostics,
        plan.host_of_each_rank(),
        plan.program_files(),
    )?;

    let mut caught = vec![Signal::CHILD, STATUS_SIGNAL];
    let under_nohup = |&signal: &Signal| signal == Signal::HUP && signals::is_ignored(signal);
    caught.extend(FORWARDED.into_iter().filter(|signal| !under_nohup(signal)));
    let mut job = Job {
        options,
        plan: Rc::clone(&plan),
        worlds: vec![first],
        parent,
        spawns: Spawns::default(),
        peers: Peers::new(plan.tag, 0..plan.world_size()),
        console: Console::new(&options.output, &plan)?,
        writer: Writer::start().map_err(cannot_start)?,
        input: Input::new(&plan.stdin_ranks).map_err(cannot_start)?,
        input_nodes: (plan.stdin_ranks.iter().map(|&rank| plan.node_of_rank[rank])).collect(),
        signals: Signals::catch(&caught).map_err(cannot_start)?,
        monitor,
        journal,
        routes: Routes::default(),
        notices: Vec::new(),
        told_of_fallback: false,
        told_of_failover: false,
        next_beat: clock::now() + HEARTBEAT_INTERVAL,
        last_interrupt: None,
        output_failure: None,
    };
    if options.explain {
        job.console.say(&explain::placement(&plan));
    }
    if let Some(rank) = options.diagnostics.debugged {
        (job.console).say(&format!("rank {rank} is under gdb; type run to start it"));
    }
    while job.is_running() {
        job.turn()?;
    }
    let ranks = job.worlds.iter().flat_map(World::ranks);
    ranks.for_each(|rank| job.console.rank_exited(rank));
    if options.explain {
        job.console.say(&job.routes.describe(&plan));
    }
    job.conclude()
}

impl Job<'_> {
    fn is_running(&self) -> bool {
        let awaits_parent = self
            .parent
            .as_ref()
            .is_some_and(|parent| parent.may_spawn());
        awaits_parent && !self.worlds[0].is_ended()
            || self.worlds.iter().any(|world| !world.agents.are_gone())
    }

    fn root_cause(&mut self) -> &mut RootCause {
        &mut self.worlds[0].root_cause
    }

    fn broadcast(&mut self, command: &AgentCommand) {
        for world in &mut self.worlds {
            world.agents.broadcast(command);
        }
    }

    /// Sends `message` to a rank of any world, unless that world is gone.
    fn tell(&mut self, rank: usize, message: &Message) {
        match &self.parent {
            Some(parent) if rank == 0 => parent.tell(message),
            _ => (self.worlds.iter_mut())
                .filter(|world| world.ranks().contains(&rank))
                .for_each(|world| world.tell(rank, message)),
        }
    }

    fn turn(&mut self) -> Result<()> {
        self.flush_output();
        let has_room = self.console.has_room(self.writer.backlog());
        for world in &mut self.worlds {
            world.agents.begin_logins();
            if has_room {
                world.agents.acknowledge_output();
            }
        }
        let timeout = self.time_to_deadline();
        let mut own = vec![
            PollFd::new(&self.signals, PollFlags::IN),
            self.writer.interest(),
        ];
        own.extend(self.parent.as_ref().and_then(|parent| parent.interest()));
        let (input, own) = (own.len(), own.into_iter().chain(self.input.interest()));
        let agents = self.worlds.iter().map(|world| &world.agents);
        let (sources, ready) = startup::wait(agents, own, timeout)?;
        let mut signals = Vec::new();
        clock::advance(timeout, || {
            signals.extend(std::iter::from_fn(|| self.signals.take()));
            signals.contains(&Signal::CONT)
        });
        for (world, source) in sources {
            self.worlds[world].agents.receive(source);
            self.hear_news(world);
        }
        self.hear_parent();
        if ready.get(input) == Some(&true) {
            self.send_input();
        }
        for signal in signals {
            self.on_signal(signal)?;
        }
        (0..self.worlds.len()).for_each(|world| self.hear_news(world));
        self.on_time(clock::now());
        self.retire_worlds();
        Ok(())
    }

    fn time_to_deadline(&self) -> Duration {
        let deadlines = [self.console.deadline(), self.monitor.deadline()].into_iter();
        let deadlines = (deadlines.chain(self.worlds.iter().map(World::deadline))).flatten();
        (deadlines.fold(self.next_beat, Instant::min)).saturating_duration_since(clock::now())
    }

    fn send_input(&mut self) {
        let Some(bytes) = self.input.next_piece() else {
            return;
        };
        if self.input.is_terminal() && bytes.ends_with(b"\n") {
            self.console.line_typed();
        }
        self.journal.note_input(&bytes);
        let command = AgentCommand::Input { bytes };
        for &node in &self.input_nodes {
            self.worlds[0].agents.send(node, &command);
        }
    }

    fn hear_news(&mut self, world: usize) {
        for news in self.worlds[world].agents.take_news() {
            match news {
                Ok((node, event)) => self.on_event(world, node, event),
                Err(failure) => self.worlds[world].root_cause.fail(failure),
            }
        }
    }

    /// An agent knows a rank by its place in its world. The console and the monitor number the
    /// ranks of all worlds in one sequence.
    fn on_event(&mut self, index: usize, node: usize, mut event: AgentEvent) {
        if index == 0
            && let Some((rank, script)) = self.journal.observe(&mut event)
        {
            self.tell(rank, &Message::Script(script));
        }
        let world = &mut self.worlds[index];
        let first = world.ranks().start;
        match event {
            AgentEvent::Output {
                rank,
                stream,
                bytes,
            } => self.console.output(first + rank, stream, &bytes),
            AgentEvent::InputRead {
                rank,
                total,
                closed,
            } => self.input.was_read(rank, total, closed),
            AgentEvent::BarrierIn { pairs } => world.enter_barrier(node, pairs),
            AgentEvent::Lookup { key } => world.look_up(node, key),
            AgentEvent::Report { rank, report } => {
                if let Some(report) = self.peers.reported(world.ranks(), first + rank, report)
                    && let Some(report) = self.monitor.reported(first + rank, report)
                {
                    self.on_report(index, rank, report);
                }
            }
            AgentEvent::Exited { rank, exit } => {
                self.console.rank_exited(first + rank);
                if let Some(failure) = self.monitor.exited(first + rank) {
                    world.root_cause.fail(failure);
                }
                world.exited(rank, exit);
            }
            AgentEvent::Failed { status, message } => {
                let message = format!("on {}: {message}", world.plan.nodes[node].host.name);
                world.root_cause.fail(Failure::with_status(status, message));
            }
            AgentEvent::Started | AgentEvent::Heartbeat | AgentEvent::Finished => {}
        }
    }

    fn on_report(&mut self, world: usize, rank: usize, report: Report) {
        match report {
            Report::Spawn { request } => self.spawn(world, rank, &request),
            Report::Notice { text } if !self.notices.contains(&text) => {
                self.console.say(&text);
                self.notices.push(text);
            }
            Report::Fallback { text } if !self.told_of_fallback => {
                self.console.say(&text);
                self.told_of_fallback = true;
            }
            Report::Failover { text } if !self.told_of_failover => {
                self.console.say(&text);
                self.told_of_failover = true;
            }
            Report::Route {
                peer,
                transport,
                address,
                megabits,
                passed_over,
            } => {
                if let Some(&to) = self.plan.node_of_rank.get(peer).filter(|_| world == 0) {
                    let nodes = (self.plan.node_of_rank[rank], to);
                    let route = Route {
                        address,
                        megabits,
                        passed_over,
                    };
                    self.routes.add(nodes, transport, route);
                }
            }
            report => {
                if let Some(parent) = self.worlds[world].reported(rank, report) {
                    self.tell(parent, &Message::Spawned(Outcome::Started));
                }
            }
        }
    }

    fn on_signal(&mut self, signal: Signal) -> Result<()> {
        if signal == Signal::CHILD {
            for (pid, status) in children::reap() {
                (self.worlds.iter_mut()).for_each(|world| world.agents.child_exited(pid, status));
            }
            return Ok(());
        }
        if signal == STATUS_SIGNAL {
            self.monitor.show_status();
            return Ok(());
        }
        if let Some(rank) = self.options.diagnostics.debugged
            && signal == Signal::INT
            && !self.worlds[0].is_starting()
            && !self.monitor.has_exited(rank)
        {
            let node = self.plan.node_of_rank[rank];
            (self.worlds[0].agents).send(node, &AgentCommand::Interrupt { rank });
            return Ok(());
        }
        let (number, now) = (signal.as_raw(), clock::now());
        if asks_to_end(number) {
            self.journal.interrupt = Some(number);
        }
        let insists = signal == Signal::INT
            && (self.last_interrupt.replace(now))
                .is_some_and(|last| SECOND_INTERRUPT.contains(&(now - last)));
        let is_starting = self.worlds.iter().any(World::is_starting);
        if insists || asks_to_end(number) && is_starting {
            self.root_cause().interrupt(number);
            return Ok(());
        }
        if signal != Signal::INT || !self.monitor.takes_interrupt() {
            self.forward(number);
        }
        if signal == Signal::TSTP {
            self.suspend()?;
        }
        Ok(())
    }

    fn forward(&mut self, number: i32) {
        for world in &mut self.worlds {
            world.root_cause.signal_forwarded(number);
        }
        self.broadcast(&AgentCommand::Signal { number });
    }

    /// Stops this process until SIGCONT, after telling the agents not to expect heartbeats.
    fn suspend(&mut self) -> Result<()> {
        self.broadcast(&AgentCommand::Pause);
        let deadline = Instant::now() + PAUSE_WITHIN;
        for world in &self.worlds {
            while let Some(left) = deadline.checked_duration_since(Instant::now())
                && world.agents.flush(left)?
            {}
        }
        process::kill_process(process::getpid(), Signal::STOP)?;
        self.broadcast(&AgentCommand::Resume);
        Ok(())
    }

    fn carry_out(&mut self, action: Action) {
        match action {
            Action::Ask { ranks, query } => {
                for rank in ranks {
                    self.tell(rank, &Message::Query(query));
                }
            }
            Action::Signal(number) => self.forward(number),
            Action::Say(text) => self.console.say(&(text + &self.numbering())),
            Action::EndJob(mut failure) => {
                if failure.status != INTERRUPTED {
                    failure.message += &self.numbering();
                }
                self.journal.was_stuck = true;
                self.root_cause().stuck(failure);
            }
        }
    }

    fn on_time(&mut self, now: Instant) {
        while let Some(action) = self.monitor.act(now) {
            self.carry_out(action);
        }
        self.console.expire(now, self.writer.backlog());
        if now >= self.next_beat {
            self.next_beat = now + HEARTBEAT_INTERVAL;
            for world in 0..self.worlds.len() {
                self.worlds[world].agents.check_silence();
                self.hear_news(world);
            }
        }
        for world in 0..self.worlds.len() {
            if self.worlds[world].must_end(now) {
                match self.can_end_alone(world) {
                    true => self.worlds[world].end(now),
                    false => self.worlds.iter_mut().for_each(|world| world.end(now)),
                }
            }
            self.worlds[world].give_up_if_due(now);
        }
    }

    /// Hands the console's output to the writer, and fails the job if earlier output was lost.
    fn flush_output(&mut self) {
        if let Err(error) = self.writer.collect() {
            let failure = match error.kind() {
                // As with any command in front of `head`, that needs no comment.
                ErrorKind::BrokenPipe => Failure::with_status(128 + libc::SIGPIPE, ""),
                _ => Failure::new(format!(
                    "cannot write the output: {}",
                    words::reason(&error)
                )),
            };
            self.root_cause().fail(failure.clone());
            self.output_failure.get_or_insert(failure);
        }
        for (stream, bytes) in self.console.take_ready() {
            self.writer.write(stream, bytes);
        }
    }

    /// Shows the rest of the output and then the root cause, and gives the exit status.
    fn conclude(mut self) -> Result<i32> {
        let precedence = |world: &World| world.root_cause.precedence();
        let failed = self
            .worlds
            .iter()
            .filter(|world| precedence(world).is_some());
        let failed = failed.min_by_key(|world| precedence(world));
        let mut failure = failed.and_then(|world| world.failure(&mut self.monitor));
        if let Some(failure) = failure.as_mut().filter(|f| f.status == INTERRUPTED) {
            failure.message += self.monitor.positions_at_interrupt();
            failure.message += &self.numbering();
        }
        if let Some(failure) = &failure {
            self.monitor.recordings.note_ending(&failure.message);
        }
        let (texts, found_fault) = self.monitor.conclude();
        texts.iter().for_each(|text| self.console.say(text));
        if self.options.diagnostics.observer().is_some() {
            self.say_numbering();
        }
        self.drain_output()?;
        let failure = failure.or(self.output_failure.take());
        let Some(failure) = failure.or(self.monitor.saw_nothing()) else {
            return Ok(self.spawns.failed_with.unwrap_or(found_fault.into()));
        };
        if !failure.message.is_empty() {
            self.console.say(&failure.message);
            self.drain_output()?;
        }
        Ok(failure.status)
    }

    /// Waits for the reader, unless it is slow and the user has asked `mpirun` to go.
    fn drain_output(&mut self) -> Result<()> {
        let began = Instant::now();
        loop {
            self.flush_output();
            if self.writer.backlog() == 0 {
                return Ok(());
            }
            if began.elapsed() >= READER_TIMEOUT {
                self.exit_if_signalled();
            }
            let progress = &mut [self.writer.interest()];
            let is_stuck = !buffers::wait_while_running(progress, READER_TIMEOUT)?;
            if is_stuck
                && self
                    .worlds
                    .iter()
                    .any(|world| world.root_cause.was_interrupted())
            {
                return Ok(());
            }
        }
    }

    fn exit_if_signalled(&self) {
        let mut signals = std::iter::from_fn(|| self.signals.take());
        if let Some(signal) = signals.find(|signal| asks_to_end(signal.as_raw())) {
            shimpi_os::exit_now(128 + signal.as_raw());
        }
    }
}
