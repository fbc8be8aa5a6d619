//! Connecting to processes of other jobs, and disconnecting from them.
//!
//! Each communicator with members in another job has a [`Hold`] on that job. Freeing it leaves the
//! two connected, as the standard says (MPI §11.10.4): transfers may still be under way. They part
//! once one such communicator has been disconnected and no hold is left.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Engine, failure};
use crate::control::{self, Report};
use crate::error::Result;
use crate::pmi::JobId;
use crate::pt2pt::Context;
use crate::pt2pt::request::State;
use crate::transport::jobs::{Card, OtherJobs, Reactor, Watched, Whereabouts};
use crate::transport::{Failure, PeerId, PeerTable, ProcessName, Roster};

/// How each job is held.
#[derive(Default)]
pub(super) struct Holds(RefCell<FxHashMap<JobId, Holding>>);

#[derive(Default)]
struct Holding {
    count: usize,
    /// A communicator with the job has been disconnected since the two last met.
    is_leaving: bool,
}

/// Keeps some jobs connected.
pub struct Hold {
    engine: Rc<Engine>,
    jobs: Vec<JobId>,
}

impl Engine {
    pub fn peer_table(&self) -> Ref<'_, PeerTable> {
        self.peers.borrow()
    }

    pub fn name_of(&self, peer: PeerId) -> ProcessName {
        self.peer_table().name_of(peer)
    }

    pub fn is_in_other_job(&self, peer: PeerId) -> bool {
        peer.index() >= self.size()
    }

    /// Whether a job is connected, or one is being waited for at a port or on a socket.
    pub fn has_other_jobs(&self) -> bool {
        self.driver.borrow().endpoints().other_jobs().is_some()
    }

    /// Enters the members of `roster` in the peer table, and gives their ids.
    pub fn admit(&self, roster: &Roster) -> Result<Vec<PeerId>> {
        let members = self.peers.borrow_mut().admit(roster);
        members.ok_or_else(|| error!(Intern, "a peer described a group wrongly"))
    }

    /// Runs `change` on the transport to other jobs, which is opened if need be.
    fn with_other_jobs<T>(&self, change: impl FnOnce(&mut OtherJobs) -> T) -> Result<T> {
        if !self.has_other_jobs() {
            // It sleeps on descriptors that will not be all.
            self.waiters.wake_sleeper();
        }
        self.note_new_work();
        let (me, mut driver) = (self.name_of(self.rank), self.driver.borrow_mut());
        let opened = driver.endpoints_mut().open_other_jobs(me);
        let failed = |cause| error!(Other, "cannot get ready for other jobs: {cause}");
        opened.map(change).map_err(failed)
    }

    /// The set of descriptors whose events end a wait's sleep.
    pub fn reactor(&self) -> Result<Rc<Reactor>> {
        self.with_other_jobs(|jobs| jobs.reactor().clone())
    }

    /// While the result lives, new input on `descriptor` ends a wait's sleep.
    pub fn watch_descriptor(&self, descriptor: BorrowedFd) -> Result<Watched> {
        let reactor = self.reactor()?;
        let copy = crate::sys::stdio::above_stdio(|| descriptor.try_clone_to_owned());
        let watched = copy.and_then(|copy| reactor.watch(copy));
        watched.map_err(|cause| error!(Other, "cannot wait for a descriptor: {cause}"))
    }

    pub fn may_use_tcp(&self) -> bool {
        self.driver.borrow().endpoints().may_use_tcp()
    }

    /// Closes the transport to other jobs, if nothing uses it any more.
    pub fn tidy_other_jobs(&self) {
        self.driver.borrow_mut().endpoints_mut().close_if_unused();
        self.count_neighbours();
    }

    /// `members` by their jobs, leaving out this one.
    fn by_other_job(&self, members: impl Iterator<Item = PeerId>) -> BTreeMap<JobId, Vec<PeerId>> {
        let mut jobs = BTreeMap::<_, Vec<_>>::new();
        for peer in members.filter(|&peer| self.is_in_other_job(peer)) {
            jobs.entry(self.name_of(peer).job).or_default().push(peer);
        }
        jobs
    }

    /// A hold on the jobs of `members`.
    pub fn hold(self: &Rc<Self>, members: impl Iterator<Item = PeerId>) -> Hold {
        let jobs = Vec::from_iter(self.by_other_job(members).into_keys());
        for &job in &jobs {
            self.holds.0.borrow_mut().entry(job).or_default().count += 1;
        }
        Hold {
            engine: self.clone(),
            jobs,
        }
    }

    /// Gets ready for calls from `peers`, whose jobs are held, and gives the card that they need.
    pub fn card_for(&self, peers: &[PeerId]) -> Result<Card> {
        let (table, jobs) = (self.peer_table(), self.by_other_job(peers.iter().copied()));
        let is_distant = |peer: &&PeerId| !table.share_memory(self.rank, **peer);
        let distant = jobs.values().flatten().find(is_distant);
        if let Some(&peer) = distant.filter(|_| !self.may_use_tcp()) {
            return Err(error!(
                Other,
                "reaching {}, takes TCP, which SHIMPI_TRANSPORTS leaves out",
                self.describe_outsider(peer)
            ));
        }
        let ranks = |(&job, members): (_, &Vec<_>)| (job, table.ranks_beside(members[0]));
        let ranks = Vec::from_iter(jobs.iter().map(ranks));
        for (&job, members) in &jobs {
            self.holds.0.borrow_mut().entry(job).or_default().is_leaving = false;
            let named = |&peer: &PeerId| (peer.index(), table.name_of(peer).rank as usize);
            control::report(Report::Met {
                job: job.to_string(),
                peers: members.iter().map(named).collect(),
            });
        }
        self.with_other_jobs(|jobs| jobs.connect(&ranks, distant.is_some()))?
    }

    /// Takes the cards of peers that have been given [this process's](Engine::card_for).
    pub fn meet(&self, cards: impl Iterator<Item = (PeerId, Card)>) -> Result<()> {
        let table = self.peer_table();
        for (peer, card) in cards.filter(|(peer, _)| self.is_in_other_job(*peer)) {
            let whereabouts = Whereabouts {
                host_name: table.host_of(peer).name.clone(),
                is_on_this_host: table.host_number(peer) == table.host_number(self.rank),
                shares_memory: table.share_memory(self.rank, peer),
            };
            if self.with_other_jobs(|jobs| jobs.meet(peer, card, whereabouts))? {
                let job_size = table.job_of(peer).size as usize;
                self.driver.borrow_mut().add_peer(peer, job_size);
            }
        }
        self.count_neighbours();
        Ok(())
    }

    /// Makes links to `peers`, so that each would notice the end of this process, and this one theirs.
    pub async fn watch_over(&self, peers: impl IntoIterator<Item = PeerId>) -> Result<()> {
        self.with_other_jobs(|jobs| peers.into_iter().for_each(|peer| jobs.watch(peer)))?;
        let is_done = || self.ask_other_jobs(|jobs| !jobs.is_dialling() && jobs.is_flushed());
        self.until(|| is_done().unwrap_or(true).then_some(())).await;
        Ok(())
    }

    fn ask_other_jobs<T>(&self, question: impl FnOnce(&OtherJobs) -> T) -> Option<T> {
        self.driver.borrow().endpoints().other_jobs().map(question)
    }

    /// Whether `peer`, which is of another job, would still read a frame from this process.
    pub fn is_connected_to(&self, peer: PeerId) -> bool {
        self.ask_other_jobs(|jobs| jobs.reaches(peer)) == Some(true)
    }

    /// Whether `peer` is of another job, and has sent this process its last frame.
    pub fn has_left(&self, peer: PeerId) -> bool {
        self.is_in_other_job(peer) && self.ask_other_jobs(|jobs| jobs.hears(peer)) != Some(true)
    }

    /// A process of another job, in words.
    pub fn describe_outsider(&self, peer: PeerId) -> String {
        let table = self.peer_table();
        let (rank, host) = (table.name_of(peer).rank, &table.host_of(peer).name);
        format!("rank {rank} of another job, on {host}")
    }

    /// Whether a send or a receive in one of these contexts has yet to be matched.
    pub fn has_unmatched(&self, is_concerned: impl Fn(Context) -> bool) -> bool {
        let (sends, receives) = (self.unmatched_sends(), self.unmatched_receives());
        sends.iter().any(|send| is_concerned(send.1.context))
            || receives.iter().any(|it| is_concerned(it.0.context))
    }

    /// Whether data may be on its way to or from another job.
    pub fn is_moving_data(&self) -> bool {
        let driver = self.driver.borrow();
        let mut requests = driver.protocol().requests.iter();
        requests.any(|(_, state)| matches!(state, State::Matched(..)))
            || self.ask_other_jobs(OtherJobs::is_flushed) == Some(false)
    }

    /// The peers of other jobs for which a send waits, each with whether it can still answer.
    fn awaited_in_other_jobs(&self) -> impl Iterator<Item = (PeerId, bool)> {
        let peers = self.unmatched_sends().into_iter().map(|(to, ..)| to);
        let peers = peers.filter(|&to| self.is_in_other_job(to));
        peers.map(|to| (to, self.is_connected_to(to)))
    }

    /// Waits until other jobs have what this process has sent them. No barrier sees to that.
    pub(super) fn finish_sending_to_other_jobs(&self) {
        let is_done = || {
            self.ask_other_jobs(OtherJobs::is_flushed) != Some(false)
                && !self.awaited_in_other_jobs().any(|(_, answers)| answers)
        };
        if self.has_other_jobs() {
            self.wait_for(|| is_done().then_some(()));
        }
    }

    /// What a stalled rank does about other jobs: a send to one that has left would wait for ever.
    pub(super) fn check_on_other_jobs(&self) {
        self.count_neighbours();
        if let Some((peer, _)) = self.awaited_in_other_jobs().find(|(_, answers)| !answers) {
            failure::end_job(*Failure::own(format!(
                "a send waits for {}, which has disconnected or called MPI_Finalize without \
                 receiving it",
                self.describe_outsider(peer)
            )));
        }
    }

    fn count_neighbours(&self) {
        let neighbours = self.ask_other_jobs(OtherJobs::neighbours);
        self.backoff.share_host_with(neighbours.unwrap_or(0));
        self.tell_transports_of_core();
    }

    fn part_from(&self, job: JobId) {
        self.note_activity();
        self.note_new_work();
        self.driver.borrow_mut().disconnect(job);
        self.tidy_other_jobs();
    }
}

impl Hold {
    /// Parts from the jobs on which this is the last hold, and from the others when their last goes.
    /// No transfer may be left.
    pub fn disconnect(&self) {
        for &job in &self.jobs {
            let mut holds = self.engine.holds.0.borrow_mut();
            let holding = holds.entry(job).or_default();
            holding.is_leaving = holding.count > 1;
            if !holding.is_leaving {
                self.engine.part_from(job);
            }
        }
    }

    /// Keeps the jobs connected until they or this one finalize.
    pub fn keep_for_good(&mut self) {
        self.jobs.clear();
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        for &job in &self.jobs {
            let mut holds = self.engine.holds.0.borrow_mut();
            let holding = holds.entry(job).or_default();
            holding.count -= 1;
            if holding.count == 0
                && holds.remove(&job).is_some_and(|it| it.is_leaving)
                && !self.engine.is_moving_data()
            {
                self.engine.part_from(job);
            }
        }
    }
}
