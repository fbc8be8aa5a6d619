//! Opening and closing epochs, and flushing.
//!
//! A direct access is complete when it returns, so only a memory fence is left to do. For active
//! messages, every way of synchronising comes down to a flush. A refused access is reported only
//! after the epoch has closed, so that other ranks are not left waiting.

use std::sync::atomic::{Ordering::SeqCst, fence};

use super::am_origin::AmOrigin;
use super::epoch::{AccessEpoch, LockStatus};
use super::lock_state::{LockRequest, LockState, LockType};
use super::protocol::{Command, Tag, await_signal, signal};
use super::{Route, Window, lock};
use crate::coll::{CallKind, Collective};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::ContextOffset;
use crate::objects::group::Group;

/// Active-target synchronisation.
impl Window {
    /// `opens` is false if the program has promised that no access follows.
    pub async fn fence(&self, opens: bool) -> Result<()> {
        self.epochs.fence(opens)?;
        let flushed = self.flush_each(0..self.targets.len()).await;
        self.barrier(CallKind::Win_fence).await.and(flushed)
    }

    pub(super) async fn barrier(&self, call: CallKind) -> Result<()> {
        let mut call = Collective::begin(&self.comm, call);
        call.serves_peers = self.gets_messages;
        call.barrier().await?;
        fence(SeqCst);
        Ok(())
    }

    /// With `checked` false, the program has made sure that every post comes before its start.
    pub async fn post(&self, origins: &Group, checked: bool) -> Result<()> {
        let origins = self.ranks_of(origins)?;
        self.epochs.post()?;
        self.awaited_origins.replace(origins.clone());
        fence(SeqCst);
        for origin in origins.into_iter().filter(|_| checked) {
            signal(&self.comm, origin, Tag::Posted).await?;
        }
        Ok(())
    }

    pub async fn start(&self, targets: &Group, checked: bool) -> Result<()> {
        let targets = self.ranks_of(targets)?;
        self.epochs.start(&targets)?;
        for target in targets.into_iter().filter(|_| checked) {
            await_signal(&self.comm, target as u32, Tag::Posted).await?;
        }
        fence(SeqCst);
        Ok(())
    }

    pub async fn complete(&self) -> Result<()> {
        let targets = self.epochs.complete()?;
        let flushed = self.flush_each(targets.iter().copied()).await;
        for target in targets {
            signal(&self.comm, target, Tag::Completed).await?;
        }
        flushed
    }

    pub async fn wait(&self) -> Result<()> {
        self.epochs.check_exposed()?;
        for origin in self.awaited_origins.take() {
            await_signal(&self.comm, origin as u32, Tag::Completed).await?;
        }
        self.end_exposure();
        Ok(())
    }

    /// Ends the exposure epoch if all its origins have completed, and says whether it did.
    pub fn test(&self) -> Result<bool> {
        self.epochs.check_exposed()?;
        let engine = &self.comm.engine;
        engine.poll();
        let mut awaited = self.awaited_origins.borrow_mut();
        awaited.retain(|&origin| {
            let completed =
                self.comm
                    .match_bits(ContextOffset::Window, origin as u32, Tag::Completed.into());
            let message = engine.matched_probe(&completed);
            message
                .map(|message| engine.detach(engine.start_receive_of(message, Buffer::empty())))
                .is_none()
        });
        if awaited.is_empty() {
            self.end_exposure();
        }
        Ok(awaited.is_empty())
    }

    fn end_exposure(&self) {
        self.epochs.end_exposure();
        fence(SeqCst);
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let rank_of = |member| {
            self.comm.group.rank_of(member).ok_or_else(|| {
                error!(
                    Group,
                    "the group holds rank {member} of MPI_COMM_WORLD, which has no part in {}",
                    self.label()
                )
            })
        };
        group.members().map(rank_of).collect()
    }
}

/// Passive-target synchronisation. With `checked` false, the program has made sure that no lock
/// conflicts.
impl Window {
    pub async fn lock(&self, target: usize, lock_type: LockType, checked: bool) -> Result<()> {
        if !checked {
            return self.epochs.lock(target, LockStatus::NoCheck);
        }
        self.epochs.lock(target, LockStatus::Requested)?;
        self.acquire(target, lock_type).await
    }

