//! The loop behind every predefined reduction: `out[i] = left[i] op right[i]`.
//!
//! It loads a batch from both sides before it stores any, so the compiler can vectorise it although
//! `out` may be either input. Nothing need be aligned: packed data often is not.

use std::array;

use super::Buffer;

/// Elements with gaps are combined through scratch memory, about this much at a time.
const STAGE_BYTES: usize = 8 << 10;

/// Elements in a batch. Sixteen fill a vector of bytes, and four AVX2 vectors of doubles.
const BATCH: usize = 16;

/// Plain old data: a type that packed bytes can be read as.
///
/// # Safety
/// It must have no padding, and every bit pattern must be a value.
pub(in crate::datatype) unsafe trait Pod: Copy {}

macro_rules! pod {
    ($($number:ty)*) => {$(
        // SAFETY: primitive numbers have no padding and no invalid values.
        unsafe impl Pod for $number {}
    )*};
}
pod!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64);

/// Two values with nothing between them: a complex number, or a value and its index.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(in crate::datatype) struct PackedPair<A, B>(pub A, pub B);

// SAFETY: both fields are `Pod`, and the struct is packed.
unsafe impl<A: Pod, B: Pod> Pod for PackedPair<A, B> {}

/// An operation on one type of element.
pub(in crate::datatype) trait Combine {
    type Element: Pod;

    fn combine(left: Self::Element, right: Self::Element) -> Self::Element;
}

type Loop = unsafe fn(left: *const u8, right: *const u8, out: *mut u8, bytes: usize);

/// A predefined operation, compiled for one type and this processor.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    run: Loop,
    element_size: usize,
}

impl Kernel {
    /// For operations that gain nothing from wider vectors.
    pub(in crate::datatype) fn scalar<C: Combine>() -> Self {
        Self {
            run: zip_singly::<C>,
            element_size: size_of::<C::Element>(),
        }
    }

    #[inline]
    pub(in crate::datatype) fn vector<C: Combine>() -> Self {
        let element_size = size_of::<C::Element>();
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            return Self {
                run: zip_avx2::<C>,
                element_size,
            };
        }
        Self {
            run: zip::<C>,
            element_size,
        }
    }

    #[inline]
    pub fn element_size(&self) -> usize {
        self.element_size
    }

    /// The buffers hold equally many whole elements. `out` may be `left` or `right`.
    #[inline(always)]
    pub fn combine(&self, left: &Buffer, right: &Buffer, out: &Buffer) {
        assert!(
            left.len() == out.len() && right.len() == out.len(),
            "operands differ in length"
        );
        match (
            left.as_contiguous(),
            right.as_contiguous(),
            out.as_contiguous(),
        ) {
            // SAFETY: each buffer is valid for this length, and `run` was chosen for this processor.
            (Some(left), Some(right), Some(to)) => unsafe {
                (self.run)(left, right, to, out.len())
            },
            _ => self.combine_staged(left, right, out),
        }
    }

    #[inline(never)]
    fn combine_staged(&self, left: &Buffer, right: &Buffer, out: &Buffer) {
        let step = STAGE_BYTES
            .min(out.len())
            .max(1)
            .next_multiple_of(self.element_size);
        let stage = Buffer::scratch(2 * step);
        for ((left, right), out) in left
            .chunks(step)
            .zip(right.chunks(step))
            .zip(out.chunks(step))
        {
            let (first, second) = (stage.slice(0, out.len()), stage.slice(step, out.len()));
            first.copy_from(&left);
            second.copy_from(&right);
            self.combine(&first, &second, &second);
            out.copy_from(&second);
        }
    }
}

/// # Safety
/// As for [`zip`], and the processor must have AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn zip_avx2<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for the three pointers.
    unsafe { zip::<C>(left, right, out, bytes) }
}

/// # Safety
/// `left` and `right` must be readable, and `out` writable, for `bytes` bytes.
#[inline(always)]
unsafe fn zip<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    let batch_bytes = size_of::<[C::Element; BATCH]>();
    let mut at = 0;
    // SAFETY: every access ends at or before `bytes`, and any bytes are a valid element.
    unsafe {
        while bytes - at >= batch_bytes {
            let a = left.add(at).cast::<[C::Element; BATCH]>().read_unaligned();
            let b = right.add(at).cast::<[C::Element; BATCH]>().read_unaligned();
            let results: [C::Element; BATCH] = array::from_fn(|i| C::combine(a[i], b[i]));
            out.add(at)
                .cast::<[C::Element; BATCH]>()
                .write_unaligned(results);
            at += batch_bytes;
        }
        zip_singly::<C>(left.add(at), right.add(at), out.add(at), bytes - at);
    }
}

/// # Safety
/// As for [`zip`].
#[inline(never)]
unsafe fn zip_singly<C: Combine>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    for i in 0..bytes / size_of::<C::Element>() {
        // SAFETY: element `i` ends at or before `bytes`, and any bytes are a valid element.
        unsafe {
            let a = left.cast::<C::Element>().add(i).read_unaligned();
            let b = right.cast::<C::Element>().add(i).read_unaligned();
            out.cast::<C::Element>()
                .add(i)
                .write_unaligned(C::combine(a, b));
        }
    }
}
