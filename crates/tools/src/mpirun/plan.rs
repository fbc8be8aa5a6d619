//! From options to a plan: the job's nodes, how each is reached and what it runs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::rc::Rc;

use rustix::process::{Resource, getrlimit};
use shimpi_proto::binding::{Binding, CpuList, Level};
use shimpi_proto::launch::{Assignment, Environment, Program, Variables};
use shimpi_proto::spawn::{self, PARENT_VARIABLE, UNIVERSE_VARIABLE};
use shimpi_proto::{choices, pmi};
use shimpi_spec::Abi;

use super::bindings::Binder;
use super::hosts::Host;
use super::launcher::{Launcher, Launchers};
use super::mapper::Mapper;
use super::offers::{Offers, THIS_HOST};
use super::options::{AppContext, Dialects, Options, Stdin};
use super::universe::{Load, Universe};
use super::{family, placement, scheduler, survey};
use crate::cli::{Failure, Result, words};
use crate::swap::Dependencies;
use crate::sys::topology::Topology;

/// Each node costs a process on this host, so far more would exhaust it before any error showed.
const MAX_NODES: usize = 1 << 14;

/// Far more than any node has cores, and few enough to leave it some process ids.
const MAX_RANKS_PER_NODE: usize = 1 << 16;

/// Variables that describe the host or the login, so that each host keeps its own.
#[rustfmt::skip]
const HOST_VARIABLES: &[&str] = &[
    "HOME", "HOST", "HOSTNAME", "LOGNAME", "USER", "TMPDIR", "DISPLAY", "XAUTHORITY", "KRB5CCNAME",
    "DBUS_SESSION_BUS_ADDRESS", "SLURMD_NODENAME", "SLURM_NODEID", "SLURM_CPUS_ON_NODE",
];
const HOST_PREFIXES: &[&str] = &["SSH_", "XDG_SESSION", "XDG_RUNTIME", "SLURM_TOPOLOGY"];

pub struct Node {
    pub host: Host,
    pub is_this_host: bool,
    pub launcher: Launcher,
    /// Its world ranks in order, each with its appnum.
    ranks: Vec<(usize, usize)>,
    binding: Option<Binding>,
    /// The ranks of other worlds on its host.
    neighbours: usize,
}

impl Node {
    pub fn has_rank(&self, rank: usize) -> bool {
        let found = self.ranks.binary_search_by_key(&rank, |&(rank, _)| rank);
        found.is_ok()
    }

    /// Its ranks in words, as in "ranks 0-3".
    pub fn describe_ranks(&self) -> String {
        let ranks: Vec<_> = self.ranks.iter().map(|&(rank, _)| rank).collect();
        words::ranks(&ranks)
    }
}

pub struct Plan {
    pub tag: pmi::WorldTag,
    /// In the order of their first ranks.
    pub nodes: Vec<Node>,
    pub node_of_rank: Vec<usize>,
    pub launchers: Rc<Launchers>,
    /// Whose rules hold where launchers differ.
    pub dialects: Dialects,
    /// The settings that have no effect.
    pub ignored: Vec<String>,
    /// The ranks that read `mpirun`'s input.
    pub stdin_ranks: Vec<usize>,
    /// By appnum.
    pub programs: Vec<Program>,
    /// Where spawned ranks may run. Only the first world's plan has hosts in it.
    universe: Universe,
    /// What the assignments of all nodes share. It has no ranks and no programs.
    common: Assignment,
}

