//! Accesses to the program's own memory in another process of this host, which the kernel copies.
//!
//! The target takes no part. An atomic access holds the target's mutex while it reads the data,
//! updates a copy, and writes that back. Whatever does not suit this way goes by active message.

use std::cell::Cell;

use super::dynamic::Replica;
use super::lock_state::LockState;
use super::memory::{TargetAction, TargetData, chunk};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::sys::cross_memory::Process;

/// Below this many bytes, an access costs little but its system call.
const SHORT_BYTES: usize = 8 << 10;
/// A system call takes as long as several messages in a row. So after this many short accesses with
/// no synchronisation between them, the rest go as messages, which share one round trip.
const MOST_SHORT_IN_A_ROW: u32 = 4;

/// Counts the short accesses to a target for which the origin has waited, since it last synchronised.
#[derive(Default)]
pub struct ShortRun(Cell<u32>);

impl ShortRun {
    /// Whether an access of `len` bytes is quicker so than as a message.
    pub fn admits(&self, len: usize, is_between_fences: bool) -> bool {
        // A fence waits for the target in any case.
        let has_room = !is_between_fences && self.0.get() < MOST_SHORT_IN_A_ROW;
        self.0
            .update(|count| count + u32::from(has_room && len < SHORT_BYTES));
        has_room || len >= SHORT_BYTES
    }

    pub fn end(&self) {
        self.0.set(0);
    }
}

/// A target that this process reaches through the kernel.
pub struct CrossTarget {
    /// They are in shared memory, and serve even if the kernel lets nothing be copied.
    pub locks: LockState,
    process: Option<Process>,
    memory: TargetMemory,
    pub short_run: ShortRun,
}

pub enum TargetMemory {
    /// Its address in the target, unless it has gaps.
    Fixed(Option<usize>),
    Dynamic(Replica),
}

impl CrossTarget {
    pub fn new(locks: LockState, process: Option<Process>, memory: TargetMemory) -> Self {
        Self {
            locks,
            process,
            memory,
            short_run: ShortRun::default(),
        }
    }

    /// The target's process and the address of `data` in it, if the data is one run of its window.
    fn locate(&self, offset: isize, data: TargetData) -> Option<(Process, usize)> {
        let (process, span) = (self.process?, data.span_at(offset)?);
        if matches!(data, TargetData::Elements(_, datatype) if !datatype.is_contiguous()) {
            return None;
        }
        let address = match &self.memory {
            TargetMemory::Fixed(base) => (*base)?.wrapping_add_signed(span.start),
            TargetMemory::Dynamic(replica) => {
                let start = span.start as usize;
                replica
                    .covers(process, &self.locks, span)
                    .then_some(start)?
            }
        };
        Some((process, address))
    }

    /// Carries out an access that lies within a fixed window, or anywhere in a dynamic one. Returns
    /// false, with the target unchanged by any atomic access, if it must go by active message.
    pub fn perform(
        &self,
        action: TargetAction,
        (offset, data): (isize, TargetData),
        [sent, fetched]: [&Buffer; 2],
        is_between_fences: bool,
    ) -> Result<bool> {
        let len = action.target_bytes(sent, fetched);
        if !self.short_run.admits(len, is_between_fences) {
            return Ok(false);
        }
        let Some((process, address)) = self.locate(offset, data) else {
            return Ok(false);
        };
        let step = action.chunk_bytes();
        for start in (0..len).step_by(step) {
            let [sent, fetched] = [sent, fetched].map(|data| chunk(data, start, step));
            let place = Place {
                process,
                address: address + start,
            };
            let is_done = match action {
                TargetAction::Copy if fetched.is_empty() => place.write(&sent),
                TargetAction::Copy => place.read(&fetched),
                _ => {
                    let copy = Buffer::scratch(step.min(len - start));
                    self.locks.atomically(|| {
                        place.read(&copy)
                            && (!action.update(&copy, &sent, &fetched) || place.write(&copy))
                    })
                }
            };
            match is_done {
                true => {}
                false if start == 0 || matches!(action, TargetAction::Copy) => return Ok(false),
                false => {
                    return Err(error!(
                        RmaRange,
                        "the target has no writable memory at address {:#x} of its window",
                        place.address
                    ));
                }
            }
        }
        Ok(true)
    }
}

/// An address in a window of another process.
#[derive(Clone, Copy)]
pub struct Place {
    pub process: Process,
    pub address: usize,
}

impl Place {
    pub fn read(self, into: &Buffer) -> bool {
        // SAFETY: the slice is the only way to those bytes meanwhile.
        into.with_bytes_mut(|to| unsafe {
            self.process.read(self.address, to.as_mut_ptr(), to.len())
        })
    }

    fn write(self, data: &Buffer) -> bool {
        // SAFETY: the target has exposed these bytes in its window.
        data.with_bytes(|from| unsafe {
            self.process.write(from.as_ptr(), self.address, from.len())
        })
    }
}
