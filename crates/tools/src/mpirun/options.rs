//! What the user asks of `mpirun`, in the dialects of Open MPI, MPICH and Intel MPI.
//!
//! `dialects.txt` is the [`table`] of every spelling. The [`reader`] finds the row of each option,
//! MCA parameter and variable that was given, and the row names one of the [`concepts`], which
//! fills in [`Options`]. A setting that would change the job is honoured or refused, never dropped.

mod concepts;
mod reader;
mod table;
mod values;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;

use shimpi_proto::binding::{CpuList, Level, Objects};
use shimpi_proto::launch::{Environment, Inheritance, Variables};
use shimpi_spec::Abi;

use super::hosts::HostEntry;
use super::races;
use crate::cli::{Failure, Result};
use crate::reports;
use reader::{Given, Reader, Source};
pub use reader::{lines, truth};
pub use table::Dialects;
pub use values::{binding_target, level, ranges};

pub enum Request {
    Help,
    Version,
    Run(Box<Options>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    /// The programs, which `:` separates. There is at least one.
    pub apps: Vec<AppContext>,
    pub hosts: Vec<HostEntry>,
    pub hostfile: Option<PathBuf>,
    /// Whether the hostfile was called a machinefile, which to Intel MPI is another thing.
    pub is_machinefile: bool,
    /// These two count only if nothing else names hosts.
    pub default_hostfile: Option<DefaultHostfile>,
    pub default_hosts: Vec<HostEntry>,
    pub universe: UniverseSize,
    pub mapping: MappingPolicy,
    pub binding: BindingPolicy,
    pub environment: Variables,
    /// The `-x` before the first of several programs, which Open MPI 4 keeps for that one.
    pub first_exports: Variables,
    pub inherits: Inheritance,
    pub directory: Option<PathBuf>,
    /// Directories in which to look for programs, as in PATH.
    pub search_path: Option<OsString>,
    pub abi: Option<Abi>,
    pub stdin: Stdin,
    pub output: OutputPolicy,
    pub login: Login,
    pub copy: bool,
    pub keep_going: bool,
    pub explain: bool,
    pub report_bindings: bool,
    pub diagnostics: reports::Settings,
    pub races: races::Settings,
    /// The launchers that the command line could be meant for, and those that the variables could.
    pub dialects: [Dialects; 2],
    /// The names of the settings that only tune another MPI.
    pub ignored: Vec<String>,
}

/// One program and the options that apply to it alone.
#[derive(Debug, Default, PartialEq)]
pub struct AppContext {
    pub name: OsString,
    pub arguments: Vec<OsString>,
    pub count: Option<usize>,
    pub hosts: Vec<HostEntry>,
    pub hostfile: Option<PathBuf>,
    pub environment: Variables,
    pub inherits: Option<Inheritance>,
    pub directory: Option<PathBuf>,
    pub search_path: Option<OsString>,
}

#[derive(Debug, PartialEq)]
pub struct DefaultHostfile {
    pub path: PathBuf,
    /// The setting, for messages.
    pub named_by: String,
    /// Whether it counts in an allocation too. Open MPI's parameter does not.
    pub beats_allocation: bool,
}

/// A value, with the name under which it was given. That starts with a dash if it is an option.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub name: String,
    pub value: String,
}

/// What `MPI_UNIVERSE_SIZE` is to be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum UniverseSize {
    #[default]
    Slots,
    Given(usize),
    Unset,
}

/// How ranks are mapped to hosts and to their parts, and numbered.
#[derive(Debug, Default, PartialEq)]
pub struct MappingPolicy {
    pub by: Option<MapBy>,
    /// The rankfile, or the hosts of [`MapBy::Sequence`].
    pub file: Option<PathBuf>,
    /// What replaces the slots of every host.
    pub per_host: Option<Density>,
    /// Whether an allocation keeps its slots even so.
    pub scheduler_places: bool,
    /// The slots of a host that has no count.
    pub default_slots: Option<Density>,
    /// Whether the objects of all hosts are dealt ranks in one round.
    pub span: bool,
    pub no_local: bool,
    pub oversubscribe: Option<bool>,
    pub rank_by: Option<RankBy>,
}

