//! The chunks that a rank keeps beside its [pool](super::pool), so that it can answer in the memory
//! in which a message came.
//!
//! To overwrite a chunk, a core must win each line back from its last reader. But a chunk that it has
//! just read is *warm*: it is in its own cache, and filling it again moves no line. So a reader keeps
//! such a chunk, and leaves a cold one in the writer's slot. At its next send it puts the warm one in a
//! slot of its own. Every rank thus always has equally many.
//!
//! ```text
//!   the writer's slot --- read, and kept ---> warm ---> a slot of this rank, to be filled
//!                     <-- left in its place - cold <--- what that slot held
//! ```
//!
//! A rank that only receives soon has no cold chunk left, and then exchanges none.

/// The number of a chunk among all of a host's.
#[derive(Clone, Copy)]
pub(super) struct Chunk(pub u32);

pub(super) struct Spares {
    cold: Vec<Chunk>,
    /// Each with the bytes that were read of it. The latest is last.
    warm: Vec<(Chunk, usize)>,
}

impl Spares {
    pub fn new(chunks: impl Iterator<Item = Chunk>) -> Self {
        Self {
            cold: chunks.collect(),
            warm: Vec::new(),
        }
    }

    /// Keeps a chunk of which `length` bytes were read. `exchange` gives it for a cold one.
    #[inline(never)]
    pub fn keep(&mut self, length: usize, exchange: impl FnOnce(Chunk) -> Chunk) {
        if let Some(cold) = self.cold.pop() {
            self.warm.push((exchange(cold), length));
        }
    }

    /// Has `exchange` take a warm chunk for a cold one. Returns how many of its bytes are warm.
    pub fn reuse(&mut self, exchange: impl FnOnce(Chunk) -> Chunk) -> usize {
        self.warm.pop().map_or(0, |(warm, length)| {
            self.cold.push(exchange(warm));
            length
        })
    }
}
