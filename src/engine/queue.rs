//! A first-come queue that can also be searched by pattern, in constant time however long it is.
//!
//! Most searches end at the first entry, and a short queue is scanned. Only a search that gets past
//! both builds an index, which later searches extend. Taking an entry leaves a hole, so positions
//! hold until the holes outnumber the entries; then the queue is packed and its indexes dropped.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::envelope::Pattern;

/// Scanning this many entries costs about as much as one use of an index.
const SCAN_LIMIT: usize = 16;
/// Fewer holes than this are not worth packing.
const LEAST_HOLES: usize = 64;
const END: u32 = u32::MAX;

/// `VIEWS` is the number of ways in which entries can be filed under patterns.
pub struct Queue<T, const VIEWS: usize> {
    slots: Vec<Option<T>>,
    /// The position of the first entry.
    head: usize,
    entries: usize,
    indexes: [Index; VIEWS],
    indexed: bool,
}

/// Chains together the positions filed under each pattern, in order.
#[derive(Default)]
struct Index {
    chains: FxHashMap<Pattern, Chain>,
    /// The next position in the chain, for each position filed so far.
    next: Vec<u32>,
}

struct Chain {
    first: u32,
    last: u32,
}

impl<T, const VIEWS: usize> Default for Queue<T, VIEWS> {
    fn default() -> Self {
        let indexes = std::array::from_fn(|_| Index::default());
        Self {
            slots: Vec::new(),
            head: 0,
            entries: 0,
            indexes,
            indexed: false,
        }
    }
}

impl<T, const VIEWS: usize> Queue<T, VIEWS> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries
    }

    #[inline(always)]
    pub fn push(&mut self, entry: T) {
        self.slots.push(Some(entry));
        self.entries += 1;
    }

    /// The entries with their positions, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        let slots = self.slots.iter().enumerate().skip(self.head);
        slots.filter_map(|(position, slot)| Some((position, slot.as_ref()?)))
    }

    pub fn get(&self, position: usize) -> &T {
        self.slots[position]
            .as_ref()
            .expect("a search gave this position")
    }

    /// The position of the oldest entry that `matches`. If a scan would be slow, `look_up` must
    /// find that same entry with [`Queue::first_under`].
    #[inline(always)]
    pub fn find(
        &mut self,
        matches: impl Fn(&T) -> bool,
        look_up: impl FnOnce(&mut Self) -> Option<usize>,
    ) -> Option<usize> {
        match self.slots.get(self.head)? {
            Some(first) if matches(first) => Some(self.head),
            _ => self.find_further(matches, look_up),
        }
    }

    #[inline(never)]
    fn find_further(
        &mut self,
        matches: impl Fn(&T) -> bool,
        look_up: impl FnOnce(&mut Self) -> Option<usize>,
    ) -> Option<usize> {
        let slots = &self.slots[self.head..];
        if slots.len() > SCAN_LIMIT {
            return look_up(self);
        }
        let hit = |slot: &Option<T>| slot.as_ref().is_some_and(&matches);
        slots.iter().position(hit).map(|offset| self.head + offset)
    }

    /// The oldest entry filed under `pattern`. Each `view` must always come with the same `file`.
    pub fn first_under(
        &mut self,
        pattern: Pattern,
        view: usize,
        file: impl Fn(&T) -> Pattern,
    ) -> Option<usize> {
        self.indexed = true;
        let Index { chains, next } = &mut self.indexes[view];
        for (position, slot) in self.slots.iter().enumerate().skip(next.len()) {
            next.push(END);
            let position = position as u32;
            if let Some(entry) = slot {
                chains
                    .entry(file(entry))
                    .and_modify(|chain| {
                        next[chain.last as usize] = position;
                        chain.last = position;
                    })
                    .or_insert(Chain {
                        first: position,
                        last: position,
                    });
            }
        }
        let Entry::Occupied(mut chain) = chains.entry(pattern) else {
            return None;
        };
        let first = &mut chain.get_mut().first;
        while *first != END {
            if self.slots[*first as usize].is_some() {
                return Some(*first as usize);
            }
            *first = next[*first as usize];
        }
        chain.remove();
        None
    }

    #[inline(always)]
    pub fn take(&mut self, position: usize) -> T {
        let entry = self.slots[position]
            .take()
            .expect("a search gave this position");
        self.entries -= 1;
        if self.entries == 0 {
            self.slots.clear();
            self.forget_positions();
        } else if self.slots.len() > 2 * self.entries + LEAST_HOLES {
            self.pack();
        } else {
            while self.slots[self.head].is_none() {
                self.head += 1;
            }
        }
        entry
    }

    #[cold]
    fn pack(&mut self) {
        self.slots.retain(Option::is_some);
        self.forget_positions();
    }

    #[inline(always)]
    fn forget_positions(&mut self) {
        self.head = 0;
        if self.indexed {
            self.drop_indexes();
        }
    }

    #[cold]
    fn drop_indexes(&mut self) {
        self.indexed = false;
        self.indexes.fill_with(Index::default);
    }
}
