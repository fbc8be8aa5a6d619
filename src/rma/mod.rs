//! One-sided communication, or remote memory access (RMA).
//!
//! An origin reaches a target in one of four ways. If it can address the target's memory, as it
//! can its own and that of an allocated window on its host, it accesses it *directly*. Other memory
//! on its host it has the kernel copy, in `cross_memory`, and that of other hosts the adapter, in
//! `rdma`. Otherwise it uses *active messages*: `am_origin` sends commands, and `am_target` carries
//! them out as they arrive. All ways end in the same functions of `memory` and `lock_state`.
//!
//! `create` makes windows, `access` moves data, `sync` opens and closes epochs, and `epoch` says
//! whether a call is allowed. Each window has a communicator of its own for all its messages.

mod access;
mod agreement;
mod allocate;
mod am_origin;
mod am_target;
mod create;
mod cross_memory;
mod directory;
mod dynamic;
mod epoch;
mod inspect;
mod lock;
mod lock_state;
mod memory;
mod protocol;
mod rdma;
mod remote_mutex;
mod sync;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use access::{Issued, RmaAccess, TargetBuffer};
pub use agreement::agree;
pub use create::WindowSource;
pub use lock_state::LockType;
pub use memory::TargetData;

use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::Comm;
use crate::objects::errhandler::ErrorScope;
use crate::objects::info::Info;
use crate::transport::Exposed;
use am_origin::AmOrigin;
use cross_memory::CrossTarget;
use dynamic::AttachedRegions;
use epoch::Epochs;
use lock_state::LockState;
use memory::{DirectTarget, Memory};
use rdma::RdmaTarget;
use remote_mutex::RemoteMutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Create,
    Allocate,
    Shared,
    Dynamic,
}

pub struct Window {
    /// Its name is the window's [`label`](Window::label), so reports about it speak of the window.
    pub comm: Rc<Comm>,
    pub flavor: Flavor,
    pub info: RefCell<Info>,
    pub errors: Rc<ErrorScope>,
    name: RefCell<String>,
    targets: Box<[Target]>,
    epochs: Epochs,
    /// The origins that have yet to complete this rank's exposure epoch.
    awaited_origins: RefCell<Vec<usize>>,
    /// Whether any origin cannot reach this rank directly.
    gets_messages: bool,
    /// Whether the program has read the window since it last synchronised, and so may be polling
    /// it.
    has_read: Cell<bool>,
    /// This rank's lock state and memory, as far as other hosts reach them by RDMA.
    _exposed: [Option<Exposed>; 2],
}

struct Target {
    bytes: usize,
    displacement_unit: usize,
    route: Route,
    /// A shorter way than active messages, to a target on this host.
    cross: Option<Box<CrossTarget>>,
    /// A shorter way than active messages, to a target on another host.
    rdma: Option<Box<RdmaTarget>>,
}

impl Target {
    /// Its lock state, if this process can change that itself.
    fn locks(&self) -> Option<&LockState> {
        match &self.route {
            Route::Direct(direct) => Some(&direct.locks),
            Route::ActiveMessage(_) => Some(&self.cross.as_ref()?.locks),
        }
    }

    fn note_completion(&self) {
        self.cross.iter().for_each(|it| it.short_run.end());
        self.rdma.iter().for_each(|it| it.short_run.end());
    }

    /// Runs `update` on its lock state, unless only the target can change that.
    fn with_locks<R>(&self, update: impl FnOnce(&LockState) -> R) -> Option<R> {
        match self.locks() {
            Some(locks) => Some(update(locks)),
            None => self.remote_mutex()?.with_locks(update),
        }
    }

    fn remote_mutex(&self) -> Option<&RemoteMutex> {
        self.rdma.as_ref()?.mutex()
    }
}

enum Route {
    Direct(DirectTarget),
    ActiveMessage(AmOrigin),
}

/// One rank's memory in a window, as this process sees it.
pub struct Segment {
    pub bytes: usize,
    /// Empty if this process cannot address the segment.
    pub memory: Buffer,
    pub displacement_unit: usize,
}

impl Window {
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.targets.len()
    }

    pub fn segment(&self, rank: usize) -> Segment {
        let target = &self.targets[rank];
        let memory = match &target.route {
            Route::Direct(DirectTarget {
                memory: Memory::Fixed(memory),
                ..
            }) => memory.clone(),
            _ => Buffer::empty(),
        };
        Segment {
            bytes: target.bytes,
            memory,
            displacement_unit: target.displacement_unit,
        }
    }

    /// What this rank has attached to a dynamic window.
    pub fn attached(&self) -> Result<&AttachedRegions> {
        match &self.targets[self.comm.rank()].route {
            Route::Direct(DirectTarget {
                memory: Memory::Dynamic(attached),
                ..
            }) => Ok(attached),
            _ => Err(error!(
                RmaFlavor,
                "{} was not made by MPI_Win_create_dynamic, so its memory is fixed",
                self.label()
            )),
        }
    }

    pub fn name(&self) -> String {
        self.name.borrow().clone()
    }

    pub fn set_name(&self, name: String) {
        self.comm.name.replace(label_for(&name));
        self.name.replace(name);
    }

    /// How messages refer to the window.
    pub fn label(&self) -> String {
        self.comm.label()
    }
}

fn label_for(name: &str) -> String {
    match name {
        "" => "the window".into(),
        name => format!("window {name}"),
    }
}
