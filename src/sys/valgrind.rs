//! Valgrind's client requests. On a real processor their instructions do nothing.

/// Makes the request that Valgrind's headers give this `code`. Without Valgrind the answer is 0.
///
/// # Safety
/// Memory that the request writes must be valid for that.
#[inline(always)]
pub unsafe fn request(code: usize, [first, second, third]: [usize; 3]) -> usize {
    let request = [code, first, second, third, 0, 0];
    let mut answer = 0;
    // SAFETY: the rotations add up to whole turns, and the caller vouches for the request.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51; xchg rbx, rbx",
            in("rax") &request, inout("rdx") answer, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61",
            "orr x10, x10, x10",
            in("x4") &request, inout("x3") answer, options(nostack),
        );
    }
    answer
}

pub fn is_running() -> bool {
    const RUNNING_ON_VALGRIND: usize = 0x1001;
    // SAFETY: the request writes no memory.
    unsafe { request(RUNNING_ON_VALGRIND, [0; 3]) != 0 }
}
