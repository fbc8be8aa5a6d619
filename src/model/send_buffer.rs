//! The room that a program grants for buffered sends.
//!
//! Messages are copied to the heap and only counted against that room, so it cannot fragment.

use std::cell::{Cell, RefCell};

use crate::engine::{Engine, Operation};
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Attachment {
    pub address: usize,
    /// `None` for `MPI_BUFFER_AUTOMATIC`, which has no limit.
    pub capacity: Option<usize>,
}

#[derive(Default)]
pub struct SendBuffer {
    pub attachment: Cell<Option<Attachment>>,
    /// The sends that may still need their copies, each with its length.
    sends: RefCell<Vec<(Operation, usize)>>,
    used: Cell<usize>,
}

impl SendBuffer {
    /// Calls `start` to send a copy of `length` bytes, if there is room for one.
    pub fn send(
        &self,
        engine: &Engine,
        length: usize,
        start: impl FnOnce() -> Operation,
    ) -> Result<()> {
        let Some(Attachment { capacity, .. }) = self.attachment.get() else {
            return Err(error!(
                Buffer,
                "a buffered send of {length} bytes needs a buffer; call MPI_Buffer_attach first"
            ));
        };
        let capacity = capacity.unwrap_or(usize::MAX);
        let fits = || length <= capacity - self.used.get();
        // Looking whenever the list doubles keeps it short at a constant cost for each send.
        if !fits() || self.sends.borrow().len().is_power_of_two() {
            engine.progress();
            self.reclaim(engine);
        }
        if !fits() {
            return Err(error!(
                Buffer,
                "a message of {length} bytes does not fit the attached buffer of {capacity} bytes, \
                 of which earlier messages hold {}; attach a larger one",
                self.used.get()
            ));
        }
        let send = start();
        if send != Operation::DONE {
            self.sends.borrow_mut().push((send, length));
            self.used.set(self.used.get() + length);
        }
        Ok(())
    }

    /// Hands over the sends so far, for the caller to wait for and then [`release`](Self::release).
    pub fn take_sends(&self) -> Vec<(Operation, usize)> {
        self.sends.take()
    }

    pub fn release(&self, length: usize) {
        self.used.set(self.used.get() - length);
    }

    /// Whether every message has left.
    pub fn is_drained(&self, engine: &Engine) -> bool {
        self.reclaim(engine);
        self.used.get() == 0
    }

    fn reclaim(&self, engine: &Engine) {
        let still_held = |&(send, length): &(Operation, usize)| {
            engine
                .collect(send)
                .inspect(|_| self.release(length))
                .is_none()
        };
        self.sends.borrow_mut().retain(still_held);
    }
}
