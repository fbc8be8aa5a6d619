//! What starts the agent of each node: the scheduler's own command where it has one, and else `ssh`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use super::hosts::Host;
use super::options::{Login, Options, Setting};
use super::scheduler::{self, Allocation, Scheduler, slurm};
use crate::cli::words::excerpt;
use crate::cli::{Failure, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    /// The agent is a child of `mpirun`.
    Local,
    Ssh,
    /// Any other command that takes a host and a line of shell.
    RemoteShell,
    Srun,
    FluxExec,
    PbsTmrsh,
    /// Torque's, which has no `pbs_tmrsh`.
    Pbsdsh,
    Qrsh,
    Blaunch,
}

/// The launchers of the schedulers, in order of preference, and their programs.
const OF_SCHEDULERS: [(Scheduler, Launcher, &str); 6] = [
    (Scheduler::Slurm, Launcher::Srun, "srun"),
    (Scheduler::Flux, Launcher::FluxExec, "flux"),
    (Scheduler::Pbs, Launcher::PbsTmrsh, "pbs_tmrsh"),
    (Scheduler::Pbs, Launcher::Pbsdsh, "pbsdsh"),
    (Scheduler::GridEngine, Launcher::Qrsh, "qrsh"),
    (Scheduler::Lsf, Launcher::Blaunch, "blaunch"),
];

/// The values of `-launcher` that ask for no other host, and those that ask for a remote shell.
const FORK_NAMES: [&str; 2] = ["fork", "local"];
const SHELL_NAMES: [&str; 2] = ["ssh", "rsh"];

impl Launcher {
    /// The name of its usual program.
    pub fn program(self) -> &'static str {
        match OF_SCHEDULERS.iter().find(|row| row.1 == self) {
            Some(row) => row.2,
            None if self == Self::Ssh => "ssh",
            None => "the remote shell",
        }
    }

    pub fn is_a_schedulers(self) -> bool {
        !matches!(self, Self::Local | Self::Ssh | Self::RemoteShell)
    }
}

impl fmt::Display for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => write!(f, "directly"),
            _ => write!(f, "through {}", self.program()),
        }
    }
}

/// A launcher, and the words with which its command starts.
struct Way {
    launcher: Launcher,
    words: Vec<String>,
}

pub struct Launchers {
    pub allocation: Allocation,
    /// For the allocation's hosts.
    inside: Option<Way>,
    /// For all other hosts.
    outside: Way,
    /// The setting that named the remote shell.
    pub shell_setting: Option<String>,
    /// Whether every node runs on this host, under `-launcher fork`.
    forks: bool,
    steps_here: bool,
    /// Why no other host can be reached as was asked.
    refusal: Option<Failure>,
}

impl Launchers {
    pub fn new(options: &Options, allocation: Allocation) -> Result<Self> {
        let login = &options.login;
        let refusal = match &login.launcher {
            Some(wanted) => check(wanted, allocation.scheduler)?,
            None => None,
        };
        let (mut inside, mut outside) = ways(login, allocation.scheduler);
        // These pass no input on, or none that is sure to stay whole, so the agent cannot be sent.
        inside.take_if(|way| options.copy && way.launcher != Launcher::Srun);
        if let Some(arguments) = &login.arguments {
            let way = match inside.as_mut().filter(|_| !is_for_ssh(arguments)) {
                way if mentions(arguments, "slurm") => {
                    way.filter(|way| way.launcher == Launcher::Srun)
                }
                way => way.or(Some(&mut outside)),
            };
            let words = arguments.value.split_whitespace();
            let words = words
                .filter(|&word| word != slurm::FOR_OTHER_MPIS)
                .map(String::from);
            if let Some(way) = way {
                way.words.extend(words);
            }
        }
        let has_srun = |way: &Way| way.launcher == Launcher::Srun && is_runnable(&way.words[0]);
        // A shell's `<(command)` names a descriptor, which only a child of ours inherits.
        let mut arguments = options.apps.iter().flat_map(|app| &app.arguments);
        let names_descriptor = arguments.any(|word| word.to_string_lossy().contains("/dev/fd/"));
        Ok(Self {
            steps_here: inside.as_ref().is_some_and(has_srun)
                && allocation.this_host.is_some()
                && !names_descriptor
                && slurm::wants_step_here(),
            forks: (login.launcher.as_ref()).is_some_and(|wanted| starts_with(wanted, &FORK_NAMES)),
            shell_setting: login.command.as_ref().map(|command| command.name.clone()),
            allocation,
            inside,
            outside,
            refusal,
        })
    }

    pub fn choose(&self, host: &Host, is_this_host: bool) -> Result<Launcher> {
        if self.forks || is_this_host && !self.steps_here {
            return Ok(Launcher::Local);
        }
        let is_allocated = is_this_host || self.allocation.find(host).is_some();
        match (&self.refusal, &self.inside) {
            (Some(refusal), _) => Err(refusal.clone()),
            (_, Some(way)) if is_allocated => Ok(way.launcher),
            _ => Ok(self.outside.launcher),
        }
    }