impl Plan {
    pub fn new(options: &Options) -> Result<Self> {
        let launchers = Rc::new(Launchers::new(options, scheduler::allocation(options)?)?);
        let first = program(options, &options.apps[0], Dialects::ALL)?;
        let mut environment = crate::program::environment(&options.environment, &first);
        let dialects = match family::is_immaterial(options, &launchers.allocation) {
            true => Dialects::ALL,
            false => family::of(options, &first, &environment),
        };
        let offers = Offers::read(options, dialects, &launchers.allocation)?;
        let cpus_per_task = launchers.allocation.cpus_per_task;
        let mut mapper = Mapper {
            options,
            dialects,
            offers: &offers,
            cpus_per_task,
            topologies: HashMap::new(),
        };
        mapper.topologies = survey::topologies(
            &offers.hosts,
            &mapper.hosts_to_survey(),
            &launchers,
            options,
        )?;
        let ranks = mapper.map()?;
        // The mapping may have done without this host's cores, but the universe counts them.
        let mut offered = offers.lists.iter().flatten();
        if offered.any(|&(host, slots)| host == THIS_HOST && slots.per != Level::Node)
            && let Entry::Vacant(place) = mapper.topologies.entry(THIS_HOST)
        {
            place.insert(Topology::of_this_host()?);
        }

        let programs = options
            .apps
            .iter()
            .map(|app| program(options, app, dialects));
        let mut plan = Self::of(
            &offers.hosts,
            &ranks,
            programs.collect::<Result<_>>()?,
            launchers,
        )?;
        plan.dialects = dialects;
        plan.universe = Universe::new(&mapper);
        plan.apply(options)?;
        environment.extend(
            plan.programs
                .iter()
                .flat_map(|program| program.environment.clone()),
        );
        let binder = Binder {
            options,
            dialects,
            world_size: ranks.len(),
            environment: &environment,
            cpus_per_task,
        };
        for node in &mut plan.nodes {
            let (host, _) = ranks[node.ranks[0].0];
            let own = |all: &Vec<CpuList>| {
                node.ranks
                    .iter()
                    .map(|&(rank, _)| all[rank].clone())
                    .collect()
            };
            let in_hostfile = offers.bindings.get(&host);
            node.binding = binder.of_node(
                node.ranks.len(),
                in_hostfile,
                offers.rankfile.as_ref().map(own),
            )?;
        }
        Ok(plan)
    }

    /// The plan of a world that `parent` spawns, beside the ranks of `load`. `self` is the first
    /// world's plan, whose settings hold for the children too. They are not bound, and read no input.
    pub fn of_children(
        &self,
        request: &spawn::Request,
        parent: (&Host, &Program),
        load: &Load,
    ) -> Result<Self> {
        let (host, program) = parent;
        let (hosts, ranks) =
            (self.universe).place(&request.commands, host, load, &self.launchers.allocation)?;
        let child = |command: &spawn::Command| {
            let mut child = Program {
                name: command.name.clone(),
                arguments: command.arguments.clone(),
                directory: command.directory.clone(),
                ..program.clone()
            };
            child
                .environment
                .extend(command.environment.iter().cloned());
            if let Some(directories) = &command.search_path {
                search_first(directories, &self.common.environment, &mut child);
            }
            child
        };
        let programs = request.commands.iter().map(child).collect();
        let mut plan = Self::of(&hosts, &ranks, programs, Rc::clone(&self.launchers))?;
        for node in &mut plan.nodes {
            node.neighbours = load.get(&node.host).copied().unwrap_or(0);
        }
        // `--abi` was meant for the parents, and a child that was built for an MPI may differ.
        let names_mpi = |file: &PathBuf| {
            let found = Dependencies::of(file, &self.environment_here(program));
            found.is_ok_and(|found| found.abi.is_some())
        };
        let abi = self
            .abi()
            .filter(|_| !plan.program_files().iter().any(names_mpi));
        let common = &mut plan.common;
        (common.abi, common.merges_output) = (abi, self.common.merges_output);
        common.environment.clone_from(&self.common.environment);
        // Only the first world's choices are recorded or steered.
        for (name, value) in &mut common.environment {
            if name == choices::VARIABLE {
                *value = choices::Mode::default().text().into();
            }
        }
        (common.environment).push((PARENT_VARIABLE.into(), request.port.as_str().into()));
        Ok(plan)
    }

    /// A plan with no options. `ranks` has the number among `hosts` and the appnum of each rank.
    pub fn of(
        hosts: &[Host],
        ranks: &[(usize, usize)],
        programs: Vec<Program>,
        launchers: Rc<Launchers>,
    ) -> Result<Self> {
        let (nodes, node_of_rank) = group_by_node(hosts, ranks, &launchers)?;
        check_size(&nodes)?;
        let pmi_mapping = Some(placement::pmi_mapping(&node_of_rank));
        let tag = pmi::WorldTag(u32::from_ne_bytes(shimpi_os::random()?));
        Ok(Self {
            tag,
            nodes,
            node_of_rank,
            launchers,
            dialects: Dialects::ALL,
            ignored: Vec::new(),
            stdin_ranks: Vec::new(),
            programs,
            universe: Universe::default(),
            common: Assignment {
                kvs_name: tag.store_name(),
                world_size: ranks.len(),
                pmi_mapping: pmi_mapping.filter(|text| text.len() < pmi::MAX_VALUE),
                stack_limit: getrlimit(Resource::Stack).current,
                ..Assignment::default()
            },
        })
    }

