//! Short copies to and from a rank's own memory, which that rank makes if it happens to be polling.
//!
//! That takes a fraction of a system call's time. But nothing depends on it: an origin that gets no
//! answer soon takes its request back.
//!
//! ```text
//!         the origin                 the owner, at each poll         the origin
//!   FREE --> BUSY --> READ or WRITE -------> BUSY -------> DONE ---> FREE
//!                          '--- the origin, out of patience -------> FREE
//! ```
//!
//! Whoever makes the state `BUSY`, or finds it `DONE`, is alone in using the other fields.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::datatype::Buffer;

const FREE: u32 = 0;
const BUSY: u32 = 1;
const DONE: u32 = 2;

/// What is done to the owner's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read = 3,
    Write,
}

/// All zeroes is its initial state. A few words of data share the state's cache line.
#[repr(C, align(128))]
pub(super) struct Mailbox {
    state: AtomicU32,
    len: AtomicU32,
    address: AtomicUsize,
    data: UnsafeCell<[u8; MOST_BYTES]>,
}

pub const MOST_BYTES: usize = 496;

impl Mailbox {
    fn change(&self, from: u32, to: u32) -> bool {
        (self.state.compare_exchange(from, to, Acquire, Relaxed)).is_ok()
    }

    /// Asks the owner to copy between `local` and its `address`, for as long as `keeps_waiting`.
    /// Returns whether it did.
    ///
    /// # Safety
    /// The owner has exposed those bytes for that.
    pub unsafe fn ask(
        &self,
        (direction, address, local): (Direction, usize, &Buffer),
        mut keeps_waiting: impl FnMut() -> bool,
    ) -> bool {
        assert!(local.len() <= MOST_BYTES);
        if !self.change(FREE, BUSY) {
            return false;
        }
        // SAFETY: this rank uses it only while it is alone in that.
        let data = unsafe { Buffer::from_raw(self.data.get().cast(), local.len()) };
        if direction == Direction::Write {
            data.copy_from(local);
        }
        self.len.store(local.len() as u32, Relaxed);
        self.address.store(address, Relaxed);
        self.state.store(direction as u32, Release);
        while self.state.load(Acquire) != DONE {
            if keeps_waiting() {
                std::hint::spin_loop();
            } else if (self
                .state
                .compare_exchange(direction as u32, FREE, Release, Relaxed))
            .is_ok()
            {
                return false;
            } else {
                // The owner is in the middle of it.
                std::thread::yield_now();
            }
        }
        if direction == Direction::Read {
            local.copy_from(&data);
        }
        self.state.store(FREE, Release);
        true
    }

    /// For the owner: makes the copy that is asked for, if any. Returns whether it did.
    #[inline(always)]
    pub fn serve(&self) -> bool {
        let state = self.state.load(Relaxed);
        state > DONE && self.copy(state)
    }

    #[inline(never)]
    fn copy(&self, request: u32) -> bool {
        if !self.change(request, BUSY) {
            return false;
        }
        let own = std::ptr::with_exposed_provenance_mut::<u8>(self.address.load(Relaxed));
        let (data, len) = (self.data.get().cast(), self.len.load(Relaxed) as usize);
        // SAFETY: the origin vouches for the address and the length, and waits.
        unsafe {
            match request == Direction::Read as u32 {
                true => own.copy_to(data, len),
                false => own.copy_from(data, len),
            }
        }
        self.state.store(DONE, Release);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mailbox() -> Mailbox {
        // SAFETY: zeroes are its initial state.
        unsafe { std::mem::zeroed() }
    }

    #[test]
    fn a_request_is_served_once_or_taken_back_whole() {
        let (mailbox, memory) = (mailbox(), Buffer::from_vec(vec![0; 8]));
        let address = memory.as_contiguous().unwrap().expose_provenance();
        let ask = |direction, local: &Buffer, keeps_waiting: &dyn Fn() -> bool| {
            // SAFETY: `memory` is as long as `local`.
            unsafe { mailbox.ask((direction, address, local), keeps_waiting) }
        };
        let [ones, twos] = [1, 2].map(|byte| Buffer::from_vec(vec![byte; 8]));
        assert!(!ask(Direction::Write, &ones, &|| false));
        assert!(!mailbox.serve());
        assert_eq!(memory.to_vec(), [0; 8]);

        // A second origin is turned away, and patience that ends too late takes nothing back.
        let serve_late = || {
            assert!(!ask(Direction::Write, &twos, &|| true) && mailbox.serve());
            false
        };
        assert!(ask(Direction::Write, &ones, &serve_late));
        assert!(ask(Direction::Read, &twos, &|| mailbox.serve()));
        assert_eq!(twos.to_vec(), [1; 8]);
    }
}
