//! `Buffer`: a stream of packed bytes that lives somewhere in memory, in any layout.
//!
//! This is where raw addresses become safe to use: whoever makes a `Buffer` from one vouches for
//! it, and every access after that is checked against the length. A buffer is a pointer and not a
//! slice because `MPI_BOTTOM` is null, and because other threads may use the gaps of a strided
//! type. Clones and slices share the memory, as copies of a pointer do.

mod array;
mod copy;
mod scratch;
mod zip;

use std::any::Any;
use std::rc::Rc;
use std::{ptr, slice};

pub use array::Array;
pub use copy::copy_short;
use copy::{Gather, Scatter, copy};
use scratch::Scratch;
pub use zip::Kernel;
pub(super) use zip::{Combine, PackedPair, Pod};

use super::{Dataloop, Datatype};

/// Data that has gaps at both ends of a copy passes through this much memory, which stays in L1.
const BOUNCE_BYTES: usize = 8 << 10;

#[derive(Clone, Debug)]
pub struct Buffer {
    /// The first byte, or the address that a dataloop's displacements are from.
    base: *mut u8,
    len: usize,
    /// Packed bytes of the dataloop that come before this buffer's. 0 without a dataloop.
    skip: usize,
    /// `None` for the program's own contiguous memory, the case that must cost nothing.
    backing: Option<Rc<Backing>>,
}

/// What a buffer keeps alive: its memory, or the dataloop of its gaps.
#[derive(Debug)]
pub(super) enum Backing {
    Scratch {
        _memory: Scratch,
    },
    WindowMemory {
        _owner: Rc<dyn Any>,
    },
    NonContiguous {
        layout: Dataloop,
        _owner: Option<Rc<Backing>>,
    },
}

impl Backing {
    pub(super) fn non_contiguous(layout: Dataloop, owner: Option<Rc<Self>>) -> Rc<Self> {
        Rc::new(Self::NonContiguous {
            layout,
            _owner: owner,
        })
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self::empty()
    }
}

impl Buffer {
    #[inline]
    pub const fn empty() -> Self {
        Self {
            base: ptr::dangling_mut(),
            len: 0,
            skip: 0,
            backing: None,
        }
    }

    /// # Safety
    /// While this buffer or any made from it is in use, the bytes must be valid for whichever of
    /// reading and writing is done, and no Rust reference to them may be live.
    #[inline]
    pub unsafe fn from_raw(base: *mut u8, len: usize) -> Self {
        Self {
            base,
            len,
            skip: 0,
            backing: None,
        }
    }

    /// Memory that `owner` holds, which then lives as long as any clone or slice.
    ///
    /// # Safety
    /// As for [`Buffer::from_raw`], while `owner` lives.
    pub unsafe fn from_owner(base: *mut u8, len: usize, owner: Rc<dyn Any>) -> Self {
        Self {
            base,
            len,
            skip: 0,
            backing: Some(Rc::new(Backing::WindowMemory { _owner: owner })),
        }
    }

    /// The data of `count` elements at `base`.
    ///
    /// # Safety
    /// As for [`Buffer::from_raw`], for every byte that the type map names. `count` must have
    /// passed [`Datatype::packed_size`].
    #[inline]
    pub unsafe fn typed(base: *mut u8, count: usize, datatype: &Datatype) -> Self {
        let layout = datatype.type_map().dataloop();
        let len = count.wrapping_mul(layout.size);
        match &datatype.array_backing {
            Some(array_backing) if count > 1 || (count == 1 && !layout.is_run()) => Self {
                base,
                len,
                skip: 0,
                backing: Some(array_backing.clone()),
            },
            _ => Self {
                base: base.wrapping_offset(layout.start),
                len,
                skip: 0,
                backing: None,
            },
        }
    }

    /// Elements of `size` bytes in nested loops, each a count and a stride, the innermost first.
    ///
    /// # Safety
    /// As for [`Buffer::from_raw`], for every element.
    pub unsafe fn strided(
        base: *mut u8,
        size: usize,
        loops: impl Iterator<Item = (usize, isize)>,
    ) -> Self {
        let nest = |body: Dataloop, (count, stride)| body.repeated(count, stride);
        Self::laid_out(base, loops.fold(Dataloop::run(size), nest), None)
    }

    fn laid_out(base: *mut u8, layout: Dataloop, owner: Option<Rc<Backing>>) -> Self {
        Self {
            base,
            len: layout.size,
            skip: 0,
            backing: Some(Backing::non_contiguous(layout, owner)),
        }
    }

    /// Memory that lives as long as any clone or slice. It is aligned to a cache line, and holds
    /// anything until it is written.
    pub fn scratch(len: usize) -> Self {
        Self::owning(Scratch::uninitialized(len), len)
    }

