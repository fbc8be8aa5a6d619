//! The progress engine: it starts sends and receives, moves them along, and waits for them.
//!
//! Every call that waits runs [`Engine::progress`], which polls all transports and advances the
//! tasks, so waiting for one thing never holds up another. While the program computes, the
//! [progress thread](progress_thread) does the same.

mod backoff;
mod driver;
mod failure;
mod idle;
mod inspect;
pub mod lock;
#[cfg(test)]
mod model;
mod os;
mod other_jobs;
mod progress_thread;
mod rdma;
#[cfg(test)]
pub mod simulation;
mod task;
#[cfg(test)]
mod tests;
mod transfer;
mod waiting;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use driver::SendMode;
pub use idle::leave_is_due;
pub use other_jobs::Hold;
pub use task::{Pending, PolledBy, WaitQueue};

use crate::datatype::Buffer;
use crate::pmi::Job;
use crate::pt2pt::observer::Hook;
use crate::pt2pt::request::{State, Waiter};
use crate::pt2pt::{Completion, Context, Request, TaskId};
use crate::settings::{self, Setting};
use crate::sys::cores;
use crate::sys::cross_memory::Process;
use crate::transport::shm::{CollSegment, Direction};
use crate::transport::{EndpointTable, Failure, PeerId, PeerTable, Transport};
use backoff::Backoff;
use driver::Driver;
use idle::IdleHook;
use other_jobs::Holds;
use progress_thread::ProgressThread;
use task::Tasks;
use waiting::{Event, Waiters};

/// What the layers above call. Each part keeps its own state private, and no part is borrowed while
/// a task or a callback runs, since those may call MPI.
pub struct Engine {
    rank: PeerId,
    size: usize,
    peers: RefCell<PeerTable>,
    holds: Holds,
    driver: RefCell<Driver>,
    tasks: Tasks,
    /// Abandoned requests whose buffers a transport still holds.
    abandoned: RefCell<Vec<Request>>,
    /// Changes whenever something happens, which restarts a waiting rank's backoff.
    activity: Cell<u64>,
    /// The part of `activity` that is the transports' own, and not the start or end of an operation.
    fruitful_polls: Cell<u64>,
    fast_path_calls: Cell<u32>,
    backoff: Backoff,
    waiters: Waiters,
    progress_thread: ProgressThread,
    idle_hook: IdleHook,
}

impl Engine {
    /// The engine of this process. It lives for ever.
    pub fn for_job(job: &Job, endpoints: EndpointTable) -> Rc<Self> {
        let host = job.hosts[job.rank];
        let count_local = |hosts: &[u32]| hosts.iter().filter(|&&other| other == host).count();
        let ranks = count_local(&job.hosts);
        if ranks > job.cores {
            // The kernel is slow to spread ranks that yield. Doing it once here saved 8 ranks on
            // 2 cores a tenth to a third of a short halo exchange or allreduce.
            cores::move_to_share(count_local(&job.hosts[..job.rank]), ranks, job.cores);
        }
        let is_oversubscribed = settings::overridden(Setting::Crowded);
        let backoff = Backoff::new(ranks, job.cores, is_oversubscribed);
        let peers = PeerTable::of_job(job, endpoints.shares_memory_with());
        let engine = Rc::new(Self::new(endpoints, peers, backoff));
        engine.waiters.hide_polls();
        // SAFETY: this clone is never dropped. Unlike a leaked box, it is no leak to a sanitizer.
        let lasting = unsafe { &*Rc::into_raw(engine.clone()) };
        lasting.allow_progress_thread();
        lasting.accept_upcalls();
        engine
    }

    fn new(mut endpoints: EndpointTable, peers: PeerTable, backoff: Backoff) -> Self {
        let size = peers.job_of(endpoints.me()).size as usize;
        endpoints.set_oversubscribed(backoff.is_oversubscribed());
        Self {
            rank: endpoints.me(),
            driver: RefCell::new(Driver::new(endpoints, size)),
            size,
            peers: RefCell::new(peers),
            holds: Holds::default(),
            tasks: Tasks::default(),
            abandoned: RefCell::default(),
            activity: Cell::new(0),
            fruitful_polls: Cell::new(0),
            fast_path_calls: Cell::new(0),
            backoff,
            waiters: Waiters::default(),
            progress_thread: ProgressThread::default(),
            idle_hook: IdleHook::new(),
        }
    }

