//! `mpirun`'s connection to one agent: the pipes of its login, a relay that has those, or the socket
//! on which it called back.

use std::ffi::OsString;
use std::io;
use std::net::TcpStream;
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::process::Pid;
use shimpi_proto::codec;
use shimpi_proto::control::VERSION;
use shimpi_proto::launch::{AgentCommand, AgentEvent, BANNER, LOST_AFTER_BEATS, OUTPUT_WINDOW};
use shimpi_proto::relay::RelayCommand;

use super::copy;
use super::launcher::Launcher;
use super::login::{self, Call, Logins};
use super::plan::Node;
use crate::agent::callback::ANNOUNCEMENT;
use crate::cli::{Failure, Result};
use crate::sys::buffers::Reader;
use crate::sys::children;
use crate::sys::sender::Sender;

/// How long an agent may take to start. Logging in, copying and Slurm's queue can all be slow.
const LOGIN_WITHIN_BEATS: u32 = 120;

/// How long the local agent or its reaper gets to kill the job's daemons before it is killed itself.
const CLEAN_UP_WITHIN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Its login waits for its turn.
    Queued,
    LoggingIn,
    /// The agent has sent its banner.
    Connected,
    Closed,
}

pub struct AgentConnection<'job> {
    logins: Rc<Logins<'job>>,
    /// The plan's number for its node.
    index: usize,
    stage: Stage,
    /// The login, until it is reaped. A node of a [step](super::step) has none of its own.
    child: Option<Pid>,
    /// The session of a local agent.
    session: Option<Pid>,
    /// Its login is a relay's to make.
    pub is_delegated: bool,
    /// That relay's input and its host, once the login has begun.
    relay: Option<(Rc<Sender>, String)>,
    commands: Option<Sender>,
    events: Reader,
    /// What the launcher and login scripts print. It is shown only if the connection fails.
    login_errors: Reader,
    /// The name that the agent was given for calling back, and a secret that it has printed.
    caller: (String, Option<String>),
    has_called: bool,
    /// The commands that wait for the agent's banner.
    deferred: Vec<u8>,
    ranks_started: bool,
    finished: bool,
    silent_beats: u32,
    unacknowledged: usize,
}

impl<'job> AgentConnection<'job> {
    pub fn new(logins: Rc<Logins<'job>>, index: usize) -> Self {
        Self {
            logins,
            index,
            stage: Stage::Queued,
            child: None,
            session: None,
            is_delegated: false,
            relay: None,
            commands: None,
            events: Reader::default(),
            login_errors: Reader::default(),
            caller: Default::default(),
            has_called: false,
            deferred: Vec::new(),
            ranks_started: false,
            finished: false,
            silent_beats: 0,
            unacknowledged: 0,
        }
    }

    fn node(&self) -> &Node {
        &self.logins.plan.nodes[self.index]
    }

    /// Runs the command that starts the agent.
    pub fn log_in(&mut self, call: Option<&Call>) -> Result<()> {
        let mut command = self.logins.command(self.node(), call);
        self.caller.0 = call.map_or("", Call::name).to_owned();
        self.spawn(&mut command)
            .map_err(|error| self.logins.cannot_spawn(self.node(), &command, &error))?;
        self.await_agent();
        Ok(())
    }

    fn spawn(&mut self, command: &mut Command) -> io::Result<()> {
        let (stderr, child_stderr) = io::pipe()?;
        let (stdout, child_stdout) = io::pipe()?;
        self.events = Reader::new(stdout)?;
        command.stdin(Stdio::null()).stdout(child_stdout);
        if !self.node().launcher.is_a_schedulers() {
            let (child_stdin, stdin) = io::pipe()?;
            command.stdin(child_stdin);
            self.commands = Some(Sender::new(stdin)?);
            if self.logins.may_call(self.node()) {
                // An agent that gets this knows that the pipes reach it, and does not call.
                self.write(b"\n");
            }
        }
        self.login_errors = Reader::new(stderr)?;
        let child = children::in_new_session(command.stderr(child_stderr)).spawn()?;
        self.child = Some(Pid::from_child(&child));
        self.session = self
            .child
            .filter(|_| self.node().launcher == Launcher::Local);
        Ok(())
    }

    /// Has the relay on `host` run the `words` that start the agent.
    pub fn log_in_through(
        &mut self,
        relay: &Rc<Sender>,
        host: &str,
        words: Vec<OsString>,
        is_own: bool,
    ) {
        self.relay = Some((Rc::clone(relay), host.into()));
        self.tell_relay(|node| RelayCommand::LogIn {
            node,
            words,
            is_own,
        });
        self.await_agent();
    }

    fn tell_relay(&self, command: impl FnOnce(usize) -> RelayCommand) {
        if let Some((relay, _)) = &self.relay {
            relay.push_frame(&command(self.index));
            relay.flush();
        }
    }

    pub fn take_relayed(&mut self, bytes: &[u8]) {
        self.events.buffer.push(bytes);
        self.silent_beats = 0;
    }

