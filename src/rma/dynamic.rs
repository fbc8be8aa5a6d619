//! The regions that a rank has attached to a dynamic window, in which a displacement is an address.
//!
//! An origin on the same host checks its accesses against a [`Replica`]. For that the target keeps a
//! journal of its changes, and says in its [notice](super::lock_state::Notice) where that is.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::rc::Rc;

use super::cross_memory::Place;
use super::directory::Directory;
use super::lock_state::LockState;
use super::memory::TargetData;
use crate::datatype::{Buffer, Datatype};
use crate::error::Result;
use crate::progress::Engine;
use crate::sys::cross_memory::Process;
use crate::transport::RemoteKey;
use crate::transport::shm::Direction;

/// A datatype with gaps is checked this many packed bytes at a time, so that an absurd count is
/// refused soon after its first stray byte.
const CHECK_BYTES: usize = 1 << 20;

/// The start and the end of a region that was attached, or its start twice if it was detached.
type Change = [isize; 2];

pub struct AttachedRegions {
    /// All addresses, of which only the attached ones are ever handed out.
    address_space: Buffer,
    locks: LockState,
    /// The changes that lead to `disjoint`.
    journal: RefCell<Vec<Change>>,
    /// The end of each region, by its start. None is empty, and no two overlap.
    disjoint: RefCell<BTreeMap<isize, isize>>,
    /// The ends of the regions that are empty or that overlap one of `disjoint`, by their start.
    irregular: RefCell<BTreeMap<isize, Vec<isize>>>,
    /// For origins that have RDMA.
    directory: OnceCell<Directory>,
}

impl AttachedRegions {
    pub(super) fn new(address_space: Buffer, locks: LockState) -> Self {
        Self {
            address_space,
            locks,
            journal: RefCell::default(),
            disjoint: RefCell::default(),
            irregular: RefCell::default(),
            directory: OnceCell::new(),
        }
    }

    /// Exposes what is attached from now on, and gives the key of the directory.
    pub(super) fn expose(&self, engine: &Rc<Engine>) -> Option<RemoteKey> {
        let directory = Directory::new(engine, self.locks.clone())?;
        Some(self.directory.get_or_init(|| directory).exposed.key)
    }

    /// Fails if any of the bytes is attached already, which the standard forbids.
    pub fn check_unattached(&self, start: isize, bytes: usize) -> Result<()> {
        let (end, disjoint) = (start.saturating_add_unsigned(bytes), self.disjoint.borrow());
        match disjoint.range(..end).next_back() {
            Some((&other, &other_end)) if other_end > start && bytes > 0 => Err(error!(
                RmaAttach,
                "the {bytes} bytes at {start:#x} overlap the {} already attached at {other:#x}",
                other_end - other
            )),
            _ => Ok(()),
        }
    }

    pub fn attach(&self, start: isize, bytes: usize) {
        let end = start.saturating_add_unsigned(bytes);
        if bytes > 0 && self.check_unattached(start, bytes).is_ok() {
            self.disjoint.borrow_mut().insert(start, end);
            self.publish([start, end]);
            if let Some(directory) = self.directory.get()
                && let Some(region) = TargetData::Bytes(bytes).within(&self.address_space, start)
            {
                directory.add(&region);
            }
        } else {
            self.withdraw_keys(start..end);
            self.irregular
                .borrow_mut()
                .entry(start)
                .or_default()
                .push(end);
        }
    }

    /// Memory that is attached twice may have been freed in between, and its key would name the old pages.
    fn withdraw_keys(&self, addresses: Range<isize>) {
        if let Some(directory) = self.directory.get().filter(|_| !addresses.is_empty()) {
            let disjoint = self.disjoint.borrow();
            let before = disjoint.range(..addresses.end).rev();
            for (&start, _) in before.take_while(|&(_, &end)| end > addresses.start) {
                directory.withdraw(start);
            }
        }
    }

    /// Returns whether any region began at `start`.
    pub fn detach(&self, start: isize) -> bool {
        if let Entry::Occupied(mut ends) = self.irregular.borrow_mut().entry(start) {
            ends.get_mut().pop();
            if ends.get().is_empty() {
                ends.remove();
            }
            return true;
        }
        let was_attached = self.disjoint.borrow_mut().remove(&start).is_some();
        if was_attached {
            self.publish([start; 2]);
            self.directory.get().inspect(|it| it.remove(start));
        }
        was_attached
    }

