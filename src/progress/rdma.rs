//! RDMA for the layers above, and the polls that it needs while the program computes.

use std::sync::atomic::Ordering::SeqCst;

use super::{Engine, failure, lock};
use crate::datatype::Buffer;
use crate::pt2pt::Request;
use crate::transport::{Exposed, Exposure, PeerId, RdmaAccess, Repair, Upcalls};

/// An engine that lives for ever, as a transport's thread holds it.
struct Remote(&'static Engine);

// SAFETY: it is used only under the library's lock.
unsafe impl Send for Remote {}
// SAFETY: it is used only under the library's lock.
unsafe impl Sync for Remote {}

impl Remote {
    fn poll(&self) {
        let Self(engine) = self;
        lock::try_borrow(|| {
            if !engine.waiters.will_poll() {
                // It runs no task: one might wait for what only this thread can do.
                while engine.progress_with(|_| ()) && !lock::is_wanted() {}
                engine.hand_over();
            }
        });
    }
}

impl Engine {
    pub(super) fn accept_upcalls(&'static self) {
        let remote = Remote(self);
        self.driver
            .borrow_mut()
            .endpoints_mut()
            .set_upcalls(Upcalls {
                on_failure: failure::end_job,
                poll: Box::new(move || remote.poll()),
            });
    }

    /// Whether this rank has an active RDMA port, by which it may reach `peer`.
    pub fn may_use_rdma_to(&self, peer: PeerId) -> bool {
        self.driver
            .borrow_mut()
            .endpoints_mut()
            .rdma_to(peer)
            .is_some()
    }

    /// Whether an RDMA operation is under way, which will end with no help from any rank.
    pub fn has_rdma_under_way(&self) -> bool {
        let mut driver = self.driver.borrow_mut();
        (driver.endpoints_mut().rdma()).is_some_and(|rdma| rdma.is_transferring())
    }

    /// Lets the job's ranks read and write `memory`, if it can be registered.
    pub fn expose(&self, memory: &Buffer, to: Exposure) -> Option<Exposed> {
        self.driver
            .borrow_mut()
            .endpoints_mut()
            .rdma()?
            .expose(memory, to)
    }

    /// Starts `access` if RDMA reaches its keys. If its rail dies, it completes as cancelled.
    pub fn start_rdma(&self, peer: PeerId, access: RdmaAccess) -> Option<Request> {
        self.note_activity();
        self.note_new_work();
        self.driver.borrow_mut().start_rdma(peer, access)
    }

    /// Has the processor of `peer` carry out `repair`, and [spins](Engine::spin_until) until it has.
    pub fn repair(&self, peer: PeerId, repair: Repair) {
        let is_done = {
            let mut driver = self.driver.borrow_mut();
            (driver.endpoints_mut().rdma()).map(|rdma| rdma.repair(peer, repair))
        };
        self.spin_until(|| is_done.iter().all(|it| it.load(SeqCst)).then_some(()));
    }

    /// Polls the transports until `ready` gives a value. It runs no task and keeps the library's lock,
    /// so its caller may hold a mutex that those need, or be a task itself.
    pub fn spin_until<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        self.note_new_work();
        let mut spins = 0..self.backoff.spins();
        loop {
            if let Some(value) = ready() {
                return value;
            } else if !self.progress_with(|_| ()) && spins.next().is_none() {
                std::thread::yield_now();
            }
        }
    }
}