    /// Queues a login that was delegated, for `mpirun` to make.
    pub fn take_back(&mut self) {
        self.tell_relay(|node| RelayCommand::HangUp { node });
        self.hang_up();
        (self.stage, self.is_delegated, self.silent_beats) = (Stage::Queued, false, 0);
    }

    /// Whether `mpirun` has yet to begin its login.
    pub fn awaits_turn(&self) -> bool {
        self.stage == Stage::Queued && !self.is_delegated
    }

    /// The heartbeat intervals for which its login has been silent, if that is under way.
    pub fn beats_in_login(&self) -> u32 {
        if self.stage == Stage::LoggingIn {
            self.silent_beats
        } else {
            0
        }
    }

    /// Notes that the agent is being started.
    pub fn await_agent(&mut self) {
        self.stage = Stage::LoggingIn;
    }

    /// Goes on over the socket on which the agent has called.
    pub fn called(&mut self, socket: TcpStream) -> io::Result<()> {
        if self.stage == Stage::LoggingIn && !self.has_called {
            (self.commands, self.events) = Default::default();
            self.commands = Some(Sender::new(socket.try_clone()?)?);
            self.events = Reader::new(socket)?;
            self.has_called = true;
        }
        Ok(())
    }

    /// The agent's name and secret, if it has just printed one of its own.
    pub fn take_announcement(&mut self) -> Option<(&str, String)> {
        Some((&self.caller.0, self.caller.1.take()?))
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn have_ranks_started(&self) -> bool {
        self.ranks_started
    }

    /// The process to reap.
    pub fn child(&self) -> Option<Pid> {
        self.child
    }

    pub fn send(&mut self, command: &AgentCommand) {
        self.send_frame(&codec::frame(command));
    }

    pub fn send_frame(&mut self, frame: &[u8]) {
        match self.stage {
            Stage::Queued | Stage::LoggingIn => self.deferred.extend_from_slice(frame),
            Stage::Connected | Stage::Closed => self.write(frame),
        }
    }

    fn write(&self, bytes: &[u8]) {
        if let Some(commands) = &self.commands {
            commands.push(bytes);
            commands.flush();
        }
        if !bytes.is_empty() {
            self.tell_relay(|node| RelayCommand::Write {
                nodes: vec![node],
                bytes: bytes.into(),
            });
        }
    }

    /// What to wait for before [`transfer`](Self::transfer).
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let readers = [&self.events, &self.login_errors].into_iter();
        readers.filter_map(Reader::interest).chain(self.backlog())
    }

