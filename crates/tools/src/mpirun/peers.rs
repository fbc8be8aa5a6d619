//! Which ranks are connected across worlds, and who the peers in their reports are.
//!
//! A rank numbers its peers in a table of its own. `mpirun` numbers the ranks of all its worlds in
//! one sequence, and here each report is put into those numbers. An *outsider* is a peer that this
//! `mpirun` did not start. Nothing is known of it, so a wait that it could end is no stall.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use shimpi_proto::control::Report;
use shimpi_proto::diagnostics::{Awaited, Snapshot, Transfer};
use shimpi_proto::pmi::WorldTag;

/// Anybody who has a port's name or a socket may end a wait in one of these.
const OPEN_CALLS: [&str; 3] = ["MPI_Comm_accept", "MPI_Comm_connect", "MPI_Comm_join"];

/// Parents and children wait in these before they know each other as peers.
const SPAWNING_CALLS: [&str; 3] = ["MPI_Comm_spawn", "MPI_Init", "MPI_Session_init"];

/// What one rank has to do with other jobs.
#[derive(Default)]
struct Links {
    /// The job and the world rank of each peer beyond its own world.
    peers: HashMap<usize, (String, usize)>,
    connected: HashSet<String>,
}

pub struct Peers {
    links: HashMap<usize, Links>,
    /// The ranks of each world.
    worlds: HashMap<WorldTag, Range<usize>>,
    /// The spawned ranks that have yet to meet their parents.
    expected: HashSet<usize>,
}

impl Peers {
    /// `ranks` are those of the first world.
    pub fn new(tag: WorldTag, ranks: Range<usize>) -> Self {
        Self {
            links: HashMap::new(),
            worlds: HashMap::from([(tag, ranks)]),
            expected: HashSet::new(),
        }
    }

    /// Notes that `ranks` have been spawned.
    pub fn expect(&mut self, tag: WorldTag, ranks: Range<usize>) {
        self.worlds.insert(tag, ranks.clone());
        self.expected.extend(ranks);
    }

    pub fn forget(&mut self, ranks: Range<usize>) {
        for rank in ranks {
            self.links.remove(&rank);
            self.expected.remove(&rank);
        }
    }

    /// Whether none of `ranks` is connected to another job, or is about to be.
    pub fn are_apart(&self, mut ranks: Range<usize>) -> bool {
        ranks.all(|rank| !self.expected.contains(&rank) && self.jobs_of(rank).next().is_none())
    }

    fn jobs_of(&self, rank: usize) -> impl Iterator<Item = &String> {
        (self.links.get(&rank).into_iter()).flat_map(|links| &links.connected)
    }

    /// `None` for a job of outsiders.
    fn world_of(&self, job: &str) -> Option<Range<usize>> {
        self.worlds.get(&WorldTag::of_job(job)?).cloned()
    }

    /// Takes the reports on connections, and gives back the others with their peers renumbered.
    /// `rank` is one of `world`.
    pub fn reported(
        &mut self,
        world: Range<usize>,
        rank: usize,
        mut report: Report,
    ) -> Option<Report> {
        let number = |peer| self.number(&world, rank, peer);
        match &mut report {
            Report::Met { job, peers } => {
                self.expected.remove(&rank);
                let links = self.links.entry(rank).or_default();
                (links.peers).extend(
                    peers
                        .iter()
                        .map(|&(peer, rank)| (peer, (job.clone(), rank))),
                );
                links.connected.insert(job.clone());
                return None;
            }
            Report::Parted { job } => {
                self.links.get_mut(&rank)?.connected.remove(job);
                return None;
            }
            Report::Finalized => {
                (self.links.entry(rank)).and_modify(|links| links.connected.clear());
            }
            Report::Waiting { snapshot } => {
                let is_in =
                    |calls: &[&str]| calls.iter().any(|call| snapshot.call.starts_with(call));
                let worlds = self.jobs_of(rank).map(|job| self.world_of(job));
                let worlds: Option<Vec<_>> = worlds.collect();
                snapshot.connected = worlds.map(|all| all.into_iter().flatten().collect());
                if is_in(&OPEN_CALLS) || is_in(&SPAWNING_CALLS) && !self.expected.is_empty() {
                    snapshot.connected = None;
                    snapshot.stall = None;
                } else if snapshot.awaited_ranks.is_none() && snapshot.connected.is_none() {
                    snapshot.stall = None;
                }
                renumber_snapshot(snapshot, &in_place(number));
            }
            Report::Recorded { recording } => recording.renumber(number),
            _ => {}
        }
        Some(report)
    }

