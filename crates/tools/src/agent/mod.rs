//! The agent, `shimpi agent`: the parent of one node's ranks, like Hydra's proxy or PRRTE's daemon.
//!
//! It starts them, serves them PMI, and relays their input, output and reports. Orphans of ranks
//! become its children, and it kills them all before it exits. If it is killed, its [`reaper`] does.

pub mod binding;
pub mod callback;
mod input;
mod pmi;
mod ranks;
mod reaper;
pub mod relay;
mod spawn;

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;
use std::{fs, io};

use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;
use shimpi_proto::control::{Report, VERSION};
use shimpi_proto::launch::{
    AgentCommand, AgentEvent, Assignment, BANNER, HEARTBEAT_INTERVAL, LOST_AFTER_BEATS,
};

use crate::cli::{Failure, Result, print, words};
use crate::prefix::Prefix;
use crate::sys::buffers::{self, ReadBuffer, nonblocking};
use crate::sys::children;
use crate::sys::sender::{Heartbeats, Sender};
use crate::sys::signals::{FORWARDED, Signals, asks_to_end};
use crate::sys::topology::Topology;
use ranks::Ranks;
use reaper::Reaper;
use spawn::{Mode, Spawner};

struct Agent {
    mode: Mode,
    /// Whether the connection is a socket. `mpirun` then hangs up first, or the last events could be lost.
    has_called: bool,
    reaper: Reaper,
    stdin: OwnedFd,
    incoming: ReadBuffer,
    /// Decoded, and not yet carried out.
    commands: VecDeque<AgentCommand>,
    events: Sender,
    signals: Signals,
    ranks: Option<Ranks>,
    /// Set once `Finished` is queued.
    finished: bool,
    /// When to count the next interval of silence. It is `None` until the job starts and while it
    /// is paused, since `mpirun` may be stopped then. A cut connection is left to TCP to find.
    next_beat: Option<Instant>,
    silent_beats: u32,
}

/// Serves `mpirun`, on stdin and stdout unless `arguments` say how to call it back. No thread may
/// have been started.
pub fn run(arguments: &[&str]) -> Result<i32> {
    let (mode, call) = match arguments {
        ["--topology"] => return print(&serde_json::json!(Topology::of_this_host()?).to_string()),
        ["--relay"] => return relay::run(),
        ["--local", rest @ ..] => (Mode::Local, rest),
        ["--temporary", rest @ ..] => (Mode::Copied, rest),
        _ => (Mode::Remote, arguments),
    };
    // SAFETY: this is the first thing that `shimpi agent` does, so there is one thread.
    let has_called = unsafe { callback::call_if_asked(call) }?;
    let signals = Signals::catch(&[&FORWARDED[..], &[Signal::CHILD]].concat())?;
    // SAFETY: there is still one thread.
    let reaper = unsafe { Reaper::fork(&signals) }.map_err(no_process)?;
    let events = Sender::new(io::stdout().as_fd().try_clone_to_owned()?)?;
    events.push(format!("{BANNER}{VERSION}\n").as_bytes());
    let heartbeats = (mode != Mode::Local).then(|| Heartbeats::start(&AgentEvent::Heartbeat));
    let heartbeats = heartbeats.transpose().map_err(no_process)?;
    heartbeats.iter().for_each(|thread| thread.add(&events));
    let mut agent = Agent {
        mode,
        has_called,
        reaper,
        stdin: nonblocking(io::stdin().as_fd().try_clone_to_owned()?)?,
        incoming: ReadBuffer::default(),
        commands: VecDeque::new(),
        events,
        signals,
        ranks: None,
        finished: false,
        next_beat: None,
        silent_beats: 0,
    };
    agent.serve().map(|()| 0)
}

fn no_process(error: io::Error) -> Failure {
    Failure::new(format!(
        "cannot start the agent: {}",
        words::explained(&error)
    ))
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.kill_all();
    }
}

impl Agent {
    fn serve(&mut self) -> Result<()> {
        loop {
            self.events.flush();
            if self.is_orphaned() || self.finished && self.events.is_empty() && !self.has_called {
                return Ok(());
            }
            self.wait()?;
            self.receive()?;
            while let Some(command) = self.commands.pop_front() {
                if let Err(Failure { status, message }) = self.execute(command) {
                    self.events
                        .push_frame(&AgentEvent::Failed { status, message });
                    self.finish();
                }
            }
            self.serve_ranks()?;
            if self.next_beat.is_some_and(|beat| beat <= Instant::now()) {
                self.expect_heartbeats();
                self.silent_beats += 1;
            }
        }
    }