    /// The descriptor that must become writable, if commands are waiting for it.
    pub fn backlog(&self) -> Option<PollFd<'_>> {
        let commands = self.commands.as_ref().filter(|queue| !queue.is_empty())?;
        Some(PollFd::new(commands, PollFlags::OUT))
    }

    /// Moves what the descriptors will take and give. [`next_event`](Self::next_event) has the result.
    pub fn transfer(&mut self) {
        if self.events.fill() {
            self.silent_beats = 0;
        }
        self.login_errors.fill();
        self.flush();
    }

    pub fn flush(&self) {
        self.commands.iter().for_each(Sender::flush);
    }

    pub fn next_event(&mut self) -> Result<Option<AgentEvent>> {
        while self.stage == Stage::LoggingIn
            && let Some(line) = self.events.buffer.next_line()
        {
            self.handshake(&line)?;
        }
        let frame = match self.stage {
            Stage::Connected => self.events.buffer.next_frame::<AgentEvent>(),
            _ => Ok(None),
        };
        let event = match frame {
            Ok(None) => return self.check_socket().map(|()| None),
            Ok(Some(event)) if event.rank().is_none_or(|rank| self.node().has_rank(rank)) => event,
            _ => return Err(self.lost("its agent sent garbage")),
        };
        match &event {
            AgentEvent::Output { bytes, .. } => self.unacknowledged += bytes.len(),
            AgentEvent::Started => self.ranks_started = true,
            AgentEvent::Finished => self.finished = true,
            _ => {}
        }
        Ok(Some(event))
    }

    /// A socket's end is the agent's. One that has finished waits for us to hang up, since a socket
    /// that is closed with heartbeats unread drops what it has not yet sent.
    fn check_socket(&mut self) -> Result<()> {
        if self.has_called && self.finished {
            self.hang_up();
        } else if self.has_called && self.events.buffer.is_closed() {
            return Err(self.lost("its agent or the connection to it ended"));
        }
        Ok(())
    }

    fn handshake(&mut self, line: &str) -> Result<()> {
        let logins = Rc::clone(&self.logins);
        let node = &logins.plan.nodes[self.index];
        let (host, bundle) = (&node.host.name, logins.bundle_for(node));
        if let (Some(bundle), Some((_, machine))) = (bundle, line.split_once(copy::PROBE)) {
            bundle.check_fit(host, machine)?;
            self.write(&bundle.agent);
        } else if let Some((_, secret)) = line.split_once(ANNOUNCEMENT) {
            self.caller.1 = Some(secret.trim().to_owned());
        } else if let Some((_, version)) = line.split_once(BANNER) {
            if version != VERSION {
                return Err(Failure::new(format!(
                    "{host} has shimpi {version}, but this mpirun is from shimpi {VERSION}\n  \
                     hint: install one version everywhere, or use mpirun --copy"
                )));
            }
            self.stage = Stage::Connected;
            self.write(bundle.map_or(&[], |bundle| &bundle.files));
            let assignment = self.logins.assignment(self.node());
            self.send(&AgentCommand::Start { assignment });
            let deferred = std::mem::take(&mut self.deferred);
            self.write(&deferred);
            let heartbeats = self.logins.heartbeats_for(self.node());
            if let (Some(heartbeats), Some(commands)) = (heartbeats, &self.commands) {
                heartbeats.add(commands);
            }
        }
        Ok(())
    }

    /// Lets the agent send more output.
    pub fn acknowledge_output(&mut self) {
        if self.unacknowledged >= OUTPUT_WINDOW / 4 {
            let bytes = std::mem::take(&mut self.unacknowledged);
            self.send(&AgentCommand::OutputAck { bytes });
        }
    }

    /// Counts one heartbeat interval, and fails if the agent has been silent for too many.
    /// `printed` is as for [`check_exit`](Self::check_exit).
    pub fn check_silence(&mut self, printed: &str) -> Result<()> {
        let (limit, complaint) = match self.stage {
            _ if self.node().launcher == Launcher::Local || self.finished => return Ok(()),
            Stage::Queued | Stage::Closed => return Ok(()),
            Stage::LoggingIn => (LOGIN_WITHIN_BEATS, "no agent started in"),
            // If the relay is lost, its own host is to be named first.
            Stage::Connected if self.through().is_some() => {
                (LOST_AFTER_BEATS + 2, "it has not answered for")
            }
            Stage::Connected => (LOST_AFTER_BEATS, "it has not answered for"),
        };
        self.silent_beats += 1;
        match self.silent_beats > limit {
            true => Err(self.lost(&format!(
                "{complaint} {limit} s{}",
                login::last_lines(printed)
            ))),
            false => Ok(()),
        }
    }

    /// Notes that the child has been reaped, so that its process id is never used again.
    pub fn child_exited(&mut self) {
        self.child = None;
    }

    /// Once the login has exited and its events are read, fails unless the agent had finished.
    /// `printed` is what a login that it shared with other nodes printed.
    pub fn check_exit(&mut self, status: ExitStatus, printed: &str) -> Result<()> {
        match self.stage {
            // The socket may still hold events, and tells the rest.
            _ if self.has_called => Ok(()),
            Stage::Queued | Stage::Closed => Ok(()),
            Stage::LoggingIn if self.is_delegated => {
                self.take_back();
                Ok(())
            }
            Stage::LoggingIn => {
                let errors = self.login_errors() + printed;
                Err(self.logins.never_started(self.node(), status, &errors))
            }
            Stage::Connected if self.finished => {
                self.hang_up();
                Ok(())
            }
            Stage::Connected => Err(self.lost(&format!(
                "its agent or the connection to it ended ({status})"
            ))),
        }
    }

    fn hang_up(&mut self) {
        (self.commands, self.events) = Default::default();
        (self.stage, self.relay) = (Stage::Closed, None);
    }

    /// Gives up on the agent. Its reaper kills the job's processes when it finds the connection closed.
    pub fn close(&mut self) {
        self.commands = None;
        self.tell_relay(|node| RelayCommand::HangUp { node });
        // The local agent and its reaper close their stdout when they exit. If both were killed,
        // what stayed in their session is all that can still be found.
        if let Some(leader) = self.session.take().filter(|_| self.stage != Stage::Closed) {
            self.events.wait_for_hang_up(CLEAN_UP_WITHIN);
            children::kill_session(leader);
        }
        self.child
            .take()
            .into_iter()
            .for_each(children::kill_and_reap);
        self.login_errors = Reader::default();
        self.hang_up();
    }

    fn login_errors(&self) -> String {
        String::from_utf8_lossy(self.login_errors.buffer.unread()).into_owned()
    }

    /// The other host that relays the connection.
    fn through(&self) -> Option<&str> {
        let (_, host) = self.relay.as_ref()?;
        Some(host.as_str()).filter(|&host| host != self.node().host.name)
    }

    fn lost(&self, why: &str) -> Failure {
        let (host, ranks) = (&self.node().host.name, self.node().describe_ranks());
        let errors = login::last_lines(&self.login_errors());
        let hint = match self.node().is_this_host {
            true => "",
            false => "\n  hint: check that the host is up and on the network",
        };
        let note = self
            .through()
            .map(|relay| format!("\n  note: it was reached through {relay}"));
        let note = note.unwrap_or_default();
        Failure::new(format!(
            "lost {host}, with {ranks}: {why}{errors}{note}{hint}"
        ))
    }
}
