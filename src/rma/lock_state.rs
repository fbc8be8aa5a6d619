//! A target's lock state: its passive-target lock, and the mutex that makes accumulates atomic.
//!
//! The state is a few atomic words, in shared memory when the window is. Origins on the same host
//! change it directly, others by [RDMA](super::remote_mutex), and the target does so for
//! active-message origins. So all contend for one lock in one order.
//! Nobody spins for the lock: whoever releases it learns who is next, and sends
//! them a message.
//!
//! ```text
//! | REMOTE | MUTEX | HOLDERS | NOTICE | QUEUE_START | QUEUE_LEN | QUEUE: a ring of waiting requests |
//!  '- a spin lock -'---------------------------- guarded by that ----------------------------------'
//! ```
//!
//! Invariant: the queue is empty whenever the lock is free, and an empty queue starts at 0.

use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use serde::{Deserialize, Serialize};

use crate::datatype::Buffer;
use crate::progress::Engine;

/// The mutex is held for microseconds, unless its holder has lost its core.
const SPINS_BEFORE_YIELD: u32 = 200;
const WORDS_PER_CACHE_LINE: usize = 16;

// The index of each word.
/// Two words, neither of them 0 while an origin on another host has the mutex or is about to.
const REMOTE: usize = 0;
const MUTEX: usize = 2;
/// How many ranks share the lock, or [`EXCLUSIVE`].
const HOLDERS: usize = 3;
/// The six words of a [`Notice`].
const NOTICE: usize = 4;
const QUEUE_START: usize = 10;
const QUEUE_LEN: usize = 11;
/// A ring of waiting requests, with room for one from each rank.
const QUEUE: usize = 12;

pub const MUTEX_OFFSET: usize = MUTEX * size_of::<u32>();
/// Where the words start that the mutex guards.
pub const SHARED_OFFSET: usize = HOLDERS * size_of::<u32>();
/// This much of a state is enough to work on while nobody waits.
pub const LINE_BYTES: usize = WORDS_PER_CACHE_LINE * size_of::<u32>();

const EXCLUSIVE: u32 = u32::MAX;

/// What the owner of a dynamic window tells the origins on its host about its memory.
pub type Notice = [u64; 3];

pub type Words = Rc<dyn AsRef<[AtomicU32]>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LockType {
    Exclusive,
    Shared,
    /// Shared, for `MPI_Win_lock_all`. It overtakes waiting exclusive requests: ranks take these
    /// locks in different orders, and would otherwise deadlock behind two such requests.
    All,
}

/// A request for the lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LockRequest {
    pub origin: usize,
    pub lock_type: LockType,
    /// Whether the target made the request for an active-message origin. It is then the target
    /// that must be told of the grant.
    pub is_by_proxy: bool,
}

impl LockRequest {
    fn to_word(self) -> u32 {
        (self.origin as u32) << 2
            | u32::from(self.is_by_proxy) << 1
            | u32::from(self.lock_type == LockType::Exclusive)
    }

    fn from_word(word: u32) -> Self {
        Self {
            origin: (word >> 2) as usize,
            is_by_proxy: word & 2 != 0,
            lock_type: [LockType::Shared, LockType::Exclusive][(word & 1) as usize],
        }
    }
}

#[derive(Clone)]
pub struct LockState {
    words: Words,
    start: usize,
    len: usize,
    /// What to poll while an origin on another host has the mutex. Its requests may be queued behind
    /// a frame for this rank.
    engine: Option<Rc<Engine>>,
}

impl LockState {
    /// The length of each state in a window of `ranks` ranks.
    pub fn words_for(ranks: usize) -> usize {
        (QUEUE + ranks).next_multiple_of(WORDS_PER_CACHE_LINE)
    }

    /// The state at `index` among those in `words`, which start as zeros.
    pub fn new(words: Words, index: usize, ranks: usize) -> Self {
        let len = Self::words_for(ranks);
        let start = index * len;
        Self {
            words,
            start,
            len,
            engine: None,
        }
    }

