//! Accesses to the program's own memory in another process of this host, which the kernel copies.
//!
//! The target need take no part, but one that is polling makes a short copy sooner itself. An atomic
//! access holds the target's mutex while it reads the data, updates a copy, and writes that back.
//! Whatever does not suit this way goes by active message.

use std::cell::Cell;

use super::dynamic::Replica;
use super::lock_state::LockState;
use super::memory::{TargetAction, TargetData, chunk};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::progress::Engine;
use crate::sys::cross_memory::Process;
use crate::transport::PeerId;
use crate::transport::shm::Direction::{self, Read, Write};

/// Below this many bytes, an access costs little but its system call.
const SHORT_BYTES: usize = 8 << 10;
/// A system call takes as long as several messages in a row. So after this many short accesses with
/// no synchronisation between them, the rest go as messages, which share one round trip.
const MOST_SHORT_IN_A_ROW: u32 = 4;

/// A target that does not answer is in the end asked once in 2 to the power of this many copies.
const MOST_MISSES: u32 = 6;

/// Whether an access of `len` bytes is worth a system call or a round trip. A fence waits for the
/// target in any case, so a short one then does better as a message.
pub fn is_worth_a_wait(len: usize, is_between_fences: bool) -> bool {
    !is_between_fences || len >= SHORT_BYTES
}

/// Counts the short accesses to a target for which the origin has waited, since it last synchronised.
#[derive(Default)]
pub struct ShortRun(Cell<u32>);

impl ShortRun {
    /// Whether an access of `len` bytes is quicker so than as a message.
    pub fn admits(&self, len: usize) -> bool {
        let has_room = self.0.get() < MOST_SHORT_IN_A_ROW;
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
    peer: PeerId,
    /// The requests in a row that it has not answered, and the copies for which it is now not asked.
    unanswered: Cell<(u32, u32)>,
}

pub enum TargetMemory {
    /// Its address in the target, unless it has gaps.
    Fixed(Option<usize>),
    Dynamic(Replica),
}

impl CrossTarget {
    pub fn new(
        peer: PeerId,
        locks: LockState,
        process: Option<Process>,
        memory: TargetMemory,
    ) -> Self {
        Self {
            locks,
            process,
            memory,
            short_run: ShortRun::default(),
            peer,
            unanswered: Cell::default(),
        }
    }

    /// Asks the target to make a copy. One that computes is asked ever more rarely.
    fn ask(&self, engine: &Engine, request: (Direction, usize, &Buffer)) -> bool {
        let (misses, skips) = self.unanswered.get();
        if skips > 0 {
            self.unanswered.set((misses, skips - 1));
            return false;
        }
        // SAFETY: the target has exposed these bytes in its window.
        let answer = unsafe { engine.ask_to_copy(self.peer, request) };
        self.unanswered.set(match answer {
            Some(true) => (0, 0),
            Some(false) => (MOST_MISSES.min(misses + 1), (1 << misses) - 1),
            None => (misses, 0),
        });
        answer == Some(true)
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
        engine: &Engine,
        action: TargetAction,
        (offset, data): (isize, TargetData),
        [sent, fetched]: [&Buffer; 2],
        is_between_fences: bool,
    ) -> Result<bool> {
        let len = action.target_bytes(sent, fetched);
        if !self.short_run.admits(len) {
            return Ok(false);
        }
        let Some((process, address)) = self.locate(offset, data) else {
            return Ok(false);
        };
        let may_call_kernel = is_worth_a_wait(len, is_between_fences);
        let step = action.chunk_bytes();
        for start in (0..len).step_by(step) {
            let [sent, fetched] = [sent, fetched].map(|data| chunk(data, start, step));
            let place = Place {
                process,
                address: address + start,
            };
            let transfer = |direction, local: &Buffer, may_call_kernel: bool| {
                self.ask(engine, (direction, place.address, local))
                    || may_call_kernel && place.transfer(direction, local)
            };
            let is_done = match action {
                TargetAction::Copy if fetched.is_empty() => transfer(Write, &sent, may_call_kernel),
                TargetAction::Copy => transfer(Read, &fetched, may_call_kernel),
                _ => {
                    let copy = Buffer::scratch(step.min(len - start));
                    self.locks.atomically(|| {
                        transfer(Read, &copy, may_call_kernel)
                            && (!action.update(&copy, &sent, &fetched)
                                || transfer(Write, &copy, true))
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
    /// Has the kernel copy between here and `local`. Returns whether it did.
    pub fn transfer(self, direction: Direction, local: &Buffer) -> bool {
        let Self { process, address } = self;
        match direction {
            // SAFETY: the slice is the only way to those bytes meanwhile.
            Read => local
                .with_bytes_mut(|to| unsafe { process.read(address, to.as_mut_ptr(), to.len()) }),
            // SAFETY: the target has exposed these bytes in its window.
            Write => local
                .with_bytes(|from| unsafe { process.write(from.as_ptr(), address, from.len()) }),
        }
    }
}
