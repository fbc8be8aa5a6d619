//! Which epochs a rank has open on a window, and so what it may do next.
//!
//! Every refusal is an `MPI_ERR_RMA_SYNC` that names the epoch, and leaves the state as it was.

use std::cell::Cell;

use crate::error::{Error, Result};

/// Why this rank may access a target, fences aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    None,
    Started,
    Locked(Hold),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// The program said `MPI_MODE_NOCHECK`, so no lock is taken.
    Unchecked,
    /// `MPI_Win_lock_all` claims a distant target's lock only when it is first accessed.
    Deferred,
    Claimed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    Closed,
    /// A fence opens an epoch only if an access follows it.
    Fence,
    Start,
    Locks(usize),
    LockAll,
}

pub struct Epochs {
    access: Cell<Access>,
    fenced: Cell<bool>,
    exposed: Cell<bool>,
    permits: Box<[Cell<Permit>]>,
}

impl Epochs {
    pub fn new(ranks: usize) -> Self {
        Self {
            access: Cell::new(Access::Closed),
            fenced: Cell::new(false),
            exposed: Cell::new(false),
            permits: vec![Cell::new(Permit::None); ranks].into(),
        }
    }

    /// Checks, and records, an access to `target`.
    #[inline]
    pub fn access(&self, target: usize) -> Result<Permit> {
        self.try_access(target)
            .ok_or_else(|| self.no_access(target))
    }

    #[inline(always)]
    pub fn try_access(&self, target: usize) -> Option<Permit> {
        match (self.permits[target].get(), self.access.get()) {
            (Permit::None, Access::Closed | Access::Fence) if self.fenced.get() => {
                self.access.set(Access::Fence);
                Some(Permit::None)
            }
            (Permit::None, _) => None,
            (permit, _) => Some(permit),
        }
    }

    #[cold]
    fn no_access(&self, target: usize) -> Error {
        let reason = match self.access.get() {
            Access::Start => "it is not in the group given to MPI_Win_start",
            Access::Locks(_) => "other targets are locked, but this one is not",
            _ => "open one with MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all",
        };
        error!(RmaSync, "no epoch gives access to rank {target}: {reason}")
    }

    /// Checks that `target` is in a passive-target epoch.
    #[inline]
    pub fn hold(&self, target: usize) -> Result<Hold> {
        match self.permits[target].get() {
            Permit::Locked(hold) => Ok(hold),
            _ => Err(error!(
                RmaSync,
                "rank {target} is not locked; this call needs an epoch of MPI_Win_lock or MPI_Win_lock_all"
            )),
        }
    }

    #[inline(always)]
    pub fn is_locked(&self, target: usize) -> bool {
        matches!(
            self.permits.get(target).map(Cell::get),
            Some(Permit::Locked(_))
        )
    }

    pub fn set_hold(&self, target: usize, hold: Hold) {
        self.permits[target].set(Permit::Locked(hold));
    }

    #[inline]
    pub fn check_passive(&self) -> Result<()> {
        match self.access.get() {
            Access::Locks(_) | Access::LockAll => Ok(()),
            _ => Err(error!(
                RmaSync,
                "no rank is locked; this call needs an epoch of MPI_Win_lock or MPI_Win_lock_all"
            )),
        }
    }

    pub fn fence(&self, opens: bool) -> Result<()> {
        self.check_unexposed()?;
        if self.access.get() == Access::Fence {
            self.access.set(Access::Closed);
        }
        self.check_no_access()?;
        self.fenced.set(opens);
        Ok(())
    }

    pub fn start(&self, targets: &[usize]) -> Result<()> {
        self.check_no_access()?;
        self.access.set(Access::Start);
        for &target in targets {
            self.permits[target].set(Permit::Started);
        }
        Ok(())
    }

    /// Returns the targets of the epoch.
    pub fn complete(&self) -> Result<Vec<usize>> {
        self.close(Access::Start, "MPI_Win_start")?;
        let was_started = |&target: &usize| self.revoke(target) == Permit::Started;
        Ok((0..self.permits.len()).filter(was_started).collect())
    }

    pub fn post(&self) -> Result<()> {
        self.check_unexposed()?;
        self.exposed.set(true);
        Ok(())
    }

    pub fn check_exposed(&self) -> Result<()> {
        match self.exposed.get() {
            true => Ok(()),
            false => Err(error!(RmaSync, "no epoch of MPI_Win_post is open")),
        }
    }

    pub fn end_exposure(&self) {
        self.exposed.set(false);
    }

    pub fn lock(&self, target: usize, hold: Hold) -> Result<()> {
        let held = match self.access.get() {
            Access::Locks(held) => held,
            _ => self.check_no_access().map(|()| 0)?,
        };
        if self.permits[target].get() != Permit::None {
            return Err(error!(
                RmaSync,
                "this rank has already locked rank {target}; call MPI_Win_unlock first"
            ));
        }
        self.access.set(Access::Locks(held + 1));
        self.set_hold(target, hold);
        Ok(())
    }

    pub fn unlock(&self, target: usize) -> Result<Hold> {
        let hold = self.hold(target)?;
        self.access.set(match self.access.get() {
            Access::Locks(1) => Access::Closed,
            Access::Locks(held) => Access::Locks(held - 1),
            _ => return Err(self.still_open()),
        });
        self.revoke(target);
        Ok(hold)
    }

    pub fn lock_all(&self, hold: Hold) -> Result<()> {
        self.check_no_access()?;
        self.access.set(Access::LockAll);
        (0..self.permits.len()).for_each(|target| self.set_hold(target, hold));
        Ok(())
    }

    /// Returns the targets whose locks were claimed.
    pub fn unlock_all(&self) -> Result<Vec<usize>> {
        self.close(Access::LockAll, "MPI_Win_lock_all")?;
        let was_claimed = |&target: &usize| self.revoke(target) == Permit::Locked(Hold::Claimed);
        Ok((0..self.permits.len()).filter(was_claimed).collect())
    }

    pub fn check_all_closed(&self) -> Result<()> {
        self.check_unexposed()?;
        self.check_no_access()
    }

    fn revoke(&self, target: usize) -> Permit {
        self.permits[target].replace(Permit::None)
    }

    fn close(&self, expected: Access, opener: &str) -> Result<()> {
        if self.access.get() != expected {
            return Err(error!(RmaSync, "no epoch of {opener} is open"));
        }
        self.access.set(Access::Closed);
        Ok(())
    }

    fn check_no_access(&self) -> Result<()> {
        match self.access.get() {
            Access::Closed => Ok(()),
            _ => Err(self.still_open()),
        }
    }

    fn check_unexposed(&self) -> Result<()> {
        match self.exposed.get() {
            true => Err(still_open("MPI_Win_post", "MPI_Win_wait")),
            false => Ok(()),
        }
    }

    fn still_open(&self) -> Error {
        match self.access.get() {
            Access::Start => still_open("MPI_Win_start", "MPI_Win_complete"),
            Access::Locks(_) => still_open("MPI_Win_lock", "MPI_Win_unlock"),
            Access::LockAll => still_open("MPI_Win_lock_all", "MPI_Win_unlock_all"),
            Access::Fence | Access::Closed => still_open("MPI_Win_fence", "another MPI_Win_fence"),
        }
    }
}

fn still_open(opener: &str, closer: &str) -> Error {
    error!(
        RmaSync,
        "an epoch of {opener} is still open; end it with {closer}"
    )
}