    pub fn polling(self, engine: &Rc<Engine>) -> Self {
        let engine = Some(engine.clone());
        Self { engine, ..self }
    }

    /// A private state with the contents of another's first bytes.
    pub fn from_copy(bytes: &Buffer) -> Self {
        let state = Self::private(bytes.len() / size_of::<u32>() - QUEUE);
        state.as_buffer().copy_from(bytes);
        state.words()[..HOLDERS]
            .iter()
            .for_each(|word| word.store(0, Relaxed));
        state
    }

    /// The bytes of the state, for a device to use.
    pub fn as_buffer(&self) -> Buffer {
        let words = self.words();
        let (start, owner) = (
            words.as_ptr().cast_mut().cast(),
            Rc::new(self.words.clone()),
        );
        // SAFETY: the owner keeps the words, and atomics may be written through a shared reference.
        unsafe { Buffer::from_owner(start, size_of_val(words), owner) }
    }

    pub fn has_waiters(&self) -> bool {
        self.guard().get(QUEUE_LEN) > 0
    }

    /// Takes the lock for `MPI_Win_lock_all` if that needs no waiting, and says whether it did.
    pub fn try_share(&self) -> bool {
        self.guard().try_hold(LockType::All)
    }

    /// A state that no other process sees.
    pub fn private(ranks: usize) -> Self {
        let words: Vec<_> = (0..Self::words_for(ranks)).map(|_| 0.into()).collect();
        Self::new(Rc::new(words), 0, ranks)
    }

    /// Runs `update`, which must not wait, while no other rank updates this target.
    #[inline]
    pub fn atomically<R>(&self, update: impl FnOnce() -> R) -> R {
        let _guard = self.guard();
        update()
    }

    /// Runs `update` on the notice, as [`LockState::atomically`] would.
    pub fn with_notice<R>(&self, update: impl FnOnce(&mut Notice) -> R) -> R {
        let state = self.guard();
        let half = |index| u64::from(state.get(NOTICE + index));
        let mut notice = std::array::from_fn(|at| half(2 * at) | half(2 * at + 1) << 32);
        let result = update(&mut notice);
        for (at, value) in notice.into_iter().enumerate() {
            state.set(NOTICE + 2 * at, value as u32);
            state.set(NOTICE + 2 * at + 1, (value >> 32) as u32);
        }
        result
    }

    /// Takes the lock and returns true, or else joins the queue.
    pub fn request(&self, request: LockRequest) -> bool {
        let state = self.guard();
        let has_turn = state.get(QUEUE_LEN) == 0 || request.lock_type == LockType::All;
        let granted = has_turn && state.try_hold(request.lock_type);
        if !granted {
            state.push(request);
        }
        granted
    }

    /// Gives up one hold on the lock, and returns the waiting requests that now hold it.
    pub fn release(&self) -> Vec<LockRequest> {
        let state = self.guard();
        match state.get(HOLDERS) {
            EXCLUSIVE => state.set(HOLDERS, 0),
            sharers => state.set(HOLDERS, sharers - 1),
        }
        let mut granted = Vec::new();
        // The oldest request is granted first. If it is shared, all shared ones are granted too.
        for _ in 0..state.get(QUEUE_LEN) {
            let request = state.pop();
            let has_turn = !granted.is_empty() || state.get(HOLDERS) == 0;
            if has_turn && state.try_hold(request.lock_type) {
                granted.push(request);
            } else {
                state.push(request);
            }
        }
        granted
    }

    #[inline]
    fn words(&self) -> &[AtomicU32] {
        &(*self.words).as_ref()[self.start..][..self.len]
    }