    pub fn rank(&self) -> PeerId {
        self.rank
    }

    /// The number of ranks in the job.
    pub fn size(&self) -> usize {
        self.size
    }

    /// A number for the host of `peer`, on which only the ranks of this job agree.
    pub fn host_of(&self, peer: PeerId) -> u32 {
        self.peer_table().host_number(peer)
    }

    /// What carries the frames to and from `peer`, once that is known.
    pub fn transport_to(&self, peer: PeerId) -> Option<Transport> {
        self.driver.borrow().endpoints().transport_to(peer)
    }

    /// Gives the protocol its observer, if any, and has it read its settings afresh.
    pub fn configure(&self, hook: Hook) {
        self.driver.borrow_mut().configure(hook);
    }

    /// Whether this host has more ranks than cores. Other hosts may differ.
    pub fn is_oversubscribed(&self) -> bool {
        self.backoff.is_oversubscribed()
    }

    /// Whether `peer`, which may be this rank, is among those that share this host's memory.
    pub fn is_on_host(&self, peer: PeerId) -> bool {
        self.local_rank_of(peer).is_some()
    }

    fn local_rank_of(&self, peer: PeerId) -> Option<usize> {
        let driver = self.driver.borrow();
        driver
            .endpoints()
            .shm()?
            .members()
            .binary_search(&peer)
            .ok()
    }

    /// One of the collective segments of `owner`, if that [is on this host](Engine::is_on_host).
    pub fn coll_segment(&self, owner: PeerId, number: usize) -> Option<CollSegment> {
        let (owner, driver) = (self.local_rank_of(owner)?, self.driver.borrow());
        let segment = driver.endpoints().shm()?.coll_segment(owner, number);
        // The other ranks would wait for this one in the segment.
        Some(segment.unwrap_or_else(|cause| {
            let message =
                format!("cannot map shared memory for a collective: {cause}; see `ulimit -v`");
            failure::end_job(*Failure::own(message))
        }))
    }

    /// The process of a peer that has been heard from, if this one may copy to and from it.
    pub fn process_of(&self, peer: PeerId) -> Option<Process> {
        self.driver.borrow_mut().endpoints_mut().process_of(peer)
    }

    /// Has a peer of this host copy between a short buffer and an address of its own, if it polls soon.
    /// Gives whether it did, unless it was not asked.
    ///
    /// # Safety
    /// The peer has exposed those bytes for that.
    pub unsafe fn ask_to_copy(
        &self,
        peer: PeerId,
        request: (Direction, usize, &Buffer),
    ) -> Option<bool> {
        let mut driver = self.driver.borrow_mut();
        let (single_copy, peer) = driver.endpoints_mut().single_copy_to(peer)?;
        // SAFETY: the caller's promise.
        (single_copy.may_ask(request.2.len())).then(|| unsafe { single_copy.ask(peer, request) })
    }

    /// Wakes `peer` if it sleeps. Call it after writing shared memory that it may be waiting on.
    #[inline(always)]
    pub fn wake(&self, peer: PeerId) {
        self.note_activity();
        self.driver.borrow_mut().wake(peer);
    }

    /// Tells a waiting rank that its work is advancing, so that it does not go to sleep.
    #[inline]
    pub fn note_activity(&self) {
        self.activity.set(self.activity.get().wrapping_add(1));
    }

    /// Moves every frame that can move now, and advances the tasks that are ready. Returns whether
    /// anything happened.
    pub fn progress(&self) -> bool {
        self.fast_path_calls.set(0);
        self.begin_poll();
        self.progress_with(Self::run_tasks)
    }

    /// [`Engine::progress`] for the progress thread.
    fn progress_in_background(&self) -> bool {
        self.progress_with(Self::run_background_tasks)
    }

    #[inline(always)]
    fn progress_with(&self, run_tasks: impl FnOnce(&Self)) -> bool {
        let activity = self.activity.get();
        if self.driver.borrow_mut().poll() {
            self.note_activity();
            self.fruitful_polls
                .set(self.fruitful_polls.get().wrapping_add(1));
        }
        run_tasks(self);
        let is_active = self.activity.get() != activity;
        if is_active && self.waiters.are_any() {
            self.wake_waiters();
        }
        is_active
    }

