//! Hints and copy loops that decide which cache holds a line.

const LINE: usize = 64;
const PAGE: usize = 4096;
/// What [`copy_from_afar`] reads side by side.
pub const BLOCK: usize = 4 * PAGE;

/// Starts to fetch the line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults, and has no effect but on timing.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Copies data that is not in this core's caches. The processor fetches ahead within each page
/// that is being read, so reading four at once was a fifth faster than `memcpy`.
pub fn copy_from_afar(from: &[u8], to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { x86::copy_side_by_side(from, to) };
    }
    copy_side_by_side(from, to);
}

#[inline(always)]
fn copy_side_by_side(from: &[u8], to: &mut [u8]) {
    assert_eq!(from.len(), to.len());
    let (blocks, rest) = from.as_chunks::<BLOCK>();
    let (places, last) = to.as_chunks_mut::<BLOCK>();
    for (block, place) in blocks.iter().zip(places) {
        for line in 0..PAGE / LINE {
            for page in 0..BLOCK / PAGE {
                let at = page * PAGE + line * LINE;
                place[at..at + LINE].copy_from_slice(&block[at..at + LINE]);
            }
            // Or the compiler would put the copies back in order.
            std::hint::black_box(());
        }
    }
    last.copy_from_slice(rest);
}

/// Whether [`copy_past_caches`] is more than a plain copy on this processor.
pub fn can_bypass() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Copies straight to main memory, without first fetching the lines that it overwrites.
pub fn copy_past_caches(from: &[u8], to: &mut [u8]) {
    #[cfg(target_arch = "x86_64")]
    if can_bypass() {
        // SAFETY: the processor has AVX2.
        return unsafe { x86::copy_past_caches(from, to) };
    }
    to.copy_from_slice(from);
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub fn copy_side_by_side(from: &[u8], to: &mut [u8]) {
        super::copy_side_by_side(from, to);
    }

    #[target_feature(enable = "avx2")]
    pub fn copy_past_caches(from: &[u8], to: &mut [u8]) {
        assert_eq!(from.len(), to.len());
        // SAFETY: any bytes make a vector.
        let (head, vectors, tail) = unsafe { to.align_to_mut::<__m256i>() };
        let (first, rest) = from.split_at(head.len());
        let (middle, last) = rest.as_chunks::<{ size_of::<__m256i>() }>();
        head.copy_from_slice(first);
        // SAFETY: each chunk is one vector long, and its place is aligned. The fence ends the
        // streaming stores before anything else can touch those places.
        unsafe {
            for (bytes, place) in middle.iter().zip(vectors) {
                _mm256_stream_si256(place, _mm256_loadu_si256(bytes.as_ptr().cast()));
            }
            _mm_sfence();
        }
        tail.copy_from_slice(last);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_are_exact_at_any_length_and_alignment() {
        let random = &mut fastrand::Rng::with_seed(1);
        let source: Vec<u8> = (0..3 * BLOCK).map(|_| random.u8(1..)).collect();
        for copy in [copy_from_afar, copy_past_caches] {
            for length in (0..100).chain([BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK + 77]) {
                let (start, mut target) = (random.usize(..70), vec![0; length + 140]);
                copy(&source[3..3 + length], &mut target[start..start + length]);
                assert_eq!(target[start..start + length], source[3..3 + length]);
                assert_eq!(target.iter().filter(|&&byte| byte != 0).count(), length);
            }
        }
    }
}