    /// Takes from `options` what is the same on every node.
    fn apply(&mut self, options: &Options) -> Result<()> {
        let common = &mut self.common;
        common.debugged = options.diagnostics.debugged;
        self.stdin_ranks = match &options.stdin {
            _ if common.debugged.is_some() => Vec::from_iter(common.debugged),
            Stdin::None => Vec::new(),
            Stdin::All => (0..common.world_size).collect(),
            Stdin::Ranks(ranks) => ranks.clone(),
        };
        let last = common.world_size - 1;
        for (option, rank) in [
            ("--gdb", common.debugged.as_ref()),
            ("--stdin", self.stdin_ranks.last()),
            ("-output-from", options.output.only_rank.as_ref()),
        ] {
            if let Some(rank) = rank.filter(|&&rank| rank > last) {
                return Err(Failure::usage(format!(
                    "{option} takes a rank from 0 to {last}, not {rank}"
                )));
            }
        }
        if options.explain {
            common
                .environment
                .push(("SHIMPI_EXPLAIN".into(), "1".into()));
        }
        common
            .environment
            .extend(options.environment.iter().cloned());
        common
            .environment
            .extend(options.diagnostics.variables(common.world_size));
        let universe_size = self.universe.size(options.universe, common.world_size);
        let universe_size = universe_size.map_or(String::new(), |size| size.to_string());
        (common.environment).push((UNIVERSE_VARIABLE.into(), universe_size.into()));
        if env::var_os(PARENT_VARIABLE).is_some() {
            // A spawned script has run this `mpirun`, whose ranks are not the script's.
            (common.environment).push((PARENT_VARIABLE.into(), "".into()));
        }
        common.abi = options.abi;
        common.reports_bindings = options.report_bindings || options.explain;
        common.merges_output = options.output.merges_pipes();
        self.ignored.clone_from(&options.ignored);
        Ok(())
    }

    /// What the agent of `node` is to start.
    pub fn assignment(&self, node: &Node) -> Assignment {
        let mut assignment = self.common.clone();
        assignment.inherited = self.exported_variables(node);
        assignment.binding.clone_from(&node.binding);
        assignment.neighbours = node.neighbours;
        let readers = self.stdin_ranks.iter().copied();
        assignment.stdin_ranks = readers.filter(|&rank| node.has_rank(rank)).collect();
        assignment.ranks.clone_from(&node.ranks);
        for &(_, appnum) in &node.ranks {
            let program = || self.programs[appnum].clone();
            assignment.programs.entry(appnum).or_insert_with(program);
        }
        assignment
    }

    /// The variables of `mpirun` that a node is sent. The local agent inherits them.
    fn exported_variables(&self, node: &Node) -> Variables {
        let travels = |name: &OsStr| {
            let name = name.to_string_lossy();
            node.launcher != Launcher::Local
                && !HOST_VARIABLES.contains(&&*name)
                && !HOST_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                && !(self.launchers).keeps_own(node.launcher, node.is_this_host, &name)
        };
        env::vars_os().filter(|(name, _)| travels(name)).collect()
    }

    /// The value of `--abi`.
    pub fn abi(&self) -> Option<Abi> {
        self.common.abi
    }

    /// The variables that `program` would have on this host.
    pub fn environment_here(&self, program: &Program) -> Environment {
        crate::program::environment(&self.common.environment, program)
    }

    /// The files of the job's programs that this host has.
    pub fn program_files(&self) -> Vec<PathBuf> {
        let find = |program: &Program| {
            let environment = self.environment_here(program);
            crate::program::find(&program.name, program.directory.as_ref(), &environment).ok()
        };
        self.programs.iter().filter_map(find).collect()
    }

    pub fn world_size(&self) -> usize {
        self.node_of_rank.len()
    }

    pub fn program_of(&self, rank: usize) -> &Program {
        let ranks = &self.nodes[self.node_of_rank[rank]].ranks;
        let (_, appnum) = ranks[ranks.partition_point(|&(other, _)| other < rank)];
        &self.programs[appnum]
    }

    pub fn host_of_each_rank(&self) -> Vec<String> {
        let name = |&node: &usize| self.nodes[node].host.name.clone();
        self.node_of_rank.iter().map(name).collect()
    }
}

