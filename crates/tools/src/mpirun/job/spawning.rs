//! The event loop's part in `MPI_Comm_spawn`: starting a world, and deciding whom its failure hits.
//!
//! | the spawned world fails | what follows |
//! | --- | --- |
//! | before all its ranks are in `MPI_Init` | it is ended, and the parent's call returns an error |
//! | while it is connected to another | the whole job is ended |
//! | after it has disconnected | it is ended, the others go on, and `mpirun` fails in the end |

use std::ops::Range;
use std::path::Path;

use shimpi_proto::control::Message;
use shimpi_proto::spawn::{Outcome, Request};

use super::Job;
use crate::cli::{Failure, Result, words};
use crate::mpirun::hosts::Host;
use crate::mpirun::plan::Plan;
use crate::mpirun::spawner::News;
use crate::mpirun::universe::Load;
use crate::mpirun::world::World;

/// A report explains the numbers of this many spawned worlds.
const MOST_EXPLAINED: usize = 8;

/// What is remembered of spawned worlds, which may be long gone.
#[derive(Default)]
pub struct Spawns {
    /// The name of each, and the numbers of its ranks.
    all: Vec<(String, Range<usize>)>,
    /// The exit status for the first that failed by itself.
    pub failed_with: Option<i32>,
}

impl Job<'_> {
    /// Serves the request of `rank` in the world at `index`.
    pub(super) fn spawn(&mut self, index: usize, rank: usize, request: &Request) {
        let parent = self.worlds[index].ranks().start + rank;
        if self.worlds[index].is_ended() {
            return;
        }
        let outcome = match self.plan_children(index, rank, request) {
            Ok(Some(plan)) => match self.add_world(plan, parent) {
                // The parent is answered once the children have started, or have failed to.
                Ok(()) => return,
                Err(failure) => Outcome::Failed(failure.message),
            },
            Ok(None) => Outcome::NeedsNetwork,
            Err(failure) => Outcome::Failed(failure.message),
        };
        self.tell(parent, &Message::Spawned(outcome));
    }

    /// Gives `None` if the children's rank 0 would be out of reach of the parent's port.
    fn plan_children(&self, index: usize, rank: usize, request: &Request) -> Result<Option<Plan>> {
        let mut load = Load::new();
        self.worlds.iter().for_each(|world| world.add_to(&mut load));
        let parents = &self.worlds[index];
        let this_host = Host::named(&shimpi_os::host_name());
        let host = match self.parent.is_some() && index == 0 {
            true => &this_host,
            false => &parents.plan.nodes[parents.plan.node_of_rank[rank]].host,
        };
        let program = parents.plan.program_of(rank);
        let plan = self.plan.of_children(request, (host, program), &load)?;
        Ok(Some(plan).filter(|plan| !request.is_port_local || plan.nodes[0].host == *host))
    }

    fn add_world(&mut self, plan: Plan, parent: usize) -> Result<()> {
        let files = plan.programs.iter().map(|program| Path::new(&program.name));
        let files = words::some_of(files.filter_map(|path| path.file_name()?.to_str()));
        let name = format!("spawn {} ({files})", self.spawns.all.len() + 1);
        let last = self.spawns.all.last();
        let first = last.map_or(self.plan.world_size(), |(_, ranks)| ranks.end);
        let mut world = World::spawned(plan, self.options, &self.worlds, &name, first, parent)?;
        let hosts = world.plan.host_of_each_rank();
        match self.console.add_ranks(first, &hosts) {
            Ok(()) => world.agents.begin_logins(),
            Err(failure) => world.root_cause.fail(failure),
        }
        self.monitor.add_ranks(hosts, world.plan.program_files());
        self.peers.expect(world.plan.tag, world.ranks());
        self.spawns.all.push((name, world.ranks()));
        self.worlds.push(world);
        Ok(())
    }

    /// Acts on what the program that started this `mpirun` has to say.
    pub(super) fn hear_parent(&mut self) {
        while let Some(news) = self.parent.as_mut().and_then(|parent| parent.next_news()) {
            match news {
                News::Spawn(request) => self.spawn(0, 0, &request),
                News::Died if self.worlds.len() > 1 => self.root_cause().fail(Failure::new(
                    "the spawned ranks were ended, since their parent ended without MPI_Finalize",
                )),
                News::Died => {}
            }
        }
    }

    /// Whether no other world can be waiting for the one at `index`.
    pub(super) fn can_end_alone(&self, index: usize) -> bool {
        let ranks = self.worlds[index].ranks();
        let is_child = |other: &&World| other.parent.is_some_and(|rank| ranks.contains(&rank));
        let is_apart = |world: &World| self.peers.are_apart(world.ranks());
        let world = &self.worlds[index];
        index > 0
            && (world.is_awaited()
                || is_apart(world) && self.worlds.iter().filter(is_child).all(is_apart))
    }

    /// Forgets the spawned worlds that are over, unless one's failure is the whole job's.
    pub(super) fn retire_worlds(&mut self) {
        for index in (1..self.worlds.len()).rev() {
            let World {
                agents, root_cause, ..
            } = &self.worlds[index];
            let is_own_matter = || self.can_end_alone(index) && !root_cause.was_interrupted();
            if agents.are_gone()
                && !self.worlds[0].is_ended()
                && (self.worlds[index].is_awaited()
                    || root_cause.precedence().is_none()
                    || is_own_matter())
            {
                let world = self.worlds.remove(index);
                self.retire(&world);
            }
        }
    }

    fn retire(&mut self, world: &World) {
        for rank in world.ranks() {
            self.console.rank_exited(rank);
            self.monitor.exited(rank);
        }
        self.peers.forget(world.ranks());
        let failure = world.failure(&mut self.monitor);
        if let Some(parent) = world.parent.filter(|_| world.is_awaited()) {
            let never_began = "the spawned processes exited without calling MPI_Init";
            let reason = failure.map_or(never_began.into(), |failure| failure.message);
            self.tell(parent, &Message::Spawned(Outcome::Failed(reason)));
        } else if let Some(Failure { status, message }) = failure {
            self.console.say(&message);
            self.spawns.failed_with.get_or_insert(status);
        }
    }

    /// Notes that say which of the ranks in a report belong to which running world.
    pub(super) fn numbering(&self) -> String {
        let runs = |ranks: &Range<usize>| self.worlds.iter().any(|world| world.ranks() == *ranks);
        let running = self.spawns.all.iter().filter(|(_, ranks)| runs(ranks));
        explain_numbers(running.collect())
    }

    /// Says which of the ranks in a profile or a trace were spawned.
    pub(super) fn say_numbering(&mut self) {
        if !self.spawns.all.is_empty() {
            let notes = explain_numbers(self.spawns.all.iter().collect());
            (self.console).say(&format!(
                "spawned ranks are numbered after the others{notes}"
            ));
        }
    }
}

fn explain_numbers(spawns: Vec<&(String, Range<usize>)>) -> String {
    let mut notes = String::new();
    for (name, ranks) in spawns.iter().take(MOST_EXPLAINED) {
        let in_words = |ranks: Range<usize>| words::ranks(&Vec::from_iter(ranks));
        let (numbers, own) = (in_words(ranks.clone()), in_words(0..ranks.len()));
        let verb = if ranks.len() == 1 { "is" } else { "are" };
        notes += &format!("\n  note: {numbers} {verb} {own} of {name}");
    }
    if spawns.len() > MOST_EXPLAINED {
        notes += &format!("\n  note: and so on, for {} spawns", spawns.len());
    }
    notes
}
