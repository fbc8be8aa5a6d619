//! The tree by which a large job logs in: `mpirun` to a few [relays](crate::agent::relay), and each
//! of those to a part of the nodes. That spreads the key exchanges and the `ssh` processes.
//!
//! The tree is only a shortcut. Any node that its relay does not reach soon is handed back, and
//! `mpirun` logs in there itself. So every failure is met, and explained, as without a tree.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::rc::Rc;

use rustix::event::{PollFd, PollFlags};
use rustix::process::Pid;
use shimpi_proto::control::VERSION;
use shimpi_proto::launch::BANNER;
use shimpi_proto::relay::{RelayCommand, RelayEvent};

use super::connection::{AgentConnection, Stage};
use super::launcher::Launcher;
use super::login::{LOGINS_AT_ONCE, Logins};
use crate::sys::buffers::Reader;
use crate::sys::children;
use crate::sys::sender::{Heartbeats, Sender};

const RELAYS: usize = 32;
/// The logins that one relay has under way at once.
const LOGINS_PER_RELAY: usize = 16;
/// The heartbeat intervals after which a relay's own login, or one of its logins, is given up. A
/// firewall between the workers would otherwise hold each up until `ssh` times out.
const RELAY_WITHIN_BEATS: u32 = 10;
const LOGIN_WITHIN_BEATS: u32 = 4;

#[derive(Default)]
struct Relay {
    /// It runs on the first of these.
    nodes: Vec<usize>,
    /// How many of them it has been told to log in to.
    begun: usize,
    child: Option<Pid>,
    /// Until it is closed.
    commands: Option<Rc<Sender>>,
    events: Reader,
    has_answered: bool,
    beats: u32,
}

#[derive(Default)]
pub struct Tree {
    relays: Vec<Relay>,
    heartbeats: Option<Heartbeats>,
    /// Whether workers can log in to each other. Until that is known, each relay tries only one.
    works: Option<bool>,
}

/// What a relay has passed on: a node has new output, or its login has exited.
pub type Relayed = (usize, Option<ExitStatus>);

impl Tree {
    /// Starts the relays, if the job is large enough to need any, and delegates their nodes.
    pub fn start(logins: &Logins, connections: &mut [AgentConnection]) -> io::Result<Self> {
        let all = logins.plan.nodes.iter().enumerate();
        let by_ssh = all.filter(|(_, node)| node.launcher == Launcher::Ssh);
        let nodes = Vec::from_iter(by_ssh.map(|(index, _)| index));
        if nodes.len() <= LOGINS_AT_ONCE || !logins.may_relay() {
            return Ok(Self::default());
        }
        let groups = nodes.chunks(nodes.len().div_ceil(RELAYS));
        let relays = Vec::from_iter(groups.flat_map(|nodes| Relay::start(logins, nodes)));
        for &node in relays.iter().flat_map(|relay| &relay.nodes) {
            connections[node].is_delegated = true;
        }
        Ok(Self {
            relays,
            heartbeats: Some(Heartbeats::start(&RelayCommand::Heartbeat)?),
            works: None,
        })
    }

    /// Each with the number of its relay.
    pub fn interests(&self) -> impl Iterator<Item = (usize, PollFd<'_>)> {
        let relays = self.relays.iter().enumerate();
        relays.flat_map(|(at, it)| {
            it.events
                .interest()
                .into_iter()
                .chain(it.backlog())
                .map(move |fd| (at, fd))
        })
    }

    pub fn backlog(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.relays.iter().filter_map(Relay::backlog)
    }

    pub fn flush(&self) {
        let senders = self.relays.iter().flat_map(|relay| &relay.commands);
        senders.for_each(|commands| commands.flush());
    }

    /// Gives the connections of a relay's nodes what it has sent.
    pub fn receive(&mut self, relay: usize, connections: &mut [AgentConnection]) -> Vec<Relayed> {
        let (relay, mut news) = (&mut self.relays[relay], Vec::new());
        relay.commands.iter().for_each(|commands| commands.flush());
        relay.events.fill();
        while !relay.has_answered
            && let Some(line) = relay.events.buffer.next_line()
        {
            relay.has_answered = line.split_once(BANNER).is_some_and(|it| it.1 == VERSION);
            if let (true, Some(heartbeats), Some(commands)) =
                (relay.has_answered, &self.heartbeats, &relay.commands)
            {
                heartbeats.add(commands);
            }
        }
        // Garbage stops its events, which then shows as silence.
        while relay.has_answered
            && let Ok(Some(event)) = relay.events.buffer.next_frame()
        {
            let (RelayEvent::Output { node, .. } | RelayEvent::Exited { node, .. }) = event;
            let Some(agent) = connections.get_mut(node).filter(|it| it.is_delegated) else {
                continue;
            };
            match event {
                RelayEvent::Output { bytes, .. } => {
                    agent.take_relayed(&bytes);
                    news.push((node, None));
                }
                RelayEvent::Exited { status, .. } => {
                    news.push((node, Some(ExitStatus::from_raw(status))))
                }
            }
        }
        news
    }

    /// The relay that `pid` was the login of.
    pub fn child_exited(&mut self, pid: Pid) -> Option<usize> {
        let relay = self.relays.iter().position(|it| it.child == Some(pid))?;
        self.relays[relay].child = None;
        Some(relay)
    }

    pub fn nodes_of(&self, relay: usize) -> Vec<usize> {
        self.relays[relay].nodes.clone()
    }

