//! Tables with an entry for each rank of the job, of which most are never used.

/// # Safety
/// All zeros is a valid value of the type.
pub unsafe trait Zeroable {}

// SAFETY: that is a null pointer.
unsafe impl<T> Zeroable for std::sync::atomic::AtomicPtr<T> {}

/// A table of zeros. A large one gets its pages only as they are written.
pub fn table<T: Zeroable>(len: usize) -> Vec<T> {
    let layout = std::alloc::Layout::array::<T>(len.max(1)).expect("the job's size is an int");
    // SAFETY: the layout is that of a vector with this capacity, and zeros are valid entries.
    unsafe {
        let start = std::alloc::alloc_zeroed(layout);
        if start.is_null() {
            std::alloc::handle_alloc_error(layout);
        }
        Vec::from_raw_parts(start.cast(), len, len.max(1))
    }
}
