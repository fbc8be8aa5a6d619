//! The keys of a dynamic window's regions, in a table that origins on other hosts read by RDMA.
//!
//! ```text
//! | edition | a key, or zeros | a key, or zeros | ...
//! ```
//!
//! The target changes it under its mutex. An origin keeps a copy, and reads the edition before each
//! access: the key of a region that has been detached would break its rail.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use super::lock_state::LockState;
use super::remote_mutex::RemoteMutex;
use crate::datatype::Buffer;
use crate::progress::Engine;
use crate::transport::{Exposed, Exposure, RemoteKey};

/// Regions that are attached while there are this many are reached by active message.
const ENTRIES: usize = 128;
const WORD: usize = size_of::<i64>();
const ENTRY_BYTES: usize = RemoteKey::WORDS * WORD;
const TABLE_BYTES: usize = WORD + ENTRIES * ENTRY_BYTES;

pub struct Directory {
    engine: Rc<Engine>,
    locks: LockState,
    table: Buffer,
    pub exposed: Exposed,
    edition: Cell<u64>,
    regions: RefCell<Vec<Option<Exposed>>>,
}

impl Directory {
    pub fn new(engine: &Rc<Engine>, locks: LockState) -> Option<Self> {
        let table = Buffer::from_vec(vec![0; TABLE_BYTES]);
        Some(Self {
            exposed: engine.expose(&table, Exposure::Data)?,
            engine: engine.clone(),
            locks,
            table,
            edition: Cell::new(0),
            regions: RefCell::new((0..ENTRIES).map(|_| None).collect()),
        })
    }

    /// Does nothing if there is no room, or the memory cannot be registered.
    pub fn add(&self, region: &Buffer) {
        let free = self.regions.borrow().iter().position(Option::is_none);
        if let Some(entry) = free
            && let Some(exposed) = self.engine.expose(region, Exposure::Data)
        {
            self.publish(entry, exposed.key);
            self.regions.borrow_mut()[entry] = Some(exposed);
        }
    }

    /// Takes a region's key out of the table. Accesses that are under way may still use it.
    pub fn withdraw(&self, start: isize) -> Option<usize> {
        let starts_there =
            |it: &Option<Exposed>| it.iter().any(|it| it.key.address == start as u64);
        let entry = self.regions.borrow().iter().position(starts_there)?;
        self.publish(entry, RemoteKey::default());
        Some(entry)
    }

    pub fn remove(&self, start: isize) {
        if let Some(entry) = self.withdraw(start) {
            self.regions.borrow_mut()[entry] = None;
        }
    }

    fn publish(&self, entry: usize, key: RemoteKey) {
        let words = key.to_words().map(i64::to_ne_bytes);
        self.edition.update(|edition| edition + 1);
        self.locks.atomically(|| {
            self.table
                .write_at(WORD + entry * ENTRY_BYTES, words.as_flattened());
            self.table.write_at(0, &self.edition.get().to_ne_bytes());
        });
    }
}

/// An origin's copy of a target's directory.
pub struct DirectoryCopy {
    table: RemoteKey,
    edition: Cell<[u8; WORD]>,
    keys: RefCell<Vec<RemoteKey>>,
}

impl DirectoryCopy {
    pub fn new(table: RemoteKey) -> Self {
        Self {
            table,
            edition: Cell::default(),
            keys: RefCell::default(),
        }
    }

    /// The key of a region that holds all of `addresses`, if the target has one now.
    pub fn find(&self, mutex: &RemoteMutex, addresses: Range<u64>) -> Option<RemoteKey> {
        let edition = Buffer::scratch(WORD);
        mutex.read((self.table, &edition)).then_some(())?;
        if edition.to_vec() != self.edition.get() {
            let table = Buffer::scratch(TABLE_BYTES);
            mutex.enter((self.table, &table))?;
            mutex.leave(None);
            let table = table.to_vec();
            let (edition, entries) = table.as_chunks().0.split_first()?;
            let entries = entries.as_chunks().0.iter();
            let keys =
                entries.filter_map(|words| RemoteKey::from_words(words.map(i64::from_ne_bytes)));
            self.edition.set(*edition);
            self.keys.replace(keys.collect());
        }
        let holds = |key: &RemoteKey| {
            key.address <= addresses.start && addresses.end <= key.address + key.len
        };
        self.keys.borrow().iter().copied().find(holds)
    }
}
