//! Memory that a buffer owns. It is reached only through the pointer returned beside it.

use crate::control;

/// A cache line: enough for any element, and for aligned vector loads.
pub(super) const ALIGNMENT: usize = 64;

#[derive(Debug)]
pub(in crate::datatype) struct Scratch {
    _bytes: Vec<u8>,
}

impl Scratch {
    /// Aligns by hand, since `malloc` is several times faster than `memalign`.
    pub(super) fn uninitialized(len: usize) -> (Self, *mut u8) {
        Self::try_aligned(len, ALIGNMENT).unwrap_or_else(|| {
            let need = format!("a call needs {len} bytes for a copy of its data");
            control::fail(
                1,
                format!("out of memory: {need}; check its count and datatype"),
            )
        })
    }

    pub(super) fn try_aligned(len: usize, alignment: usize) -> Option<(Self, *mut u8)> {
        let alignment = alignment.max(ALIGNMENT);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len.checked_add(alignment)?).ok()?;
        let (scratch, base) = Self::from_vec(bytes);
        let aligned = base.map_addr(|address| address.next_multiple_of(alignment));
        Some((scratch, aligned))
    }

    pub(super) fn from_vec(mut bytes: Vec<u8>) -> (Self, *mut u8) {
        let base = bytes.as_mut_ptr();
        (Self { _bytes: bytes }, base)
    }
}
