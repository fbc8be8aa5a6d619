//! The peer table: every process that this one has heard of, and where it runs.
//!
//! A [`PeerId`] is an index into this table, and means nothing to another process. What travels is
//! a [`ProcessName`]: a job, and a rank in that job's `MPI_COMM_WORLD`.
//!
//! ```text
//!   PeerId:  0 ... n-1 | n ...          | ...
//!            this job  | first job met  | next job met
//! ```
//!
//! Invariant: the table only grows. A job gets a run of ids when it is first named, and keeps it,
//! so a group stays valid for ever, and ranks that are consecutive in a job have consecutive ids.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::PeerId;
use crate::pmi::{HostId, Job, JobId};

/// The host of a process that no roster has listed yet.
const UNKNOWN_HOST: u32 = u32::MAX;

/// Names a process alike in every job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProcessName {
    pub job: JobId,
    pub rank: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct JobInfo {
    pub id: JobId,
    pub size: u32,
    /// The user with whose other jobs it shares memory, unless it is set not to.
    pub shares_with: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Host {
    pub id: HostId,
    pub name: String,
}

/// An ordered set of processes, in the form that travels.
#[derive(Default, Serialize, Deserialize)]
pub struct Roster {
    jobs: Vec<JobInfo>,
    hosts: Vec<Host>,
    members: Vec<Member>,
}

/// The job and the host are positions in the roster's lists.
#[derive(Serialize, Deserialize)]
struct Member {
    job: usize,
    rank: u32,
    host: usize,
}

pub struct PeerTable {
    /// Each with the id of its rank 0, in rising order. This job is the first.
    jobs: Vec<(u32, JobInfo)>,
    hosts: Vec<Host>,
    /// By peer, a position in `hosts`. It reaches as far as the highest peer that has been listed.
    host_of: Vec<u32>,
}

impl PeerTable {
    pub fn of_job(job: &Job, shares_with: Option<u32>) -> Self {
        let host = |(&id, name): (_, &String)| Host {
            id,
            name: name.clone(),
        };
        let hosts = job.host_ids.iter().zip(&*job.host_names).map(host);
        Self::new(job.id(), shares_with, hosts.collect(), job.hosts.to_vec())
    }

    /// A job with a rank for each entry of `host_of`, which is a position in `hosts`.
    pub fn new(id: JobId, shares_with: Option<u32>, hosts: Vec<Host>, host_of: Vec<u32>) -> Self {
        let own = JobInfo {
            id,
            size: host_of.len() as u32,
            shares_with,
        };
        Self {
            jobs: vec![(0, own)],
            hosts,
            host_of,
        }
    }

    pub fn has_met_other_jobs(&self) -> bool {
        self.jobs.len() > 1
    }

    fn entry_of(&self, peer: PeerId) -> (u32, JobInfo) {
        self.jobs[self.jobs.partition_point(|&(first, _)| first <= peer.0) - 1]
    }

    pub fn job_of(&self, peer: PeerId) -> JobInfo {
        self.entry_of(peer).1
    }

    /// The ids of all ranks of the job of `peer`.
    pub fn ranks_beside(&self, peer: PeerId) -> Range<u32> {
        let (first, job) = self.entry_of(peer);
        first..first + job.size
    }

    pub fn name_of(&self, peer: PeerId) -> ProcessName {
        let (first, job) = self.entry_of(peer);
        ProcessName {
            job: job.id,
            rank: peer.0 - first,
        }
    }

    /// A number for the host of `peer`. Other jobs number hosts differently.
    pub fn host_number(&self, peer: PeerId) -> u32 {
        self.host_of[peer.index()]
    }

    pub fn host_of(&self, peer: PeerId) -> &Host {
        &self.hosts[self.host_number(peer) as usize]
    }

    /// Whether two processes of different jobs talk through shared memory.
    pub fn share_memory(&self, a: PeerId, b: PeerId) -> bool {
        let [a_with, b_with] = [a, b].map(|peer| self.job_of(peer).shares_with);
        self.host_number(a) == self.host_number(b) && a_with.is_some() && a_with == b_with
    }

    pub fn roster(&self, members: impl Iterator<Item = PeerId>) -> Roster {
        let mut roster = Roster::default();
        let (mut jobs, mut hosts) = (HashMap::new(), HashMap::new());
        for peer in members {
            let (first, job) = self.entry_of(peer);
            let job = *jobs.entry(first).or_insert_with(|| {
                roster.jobs.push(job);
                roster.jobs.len() - 1
            });
            let host = *hosts.entry(self.host_number(peer)).or_insert_with(|| {
                roster.hosts.push(self.host_of(peer).clone());
                roster.hosts.len() - 1
            });
            let rank = peer.0 - first;
            roster.members.push(Member { job, rank, host });
        }
        roster
    }

    /// The ids of a roster's members, which are entered if they are new. `None` if it makes no sense.
    pub fn admit(&mut self, roster: &Roster) -> Option<Vec<PeerId>> {
        let jobs = roster.jobs.iter().map(|&job| self.admit_job(job));
        let jobs = jobs.collect::<Option<Vec<_>>>()?;
        let hosts = Vec::from_iter(roster.hosts.iter().map(|host| self.admit_host(host)));
        let admit = |member: &Member| {
            let peer = PeerId(jobs.get(member.job)?.clone().nth(member.rank as usize)?);
            let length = self.host_of.len().max(peer.index() + 1);
            self.host_of.resize(length, UNKNOWN_HOST);
            if self.host_of[peer.index()] == UNKNOWN_HOST {
                self.host_of[peer.index()] = *hosts.get(member.host)?;
            }
            Some(peer)
        };
        roster.members.iter().map(admit).collect()
    }

    fn admit_job(&mut self, job: JobInfo) -> Option<Range<u32>> {
        if let Some((first, known)) = self.jobs.iter().find(|(_, known)| known.id == job.id) {
            return Some(*first..first + known.size);
        }
        let (first, last) = self.jobs.last()?;
        let start = first + last.size;
        let end = start.checked_add(job.size).filter(|&end| end > start)?;
        self.jobs.push((start, job));
        Some(start..end)
    }

    fn admit_host(&mut self, host: &Host) -> u32 {
        let known = self.hosts.iter().position(|known| known.id == host.id);
        known.unwrap_or_else(|| {
            self.hosts.push(host.clone());
            self.hosts.len() - 1
        }) as u32
    }
}

#[cfg(test)]
mod tests {
    use shimpi_proto::codec;

    use super::*;

    /// A job with one rank on each of `hosts`.
    fn job(id: u64, hosts: &[u64]) -> PeerTable {
        let host = |&id: &u64| Host {
            id: HostId(id),
            name: format!("node{id}"),
        };
        let numbers = (0..hosts.len() as u32).collect();
        PeerTable::new(
            JobId(id),
            Some(1),
            hosts.iter().map(host).collect(),
            numbers,
        )
    }

    fn pass(from: &PeerTable, members: &[u32], to: &mut PeerTable) -> Vec<u32> {
        let roster = from.roster(members.iter().copied().map(PeerId));
        Vec::from_iter(to.admit(&roster).unwrap().into_iter().map(|peer| peer.0))
    }

    #[test]
    fn a_process_has_one_id_whoever_names_it() {
        let (mut a, mut b, c) = (job(1, &[7, 8]), job(2, &[8]), job(3, &[9, 7, 8]));
        assert_eq!(pass(&c, &[2, 1], &mut a), [4, 3]);
        assert_eq!(pass(&c, &[0, 1], &mut b), [1, 2]);
        assert_eq!(pass(&b, &[0, 2, 1], &mut a), [5, 3, 2]);
        assert_eq!(pass(&a, &[1, 5, 4], &mut b), [5, 0, 3]);
        assert_eq!(a.name_of(PeerId(4)), b.name_of(PeerId(3)));
        let hosts = [0, 1, 2, 3, 4, 5].map(|peer| a.host_number(PeerId(peer)));
        assert_eq!(hosts, [0, 1, 2, 0, 1, 1]);
        assert!(a.share_memory(PeerId(1), PeerId(5)) && !a.share_memory(PeerId(0), PeerId(5)));
    }

    #[test]
    fn fuzz_a_roster_is_refused_or_names_processes_that_have_hosts() {
        let sample = job(2, &[8, 9]).roster([1, 0].map(PeerId).into_iter());
        shimpi_proto::fuzz::bytes(&[codec::encode(&sample)], |bytes| {
            let mut table = job(1, &[7, 8]);
            let is_small = |roster: &Roster| roster.jobs.iter().all(|job| job.size < 1000);
            let roster = codec::decode(bytes).filter(is_small);
            for peer in roster.and_then(|it| table.admit(&it)).unwrap_or_default() {
                assert!(table.name_of(peer).rank < table.job_of(peer).size);
                assert!((table.host_number(peer) as usize) < table.hosts.len());
            }
        });
    }
}