/// Gives the hosts that have ranks, and the index among them of each rank's.
fn group_by_node(
    hosts: &[Host],
    ranks: &[(usize, usize)],
    launchers: &Launchers,
) -> Result<(Vec<Node>, Vec<usize>)> {
    let (mut nodes, mut node_of_rank) = (Vec::new(), Vec::new());
    let mut node_of_host = vec![None; hosts.len()];
    for (rank, &(number, appnum)) in ranks.iter().enumerate() {
        let node = *node_of_host[number].get_or_insert(nodes.len());
        if node == nodes.len() {
            let (host, is_this_host) = (hosts[number].clone(), number == THIS_HOST);
            nodes.push(Node {
                launcher: launchers.choose(&host, is_this_host)?,
                host,
                is_this_host,
                ranks: Vec::new(),
                binding: None,
                neighbours: 0,
            });
        }
        nodes[node].ranks.push((rank, appnum));
        node_of_rank.push(node);
    }
    Ok((nodes, node_of_rank))
}

fn check_size(nodes: &[Node]) -> Result<()> {
    if nodes.len() > MAX_NODES {
        return Err(Failure::usage(format!(
            "the job would run on {} hosts, and the limit is {MAX_NODES}; \
             name fewer, or ask for fewer ranks with -n",
            nodes.len()
        )));
    }
    match nodes
        .iter()
        .find(|node| node.ranks.len() > MAX_RANKS_PER_NODE)
    {
        Some(Node { host, ranks, .. }) => Err(Failure::usage(format!(
            "{} would have {} ranks, and the limit for one host is {MAX_RANKS_PER_NODE}; \
             ask for fewer with -n",
            host.name,
            ranks.len()
        ))),
        None => Ok(()),
    }
}

fn program(options: &Options, app: &AppContext, dialects: Dialects) -> Result<Program> {
    // To Intel's launcher, the first program's directory is every program's.
    let of_first = options.apps[0]
        .directory
        .as_ref()
        .filter(|_| dialects.is(Dialects::INTEL));
    let wanted = app
        .directory
        .as_ref()
        .or(options.directory.as_ref())
        .or(of_first);
    let directory = match wanted {
        Some(directory) if directory.is_absolute() => directory.clone(),
        Some(directory) => current_directory()?.join(directory),
        None => current_directory()?,
    };
    let is_first = std::ptr::eq(app, &options.apps[0]);
    // All ranks must agree on shimpi's own settings.
    let exports = options.first_exports.iter().filter(|(name, _)| {
        let is_ours = name.as_encoded_bytes().starts_with(b"SHIMPI_");
        is_first || is_ours || !dialects.is(Dialects::OPEN_MPI_4)
    });
    let mut program = Program {
        name: app.name.clone(),
        arguments: app.arguments.clone(),
        directory: directory.into(),
        environment: exports.chain(&app.environment).cloned().collect(),
        inherits: app.inherits.as_ref().unwrap_or(&options.inherits).clone(),
        copy: None,
    };
    if let Some(directories) = app.search_path.as_ref().or(options.search_path.as_ref()) {
        search_first(directories, &options.environment, &mut program);
    }
    Ok(program)
}

/// Puts `directories` at the start of the PATH that `program` has in a job with these `variables`.
fn search_first(directories: &OsStr, variables: &Variables, program: &mut Program) {
    let usual = crate::program::environment(variables, program).remove(OsStr::new("PATH"));
    let path = Vec::from_iter([directories.to_owned()].into_iter().chain(usual));
    (program.environment).push(("PATH".into(), path.join(OsStr::new(":"))));
}

/// The current directory, by the shell's name for it, since the target of a symbolic link may
/// differ between hosts.
fn current_directory() -> Result<PathBuf> {
    let real = env::current_dir().map_err(|error| {
        let reason = words::reason(&error);
        Failure::new(format!(
            "cannot use the current directory: {reason}; cd to another"
        ))
    })?;
    let named = env::var_os("PWD").map(PathBuf::from);
    let same =
        |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|to| to == real);
    Ok(named.filter(same).unwrap_or(real))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mpirun::options::{Request, parse_in};

    #[test]
    fn shimpis_own_variables_reach_every_program_of_open_mpi_4() {
        let words = "-x A=1 -x SHIMPI_PORTS=9 a : b".split(' ').map(Into::into);
        let Ok(Request::Run(options)) = parse_in(&Environment::new(), words.collect()) else {
            panic!("it is a job");
        };
        let second = program(&options, &options.apps[1], Dialects::OPEN_MPI_4).unwrap();
        assert_eq!(second.environment, [("SHIMPI_PORTS".into(), "9".into())]);
    }
}
