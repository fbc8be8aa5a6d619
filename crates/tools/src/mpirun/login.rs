//! The commands that start agents, and what all those logins share.
//!
//! A command holds only the agent's path and how to reach `mpirun`. The program, its arguments and
//! its environment travel in frames, so no shell sees them and `ps` does not show them.
//!
//! `ssh` carries those frames on its input and output. A scheduler's launcher may pass no input on,
//! or start many agents at once, so those agents [call back](super::callback).

mod failure;

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::Command;
use std::rc::Rc;

use shimpi_proto::launch::{AgentCommand, Assignment};

use super::callback::Callbacks;
use super::copy::Bundle;
use super::hosts::Host;
use super::launcher::{self, Launcher};
use super::options::Options;
use super::plan::{Node, Plan};
use super::scheduler;
use crate::agent::callback::{SECRET_VARIABLE, random_word};
use crate::cli::{Failure, Result, words};
use crate::prefix::Prefix;
use crate::sys::children;
use crate::sys::sender::Heartbeats;
pub use failure::last_lines;

/// Batch mode refuses passwords, since prompts from many hosts at once could not be answered.
const SSH_OPTIONS: [&str; 5] = ["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"];

/// The logins under way at once. Each key exchange takes processor time here, so with thousands at
/// once the first would time out before any had ended.
pub const LOGINS_AT_ONCE: usize = 64;

/// The descriptors that a login holds: its stdin, stdout and stderr.
const DESCRIPTORS: usize = 3;

/// Room for `mpirun`'s own descriptors, and for those that it inherited.
const SPARE_DESCRIPTORS: usize = 64;

pub struct Logins<'job> {
    pub plan: Rc<Plan>,
    pub options: &'job Options,
    prefix: Prefix,
    /// These two exist only in a job that needs a login, and the bundle only under `--copy`.
    bundle: Option<Bundle>,
    heartbeats: Option<Heartbeats>,
}

/// PBS gives this secret to every task of a job, and passes no variable of ours on.
const PBS_SECRET: &str = "PBS_JOBCOOKIE";

/// What one agent is told, so that it can call back.
pub struct Call {
    /// The addresses, the port, the agent's name, and the variable that holds the secret.
    arguments: [String; 4],
    secret: String,
}

impl Call {
    /// Makes `callbacks` await the agent of the plan's node number `index`.
    pub fn invite(index: usize, node: &Node, callbacks: &mut Callbacks) -> io::Result<Self> {
        let is_pbs = matches!(node.launcher, Launcher::PbsTmrsh | Launcher::Pbsdsh);
        let (variable, secret) = match scheduler::variable(PBS_SECRET).filter(|_| is_pbs) {
            Some(cookie) => (PBS_SECRET, cookie),
            None => (SECRET_VARIABLE, random_word()?),
        };
        let (name, port) = (random_word()?, callbacks.port().to_string());
        callbacks.expect(index, &name, &secret);
        let arguments = [callbacks.addresses().into(), port, name, variable.into()];
        Ok(Self { arguments, secret })
    }

    pub fn name(&self) -> &str {
        &self.arguments[2]
    }
}

/// The login shell may be csh or fish, which know too little of sh's language.
fn in_shell(script: &str) -> String {
    format!("exec sh -c {}", words::shell_quoted(script))
}

fn asks_for_x(word: impl AsRef<OsStr>) -> bool {
    word.as_ref() == "-X" || word.as_ref() == "-Y"
}

pub fn cannot_start(error: io::Error) -> Failure {
    let reason = words::explained(&error);
    Failure::new(format!("cannot start the job: {reason}"))
}

impl<'job> Logins<'job> {
    /// Fails at once if this host cannot hold a connection to every node, beside `other_nodes`.
    pub fn prepare(plan: Rc<Plan>, options: &'job Options, other_nodes: usize) -> Result<Self> {
        let (prefix, nodes) = (Prefix::locate()?, plan.nodes.len() + other_nodes);
        let needed = DESCRIPTORS * nodes;
        shimpi_os::allow_descriptors(needed + SPARE_DESCRIPTORS);
        let limit = children::descriptor_limit();
        if needed > limit {
            return Err(Failure::new(format!(
                "a job on {nodes} hosts needs over {needed} open files here, and the limit is \
                 {limit}\n  hint: raise the limit on open files (ulimit -Hn), or use fewer hosts"
            )));
        }
        let logs_in = (plan.nodes.iter()).any(|node| node.launcher != Launcher::Local);
        let bundle = (logs_in && options.copy).then(|| Bundle::pack(&prefix, &plan));
        let heartbeats = logs_in.then(|| Heartbeats::start(&AgentCommand::Heartbeat));
        Ok(Self {
            plan,
            options,
            bundle: bundle.transpose()?,
            heartbeats: heartbeats.transpose().map_err(cannot_start)?,
            prefix,
        })
    }

    pub fn bundle_for(&self, node: &Node) -> Option<&Bundle> {
        self.bundle
            .as_ref()
            .filter(|_| node.launcher != Launcher::Local)
    }

    pub fn heartbeats_for(&self, node: &Node) -> Option<&Heartbeats> {
        self.heartbeats
            .as_ref()
            .filter(|_| node.launcher != Launcher::Local)
    }

    pub fn assignment(&self, node: &Node) -> Assignment {
        let mut assignment = self.plan.assignment(node);
        if let Some(bundle) = self.bundle_for(node) {
            bundle.redirect(&mut assignment);
        }
        assignment
    }

