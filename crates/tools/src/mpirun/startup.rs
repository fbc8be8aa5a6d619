//! The agents of all nodes, from their logins to their exits.

use std::ffi::OsStr;
use std::io;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};
use shimpi_proto::codec;
use shimpi_proto::launch::{
    AgentCommand, AgentEvent, Exit, HEARTBEAT_INTERVAL, LOST_AFTER_BEATS, Stream,
};

use super::callback::Callbacks;
use super::connection::{AgentConnection, Stage};
use super::launcher::Launcher;
use super::login::{Call, LOGINS_AT_ONCE, Logins, cannot_start};
use super::options::Options;
use super::plan::Plan;
use super::scheduler::slurm;
use super::step::Step;
use super::tree::Tree;
use crate::cli::{Failure, Result};
use crate::sys::signals::Signals;
use crate::sys::{buffers, children};

/// The logins begun in one turn. Each is a fork, and signals are read only between turns.
const LOGINS_PER_TURN: usize = 16;

/// A node's event, or a failure that ends the job.
pub type News = Result<(usize, AgentEvent)>;

/// What a descriptor belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Node(usize),
    Step(usize),
    Relay(usize),
    Callbacks,
}

pub struct Agents<'job> {
    logins: Rc<Logins<'job>>,
    /// In the plan's order.
    connections: Vec<AgentConnection<'job>>,
    /// `None` until the first logins begin.
    tree: Option<Tree>,
    steps: Vec<Step<'job>>,
    /// While an agent may still call.
    callbacks: Option<Callbacks>,
    /// The heartbeat intervals for which launchers have outlived all agents.
    idle_beats: u32,
    news: Vec<News>,
}

impl<'job> Agents<'job> {
    /// Starts no process.
    pub fn new(logins: Logins<'job>) -> Result<Self> {
        let logins = Rc::new(logins);
        let nodes = &logins.plan.nodes;
        let ports = || {
            let mut launchers = nodes.iter().map(|node| node.launcher);
            match launchers.find(|launcher| launcher.is_a_schedulers())? {
                Launcher::Srun => slurm::srun_ports(),
                _ => {
                    let variables = logins.plan.environment_here(&logins.plan.programs[0]);
                    Some(
                        variables
                            .get(OsStr::new("SHIMPI_PORTS"))?
                            .to_str()?
                            .to_owned(),
                    )
                }
            }
        };
        let listens = nodes.iter().any(|node| logins.may_call(node));
        let callbacks = listens.then(|| Callbacks::listen(ports().as_deref()));
        Ok(Self {
            connections: (0..nodes.len())
                .map(|index| AgentConnection::new(Rc::clone(&logins), index))
                .collect(),
            logins,
            tree: None,
            steps: Vec::new(),
            callbacks: callbacks.transpose()?,
            idle_beats: 0,
            news: Vec::new(),
        })
    }

    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    fn is_any(&self, stages: &[Stage]) -> bool {
        self.connections
            .iter()
            .any(|agent| stages.contains(&agent.stage()))
    }

    /// Whether [`begin_logins`](Self::begin_logins) has anything to do.
    fn can_begin_login(&self) -> bool {
        let is_under_way =
            |agent: &&AgentConnection| agent.stage() == Stage::LoggingIn && agent.child().is_some();
        self.connections.iter().any(AgentConnection::awaits_turn)
            && self.connections.iter().filter(is_under_way).count() < LOGINS_AT_ONCE
    }

    pub fn begin_logins(&mut self) {
        if let Err(failure) = self.try_logins() {
            self.news.push(Err(failure));
            self.cancel_logins();
        }
    }

    fn try_logins(&mut self) -> Result<()> {
        if self.tree.is_none() && self.is_any(&[Stage::Queued]) {
            let tree = Tree::start(&self.logins, &mut self.connections);
            self.tree = Some(tree.map_err(cannot_start)?);
        }
        if let Some(tree) = &mut self.tree {
            tree.advance(&self.logins, &mut self.connections);
        }
        for _ in 0..LOGINS_PER_TURN {
            match self
                .connections
                .iter()
                .position(AgentConnection::awaits_turn)
            {
                Some(node) if self.can_begin_login() => self.begin_login(node)?,
                _ => break,
            }
        }
        Ok(())
    }