    /// The program of `launcher`, and the user's arguments for it.
    pub fn words(&self, launcher: Launcher) -> &[String] {
        let inside = self.inside.as_ref().filter(|way| way.launcher == launcher);
        &inside.unwrap_or(&self.outside).words
    }

    /// Whether a node keeps the value that its scheduler gave to the variable `name`, in place of
    /// `mpirun`'s. Those variables name the node's own GPUs.
    pub fn keeps_own(&self, launcher: Launcher, is_this_host: bool, name: &str) -> bool {
        const GPU_VARIABLES: [&str; 5] = [
            "GPU_DEVICE_ORDINAL",
            "ZE_AFFINITY_MASK",
            "SLURM_GPUS_ON_NODE",
            "SLURM_JOB_GPUS",
            "SLURM_STEP_GPUS",
        ];
        let names_gpus = name.ends_with("_VISIBLE_DEVICES") || GPU_VARIABLES.contains(&name);
        // On this host `mpirun`'s value is as good, and the job script may have chosen it.
        let differs = || !is_this_host || slurm::has_share_of_gpus();
        // `pbs_tmrsh` passes no variable on, so there only a UUID is known not to be the user's.
        let is_uuid = || {
            scheduler::variable(name)
                .is_some_and(|value| value.starts_with("GPU-") || value.starts_with("MIG-"))
        };
        names_gpus
            && match launcher {
                Launcher::Srun | Launcher::Blaunch => differs(),
                Launcher::PbsTmrsh => is_uuid(),
                _ => false,
            }
    }
}

/// The ways to reach the hosts inside the allocation of `scheduler`, and those outside it.
fn ways(login: &Login, scheduler: Option<Scheduler>) -> (Option<Way>, Way) {
    let wanted = login.launcher.as_ref();
    // Open MPI's `plm` calls its component for `ssh` and for `qrsh` "rsh", or "ssh".
    let is_plm = wanted.is_some_and(|wanted| mentions(wanted, "plm") && !mentions(wanted, "qrsh"));
    let wants_shell = wanted.is_some_and(|wanted| starts_with(wanted, &SHELL_NAMES));
    let wants_rsh = !is_plm && wanted.is_some_and(|wanted| starts_with(wanted, &["rsh"]));
    let scheduler = scheduler.filter(|&scheduler| {
        wanted.is_none_or(|wanted| scheduler.is_selected_by(wanted))
            || scheduler == Scheduler::GridEngine && is_plm && wants_shell
    });
    let is_named = wanted.is_some_and(|wanted| !wanted.value.starts_with('^') && !wants_shell);
    let inside = scheduler.and_then(|scheduler| way_of(scheduler, is_named));
    let usual = recognise(vec![if wants_rsh { "rsh" } else { "ssh" }.into()]);

    let named = login.command.as_ref();
    let Some((setting, given)) = named.and_then(|named| Some((named, command(&named.value)?)))
    else {
        return (inside, usual);
    };
    match inside {
        // The command is the scheduler's, at another path or behind a wrapper.
        Some(Way { launcher, .. })
            if given.launcher == launcher
                || is_named && given.launcher != Launcher::Ssh && !is_for_ssh(setting) =>
        {
            let words = given.words;
            (Some(Way { launcher, words }), usual)
        }
        Some(way) if way.launcher == Launcher::Srun => (Some(way), given),
        _ => (None, given),
    }
}

/// The scheduler's own launcher if it is there to be used, or in any case if it `is_named`.
fn way_of(scheduler: Scheduler, is_named: bool) -> Option<Way> {
    let mut own = OF_SCHEDULERS.iter().filter(|row| row.0 == scheduler);
    let way = |launcher, program| {
        let words = vec![program];
        Way { launcher, words }
    };
    let installed = own.clone().find_map(|&(_, launcher, program)| {
        Some(way(launcher, locate(program)?.to_str()?.to_owned()))
    });
    if is_named || scheduler == Scheduler::Slurm {
        return installed.or_else(|| own.next().map(|row| way(row.1, row.2.into())));
    }
    installed.filter(|way| way.launcher != Launcher::Qrsh || !scheduler::refuses_qrsh())
}

/// Reads a command such as `ssh -p 2222`. Of alternatives, as in `ssh : rsh`, it takes the first
/// that is installed.
fn command(text: &str) -> Option<Way> {
    let words: Vec<_> = text.split_whitespace().map(String::from).collect();
    let mut alternatives = match &words[..] {
        [word] if !is_runnable(word) => word.split(':').map(|name| vec![name.into()]).collect(),
        _ => words
            .split(|word| word == ":")
            .map(<[_]>::to_vec)
            .collect::<Vec<_>>(),
    };
    alternatives.retain(|words| words.first().is_some_and(|program| !program.is_empty()));
    let installed = alternatives.iter().find(|words| is_runnable(&words[0]));
    installed.or(alternatives.first()).cloned().map(recognise)
}