    /// Lets a shared lock of a target that is locked already succeed, and says whether it is. The
    /// [`Window::unlock`] that matches it only flushes.
    pub fn nest_lock(&self, target: usize) -> bool {
        self.epochs.nest_lock(target)
    }

    pub async fn unlock(&self, target: usize) -> Result<()> {
        if !self.epochs.unnest_lock(target) && self.epochs.unlock(target)? == LockStatus::Requested
        {
            self.release(target).await?;
        }
        self.has_read.set(true);
        self.flush_passively([target].into_iter()).await
    }

    pub async fn lock_all(&self, checked: bool) -> Result<()> {
        if !checked {
            return self.epochs.lock_all(LockStatus::NoCheck);
        }
        self.epochs.lock_all(LockStatus::Deferred)?;
        // These are accessed with no message that a lock could go ahead of, so none is deferred.
        for (rank, target) in self.targets.iter().enumerate() {
            if target.locks().is_some() {
                self.acquire(rank, LockType::All).await?;
                self.epochs.set_lock_status(rank, LockStatus::Requested);
            }
        }
        Ok(())
    }

    pub async fn unlock_all(&self) -> Result<()> {
        for target in self.epochs.unlock_all()? {
            self.release(target).await?;
        }
        self.has_read.set(true);
        self.flush_passively(0..self.targets.len()).await
    }

    pub fn check_locked(&self, target: usize) -> Result<()> {
        self.epochs.lock_status(target).map(drop)
    }

    /// Completes the accesses to a target that is locked.
    #[inline(always)]
    pub fn flush(&self, target: usize) -> Result<()> {
        let flushed = self.complete_accesses(target);
        self.progress_if_polling();
        flushed
    }

    /// Completes the accesses to `target`, in any epoch or none.
    #[inline(always)]
    pub fn complete_accesses(&self, target: usize) -> Result<()> {
        let flushed = self
            .am_origin(target)
            .map_or(Ok(()), |am_origin| am_origin.flush(&self.comm));
        fence(SeqCst);
        flushed
    }

    pub async fn flush_all(&self) -> Result<()> {
        self.flush_passively(self.locked(None)?).await
    }

    /// Waits until the origin may reuse the buffers of its accesses to one target, or to all.
    pub async fn flush_local(&self, target: Option<usize>) -> Result<()> {
        let mut result = Ok(());
        for am_origin in self
            .locked(target)?
            .filter_map(|target| self.am_origin(target))
        {
            result = result.and(am_origin.wait_until(&self.comm, am_origin.latest()).await);
        }
        self.progress_if_polling();
        result
    }

    pub fn sync(&self) {
        self.has_read.set(true);
        self.progress_if_polling();
        fence(SeqCst);
    }

    async fn acquire(&self, target: usize, lock_type: LockType) -> Result<()> {
        let request = LockRequest {
            origin: self.comm.rank(),
            lock_type,
            is_by_proxy: false,
        };
        match self.targets[target].with_locks(|locks| locks.request(request)) {
            Some(true) => Ok(()),
            Some(false) => lock::await_grant(&self.comm, target, request).await,
            None => {
                self.command(target, &Command::Lock { lock_type });
                self.flush_each([target].into_iter()).await
            }
        }
    }

    /// Requests the lock that `MPI_Win_lock_all` has put off, ahead of the first access to `target`.
    pub(super) fn lock_if_deferred(&self, target: usize) {
        if self.epochs.is_deferred(target) {
            self.epochs.set_lock_status(target, LockStatus::Requested);
            if self.targets[target].with_locks(LockState::try_share) != Some(true) {
                let (lock_type, rdma) = (LockType::All, &self.targets[target].rdma);
                rdma.iter().for_each(|rdma| rdma.awaits_lock.set(true));
                self.command(target, &Command::Lock { lock_type });
            }
        }
    }

