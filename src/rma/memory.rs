//! The memory that a target exposes, and what an access does to it.
//!
//! An access is located whole before any byte moves, so one that is out of range touches nothing.

use std::ops::Range;
use std::rc::Rc;

use super::dynamic::AttachedRegions;
use super::lock_state::LockState;
use crate::datatype::{Buffer, Datatype};
use crate::error::{Error, Result};
use crate::objects::op::Accumulator;

/// Large accesses move in chunks of about this size. That bounds the scratch memory of an
/// active-message accumulate, and the time for which any accumulate holds its target's mutex.
const CHUNK_BYTES: usize = 1 << 20;

/// A target whose memory and locks this process can address.
#[derive(Clone)]
pub struct DirectTarget {
    pub memory: Memory,
    pub locks: LockState,
}

#[derive(Clone)]
pub enum Memory {
    Fixed(Buffer),
    Dynamic(Rc<AttachedRegions>),
}

/// How the data of an access lies in its target's memory.
#[derive(Clone, Copy)]
pub enum TargetData<'a> {
    /// So many bytes with no gaps, which start at the access's offset.
    Bytes(usize),
    /// So many elements of a datatype.
    Elements(usize, &'a Datatype),
}

impl<'a> TargetData<'a> {
    #[inline(always)]
    pub fn bytes(self) -> Result<usize> {
        match self {
            Self::Bytes(len) => Ok(len),
            Self::Elements(count, datatype) => datatype.packed_size(count),
        }
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        let (Self::Bytes(count) | Self::Elements(count, _)) = self;
        count
    }

    /// The datatype of an atomic access.
    #[inline(always)]
    pub fn datatype(self) -> &'a Datatype {
        match self {
            Self::Bytes(_) => unreachable!("only puts and gets are of bare bytes"),
            Self::Elements(_, datatype) => datatype,
        }
    }

    /// The bytes from the first to the last that it touches at `offset`.
    pub(super) fn span_at(self, offset: isize) -> Option<Range<isize>> {
        let span = match self {
            Self::Bytes(len) => 0..len.try_into().ok()?,
            Self::Elements(count, datatype) => datatype.type_map().span(count).ok()?,
        };
        Some(offset.checked_add(span.start)?..offset.checked_add(span.end)?)
    }

    /// The data at `offset` of `memory`, or `None` if any of it would lie outside.
    #[inline(always)]
    pub(super) fn within(self, memory: &Buffer, offset: isize) -> Option<Buffer> {
        match self {
            Self::Bytes(len) => {
                let start = offset as usize;
                (start <= memory.len() && len <= memory.len() - start).then(
                    #[inline(always)]
                    || memory.slice(start, len),
                )
            }
            Self::Elements(count, datatype) => memory.overlay(offset, count, datatype),
        }
    }
}

impl Memory {
    /// The `data` at byte `offset` of the window of `rank`.
    #[inline(always)]
    pub fn locate(&self, rank: usize, offset: isize, data: TargetData) -> Result<Buffer> {
        match self {
            Memory::Fixed(memory) => data
                .within(memory, offset)
                .ok_or_else(|| outside(rank, memory.len(), data.span_at(offset))),
            Memory::Dynamic(attached) => attached.locate(rank, offset, data),
        }
    }
}

/// The check that [`Memory::locate`] will make on a fixed window of `bytes`, for an origin that
/// cannot address it.
pub fn check_inside(rank: usize, bytes: usize, offset: isize, data: TargetData) -> Result<()> {
    match data.span_at(offset) {
        Some(span) if span.start >= 0 && span.end as usize <= bytes => Ok(()),
        span => Err(outside(rank, bytes, span)),
    }
}

#[cold]
fn outside(rank: usize, bytes: usize, span: Option<Range<isize>>) -> Error {
    let touched = match span {
        Some(span) => format!("bytes {} to {}", span.start, span.end - 1),
        None => "bytes beyond any address".into(),
    };
    error!(
        RmaRange,
        "the access touches {touched}, but the window of rank {rank} has {bytes} bytes"
    )
}

/// What is done to the target's data.
#[derive(Clone, Copy)]
pub enum TargetAction {
    /// A put or a get, with no promise of atomicity.
    Copy,
    Accumulate(Accumulator),
    /// The origin sends the new value, and then the one to compare with.
    CompareAndSwap,
}

impl TargetAction {
    pub(super) fn chunk_bytes(self) -> usize {
        match self {
            TargetAction::Accumulate(accumulator) => {
                CHUNK_BYTES.next_multiple_of(accumulator.element_size)
            }
            _ => CHUNK_BYTES,
        }
    }

    /// How much of the target's data an access with these buffers uses.
    pub(super) fn target_bytes(self, sent: &Buffer, fetched: &Buffer) -> usize {
        match self {
            TargetAction::CompareAndSwap => fetched.len(),
            _ => sent.len().max(fetched.len()),
        }
    }

    /// Fills `fetched`, which is empty or as long as `target`, and then updates `target` with `sent`.
    #[inline(always)]
    pub(super) fn perform(
        self,
        locks: &LockState,
        target: &Buffer,
        sent: &Buffer,
        fetched: &Buffer,
    ) {
        match self {
            TargetAction::Copy if fetched.is_empty() => target.copy_from(sent),
            TargetAction::Copy => fetched.copy_from(target),
            _ => self.perform_atomically(locks, target, sent, fetched),
        }
    }

    fn perform_atomically(
        self,
        locks: &LockState,
        target: &Buffer,
        sent: &Buffer,
        fetched: &Buffer,
    ) {
        let step = self.chunk_bytes();
        for start in (0..sent.len().max(fetched.len())).step_by(step) {
            let [target, sent, fetched] = [target, sent, fetched].map(|it| chunk(it, start, step));
            locks.atomically(|| self.update(&target, &sent, &fetched));
        }
    }

    /// Does one chunk of an atomic access, under the target's mutex. Returns whether it wrote `target`.
    pub(super) fn update(self, target: &Buffer, sent: &Buffer, fetched: &Buffer) -> bool {
        if !fetched.is_empty() {
            fetched.copy_from(&target.slice(0, fetched.len()));
        }
        match self {
            _ if sent.is_empty() => return false,
            TargetAction::Accumulate(accumulator) => {
                accumulator.apply(sent, &target.slice(0, sent.len()))
            }
            _ => {
                let len = target.len();
                let expected = sent.slice(len, len).to_vec();
                if fetched.with_bytes(|old| old != expected) {
                    return false;
                }
                target.copy_from(&sent.slice(0, len));
            }
        }
        true
    }
}

/// The `len` bytes of `data` from `start` on, or as many of them as it has.
#[inline]
pub fn chunk(data: &Buffer, start: usize, len: usize) -> Buffer {
    let start = start.min(data.len());
    data.slice(start, len.min(data.len() - start))
}
