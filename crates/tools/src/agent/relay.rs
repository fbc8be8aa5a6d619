//! The relay, `shimpi agent --relay`: it logs in to a part of a large job's nodes in `mpirun`'s place.
//!
//! It only passes bytes on, so the agents behind it behave as if `mpirun` had logged in itself. If it
//! ends, their input closes, and they kill their ranks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};
use shimpi_proto::codec;
use shimpi_proto::control::VERSION;
use shimpi_proto::launch::{AgentCommand, BANNER, HEARTBEAT_INTERVAL, LOST_AFTER_BEATS};
use shimpi_proto::relay::{RelayCommand, RelayEvent};

use crate::cli::{Failure, Result};
use crate::sys::buffers::{self, Reader};
use crate::sys::children;
use crate::sys::sender::Sender;
use crate::sys::signals::Signals;

struct Login {
    child: Pid,
    /// The child is no `ssh`, but the reaper of this host's ranks.
    is_own: bool,
    input: Sender,
    output: Reader,
}

struct Relay {
    commands: Reader,
    events: Sender,
    exits: Signals,
    /// By node.
    logins: BTreeMap<usize, Login>,
}

pub fn run() -> Result<i32> {
    let mut relay = Relay {
        commands: Reader::new(io::stdin().as_fd().try_clone_to_owned()?)?,
        events: Sender::new(io::stdout().as_fd().try_clone_to_owned()?)?,
        exits: Signals::catch(&[Signal::CHILD])?,
        logins: BTreeMap::new(),
    };
    relay.events.push(format!("{BANNER}{VERSION}\n").as_bytes());
    let mut silent_beats = 0;
    // While an agent lives, it is the one to judge whether `mpirun` is lost or only stopped.
    while !relay.commands.buffer.is_closed()
        && !relay.events.is_closed()
        && silent_beats <= LOST_AFTER_BEATS
    {
        let is_silent = !relay.turn()?;
        silent_beats = if is_silent && relay.logins.is_empty() {
            silent_beats + 1
        } else {
            0
        };
    }
    (relay.logins.into_values()).for_each(Login::end);
    Ok(0)
}

impl Login {
    fn start(words: &[OsString], is_own: bool) -> io::Result<Self> {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let ((output, child_output), (child_input, input)) = (io::pipe()?, io::pipe()?);
        let (input, output) = (Sender::new(input)?, Reader::new(output)?);
        // If it fails, `mpirun` tries for itself, and so sees why.
        let mut command = Command::new(program);
        command
            .args(arguments)
            .stdin(child_input)
            .stdout(child_output)
            .stderr(Stdio::null());
        let child = Pid::from_child(&children::in_new_session(&mut command).spawn()?);
        Ok(Self {
            child,
            is_own,
            input,
            output,
        })
    }

    fn pass_output_on(&mut self, node: usize, events: &Sender) {
        if self.output.fill() {
            let bytes = self.output.buffer.unread().to_vec();
            self.output.buffer.discard();
            events.push_frame(&RelayEvent::Output { node, bytes });
        }
    }

    /// A reaper must live to end its ranks, which it does once its input has closed.
    fn end(self) {
        if !self.is_own {
            children::kill_and_reap(self.child);
        }
    }
}

impl Relay {
    /// Waits for up to a heartbeat interval. Says whether anything happened.
    fn turn(&mut self) -> io::Result<bool> {
        let outputs = self
            .logins
            .iter()
            .filter_map(|(&node, it)| Some((node, it.output.interest()?)));
        let (nodes, mut fds): (Vec<_>, Vec<_>) = outputs.unzip();
        let senders = self
            .logins
            .values()
            .map(|login| &login.input)
            .chain([&self.events]);
        fds.extend(
            senders
                .filter(|it| !it.is_empty())
                .map(|it| PollFd::new(it, PollFlags::OUT)),
        );
        fds.extend(self.commands.interest());
        fds.push(PollFd::new(&self.exits, PollFlags::IN));
        buffers::wait(&mut fds, Some(HEARTBEAT_INTERVAL))?;
        let ready = Vec::from_iter(fds.iter().map(buffers::is_ready));

        for (node, _) in nodes
            .into_iter()
            .zip(&ready)
            .filter(|(_, is_ready)| **is_ready)
        {
            (self.logins.entry(node)).and_modify(|login| login.pass_output_on(node, &self.events));
        }
        self.commands.fill();
        while let Some(command) = self.commands.buffer.next_frame()? {
            self.execute(command);
        }
        if self.exits.take().is_some() {
            children::reap().for_each(|(pid, status)| self.child_exited(pid, status.into_raw()));
        }
        self.logins.values().for_each(|login| login.input.flush());
        self.events.flush();
        Ok(ready.contains(&true))
    }

    fn execute(&mut self, command: RelayCommand) {
        match command {
            RelayCommand::LogIn {
                node,
                words,
                is_own,
            } => {
                shimpi_os::allow_descriptors(2 * self.logins.len() + 64);
                match Login::start(&words, is_own) {
                    Ok(login) => drop(self.logins.insert(node, login)),
                    Err(_) => {
                        let status = libc::W_EXITCODE(Failure::CANNOT_RUN, 0);
                        self.events.push_frame(&RelayEvent::Exited { node, status });
                    }
                }
            }
            RelayCommand::Write { nodes, bytes } => {
                let logins = nodes.iter().filter_map(|node| self.logins.get(node));
                logins.for_each(|login| login.input.push(&bytes));
            }
            RelayCommand::Heartbeat => {
                let frame = codec::frame(&AgentCommand::Heartbeat);
                let idle = self.logins.values().filter(|login| login.input.is_empty());
                idle.for_each(|login| login.input.push(&frame));
            }
            RelayCommand::HangUp { node } => {
                self.logins.remove(&node).into_iter().for_each(Login::end)
            }
        }
    }

    fn child_exited(&mut self, pid: Pid, status: i32) {
        let node = self
            .logins
            .iter()
            .find_map(|(&node, it)| (it.child == pid).then_some(node));
        if let Some((node, mut login)) = node.and_then(|node| self.logins.remove_entry(&node)) {
            login.pass_output_on(node, &self.events);
            self.events.push_frame(&RelayEvent::Exited { node, status });
        }
    }
}