    /// Has [`Engine::next_woken_task`] give `task` once `request` is done.
    #[inline]
    pub fn wake_task_when_done(&self, request: Request, task: TaskId) {
        let mut driver = self.driver.borrow_mut();
        driver.requests().set_waiter(request, Waiter::Task(task));
    }

    pub fn next_woken_task(&self) -> Option<TaskId> {
        self.driver.borrow_mut().requests().ready.tasks.pop_front()
    }

    /// The context of the oldest active message whose server has not been told of it.
    pub fn next_active_message(&self) -> Option<Context> {
        self.driver.borrow_mut().next_active_message()
    }

    /// Whether there is a woken task or an active message to take.
    #[inline(always)]
    pub fn has_wakeups(&self) -> bool {
        let driver = self.driver.borrow();
        let protocol = driver.protocol();
        !protocol.requests.ready.tasks.is_empty() || !protocol.unexpected.active_messages.is_empty()
    }

    /// Has [`Engine::next_completed`] give `request` once it is done, which it may be already.
    #[inline]
    pub fn watch(&self, request: Request) {
        let mut driver = self.driver.borrow_mut();
        driver.requests().set_waiter(request, Waiter::Any);
    }

    /// The watched request that completed first. It may have been collected since.
    #[inline]
    pub fn next_completed(&self) -> Option<Request> {
        self.driver
            .borrow_mut()
            .requests()
            .ready
            .requests
            .pop_front()
    }

    /// Starts a request that its caller will [`complete`](Engine::complete).
    pub fn start_external(&self) -> Request {
        self.driver.borrow_mut().requests().start(State::Running)
    }

    /// A request that is already complete.
    pub fn completed(&self, completion: Completion) -> Request {
        self.driver
            .borrow_mut()
            .requests()
            .start(State::Done(completion))
    }

    pub fn complete(&self, request: Request, completion: Completion) {
        self.note_activity();
        self.note_new_work();
        self.driver
            .borrow_mut()
            .requests()
            .complete(request, completion);
    }

    #[inline]
    pub fn is_done(&self, request: Request) -> bool {
        self.driver
            .borrow()
            .protocol()
            .requests
            .completion(request)
            .is_some()
    }

    /// The completion of `request`, if it is done. The request stays valid.
    pub fn completion(&self, request: Request) -> Option<Completion> {
        self.driver
            .borrow()
            .protocol()
            .requests
            .completion(request)
            .cloned()
    }

    /// The completion of `request`, if it is done. That frees the request.
    #[inline(always)]
    pub fn collect(&self, request: Request) -> Option<Completion> {
        if request == Request::DONE {
            return Some(Completion::EMPTY);
        }
        self.driver.borrow_mut().requests().collect(request)
    }

    #[inline(always)]
    pub fn wait(&self, request: Request) -> Completion {
        loop {
            match self.collect(request) {
                Some(completion) => return completion,
                None => self.wait_until_done(request),
            }
        }
    }

    #[inline(never)]
    fn wait_until_done(&self, request: Request) {
        self.wait_for_event(&Event::Completion(request), || {
            self.is_done(request).then_some(())
        });
    }

    /// Lets `request` finish with nobody to collect it.
    pub fn detach(&self, request: Request) {
        self.driver.borrow_mut().requests().detach(request);
    }

    /// Cancels a send or receive that has not been matched. Either way, it will complete.
    pub fn cancel(&self, request: Request) {
        self.note_activity();
        self.note_new_work();
        self.driver.borrow_mut().cancel(request);
    }

    /// Gives up a request whose call has failed, so that it no longer uses its buffer. If a
    /// transport holds the buffer, the request joins `abandoned` instead.
    #[cold]
    fn abandon(&self, request: Request) {
        self.note_activity();
        self.note_new_work();
        if !self.driver.borrow_mut().abandon(request) {
            self.abandoned.borrow_mut().push(request);
        }
    }

    /// Leaves the job. `barrier` must end only when every rank has come this far.
    pub fn shut_down<T>(&self, barrier: impl Future<Output = T>) -> T {
        self.finish_sending_to_other_jobs();
        let result = self.block_on(barrier);
        self.stop_progress_thread();
        // Any frame that cannot leave now is one that nobody waits for, and its peer may have gone.
        self.progress();
        self.driver.borrow_mut().close();
        result
    }
}