    /// [`Buffer::scratch`] of a size that the program chose, so there may not be that much.
    pub fn try_scratch(len: usize, alignment: usize) -> Option<Self> {
        Some(Self::owning(Scratch::try_aligned(len, alignment)?, len))
    }

    pub fn from_vec(bytes: Vec<u8>) -> Self {
        let len = bytes.len();
        Self::owning(Scratch::from_vec(bytes), len)
    }

    fn owning((memory, base): (Scratch, *mut u8), len: usize) -> Self {
        Self {
            base,
            len,
            skip: 0,
            backing: Some(Rc::new(Backing::Scratch { _memory: memory })),
        }
    }

    /// `count` elements whose displacements are from packed byte `origin` of this buffer, or `None`
    /// if any of their data would lie outside it.
    pub fn overlay(&self, origin: isize, count: usize, datatype: &Datatype) -> Option<Self> {
        if datatype.packed_size(count).ok()? == 0 {
            return Some(Self::empty());
        }
        let span = datatype.type_map().span(count).ok()?;
        if origin.checked_add(span.start)? < 0 || origin.checked_add(span.end)? as usize > self.len
        {
            return None;
        }
        let Some(layout) = self.dataloop() else {
            // SAFETY: all the data lies in this buffer, whose owner the result keeps alive.
            let typed = unsafe { Self::typed(self.base.wrapping_offset(origin), count, datatype) };
            return Some(typed.kept_alive_by(self));
        };
        let len = count * datatype.size();
        if datatype.is_contiguous() {
            return Some(self.slice((origin + span.start) as usize, len));
        }
        // Both have gaps, so each run of the elements may be several runs of this buffer.
        let mut runs = Vec::new();
        let mut add = |start, len| Dataloop::push(&mut runs, Dataloop::run(len).shifted(start));
        let mut locate = |start: isize, len| {
            layout.walk(self.skip + (origin + start) as usize, len, &mut add);
        };
        datatype
            .type_map()
            .endless_array()
            .walk(0, len, &mut locate);
        let owner = self.backing.clone();
        Some(Self::laid_out(self.base, Dataloop::list(runs), owner))
    }

    fn kept_alive_by(mut self, owner: &Self) -> Self {
        if let Some(owner) = owner.backing.clone() {
            self.backing = Some(match self.dataloop() {
                Some(layout) => Backing::non_contiguous(layout.clone(), Some(owner)),
                None => owner,
            });
        }
        self
    }