    fn begin_login(&mut self, index: usize) -> Result<()> {
        let logins = &Rc::clone(&self.logins);
        let node = &logins.plan.nodes[index];
        let callbacks = self.callbacks.as_mut().filter(|_| logins.may_call(node));
        let call = match callbacks {
            Some(callbacks) if node.launcher == Launcher::Srun => {
                // A node that is in two components goes with the first of them to start.
                let name = |index: usize| logins.name_in_allocation(&logins.plan.nodes[index]);
                let mut components = logins.plan.launchers.allocation.components.iter();
                let component = components.find(|component| component.has_node(name(index)));
                let component = component.expect("srun is chosen only for Slurm's nodes");
                let nodes: Vec<_> = (index..self.connections.len())
                    .filter(|&at| logins.plan.nodes[at].launcher == Launcher::Srun)
                    .filter(|&at| self.connections[at].stage() == Stage::Queued)
                    .filter(|&at| component.has_node(name(at)))
                    .collect();
                self.steps
                    .push(Step::start(logins, component, &nodes, callbacks)?);
                nodes
                    .iter()
                    .for_each(|&at| self.connections[at].await_agent());
                return Ok(());
            }
            Some(callbacks) => Some(Call::invite(index, node, callbacks).map_err(cannot_start)?),
            None => None,
        };
        self.connections[index].log_in(call.as_ref())
    }

    pub fn have_all_ranks_started(&self) -> bool {
        self.connections
            .iter()
            .all(AgentConnection::have_ranks_started)
    }

    /// Whether every agent and every launcher is gone.
    pub fn are_gone(&self) -> bool {
        let is_gone =
            |agent: &AgentConnection| agent.stage() == Stage::Closed && agent.child().is_none();
        self.connections.iter().all(is_gone)
            && self.tree.iter().all(Tree::is_gone)
            && self.steps.iter().all(|step| step.child().is_none())
    }

    pub fn send(&mut self, node: usize, command: &AgentCommand) {
        self.connections[node].send(command);
    }

    pub fn broadcast(&mut self, command: &AgentCommand) {
        self.multicast(command, |_| true);
    }

    pub fn multicast(&mut self, command: &AgentCommand, is_wanted: impl Fn(usize) -> bool) {
        let frame = codec::frame(command);
        let mut wanted = Vec::from_iter((0..self.connections.len()).map(is_wanted));
        if let Some(tree) = &self.tree {
            wanted = tree.multicast(&frame, wanted, &self.connections);
        }
        for (agent, _) in self.connections.iter_mut().zip(wanted).filter(|it| it.1) {
            agent.send_frame(&frame);
        }
    }

    /// Lets the agents send more output.
    pub fn acknowledge_output(&mut self) {
        self.connections
            .iter_mut()
            .for_each(AgentConnection::acknowledge_output);
    }

    /// Waits up to `timeout` to send more of the commands that are queued. Says if there were any.
    pub fn flush(&self, timeout: Duration) -> Result<bool> {
        let mut fds: Vec<_> = self
            .connections
            .iter()
            .filter_map(AgentConnection::backlog)
            .chain(self.tree.iter().flat_map(Tree::backlog))
            .collect();
        if !fds.is_empty() {
            buffers::wait(&mut fds, Some(timeout))?;
            self.connections.iter().for_each(AgentConnection::flush);
            self.tree.iter().for_each(Tree::flush);
        }
        Ok(!fds.is_empty())
    }

    fn interests(&self) -> impl Iterator<Item = (Source, PollFd<'_>)> {
        let nodes = (self.connections.iter().enumerate())
            .flat_map(|(at, agent)| agent.interests().map(move |fd| (Source::Node(at), fd)));
        let steps = (self.steps.iter().enumerate())
            .flat_map(|(at, step)| step.interests().map(move |fd| (Source::Step(at), fd)));
        let callers = self.callbacks.iter().flat_map(Callbacks::interests);
        let callers = callers.map(|fd| (Source::Callbacks, fd));
        let relays = self.tree.iter().flat_map(Tree::interests);
        let relays = relays.map(|(at, fd)| (Source::Relay(at), fd));
        callers.chain(nodes).chain(steps).chain(relays)
    }