    /// Whether the agent of `node` calls back, or does so if its remote shell passes no input on.
    pub fn may_call(&self, node: &Node) -> bool {
        node.launcher.is_a_schedulers()
            || node.launcher == Launcher::RemoteShell && self.bundle.is_none()
    }

    /// The index of `node` in the allocation.
    fn allocated(&self, node: &Node) -> Option<usize> {
        let allocation = &self.plan.launchers.allocation;
        match node.is_this_host {
            true => allocation.this_host,
            false => allocation.find(&node.host),
        }
    }

    /// The name by which the scheduler knows `node`.
    pub fn name_in_allocation<'a>(&'a self, node: &'a Node) -> &'a str {
        let hosts = &self.plan.launchers.allocation.hosts;
        &self
            .allocated(node)
            .map_or(&node.host, |index| &hosts[index].host)
            .name
    }

    fn destination(&self, node: &Node) -> Host {
        let Host { user, name } = node.host.clone();
        let user = user.or_else(|| self.options.login.user.clone());
        Host { user, name }
    }

    /// The line of shell that runs the agent of `node`. More arguments for the agent may follow it.
    pub fn script(&self, node: &Node) -> String {
        let agent = words::shell_quoted(&self.prefix.agent().to_string_lossy());
        (self.bundle_for(node)).map_or(format!("exec {agent} agent"), Bundle::script)
    }

    /// The program of `launcher`, with the user's arguments.
    pub fn launcher_command(&self, launcher: Launcher) -> Command {
        let words = self.plan.launchers.words(launcher);
        let mut command = Command::new(&words[0]);
        // Under `-n` a remote shell would not pass the frames on.
        let is_kept = |word: &&String| launcher != Launcher::Ssh || *word != "-n";
        command.args(words[1..].iter().filter(is_kept));
        command
    }

    fn ssh(&self, node: &Node, script: &str) -> Command {
        let mut command = self.launcher_command(Launcher::Ssh);
        let has_x = command.get_args().any(asks_for_x);
        let x = if self.options.login.forward_x {
            "-X"
        } else {
            "-x"
        };
        command.args((!has_x).then_some(x)).args(SSH_OPTIONS);
        command.args([
            "--",
            &self.destination(node).destination(),
            &in_shell(script),
        ]);
        command
    }

    /// Whether a login from a worker would be as good as one from here. A relay has no copy of shimpi
    /// to send, and no display to forward.
    pub fn may_relay(&self) -> bool {
        let login = &self.options.login;
        let command = self.plan.launchers.words(Launcher::Ssh);
        !(login.is_flat || login.forward_x || self.options.copy || command.iter().any(asks_for_x))
    }

    /// The command that starts a relay on `node`.
    pub fn relay_command(&self, node: &Node) -> Command {
        self.ssh(node, &(self.script(node) + " --relay"))
    }

    /// The command with which a relay starts the agent of `node`, which may be its `own`.
    pub fn relayed_words(&self, node: &Node, is_own: bool) -> Vec<OsString> {
        if is_own {
            return vec![self.prefix.agent().into(), "agent".into()];
        }
        // The relay's PATH may lead to another program of that name.
        let command = self.command(node, None);
        let program = launcher::locate(&command.get_program().to_string_lossy());
        let program = program
            .and_then(|path| std::path::absolute(path).ok())
            .unwrap_or_default();
        let arguments = command.get_args().map(OsString::from);
        [program.into()].into_iter().chain(arguments).collect()
    }

    /// The command that starts the agent of `node` alone. `call` tells the agent how to call back.
    pub fn command(&self, node: &Node, call: Option<&Call>) -> Command {
        let agent = self.prefix.agent();
        let mut command = match node.launcher {
            Launcher::Local => Command::new(&agent),
            Launcher::Ssh => self.ssh(node, &self.script(node)),
            launcher => self.launcher_command(launcher),
        };
        let (host, name) = (self.destination(node), self.name_in_allocation(node));
        match node.launcher {
            Launcher::Local => command.args(["agent", "--local"]),
            Launcher::Ssh => &mut command,
            Launcher::RemoteShell => {
                let call = call
                    .iter()
                    .map(|call| format!(" --or-call {}", call.arguments.join(" ")));
                let script = self.script(node) + &call.collect::<String>();
                command.args([host.destination(), in_shell(&script)])
            }
            Launcher::Srun => unreachable!("a step starts the agents of Slurm's nodes"),
            Launcher::FluxExec => {
                let brokers = &self.plan.launchers.allocation.brokers;
                let rank = self.allocated(node).map_or(0, |index| brokers[index]);
                command.args(["exec", "--noinput", &format!("--rank={rank}")])
            }
            Launcher::PbsTmrsh => command.arg(name),
            Launcher::Pbsdsh => command.args(["-h", name]),
            Launcher::Qrsh => command.args(["-inherit", "-nostdin", "-noshell", name]),
            Launcher::Blaunch => command.arg(name),
        };
        if node.launcher.is_a_schedulers() {
            // Only `blaunch` gives its words to a shell.
            let path = agent.to_string_lossy();
            let is_plain = |c: char| c.is_alphanumeric() || "/._-+".contains(c);
            match node.launcher == Launcher::Blaunch && !path.chars().all(is_plain) {
                true => command.arg(words::shell_quoted(&path)),
                false => command.arg(&agent),
            };
            command
                .args(["agent", "--call"])
                .args(call.iter().flat_map(|call| &call.arguments));
        }
        command.envs(call.map(|call| (&call.arguments[3], &call.secret)));
        command
    }
}