/// Tells a launcher by the name of its program. `ssh` may stand behind another, such as `env`.
fn recognise(words: Vec<String>) -> Way {
    let is = |word: &String, name| Path::new(word).file_name() == Some(OsStr::new(name));
    // These two need an allocation, to learn what to ask for.
    let stands_alone = |launcher| !matches!(launcher, Launcher::Srun | Launcher::FluxExec);
    let launcher = match OF_SCHEDULERS.iter().find(|row| is(&words[0], row.2)) {
        Some(row) if stands_alone(row.1) => row.1,
        _ if words.iter().any(|word| is(word, "ssh")) => Launcher::Ssh,
        _ => Launcher::RemoteShell,
    };
    Way { launcher, words }
}

/// Refuses a launcher that shimpi lacks, or whose scheduler has no job here. A variable may be set
/// for a whole site, so its refusal is given back, to wait until a job needs another host.
fn check(wanted: &Setting, scheduler: Option<Scheduler>) -> Result<Option<Failure>> {
    let (excludes, names) = scheduler::split_selection(wanted);
    let is_plain = |name: &String| FORK_NAMES.contains(&&**name) || SHELL_NAMES.contains(&&**name);
    let has_launcher = |&scheduler: &Scheduler| OF_SCHEDULERS.iter().any(|row| row.0 == scheduler);
    let schedulers = names.iter().filter_map(|name| Scheduler::named(name));
    let schedulers: Vec<_> = schedulers.filter(has_launcher).collect();
    let is_here = scheduler.is_some_and(|scheduler| schedulers.contains(&scheduler));
    if excludes || is_here || names.iter().any(is_plain) {
        return Ok(None);
    }
    let (name, value) = (&wanted.name, excerpt(&wanted.value));
    if names == ["isolated"] {
        return Ok(Some(Failure::usage(format!(
            "{name} is {value}, which allows no other host; leave it out, or add --launcher ssh"
        ))));
    }
    if !schedulers.is_empty() {
        return Ok(Some(Failure::usage(format!(
            "{name} is {value}, but this is not a job of that scheduler; submit one, or choose ssh"
        ))));
    }
    let unknown = Failure::usage(format!(
        "{name} takes ssh, rsh, fork, slurm, pbs, sge, lsf or flux, not {value}"
    ));
    match name.starts_with('-') {
        true => Err(unknown),
        false => Ok(Some(unknown)),
    }
}

/// Whether the first choice of a selection is one of `names`.
fn starts_with(selection: &Setting, names: &[&str]) -> bool {
    let (excludes, chosen) = scheduler::split_selection(selection);
    !excludes && names.contains(&chosen[0].as_str())
}

/// Whether a setting is about the remote shell alone, as `plm_rsh_args` is. Hydra's are about
/// whichever launcher is used.
fn is_for_ssh(setting: &Setting) -> bool {
    SHELL_NAMES.iter().any(|shell| mentions(setting, shell))
}

/// Whether `word` is in the name of a setting, which may end with the file in which it was given.
fn mentions(setting: &Setting, word: &str) -> bool {
    let name = setting.name.split(" at ").next().unwrap_or_default();
    name.to_lowercase().contains(word)
}

fn is_runnable(program: &str) -> bool {
    locate(program).is_some()
}

/// Looks on PATH, and then where the schedulers' variables say that their commands are.
pub fn locate(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(|path| path.is_file());
    }
    let under = |root: &str, below: &str| Some(Path::new(&env::var_os(root)?).join(below));
    let architecture = scheduler::variable("ARC").unwrap_or_default();
    let own = [
        under("PBS_EXEC", "bin"),
        under("SGE_BINARY_PATH", ""),
        under("SGE_ROOT", &format!("bin/{architecture}")),
        under("LSF_BINDIR", ""),
    ];
    let path = env::var_os("PATH").unwrap_or_default();
    let directories = env::split_paths(&path).chain(own.into_iter().flatten());
    (directories.map(|directory| directory.join(program))).find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ssh_is_never_taken_for_srun() {
        let setting = |name: &str, value: &str| {
            let (name, value) = (name.into(), value.into());
            Some(Setting { name, value })
        };
        let login = Login {
            launcher: setting("HYDRA_BOOTSTRAP", "slurm"),
            command: setting("-launcher-exec", "ssh -p 2200"),
            ..Login::default()
        };
        let (inside, outside) = ways(&login, Some(Scheduler::Slurm));
        assert!(inside.unwrap().words[0].ends_with("srun"));
        assert_eq!(outside.words, ["ssh", "-p", "2200"]);
    }
}