impl MappingPolicy {
    /// Whether a file names the host of each rank.
    pub fn is_rank_by_rank(&self) -> bool {
        matches!(self.by, Some(MapBy::Sequence | MapBy::Rankfile))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MapBy {
    Slot,
    Node,
    Objects(Objects),
    /// Open MPI's `ppr`: so many ranks on one object, and then the next.
    PerObject(Density),
    /// A rank for each line of the hostfile.
    Sequence,
    Rankfile,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RankBy {
    Slot,
    Node,
    Fill,
    Objects(Level),
}

/// So many ranks for each object of a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Density {
    pub ranks: usize,
    pub per: Level,
}

#[derive(Debug, Default, PartialEq)]
pub struct BindingPolicy {
    pub to: Option<BindTo>,
    /// Open MPI's `PE`.
    pub cpus_per_rank: Option<usize>,
    /// Whether a CPU is a hardware thread, and not a core.
    pub counts_threads: bool,
    /// The first and last of each range of CPUs that the job may use.
    pub cpu_set: Option<Vec<(usize, usize)>>,
    /// Whether each rank gets the next CPU of the set.
    pub ordered: bool,
    /// Whether ranks may be bound to the same CPU.
    pub overload: Option<bool>,
    /// Intel's variables, by name.
    pub pinning: BTreeMap<String, String>,
    /// The settings behind all this, with their values, for messages.
    pub asked_by: Vec<String>,
}

impl BindingPolicy {
    /// Open MPI's CPU, which slots, `PE` and lists count.
    pub fn unit(&self) -> Level {
        match self.counts_threads || self.to == Some(BindTo::Objects(Level::Thread.times(1))) {
            true => Level::Thread,
            false => Level::Core,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum BindTo {
    Nothing,
    Objects(Objects),
    /// A list for each rank of a host.
    Lists(Vec<CpuList>),
    /// One processor each, in the order of the kernel's numbers.
    KernelOrder,
}

/// The ranks that read `mpirun`'s input.
#[derive(Debug, PartialEq)]
pub enum Stdin {
    None,
    All,
    Ranks(Vec<usize>),
}

impl Default for Stdin {
    fn default() -> Self {
        Self::Ranks(vec![0])
    }
}

/// Labels and file names are patterns, which [`routing`](super::routing) describes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutputPolicy {
    pub label: String,
    /// Open MPI's additions to the label.
    pub tag: Option<&'static str>,
    pub timestamp: bool,
    /// Whether a rank's stderr is its stdout.
    pub merged: bool,
    /// For stdout and for stderr.
    pub files: [Option<OutputFiles>; 2],
    pub only_rank: Option<usize>,
}

impl OutputPolicy {
    /// With files, Open MPI merges only those, and each line still says which stream it was in.
    pub fn merges_pipes(&self) -> bool {
        self.merged && !self.files.iter().flatten().any(|files| files.created_first)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutputFiles {
    pub pattern: String,
    /// Where Open MPI 5 gives the option another meaning.
    pub pattern_of_open_mpi_5: Option<String>,
    pub also_shown: bool,
    /// Whether they and their directories are made before the job starts, or at the first output.
    pub created_first: bool,
}

/// How other hosts are reached.
#[derive(Debug, Default, PartialEq)]
pub struct Login {
    pub command: Option<Setting>,
    pub arguments: Option<Setting>,
    pub user: Option<String>,
    pub launcher: Option<Setting>,
    pub scheduler: Option<Setting>,
    pub forward_x: bool,
    /// `mpirun` makes every login itself.
    pub is_flat: bool,
}

impl Login {
    /// The options that ask another `mpirun` for the same. It inherits the variables.
    pub fn as_options(&self) -> Vec<&str> {
        let settings = [
            &self.command,
            &self.arguments,
            &self.launcher,
            &self.scheduler,
        ];
        let typed = settings
            .into_iter()
            .flatten()
            .filter(|given| given.name.starts_with('-'));
        let mut words = Vec::new();
        for Setting { name, value } in typed {
            words.extend(name.split(" at ").take(1).flat_map(str::split_whitespace));
            words.push(value);
        }
        words.extend(self.user.iter().flat_map(|user| ["-user", user]));
        words
    }
}

/// Reads a command line, this process's variables, and the files of options that they name.
pub fn parse(arguments: Vec<OsString>) -> Result<Request> {
    parse_in(&std::env::vars_os().collect(), arguments)
}

pub fn parse_in(environment: &Environment, arguments: Vec<OsString>) -> Result<Request> {
    let mut reader = Reader::default();
    reader.command_line(arguments)?;
    let ends_in_options = reader.ends_in_options();
    if !reader.has("help") && !reader.has("version") {
        reader.environment(environment)?;
        reader.named_files()?;
    }
    if reader.has("help") {
        return Ok(Request::Help);
    }
    if reader.has("version") {
        return Ok(Request::Version);
    }

    reader.drop_replaced();
    let Reader {
        mut settings,
        mut commands,
        ..
    } = reader;
    let lacks_program = |given: &Given| given.app == commands.len() && given.row.concept == "count";
    let is_incomplete =
        commands.is_empty() || ends_in_options || settings.iter().any(lacks_program);
    if commands.is_empty() {
        // A bad value, as in `-n ./ring`, is the likelier mistake, so the options are read first.
        commands.push(vec![OsString::new()]);
    }
    let app = |mut command: Vec<OsString>| AppContext {
        name: command.remove(0),
        arguments: command,
        ..AppContext::default()
    };
    let mut options = Options {
        apps: commands.into_iter().map(app).collect(),
        ..Options::default()
    };
    drop_overridden(&mut settings);
    check_agreement(&settings)?;
    options.dialects = dialects_of(&settings);
    concepts::apply(&settings, environment, &mut options)?;
    if is_incomplete {
        return Err(Failure::usage(
            "name a program to run, as in: mpirun -n 4 ./ring (see mpirun --help)",
        ));
    }
    Ok(Request::Run(Box::new(options)))
}

/// Puts the settings in the order of their sources. A mapping is one policy with its qualifiers, so
/// one from a later source replaces the whole of an earlier one.
fn drop_overridden(settings: &mut Vec<Given>) {
    let is_policy = |given: &&Given| given.row.concept == "map-by" && given.row.template.is_none();
    let latest = settings
        .iter()
        .filter(is_policy)
        .map(|given| given.source)
        .max();
    settings.retain(|given| !is_policy(&given) || Some(given.source) == latest);
    settings.sort_by_key(|given| given.source);
}

/// Mapping and binding are the whole job's, so two programs may not ask for different ones.
fn check_agreement(settings: &[Given]) -> Result<()> {
    const OF_THE_JOB: [&str; 6] = [
        "per-host", "map-by", "rank-by", "rankfile", "bind-to", "cpu-set",
    ];
    let typed = settings
        .iter()
        .filter(|given| given.source == Source::CommandLine);
    let mut earlier: HashMap<_, &Given> = HashMap::new();
    for given in typed.filter(|given| OF_THE_JOB.contains(&given.row.concept)) {
        let before = earlier.insert((given.row.concept, given.row.template), given);
        if before.is_some_and(|before| before.app != given.app && before.values != given.values) {
            return Err(Failure::usage(format!(
                "{} differs between programs, and a job can have only one; use a rankfile",
                given.name
            )));
        }
    }
    Ok(())
}

fn dialects_of(settings: &[Given]) -> [Dialects; 2] {
    let (typed, ambient): (Vec<_>, Vec<_>) =
        (settings.iter()).partition(|given| given.source == Source::CommandLine);
    // Sites and schedulers set the other variables for every MPI at once.
    let is_telling = |given: &&Given| given.row.concept.starts_with("default-");
    let common = |all: Vec<&Given>| Dialects::common(all.iter().map(|given| given.dialects));
    [
        common(typed),
        common(ambient.into_iter().filter(is_telling).collect()),
    ]
}

#[cfg(test)]
mod manual;
#[cfg(test)]
mod tests;