    /// Moves what a source will take and give. [`take_news`](Self::take_news) has the result.
    pub fn receive(&mut self, source: Source) {
        let outcome = match source {
            Source::Node(node) => return self.receive_events(node),
            Source::Relay(relay) => return self.receive_from_relay(relay),
            Source::Step(step) => self.receive_from_step(step),
            Source::Callbacks => self.answer_calls().map_err(cannot_start),
        };
        if let Err(failure) = outcome {
            self.news.push(Err(failure));
        }
    }

    fn receive_events(&mut self, node: usize) {
        let was_logging_in = self.connections[node].stage() == Stage::LoggingIn;
        self.connections[node].transfer();
        while let Some(event) = self.connections[node].next_event().transpose() {
            match event {
                Ok(event) => self.news.push(Ok((node, event))),
                Err(failure) => return self.lose(node, failure),
            }
        }
        if let Some((name, secret)) = self.connections[node].take_announcement()
            && let Some(callbacks) = &mut self.callbacks
        {
            callbacks.expect(node, name, &secret);
        }
        if was_logging_in
            && self.callbacks.is_some()
            && !self.is_any(&[Stage::Queued, Stage::LoggingIn])
        {
            self.callbacks = None;
        }
    }

    fn receive_from_step(&mut self, step: usize) -> Result<()> {
        for (node, status) in self.steps[step].transfer()? {
            self.check_exit(node, status, Some(step));
        }
        Ok(())
    }

    fn receive_from_relay(&mut self, relay: usize) {
        let news = self
            .tree
            .as_mut()
            .map(|it| it.receive(relay, &mut self.connections));
        for (node, exit) in news.into_iter().flatten() {
            self.receive_events(node);
            exit.into_iter()
                .for_each(|status| self.check_exit(node, status, None));
        }
    }

    fn answer_calls(&mut self) -> io::Result<()> {
        let calls = self.callbacks.as_mut().map(Callbacks::answer).transpose()?;
        (calls.into_iter().flatten())
            .try_for_each(|(node, socket)| self.connections[node].called(socket))
    }

    fn check_exit(&mut self, node: usize, status: ExitStatus, step: Option<usize>) {
        let printed = step.map_or("", |step| self.steps[step].errors());
        if let Err(failure) = self.connections[node].check_exit(status, printed) {
            self.lose(node, failure);
        }
    }

    fn lose(&mut self, node: usize, failure: Failure) {
        self.news.push(Err(failure));
        self.connections[node].close();
    }

    /// Takes note of a child that was [reaped](children::reap), if it is one of these agents' launchers.
    pub fn child_exited(&mut self, pid: Pid, status: ExitStatus) {
        if let Some(node) = (self.connections.iter()).position(|agent| agent.child() == Some(pid)) {
            self.connections[node].child_exited();
            self.receive_events(node);
            self.check_exit(node, status, None);
        } else if let Some(step) = self.steps.iter().position(|step| step.child() == Some(pid)) {
            self.steps[step].child_exited();
            self.receive(Source::Step(step));
            let mut nodes: Vec<_> = self.steps[step].nodes().collect();
            nodes.sort_unstable();
            nodes
                .into_iter()
                .for_each(|node| self.check_exit(node, status, Some(step)));
        } else if let Some(relay) = self.tree.as_mut().and_then(|tree| tree.child_exited(pid)) {
            self.receive_from_relay(relay);
            for node in self
                .tree
                .as_ref()
                .map_or(Vec::new(), |tree| tree.nodes_of(relay))
            {
                if self.connections[node].is_delegated {
                    self.check_exit(node, status, None);
                }
            }
        }
    }

    /// Counts one heartbeat interval, and gives up on what has been silent for too many.
    pub fn check_silence(&mut self) {
        for node in 0..self.connections.len() {
            let is_awaited = self.connections[node].stage() == Stage::LoggingIn;
            let step = self
                .steps
                .iter()
                .find(|step| is_awaited && step.has_node(node));
            if let Err(failure) =
                self.connections[node].check_silence(step.map_or("", Step::errors))
            {
                self.lose(node, failure);
            }
        }
        if let Some(tree) = &mut self.tree {
            tree.count_beat(&mut self.connections);
        }
        self.idle_beats +=
            u32::from(!self.is_any(&[Stage::Queued, Stage::LoggingIn, Stage::Connected]));
        if self.idle_beats > LOST_AFTER_BEATS {
            self.close();
        }
    }