    /// Adds to the journal, or begins a new edition of it once it is mostly out of date.
    fn publish(&self, change: Change) {
        let (mut journal, disjoint) = (self.journal.borrow_mut(), self.disjoint.borrow());
        self.locks.with_notice(|[edition, address, len]| {
            journal.push(change);
            if journal.len() > 4 * disjoint.len() {
                *journal = Vec::from_iter(disjoint.iter().map(|(&start, &end)| [start, end]));
                *edition += 1;
            }
            (*address, *len) = (
                journal.as_ptr().expose_provenance() as u64,
                journal.len() as u64,
            );
        });
    }

    /// The end of a region that holds `address`.
    fn end_of_region_at(&self, address: isize) -> Option<isize> {
        match self.disjoint.borrow().range(..=address).next_back() {
            Some((_, &end)) if end > address => Some(end),
            _ => {
                let irregular = self.irregular.borrow();
                let mut ends = irregular.range(..=address).rev().flat_map(|(_, ends)| ends);
                ends.find(|&&end| end > address).copied()
            }
        }
    }

    /// Whether all the `bytes` are attached. Regions that abut count as one.
    fn covers(&self, bytes: Range<isize>) -> bool {
        let mut covered = bytes.start;
        while covered < bytes.end {
            match self.end_of_region_at(covered) {
                Some(end) => covered = end,
                None => return false,
            }
        }
        true
    }

    /// Whether the data of `count` elements is attached. The gaps of a datatype need not be.
    fn covers_data(&self, address: isize, count: usize, datatype: &Datatype) -> bool {
        let (elements, bytes) = (datatype.type_map().endless_array(), count * datatype.size());
        (0..bytes).step_by(CHECK_BYTES).all(|skip| {
            let mut is_covered = true;
            let mut check = |start: isize, len: usize| {
                let start = address.wrapping_add(start);
                is_covered &= self.covers(start..start.saturating_add_unsigned(len));
            };
            elements.walk(skip, CHECK_BYTES.min(bytes - skip), &mut check);
            is_covered
        })
    }

    /// The `data` at `address`. This process is `rank` of the window.
    pub(super) fn locate(&self, rank: usize, address: isize, data: TargetData) -> Result<Buffer> {
        let span = data.span_at(address).unwrap_or(address..isize::MAX);
        let only_gaps_are_missing = || matches!(data, TargetData::Elements(count, datatype) if self.covers_data(address, count, datatype));
        data.within(&self.address_space, address)
            .filter(|_| self.covers(span.clone()) || only_gaps_are_missing())
            .ok_or_else(|| {
                error!(
                    RmaRange,
                    "the access touches addresses {:#x} to {:#x}, but rank {rank} has not attached \
                     them all to the window",
                    span.start,
                    span.end.wrapping_sub(1)
                )
            })
    }
}

/// An origin's copy of the regions that a target on its host has attached.
#[derive(Default)]
pub struct Replica {
    /// The end of each region, by its start.
    regions: RefCell<BTreeMap<isize, isize>>,
    /// The edition of the journal, and how many of its changes have been read.
    read: Cell<(u64, u64)>,
}

impl Replica {
    /// Whether the target, whose process and locks these are, has all of `bytes` in one region.
    pub(super) fn covers(&self, process: Process, locks: &LockState, bytes: Range<isize>) -> bool {
        let is_current = locks.with_notice(|&mut notice| self.catch_up(process, notice));
        let regions = self.regions.borrow();
        let region = regions.range(..=bytes.start).next_back();
        is_current && region.is_some_and(|(_, &end)| end >= bytes.end)
    }

    fn catch_up(&self, process: Process, [edition, address, len]: [u64; 3]) -> bool {
        let mut regions = self.regions.borrow_mut();
        if self.read.get().0 != edition {
            regions.clear();
            self.read.set((edition, 0));
        }
        let [known, all] = [self.read.get().1, len].map(|it| it as usize * size_of::<Change>());
        if known < all {
            let (address, news) = (address as usize + known, Buffer::scratch(all - known));
            if !(Place { process, address }).transfer(Direction::Read, &news) {
                return false;
            }
            let news = news.to_vec();
            for change in news.as_chunks().0.as_chunks::<2>().0 {
                match change.map(isize::from_ne_bytes) {
                    [start, end] if start == end => regions.remove(&start),
                    [start, end] => regions.insert(start, end),
                };
            }
            self.read.set((edition, len));
        }
        true
    }
}