    /// Empties the buffer, and lets go of what it kept alive.
    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
        self.backing = None;
    }

    /// Drops the buffer without taking its address, so that the compiler can keep it in registers.
    #[inline(always)]
    pub fn discard(self) {
        #[inline(never)]
        fn release(_: Rc<Backing>) {}
        if let Some(backing) = self.backing {
            release(backing);
        }
    }

    /// The length in packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn dataloop(&self) -> Option<&Dataloop> {
        match self.backing.as_deref()? {
            Backing::NonContiguous { layout, .. } => Some(layout),
            Backing::Scratch { .. } | Backing::WindowMemory { .. } => None,
        }
    }

    /// The address of the bytes, if they lie in order with no gaps.
    #[inline]
    pub fn as_contiguous(&self) -> Option<*mut u8> {
        self.dataloop().is_none().then_some(self.base)
    }

    /// Visits the addresses of each run of bytes, in packed order.
    pub fn for_each_run(&self, mut visit: impl FnMut(std::ops::Range<usize>)) {
        let mut visit_run = |start: isize, len: usize| {
            let address = self.base.addr().wrapping_add_signed(start);
            visit(address..address + len);
        };
        match self.dataloop() {
            Some(layout) => layout.walk(self.skip, self.len, &mut visit_run),
            None if self.len > 0 => visit_run(0, self.len),
            None => {}
        }
    }

    /// Whether both begin with the same bytes of the same memory.
    #[inline(always)]
    pub fn starts_like(&self, other: &Self) -> bool {
        let layout = |buffer: &Self| buffer.dataloop().map(ptr::from_ref);
        self.base == other.base && self.skip == other.skip && layout(self) == layout(other)
    }

    /// The address that C code would index to find this buffer's data as an array of `datatype`,
    /// if the data is laid out and aligned as one.
    pub fn as_array_of(&self, datatype: &Datatype) -> Option<*mut u8> {
        let map = datatype.type_map();
        let origin = match (&self.backing, &datatype.array_backing) {
            (Some(own), Some(array_backing))
                if Rc::ptr_eq(own, array_backing) && self.skip.is_multiple_of(map.size()) =>
            {
                self.base
                    .wrapping_offset((self.skip / map.size()) as isize * datatype.extent())
            }
            _ if datatype.is_contiguous()
                || (self.len == map.size() && map.dataloop().is_run()) =>
            {
                self.as_contiguous()?.wrapping_offset(-map.dataloop().start)
            }
            _ => return None,
        };
        (origin.addr() % map.bounds.alignment == 0).then_some(origin)
    }

    #[inline]
    fn check(&self, offset: usize, len: usize) {
        assert!(
            offset <= self.len && len <= self.len - offset,
            "access beyond the end of a buffer"
        );
    }

    /// The packed bytes `offset..offset + len`, which need not be whole elements.
    #[inline(always)]
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        self.check(offset, len);
        let (base, skip) = match self.dataloop() {
            None => (self.base.wrapping_add(offset), 0),
            Some(_) => (self.base, self.skip + offset),
        };
        Self {
            base,
            len,
            skip,
            backing: self.backing.clone(),
        }
    }

    /// Packs the bytes from `offset` on into `out`.
    #[inline(always)]
    pub fn read_at(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: `out` is writable for its length.
        unsafe { self.read_raw(offset, out.as_mut_ptr(), out.len()) }
    }

    /// Unpacks `data` over the bytes from `offset` on.
    #[inline(always)]
    pub fn write_at(&self, offset: usize, data: &[u8]) {
        // SAFETY: `data` is readable for its length.
        unsafe { self.write_raw(offset, data.as_ptr(), data.len()) }
    }

    /// [`Buffer::read_at`] for memory that cannot be a slice.
    ///
    /// # Safety
    /// `out` must be writable for `len` bytes.
    #[inline(always)]
    pub unsafe fn read_raw(&self, offset: usize, out: *mut u8, len: usize) {
        self.check(offset, len);
        // SAFETY: the range was just checked, and the caller vouches for `out`.
        unsafe {
            match self.dataloop() {
                None => copy(self.base.wrapping_add(offset), out, len),
                Some(layout) => Gather::run_over(layout, self.base, self.skip + offset, out, len),
            }
        }
    }

    /// [`Buffer::write_at`] for memory that cannot be a slice.
    ///
    /// # Safety
    /// `data` must be readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn write_raw(&self, offset: usize, data: *const u8, len: usize) {
        self.check(offset, len);
        // SAFETY: the range was just checked, and the caller vouches for `data`.
        unsafe {
            match self.dataloop() {
                None => copy(data, self.base.wrapping_add(offset), len),
                Some(layout) => {
                    Scatter::run_over(layout, self.base, self.skip + offset, data.cast_mut(), len)
                }
            }
        }
    }

    /// Copies all of `source` to the start of this buffer, which must be at least as long.
    #[inline]
    pub fn copy_from(&self, source: &Self) {
        self.check(0, source.len);
        match (source.as_contiguous(), self.as_contiguous()) {
            // SAFETY: a contiguous buffer is valid for its length.
            (Some(from), _) => unsafe { self.write_raw(0, from, source.len) },
            // SAFETY: this buffer is contiguous, and no shorter than `source`.
            (None, Some(to)) => unsafe { source.read_raw(0, to, source.len) },
            (None, None) => self.bounce_from(source),
        }
    }

    #[inline(never)]
    fn bounce_from(&self, source: &Self) {
        let bounce = Self::scratch(source.len.min(BOUNCE_BYTES));
        for part in source.chunks(BOUNCE_BYTES) {
            bounce.copy_from(&part);
            self.slice(part.skip - source.skip, part.len)
                .copy_from(&bounce.slice(0, part.len));
        }
    }

    /// Slices of `len` packed bytes each, but for the last.
    pub fn chunks(&self, len: usize) -> impl Iterator<Item = Self> {
        (0..self.len)
            .step_by(len)
            .map(move |offset| self.slice(offset, len.min(self.len - offset)))
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len);
        // SAFETY: the vector has room for `len` bytes, and all are written before it counts them.
        unsafe {
            self.read_raw(0, bytes.as_mut_ptr(), self.len);
            bytes.set_len(self.len);
        }
        bytes
    }

    /// Gives the packed bytes as a slice: the memory itself if it is contiguous, or else a copy.
    /// `Send` keeps `read` from holding a `Buffer`, through which it could change them.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R + Send) -> R {
        match self.as_contiguous() {
            // SAFETY: the bytes are valid, so not at null, and nothing writes them meanwhile.
            Some(base) if self.len > 0 => read(unsafe { slice::from_raw_parts(base, self.len) }),
            _ => read(&self.to_vec()),
        }
    }

    /// [`Buffer::with_bytes`] for writing.
    pub fn with_bytes_mut<R>(&self, write: impl FnOnce(&mut [u8]) -> R + Send) -> R {
        if let Some(base) = self.as_contiguous().filter(|_| self.len > 0) {
            // SAFETY: the bytes are valid, so not at null, and nothing else reaches them meanwhile.
            return write(unsafe { slice::from_raw_parts_mut(base, self.len) });
        }
        let mut bytes = self.to_vec();
        let result = write(&mut bytes);
        self.write_at(0, &bytes);
        result
    }
}