    /// The number of the one that `rank` of `world` calls `peer`, unless it is an outsider.
    fn number(&self, world: &Range<usize>, rank: usize, peer: usize) -> Option<usize> {
        if peer < world.len() {
            return Some(world.start + peer);
        }
        let (job, its_rank) = self.links.get(&rank)?.peers.get(&peer)?;
        self.world_of(job)?.nth(*its_rank)
    }
}

/// Makes a function that renumbers a peer where it stands, and gives false for an outsider.
fn in_place(number: impl Fn(usize) -> Option<usize>) -> impl Fn(&mut usize) -> bool {
    move |peer| number(*peer).map(|number| *peer = number).is_some()
}

fn renumber_snapshot(snapshot: &mut Snapshot, renumber: &impl Fn(&mut usize) -> bool) {
    let of_transfer = |transfer: &mut Transfer| transfer.peer.as_mut().is_none_or(renumber);
    let listed = snapshot.awaited.len();
    snapshot.awaited.retain_mut(|awaited| match awaited {
        Awaited::Receive { transfer } | Awaited::Send { transfer } => of_transfer(transfer),
        Awaited::Window { peer, .. } => renumber(peer),
        Awaited::Collective { .. } | Awaited::Members { .. } => true,
    });
    snapshot.unlisted += listed - snapshot.awaited.len();
    snapshot.unreceived.retain_mut(of_transfer);
    snapshot.locks.retain_mut(|lock| renumber(&mut lock.target));
    if let Some(ranks) = &snapshot.awaited_ranks {
        let renumbered = ranks
            .iter()
            .map(|mut rank| renumber(&mut rank).then_some(rank));
        // A rank of a job that was started separately may act at any time.
        snapshot.awaited_ranks = renumbered.collect();
        snapshot.stall = snapshot.stall.filter(|_| snapshot.awaited_ranks.is_some());
    }
    snapshot
        .traffic
        .retain_mut(|frames| renumber(&mut frames.peer));
    snapshot.traffic.sort_by_key(|frames| frames.peer);
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARENTS: &str = "0000000a12345678";
    const SERVER: &str = "0000000c12345678";

    /// Three parents, who have spawned two children.
    fn family() -> Peers {
        let mut peers = Peers::new(WorldTag(0xa), 0..3);
        peers.expect(WorldTag(0xb), 3..5);
        peers
    }

    fn met(job: &str, peers: &[(usize, usize)]) -> Report {
        let (job, peers) = (job.into(), peers.into());
        Report::Met { job, peers }
    }

    /// What becomes of a stall of rank 1 of a spawned world, whose ranks have the numbers 3 and 4.
    fn stall(
        peers: &mut Peers,
        awaited_ranks: Option<Vec<usize>>,
    ) -> (Option<u64>, Option<Vec<usize>>) {
        let stall = Some(1);
        let snapshot = Snapshot {
            stall,
            awaited_ranks: awaited_ranks.map(FromIterator::from_iter),
            ..Snapshot::default()
        };
        match peers.reported(3..5, 4, Report::Waiting { snapshot }) {
            Some(Report::Waiting { snapshot }) => (
                snapshot.stall,
                snapshot.awaited_ranks.map(|ranks| ranks.iter().collect()),
            ),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_wait_for_a_parent_is_a_stall_and_one_for_an_outsider_is_not() {
        let mut peers = family();
        // The parents' own reports go by another agent, and may come later.
        peers.reported(3..5, 4, met(PARENTS, &[(2, 2)]));
        assert_eq!(
            stall(&mut peers, Some(vec![0, 2])),
            (Some(1), Some(vec![3, 2]))
        );
        assert_eq!(stall(&mut peers, None), (Some(1), None));

        peers.reported(3..5, 4, met(SERVER, &[(3, 0)]));
        assert_eq!(stall(&mut peers, Some(vec![2])), (Some(1), Some(vec![2])));
        assert_eq!(stall(&mut peers, Some(vec![2, 3])).0, None);
        assert_eq!(stall(&mut peers, None).0, None);
    }

    #[test]
    fn children_are_apart_only_after_they_have_met_and_parted() {
        let mut peers = family();
        assert!(!peers.are_apart(3..4));
        peers.reported(3..5, 3, met(PARENTS, &[(2, 0)]));
        assert!(!peers.are_apart(3..4));
        let job = PARENTS.into();
        peers.reported(3..5, 3, Report::Parted { job });
        assert!(peers.are_apart(3..4));
    }
}