    /// Whether `mpirun` is gone or out of reach, or the reaper was killed.
    fn is_orphaned(&self) -> bool {
        self.incoming.is_closed()
            || self.events.is_closed()
            || self.silent_beats > LOST_AFTER_BEATS
            || !self.reaper.is_alive()
    }

    fn expect_heartbeats(&mut self) {
        self.next_beat = (self.mode != Mode::Local).then(|| Instant::now() + HEARTBEAT_INTERVAL);
    }

    fn wait(&mut self) -> io::Result<()> {
        let mut fds = vec![
            PollFd::new(&self.stdin, PollFlags::IN),
            PollFd::new(&self.signals, PollFlags::IN),
        ];
        if !self.events.is_empty() {
            fds.push(PollFd::new(&self.events, PollFlags::OUT));
        }
        fds.extend(self.ranks.iter().flat_map(Ranks::interests));
        let timeout = self
            .next_beat
            .map(|beat| beat.saturating_duration_since(Instant::now()));
        buffers::wait(&mut fds, timeout)
    }

    fn receive(&mut self) -> io::Result<()> {
        if self.incoming.fill(&self.stdin) {
            self.silent_beats = 0;
        }
        while let Some(command) = self.incoming.next_frame()? {
            self.commands.push_back(command);
        }
        Ok(())
    }

    fn execute(&mut self, command: AgentCommand) -> Result<()> {
        match command {
            _ if self.finished => {}
            AgentCommand::File { path, bytes } if self.mode == Mode::Copied => {
                append_to_copy(&path, &bytes)?;
            }
            AgentCommand::Start { assignment } => self.start(&assignment)?,
            AgentCommand::Pause => self.next_beat = None,
            AgentCommand::Resume => self.expect_heartbeats(),
            AgentCommand::End => self.finish(),
            command => {
                if let Some(ranks) = &mut self.ranks {
                    ranks.execute(command)?;
                }
            }
        }
        Ok(())
    }

    /// Starts the ranks. That can take long, so it gives up as soon as the job is ended.
    fn start(&mut self, assignment: &Assignment) -> Result<()> {
        self.expect_heartbeats();
        let mut ranks = Ranks::new(assignment)?;
        let spawner = Spawner::new(assignment, self.mode)?;
        for text in spawner.notices.iter().cloned() {
            let (rank, report) = (assignment.ranks[0].0, Report::Notice { text });
            self.events.push_frame(&AgentEvent::Report { rank, report });
        }
        let mut seen = 0;
        for (index, &(rank, appnum)) in assignment.ranks.iter().enumerate() {
            self.receive()?;
            let is_end = |command: &AgentCommand| matches!(command, AgentCommand::End);
            if self.commands.range(seen..).any(is_end) || self.is_orphaned() {
                self.finish();
                return Ok(());
            }
            seen = self.commands.len();
            let process = spawner.spawn(index, |control| ranks.mark(control, rank))?;
            ranks.add(rank, appnum, process)?;
        }
        self.ranks = Some(ranks);
        self.events.push_frame(&AgentEvent::Started);
        Ok(())
    }

    fn serve_ranks(&mut self) -> Result<()> {
        let signals: Vec<_> = std::iter::from_fn(|| self.signals.take()).collect();
        let Some(ranks) = &mut self.ranks else {
            return Ok(());
        };
        ranks.relay(&self.events)?;
        for signal in signals {
            if signal == Signal::CHILD {
                ranks.reap(&self.events)?;
            } else if asks_to_end(signal.as_raw()) {
                ranks.signal(signal);
            }
        }
        if ranks.have_all_exited() {
            self.finish();
        }
        Ok(())
    }

    fn kill_all(&self) {
        if let Some(ranks) = &self.ranks {
            ranks.signal(Signal::KILL);
        }
        children::kill_descendants();
    }

    fn finish(&mut self) {
        self.kill_all();
        if let Some(mut ranks) = self.ranks.take() {
            ranks.drain_all_output(&self.events);
        }
        self.events.push_frame(&AgentEvent::Finished);
        self.finished = true;
    }
}

/// Appends `piece` to the file at `path` in the temporary prefix of `--copy`.
fn append_to_copy(path: &OsStr, piece: &[u8]) -> Result<()> {
    let prefix = Prefix::locate()?;
    let path = prefix.root().join(path);
    let append = || {
        fs::create_dir_all(path.parent().unwrap_or(prefix.root()))?;
        let mut file = fs::File::options().create(true).append(true).open(&path)?;
        io::Write::write_all(&mut file, piece)?;
        file.set_permissions(fs::Permissions::from_mode(0o700))
    };
    append().map_err(|error| {
        let reason = words::reason(&error);
        Failure::new(format!("cannot write {}: {reason}", path.display()))
    })
}