    /// Has the agents kill their ranks, and starts no more.
    pub fn end(&mut self) {
        self.broadcast(&AgentCommand::End);
        self.cancel_logins();
    }

    fn cancel_logins(&mut self) {
        self.callbacks = None;
        for step in &mut self.steps {
            // It may wait in Slurm's queue. One that runs ends when its agents have cleaned up.
            if step
                .nodes()
                .all(|node| self.connections[node].stage() == Stage::LoggingIn)
            {
                step.close();
            }
        }
        for agent in &mut self.connections {
            if matches!(agent.stage(), Stage::Queued | Stage::LoggingIn) {
                agent.close();
            }
        }
    }

    /// Gives up on all that is left.
    pub fn close(&mut self) {
        self.connections.iter_mut().for_each(AgentConnection::close);
        self.steps.iter_mut().for_each(Step::close);
        self.tree.iter_mut().for_each(Tree::close);
    }
}

/// A source, and the index of the agents that it belongs to.
type Ready = (usize, Source);

/// Sleeps until there is work for any of `all`, or on `others`. Gives what is to
/// [`receive`](Agents::receive) from, and which of `others` are ready.
pub fn wait<'a, 'job: 'a>(
    all: impl IntoIterator<Item = &'a Agents<'job>>,
    others: impl IntoIterator<Item = PollFd<'a>>,
    mut timeout: Duration,
) -> Result<(Vec<Ready>, Vec<bool>)> {
    let (mut sources, mut fds) = (Vec::new(), Vec::new());
    for (index, agents) in all.into_iter().enumerate() {
        for (source, fd) in agents.interests() {
            sources.push((index, source));
            fds.push(fd);
        }
        if agents.can_begin_login() || !agents.news.is_empty() {
            timeout = Duration::ZERO;
        }
    }
    fds.extend(others);
    buffers::wait(&mut fds, Some(timeout))?;

    let mut ready = fds.iter().map(buffers::is_ready);
    sources.retain(|_| ready.next() == Some(true));
    sources.dedup();
    Ok((sources, ready.collect()))
}

/// Runs a short job whose ranks need no input and no PMI, and gives what each node's ranks print.
pub fn outputs(plan: Plan, options: &Options) -> Result<Vec<Vec<u8>>> {
    let plan = Rc::new(plan);
    let mut agents = Agents::new(Logins::prepare(Rc::clone(&plan), options, 0)?)?;
    let exits = Signals::catch(&[Signal::CHILD]).map_err(cannot_start)?;
    let mut outputs = vec![Vec::new(); plan.nodes.len()];
    let mut next_beat = Instant::now() + HEARTBEAT_INTERVAL;
    let mut gather = || -> Result<()> {
        while !agents.are_gone() {
            agents.begin_logins();
            agents.acknowledge_output();
            let (ready, _) = wait(
                [&agents],
                [PollFd::new(&exits, PollFlags::IN)],
                HEARTBEAT_INTERVAL,
            )?;
            ready
                .into_iter()
                .for_each(|(_, source)| agents.receive(source));
            if exits.take().is_some() {
                children::reap().for_each(|(pid, status)| agents.child_exited(pid, status));
            }
            if next_beat <= Instant::now() {
                next_beat = Instant::now() + HEARTBEAT_INTERVAL;
                agents.check_silence();
            }
            for news in agents.take_news() {
                let (node, event) = news?;
                let host = &plan.nodes[node].host.name;
                match event {
                    AgentEvent::Output {
                        stream: Stream::Out,
                        bytes,
                        ..
                    } => outputs[node].extend(bytes),
                    AgentEvent::Failed { status, message } => {
                        return Err(Failure::with_status(
                            status,
                            format!("on {host}: {message}"),
                        ));
                    }
                    AgentEvent::Exited { exit, .. } if exit != (Exit::Status { code: 0 }) => {
                        return Err(Failure::new(format!(
                            "cannot examine {host}; try shimpi doctor"
                        )));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    };
    let outcome = gather();
    agents.close();
    outcome.map(|()| outputs)
}