    async fn release(&self, rank: usize) -> Result<()> {
        let target = &self.targets[rank];
        // The lock covers the accesses that went any other way than its release will.
        if let Some(am_origin) = self.am_origin(rank)
            && (target.cross.is_some() || target.rdma.is_some())
        {
            am_origin.settle(&self.comm).await;
        }
        match target.with_locks(LockState::release) {
            Some(granted) => lock::hand_on(&self.comm, rank, granted).await,
            None => {
                self.command(rank, &Command::Unlock);
                Ok(())
            }
        }
    }

    fn command(&self, target: usize, command: &Command) {
        let am_origin = self
            .am_origin(target)
            .expect("a direct target has its locks at hand");
        am_origin.command(&self.comm, command);
    }

    fn locked(&self, target: Option<usize>) -> Result<std::ops::Range<usize>> {
        match target {
            Some(target) => self.epochs.lock_status(target).map(|_| target..target + 1),
            None => self.epochs.check_passive().map(|()| 0..self.targets.len()),
        }
    }

    async fn flush_passively(&self, targets: impl Iterator<Item = usize> + Clone) -> Result<()> {
        let flushed = self.flush_each(targets).await;
        self.progress_if_polling();
        flushed
    }

    /// Whether a call that never waits must make progress. A program may poll a window with such
    /// calls, for a change that needs this rank to handle active messages or to yield its core.
    #[inline(always)]
    fn may_be_polling(&self) -> bool {
        self.has_read.get() && (self.gets_messages || self.comm.engine.is_oversubscribed())
    }

    #[inline(always)]
    fn progress_if_polling(&self) {
        let is_polling = self.may_be_polling();
        self.has_read.set(false);
        match is_polling {
            true => self.comm.engine.poll(),
            false => self.comm.engine.note_fast_path(),
        }
    }
}

/// For the bindings, which tolerate some calls that the epochs forbid.
impl Window {
    #[inline(always)]
    pub fn is_locked(&self, target: usize) -> bool {
        self.epochs.is_locked(target)
    }

    pub fn has_passive_epoch(&self) -> bool {
        self.epochs.check_passive().is_ok()
    }

    /// Whether `MPI_Win_start` has opened an epoch.
    pub fn is_started(&self) -> bool {
        self.epochs.access_epoch() == AccessEpoch::Start
    }

    /// Reopens a fence's epoch that another epoch, now over, has superseded. Says whether it did.
    pub fn resume_fence(&self) -> bool {
        self.epochs.resume_fence()
    }

    /// Completes every access and gives up every lock, for a window that is about to be freed.
    pub async fn close_epochs(&self) -> Result<()> {
        let ranks = 0..self.targets.len();
        match self.epochs.access_epoch() {
            AccessEpoch::Closed | AccessEpoch::Fence => self.flush_each(ranks).await,
            AccessEpoch::Start => self.complete().await,
            AccessEpoch::LockAll => self.unlock_all().await,
            AccessEpoch::Locks(_) => {
                let mut result = Ok(());
                for target in ranks {
                    while self.is_locked(target) {
                        result = result.and(self.unlock(target).await);
                    }
                }
                result
            }
        }
    }
}

impl Window {
    /// What a synchronisation with `target` has to complete. It also ends a run of short accesses.
    #[inline]
    fn am_origin(&self, target: usize) -> Option<&AmOrigin> {
        match &self.targets[target].route {
            Route::ActiveMessage(am_origin) => {
                self.targets[target].note_completion();
                Some(am_origin)
            }
            Route::Direct(_) => None,
        }
    }

    /// Completes the accesses to `targets`. It sends every flush before it waits for any reply.
    async fn flush_each(&self, targets: impl Iterator<Item = usize> + Clone) -> Result<()> {
        let am_origins = targets.filter_map(|target| self.am_origin(target));
        for am_origin in am_origins.clone() {
            am_origin.start_flush(&self.comm);
        }
        let mut result = Ok(());
        for am_origin in am_origins {
            result = result.and(am_origin.wait_until(&self.comm, am_origin.latest()).await);
        }
        fence(SeqCst);
        result
    }
}
