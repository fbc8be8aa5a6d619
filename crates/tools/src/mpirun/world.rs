//! A world: the ranks of one `MPI_COMM_WORLD`, with the agents that run them.
//!
//! The command line makes the first world, and each `MPI_Comm_spawn` another. Every world has agents
//! of its own, so all that a world started is gone when its last rank is.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use shimpi_proto::codec;
use shimpi_proto::control::{Message, Report};
use shimpi_proto::launch::{AgentCommand, Exit, KeyValues};

use super::login::Logins;
use super::options::Options;
use super::plan::Plan;
use super::root_cause::RootCause;
use super::startup::Agents;
use super::store::Store;
use super::universe::Load;
use crate::cli::{Failure, Result};
use crate::reports::Monitor;

/// How long agents get to clean up, once told to end their ranks.
const END_WITHIN: Duration = Duration::from_secs(5);

pub struct World<'job> {
    pub plan: Rc<Plan>,
    pub agents: Agents<'job>,
    pub root_cause: RootCause,
    /// The number of its rank 0 among the ranks of all worlds.
    first: usize,
    /// The number of the rank that spawned it.
    pub parent: Option<usize>,
    /// The ranks that must reach `MPI_Init` before the parent is answered.
    awaited: BTreeSet<usize>,
    /// Whether each rank is done with MPI, and so has left its slot.
    is_done: Vec<bool>,
    store: Store,
    /// Set once the agents have been told to end the ranks.
    give_up_at: Option<Instant>,
}

impl<'job> World<'job> {
    /// Starts no process.
    pub fn first(plan: Rc<Plan>, options: &'job Options) -> Result<Self> {
        Self::beside(0, plan, options)
    }

    /// The world `name`, whose ranks take the numbers from `first` on. `others` are running.
    pub fn spawned(
        plan: Plan,
        options: &'job Options,
        others: &[Self],
        name: &str,
        first: usize,
        parent: usize,
    ) -> Result<Self> {
        let other_nodes = others.iter().map(|world| world.plan.nodes.len()).sum();
        let world = Self::beside(other_nodes, Rc::new(plan), options)?;
        Ok(Self {
            first,
            parent: Some(parent),
            awaited: (0..world.plan.world_size()).collect(),
            root_cause: world.root_cause.of_world(name),
            ..world
        })
    }

    fn beside(other_nodes: usize, plan: Rc<Plan>, options: &'job Options) -> Result<Self> {
        Ok(Self {
            agents: Agents::new(Logins::prepare(Rc::clone(&plan), options, other_nodes)?)?,
            root_cause: RootCause::new(plan.host_of_each_rank(), options.keep_going),
            first: 0,
            parent: None,
            awaited: BTreeSet::new(),
            is_done: vec![false; plan.world_size()],
            store: Store::default(),
            give_up_at: None,
            plan,
        })
    }

    /// The numbers of its ranks among those of all worlds.
    pub fn ranks(&self) -> Range<usize> {
        self.first..self.first + self.plan.world_size()
    }

    /// Whether a signal could miss some of its ranks.
    pub fn is_starting(&self) -> bool {
        !self.agents.have_all_ranks_started() && !self.agents.are_gone()
    }

    /// Whether its parent still waits to hear how the spawn went.
    pub fn is_awaited(&self) -> bool {
        !self.awaited.is_empty()
    }

    pub fn add_to(&self, load: &mut Load) {
        let nodes = self.plan.node_of_rank.iter().zip(&self.is_done);
        for (&node, _) in nodes.filter(|&(_, &is_done)| !is_done) {
            *load.entry(self.plan.nodes[node].host.clone()).or_default() += 1;
        }
    }

    /// Sends `message` to the one of [`ranks`](Self::ranks) that is `number`.
    pub fn tell(&mut self, number: usize, message: &Message) {
        let (rank, frame) = (number - self.first, codec::frame(message));
        let node = self.plan.node_of_rank[rank];
        self.agents.send(node, &AgentCommand::Query { rank, frame });
    }

    /// Notes that `node` is in the PMI barrier, and releases all if it is the last.
    pub fn enter_barrier(&mut self, node: usize, pairs: KeyValues) {
        let (nodes, first) = (self.plan.nodes.len(), self.plan.node_of_rank[0]);
        if self.store.enter_barrier(node, pairs) == nodes {
            let [of_first, of_others] = self.store.leave_barrier(first);
            let [to_others, to_first] =
                [of_first, of_others].map(|pairs| AgentCommand::BarrierOut { pairs });
            self.agents.send(first, &to_first);
            self.agents.multicast(&to_others, |node| node != first);
        }
    }

    pub fn look_up(&mut self, node: usize, key: String) {
        let pairs = self.store.lookup(&key);
        self.agents.send(node, &AgentCommand::Found { key, pairs });
    }

    /// Gives the parent, if with this report the spawn has succeeded.
    pub fn reported(&mut self, rank: usize, report: Report) -> Option<usize> {
        let has_arrived =
            report == Report::Initialized && !self.is_ended() && self.awaited.remove(&rank);
        self.is_done[rank] |= report == Report::Finalized;
        self.root_cause.reported(rank, report);
        self.parent.filter(|_| has_arrived && !self.is_awaited())
    }

    pub fn exited(&mut self, rank: usize, exit: Exit) {
        self.is_done[rank] = true;
        self.root_cause.exited(rank, exit);
    }

    /// Why it failed, with the line of the call if that is known.
    pub fn failure(&self, monitor: &mut Monitor) -> Option<Failure> {
        let mut failure = self.root_cause.failure()?;
        if let Some(rank) = self.root_cause.failed_caller()
            && let Some(line) = monitor.line_of_failure(self.first + rank)
        {
            failure.message += &format!("\n  note: rank {rank} made the call at {line}");
        }
        // Behind a wrapper, a crash shows as the status that a shell gives it.
        let (ranks, signal) = (self.root_cause.failed_ranks(), failure.status - 128);
        if let Some(crashes) = monitor.crashes(self.first, &ranks, signal) {
            // They replace the hint that goes by the signal alone.
            let mut lines = failure.message.lines();
            let headline = lines.next().unwrap_or_default();
            let notes = lines.filter(|line| !line.starts_with("  hint:"));
            let notes: String = notes.map(|line| format!("\n{line}")).collect();
            failure.message = format!("{headline}{crashes}{notes}");
        }
        Some(failure)
    }

    /// When [`must_end`](Self::must_end) or [`give_up_if_due`](Self::give_up_if_due) will act.
    pub fn deadline(&self) -> Option<Instant> {
        let give_up_at = self.give_up_at.filter(|_| !self.agents.are_gone());
        self.root_cause.deadline().or(give_up_at)
    }

    pub fn must_end(&self, now: Instant) -> bool {
        (self.root_cause.deadline()).is_some_and(|deadline| deadline <= now)
    }

    pub fn is_ended(&self) -> bool {
        self.give_up_at.is_some()
    }

    /// Has the agents kill the ranks.
    pub fn end(&mut self, now: Instant) {
        if !self.is_ended() {
            self.root_cause.close();
            self.give_up_at = Some(now + END_WITHIN);
            self.agents.end();
        }
    }

    pub fn give_up_if_due(&mut self, now: Instant) {
        if self.give_up_at.is_some_and(|deadline| deadline <= now) {
            self.agents.close();
        }
    }
}