    /// Counts one heartbeat interval.
    pub fn count_beat(&mut self, connections: &mut [AgentConnection]) {
        for relay in &mut self.relays {
            relay.beats += 1;
            if !relay.has_answered && relay.beats > RELAY_WITHIN_BEATS {
                relay.close();
            }
            for &node in relay.nodes.iter().skip(1) {
                let agent = &mut connections[node];
                if agent.is_delegated && agent.beats_in_login() >= LOGIN_WITHIN_BEATS {
                    agent.take_back();
                }
            }
        }
    }

    /// Begins the logins that are due, hands back those that will not be, and ends idle relays.
    pub fn advance(&mut self, logins: &Logins, connections: &mut [AgentConnection]) {
        if self.works.is_none() {
            let trials = self
                .relays
                .iter()
                .filter_map(|it| it.nodes[..it.begun].get(1));
            let mut trials = trials.map(|&node| &connections[node]);
            let has_worked = trials
                .clone()
                .any(|it| it.is_delegated && it.stage() != Stage::LoggingIn);
            // One host may be down, but most are not.
            let have_failed = trials.by_ref().filter(|it| !it.is_delegated).count() > RELAYS / 4;
            let are_all_tried = self.relays.iter().all(|it| it.is_past_trial(connections));
            self.works = (has_worked || have_failed || are_all_tried).then_some(has_worked);
        }
        for relay in &mut self.relays {
            relay.advance(self.works, logins, connections);
        }
    }

    /// Sends one frame to those of `nodes` that relays have connected, and gives the others.
    pub fn multicast(
        &self,
        frame: &[u8],
        mut is_wanted: Vec<bool>,
        connections: &[AgentConnection],
    ) -> Vec<bool> {
        for relay in &self.relays {
            let is_ready = |&node: &usize| {
                let is_relayed =
                    connections[node].is_delegated && connections[node].stage() == Stage::Connected;
                is_relayed && std::mem::take(&mut is_wanted[node])
            };
            let (nodes, bytes) = (
                Vec::from_iter(relay.nodes.iter().copied().filter(is_ready)),
                frame.into(),
            );
            if let Some(commands) = relay.commands.as_ref().filter(|_| !nodes.is_empty()) {
                commands.push_frame(&RelayCommand::Write { nodes, bytes });
                commands.flush();
            }
        }
        is_wanted
    }

    pub fn is_gone(&self) -> bool {
        self.relays.iter().all(|relay| relay.child.is_none())
    }

    pub fn close(&mut self) {
        self.relays.iter_mut().for_each(Relay::close);
    }
}

impl Relay {
    fn start(logins: &Logins, nodes: &[usize]) -> io::Result<Self> {
        let ((events, child_events), (child_commands, commands)) = (io::pipe()?, io::pipe()?);
        let (commands, events) = (Rc::new(Sender::new(commands)?), Reader::new(events)?);
        let mut command = logins.relay_command(&logins.plan.nodes[nodes[0]]);
        command
            .stdin(child_commands)
            .stdout(child_events)
            .stderr(Stdio::null());
        Ok(Self {
            child: Some(Pid::from_child(
                &children::in_new_session(&mut command).spawn()?,
            )),
            nodes: nodes.into(),
            commands: Some(commands),
            events,
            ..Self::default()
        })
    }

    fn backlog(&self) -> Option<PollFd<'_>> {
        let commands = self.commands.as_deref().filter(|queue| !queue.is_empty())?;
        Some(PollFd::new(commands, PollFlags::OUT))
    }

    /// Whether it has no login to another host that may yet show that workers can make those.
    fn is_past_trial(&self, connections: &[AgentConnection]) -> bool {
        self.nodes
            .get(1)
            .is_none_or(|&node| !connections[node].is_delegated)
    }

    fn advance(
        &mut self,
        works: Option<bool>,
        logins: &Logins,
        connections: &mut [AgentConnection],
    ) {
        let is_under_way = |it: &AgentConnection| it.is_delegated && it.stage() == Stage::LoggingIn;
        let mut under_way = self
            .nodes
            .iter()
            .filter(|&&node| is_under_way(&connections[node]))
            .count();
        while let Some(&node) = self.nodes.get(self.begun) {
            let has_turn = self.begun < 2 || works == Some(true) && under_way < LOGINS_PER_RELAY;
            match self.commands.as_ref().filter(|_| self.child.is_some()) {
                _ if connections[node].stage() != Stage::Queued => {}
                None => connections[node].take_back(),
                Some(_) if works == Some(false) && self.begun > 0 => connections[node].take_back(),
                Some(commands) if self.has_answered && has_turn => {
                    let plan = &logins.plan.nodes;
                    let is_own = self.begun == 0;
                    let words = logins.relayed_words(&plan[node], is_own);
                    connections[node].log_in_through(
                        commands,
                        &plan[self.nodes[0]].host.name,
                        words,
                        is_own,
                    );
                    under_way += 1;
                }
                Some(_) => break,
            }
            self.begun += 1;
        }
        let is_served = |it: &AgentConnection| it.is_delegated && it.stage() != Stage::Closed;
        if !self.nodes.iter().any(|&node| is_served(&connections[node])) {
            self.close();
        }
    }

    /// The relay ends when it finds its input closed.
    fn close(&mut self) {
        (self.commands, self.events) = Default::default();
        self.child
            .take()
            .into_iter()
            .for_each(children::kill_and_reap);
    }
}
