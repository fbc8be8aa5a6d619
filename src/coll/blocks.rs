//! A buffer for each rank, as the gathers, scatters and all-to-alls take them.

use crate::datatype::Buffer;

#[derive(Clone)]
pub enum Blocks {
    /// Blocks of `len` bytes each, one after another. No memory is spent per rank.
    Even {
        whole: Buffer,
        len: usize,
    },
    Uneven(Vec<Buffer>),
}

impl Blocks {
    /// `whole` cut into blocks of the given lengths.
    pub fn cut(whole: &Buffer, lens: impl IntoIterator<Item = usize>) -> Self {
        let mut end = 0;
        let next = |len| {
            end += len;
            whole.slice(end - len, len)
        };
        Self::Uneven(lens.into_iter().map(next).collect())
    }

    #[inline(always)]
    pub fn get(&self, rank: usize) -> Buffer {
        match self {
            Self::Even { whole, len } => whole.slice(rank * len, *len),
            Self::Uneven(blocks) => blocks[rank].clone(),
        }
    }

    #[inline]
    pub(super) fn by_rank(&self) -> impl Fn(usize) -> Buffer {
        |rank| self.get(rank)
    }

    #[inline]
    pub fn len(&self, rank: usize) -> usize {
        match self {
            Self::Even { len, .. } => *len,
            Self::Uneven(blocks) => blocks[rank].len(),
        }
    }

    #[inline]
    pub fn longest(&self) -> usize {
        match self {
            Self::Even { len, .. } => *len,
            Self::Uneven(blocks) => blocks.iter().map(Buffer::len).max().unwrap_or(0),
        }
    }

    /// All of even blocks.
    pub(super) fn whole(&self) -> Option<&Buffer> {
        match self {
            Self::Even { whole, .. } => Some(whole),
            Self::Uneven(_) => None,
        }
    }

    pub fn total(&self) -> usize {
        match self {
            Self::Even { whole, .. } => whole.len(),
            Self::Uneven(blocks) => blocks.iter().map(Buffer::len).sum(),
        }
    }

    /// The buffers that the blocks lie in.
    pub(super) fn buffers(&mut self) -> &mut [Buffer] {
        match self {
            Self::Even { whole, .. } => std::slice::from_mut(whole),
            Self::Uneven(blocks) => blocks,
        }
    }

    /// Copies the blocks of `ranks` into `packed`, one after another.
    pub(super) fn pack(&self, ranks: impl Iterator<Item = usize>, packed: &Buffer) {
        let mut offset = 0;
        for block in ranks.map(|rank| self.get(rank)) {
            packed.slice(offset, block.len()).copy_from(&block);
            offset += block.len();
        }
    }

    /// Fills the blocks of `ranks` from `packed`, which has them one after another.
    pub(super) fn unpack(&self, ranks: impl Iterator<Item = usize>, packed: &Buffer) {
        let mut offset = 0;
        for block in ranks.map(|rank| self.get(rank)) {
            block.copy_from(&packed.slice(offset, block.len()));
            offset += block.len();
        }
    }
}

/// Copies a rank's own data to its place, unless it is there.
#[inline(always)]
pub(super) fn copy_own_block(own: &Buffer, place: &Buffer) {
    if !place.starts_like(own) {
        place.copy_from(own);
    }
}

/// The part of `buffer` that starts at `offset` and is at most `len` long. It may be empty.
#[inline(always)]
pub(super) fn clipped(buffer: &Buffer, offset: usize, len: usize) -> Buffer {
    let offset = offset.min(buffer.len());
    buffer.slice(offset, len.min(buffer.len() - offset))
}
