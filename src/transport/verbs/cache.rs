//! The registration cache: a buffer that is sent again is not registered again.
//!
//! A registration pins pages, and goes on naming them after the program has unmapped them. So a
//! buffer is cached only if the kernel will [say](Monitor) when that happens, and every lookup first
//! hears all that it has to say.
//!
//! Invariant: no entry contains another of the same device. So the entries that start later also end
//! later, and the last one that starts at or before a buffer is the only one that may cover it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use rustix::param::page_size;

use super::ffi;
use super::limits::lockable_bytes;
use super::memory::MemoryRegion;
use super::shared_queues::SharedQueues;
use crate::sys::unmapping::{self, Mapping, Monitor};
use crate::transport::MAX_DEVICES;

/// Adapters keep this many regions at hand, and a program rarely sends from more.
const MOST_ENTRIES: usize = 1024;
/// The mappings whose kind is remembered, since reading it takes hundreds of microseconds.
const MOST_MAPPINGS: usize = 256;
/// New memory does not merge with a mapping that is watched, and the kernel allows 65,530 of them. So
/// once a process has had this many, no more are watched.
const MOST_MAPPINGS_OF_PROCESS: usize = 4096;
/// Of `ulimit -l`, this part may stay pinned. The rest is for queues, windows and the program.
const SHARE_OF_LIMIT: u64 = 4;

struct Entry {
    end: usize,
    region: Rc<MemoryRegion>,
    last_use: u64,
}

#[derive(Default)]
pub struct RegistrationCache {
    /// It starts with the first buffer that could be cached.
    monitor: Option<&'static Monitor>,
    most_bytes: usize,
    /// By device and start.
    entries: BTreeMap<(usize, usize), Entry>,
    /// The keys of `entries`, least recently used first.
    by_use: BTreeMap<u64, (usize, usize)>,
    uses: u64,
    bytes: usize,
    mappings: Vec<Mapping>,
    is_fragmented: bool,
}

impl RegistrationCache {
    /// A region that covers `addresses`, which the device may write and a peer may read. Gives `None`
    /// if they cannot be cached.
    pub fn get(
        &mut self,
        queues: &SharedQueues,
        addresses: &Range<usize>,
    ) -> Option<Rc<MemoryRegion>> {
        // Otherwise a forked child would lack the pages for as long as they are cached.
        let monitor = self.monitor(queues.device.verbs.is_fork_unneeded)?;
        monitor.settle().then(|| self.forget_unmapped())?;
        self.uses += 1;
        let (device, page) = (queues.index, page_size());
        let pages = addresses.start / page * page..addresses.end.checked_next_multiple_of(page)?;
        let mut before = self.entries.range_mut((device, 0)..=(device, pages.start));
        if let Some((&key, entry)) = before.next_back().filter(|(_, it)| it.end >= pages.end) {
            self.by_use.remove(&entry.last_use);
            self.by_use.insert(self.uses, key);
            entry.last_use = self.uses;
            return Some(entry.region.clone());
        }

        if pages.len() > self.most_bytes || !self.watch(monitor, &pages) {
            return None;
        }
        let inside = self
            .entries
            .range((device, pages.start)..(device, pages.end));
        let inside = inside.take_while(|(_, entry)| entry.end <= pages.end);
        self.remove(Vec::from_iter(inside.map(|(&key, _)| key)));
        while self.entries.len() >= MOST_ENTRIES || self.bytes + pages.len() > self.most_bytes {
            self.remove(self.by_use.values().next().copied());
        }
        let access = ffi::ACCESS_LOCAL_WRITE | ffi::ACCESS_REMOTE_READ;
        let region = self.register(queues, pages.clone(), access)?;
        let entry = Entry {
            end: pages.end,
            region: region.clone(),
            last_use: self.uses,
        };
        self.entries.insert((device, pages.start), entry);
        self.by_use.insert(self.uses, (device, pages.start));
        self.bytes += pages.len();
        Some(region)
    }

    /// Registers memory without caching it. If the limit on pinned memory is in the way, the cache
    /// makes room.
    pub fn register(
        &mut self,
        queues: &SharedQueues,
        addresses: Range<usize>,
        access: u32,
    ) -> Option<Rc<MemoryRegion>> {
        if addresses.len() as u64 > queues.device.limits.max_region_bytes {
            return None;
        }
        let register = || MemoryRegion::register(&queues.device, addresses.clone(), access).ok();
        let again = || {
            (!self.entries.is_empty()).then(|| self.clear())?;
            register()
        };
        register().or_else(again).map(Rc::new)
    }

    fn monitor(&mut self, is_allowed: bool) -> Option<&'static Monitor> {
        if self.monitor.is_none() && is_allowed {
            self.monitor = Some(Monitor::get()?);
            self.most_bytes = (lockable_bytes() / SHARE_OF_LIMIT) as usize;
        }
        self.monitor
    }

    /// Sees to it that the kernel reports on `pages`, and returns whether it will.
    fn watch(&mut self, monitor: &Monitor, pages: &Range<usize>) -> bool {
        let holds = |it: &&Mapping| it.range.start <= pages.start && pages.end <= it.range.end;
        if let Some(known) = self.mappings.iter().find(holds) {
            // Another thread may have mapped these pages while the kernel was asked about the rest.
            return known.can_be_watched && monitor.watch(pages);
        }
        if self.is_fragmented {
            return false;
        }
        let mut found = unmapping::mappings();
        self.is_fragmented = found.len() > MOST_MAPPINGS_OF_PROCESS;
        found.retain(|it| it.range.start < pages.end && pages.start < it.range.end);
        let (Some(first), Some(last)) = (found.first(), found.last()) else {
            return false;
        };
        let whole = first.range.start..last.range.end;
        let can_be_watched = found.iter().all(|it| it.can_be_watched) && monitor.watch(&whole);
        if self.mappings.len() == MOST_MAPPINGS {
            self.mappings.remove(0);
        }
        // Only these pages are known to be of no use, if they lie across mappings.
        let range = match can_be_watched || found.len() == 1 {
            true => whole,
            false => pages.clone(),
        };
        self.mappings.push(Mapping {
            range,
            can_be_watched,
        });
        can_be_watched
    }

    /// Unpins what the program has unmapped.
    #[inline]
    pub fn forget_unmapped(&mut self) {
        if let Some(monitor) = self.monitor.filter(|it| it.has_events()) {
            (monitor.take_events().iter()).for_each(|gone| self.forget(gone));
        }
    }

    fn forget(&mut self, gone: &Range<usize>) {
        (self.mappings).retain(|it| it.range.end <= gone.start || gone.end <= it.range.start);
        for device in 0..MAX_DEVICES {
            let before = self.entries.range((device, 0)..(device, gone.end)).rev();
            let overlapping = before.take_while(|(_, entry)| entry.end > gone.start);
            self.remove(Vec::from_iter(overlapping.map(|(&key, _)| key)));
        }
    }

    /// A region that is in use stays registered until that ends.
    fn remove(&mut self, keys: impl IntoIterator<Item = (usize, usize)>) {
        for key in keys {
            let entry = self.entries.remove(&key).expect("the key is of an entry");
            self.by_use.remove(&entry.last_use);
            self.bytes -= entry.end - key.1;
        }
    }

    fn clear(&mut self) {
        self.remove(Vec::from_iter(self.entries.keys().copied()));
    }

    /// Empties the cache for good.
    pub fn close(&mut self) {
        self.clear();
        self.monitor.iter().for_each(|monitor| monitor.stop());
    }
}
