//! A value for each rank of the job, made at its first use. Most ranks talk to few others.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::sys::zeroed;

/// Each pointer is null or a box. Threads may share it, and any of them may make a value.
pub struct PerPeer<T>(Vec<AtomicPtr<T>>, PhantomData<std::sync::OnceLock<T>>);

impl<T: Default> PerPeer<T> {
    pub fn new(size: usize) -> Self {
        Self(zeroed::table(size), PhantomData)
    }

    /// The values that have been made, each with its peer.
    pub fn used(&self) -> impl Iterator<Item = (usize, &T)> {
        let is_made = |&peer: &usize| !self.0[peer].load(Acquire).is_null();
        (0..self.0.len())
            .filter(is_made)
            .map(|peer| (peer, &self[peer]))
    }

    #[inline(always)]
    fn address(&self, peer: usize) -> *mut T {
        let known = self.0[peer].load(Acquire);
        if known.is_null() {
            self.make(peer)
        } else {
            known
        }
    }

    #[cold]
    fn make(&self, peer: usize) -> *mut T {
        let new = Box::into_raw(Box::default());
        let outcome = self.0[peer].compare_exchange(ptr::null_mut(), new, AcqRel, Acquire);
        // SAFETY: another thread was first, so nobody has seen this box.
        let outcome = outcome.inspect_err(|_| drop(unsafe { Box::from_raw(new) }));
        outcome.map_or_else(|first| first, |_| new)
    }
}

impl<T: Default> Index<usize> for PerPeer<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, peer: usize) -> &T {
        // SAFETY: the box lives as long as the table.
        unsafe { &*self.address(peer) }
    }
}

impl<T: Default> IndexMut<usize> for PerPeer<T> {
    #[inline(always)]
    fn index_mut(&mut self, peer: usize) -> &mut T {
        // SAFETY: the box lives as long as the table, to which there is no other reference.
        unsafe { &mut *self.address(peer) }
    }
}

impl<T> Drop for PerPeer<T> {
    fn drop(&mut self) {
        for value in self
            .0
            .drain(..)
            .map(AtomicPtr::into_inner)
            .filter(|it| !it.is_null())
        {
            // SAFETY: it is a box that only the table had.
            drop(unsafe { Box::from_raw(value) });
        }
    }
}