    #[inline]
    fn guard(&self) -> Guard<'_> {
        let words = self.words();
        loop {
            if words[MUTEX].swap(1, SeqCst) == 0 {
                let guard = Guard(words);
                if words[REMOTE].load(SeqCst) == 0 {
                    return guard;
                }
            }
            self.wait_until_free(words);
        }
    }

    #[cold]
    fn wait_until_free(&self, words: &[AtomicU32]) {
        let is_free = |word: usize| words[word].load(Relaxed) == 0;
        if let Some(engine) = self.engine.as_ref().filter(|_| !is_free(REMOTE)) {
            engine.spin_until(|| is_free(REMOTE).then_some(()));
        }
        let mut spins = 0..SPINS_BEFORE_YIELD;
        while !is_free(MUTEX) {
            match spins.next() {
                Some(_) => std::hint::spin_loop(),
                None => std::thread::yield_now(),
            }
        }
    }
}

/// A state whose mutex is held.
struct Guard<'a>(&'a [AtomicU32]);

impl Guard<'_> {
    fn get(&self, word: usize) -> u32 {
        self.0[word].load(Relaxed)
    }

    fn set(&self, word: usize, value: u32) {
        self.0[word].store(value, Relaxed);
    }

    fn try_hold(&self, lock_type: LockType) -> bool {
        let holders = match (self.get(HOLDERS), lock_type) {
            (0, LockType::Exclusive) => EXCLUSIVE,
            (EXCLUSIVE, _) | (_, LockType::Exclusive) => return false,
            (sharers, _) => sharers + 1,
        };
        self.set(HOLDERS, holders);
        true
    }

    fn wrap(&self, position: u32) -> u32 {
        position % (self.0.len() - QUEUE) as u32
    }

    fn push(&self, request: LockRequest) {
        let end = self.wrap(self.get(QUEUE_START) + self.get(QUEUE_LEN));
        self.set(QUEUE + end as usize, request.to_word());
        self.set(QUEUE_LEN, self.get(QUEUE_LEN) + 1);
    }

    fn pop(&self) -> LockRequest {
        let start = self.get(QUEUE_START);
        let len = self.get(QUEUE_LEN) - 1;
        self.set(QUEUE_START, if len > 0 { self.wrap(start + 1) } else { 0 });
        self.set(QUEUE_LEN, len);
        LockRequest::from_word(self.get(QUEUE + start as usize))
    }
}

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0[MUTEX].store(0, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use LockType::*;

    fn request(origin: usize, lock_type: LockType) -> LockRequest {
        let is_by_proxy = origin % 2 == 1;
        LockRequest {
            origin,
            lock_type,
            is_by_proxy,
        }
    }

    #[test]
    fn readers_wait_behind_a_writer_but_lock_all_does_not() {
        let locks = LockState::private(4);
        assert!(locks.request(request(0, Shared)));
        assert!(!locks.request(request(1, Exclusive)));
        assert!(!locks.request(request(2, Shared)));
        assert!(locks.request(request(3, All)));
        assert_eq!(locks.release(), []);
        assert_eq!(locks.release(), [request(1, Exclusive)]);
        assert_eq!(locks.release(), [request(2, Shared)]);
    }

    #[test]
    fn an_exclusive_lock_has_one_holder_and_nobody_waits_for_a_free_lock() {
        const RANKS: usize = 12;
        let mut rng = fastrand::Rng::with_seed(8);
        let locks = LockState::private(RANKS);
        let (mut holding, mut waiting) = (Vec::<LockRequest>::new(), Vec::<usize>::new());
        for _ in 0..20_000 {
            let origin = rng.usize(..RANKS);
            if let Some(at) = holding.iter().position(|held| held.origin == origin) {
                holding.remove(at);
                for granted in locks.release() {
                    waiting.remove(waiting.iter().position(|&o| o == granted.origin).unwrap());
                    holding.push(granted);
                }
            } else if !waiting.contains(&origin) {
                let request = request(origin, [Exclusive, Shared, All][rng.usize(..3)]);
                match locks.request(request) {
                    true => holding.push(request),
                    false => waiting.push(origin),
                }
            }
            assert!(holding.len() <= 1 || holding.iter().all(|held| held.lock_type != Exclusive));
            assert!(waiting.is_empty() || !holding.is_empty());
        }
    }
}
