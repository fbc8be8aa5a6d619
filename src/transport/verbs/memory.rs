//! Registered memory: the program's, and buffers of our own.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::device::DeviceContext;
use super::ffi;
use super::limits::BUFFER_BYTES;
use super::object::Owned;

/// Pages that are pinned, and that the device may use, until this is dropped.
pub struct MemoryRegion {
    region: Owned<ffi::MemoryRegion>,
    _device: Arc<DeviceContext>,
}

impl MemoryRegion {
    /// The kernel checks the `addresses`. Whoever posts a request on the region, or gives its key to
    /// a peer, vouches that they are still of the same memory.
    pub fn register(
        device: &Arc<DeviceContext>,
        addresses: Range<usize>,
        access: u32,
    ) -> Result<Self, String> {
        let (len, limit) = (addresses.len(), device.limits.max_region_bytes);
        if len as u64 > limit {
            return Err(format!("it registers at most {limit} bytes at once"));
        }
        // Data is looked at only after its completion, so the device may write it in any order. But a
        // window's data must be there before the write that unlocks it.
        let relaxed = match access & ffi::ACCESS_REMOTE_WRITE {
            0 => access | ffi::ACCESS_RELAXED_ORDERING,
            _ => access,
        };
        let start = ptr::with_exposed_provenance_mut(addresses.start);
        let domain = device.domain.raw();
        // SAFETY: the domain is live, and registering touches no byte.
        let region = unsafe {
            match device.verbs.reg_mr_iova2 {
                Some(register) => register(domain, start, len, addresses.start as u64, relaxed),
                None => (device.verbs.reg_mr)(domain, start, len, access),
            }
        };
        Ok(Self {
            region: Owned::new(region, device.verbs.dereg_mr, "register memory")?,
            _device: device.clone(),
        })
    }

    #[inline]
    pub fn sge(&self, start: *mut u8, len: usize) -> ffi::Sge {
        ffi::Sge {
            addr: start.expose_provenance() as u64,
            length: len as u32,
            lkey: self.region.get().lkey,
        }
    }

    pub fn rkey(&self) -> u32 {
        self.region.get().rkey
    }
}

/// Buffers of [`BUFFER_BYTES`] each, which a forked child does not get.
pub struct Buffers {
    start: *mut u8,
    count: usize,
}

// SAFETY: it is plain memory, whose users agree on who touches which part.
unsafe impl Send for Buffers {}
// SAFETY: a shared reference gives out only raw pointers.
unsafe impl Sync for Buffers {}

impl Buffers {
    pub fn new(count: usize) -> Result<Arc<Self>, String> {
        let (len, access) = (count * BUFFER_BYTES, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the mapping is new.
        unsafe {
            let start = mm::mmap_anonymous(ptr::null_mut(), len, access, MapFlags::PRIVATE)
                .map_err(|cause| format!("cannot map memory: {cause}"))?;
            let _ = mm::madvise(start, len, Advice::LinuxDontFork);
            let start = start.cast();
            Ok(Arc::new(Self { start, count }))
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn at(&self, index: usize) -> *mut u8 {
        assert!(index < self.count);
        self.start.wrapping_add(index * BUFFER_BYTES)
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and its regions are gone.
        let _ = unsafe { mm::munmap(self.start.cast(), self.count * BUFFER_BYTES) };
    }
}

/// [`Buffers`] that one device may read and write.
pub struct RegisteredBuffers {
    region: MemoryRegion,
    pub buffers: Arc<Buffers>,
}

impl RegisteredBuffers {
    pub fn new(device: &Arc<DeviceContext>, buffers: Arc<Buffers>) -> Result<Self, String> {
        let start = buffers.start.expose_provenance();
        let addresses = start..start + buffers.count * BUFFER_BYTES;
        let region = MemoryRegion::register(device, addresses, ffi::ACCESS_LOCAL_WRITE)?;
        Ok(Self { region, buffers })
    }

    /// The first `len` bytes of one buffer.
    #[inline]
    pub fn sge(&self, index: usize, len: usize) -> ffi::Sge {
        self.region.sge(self.buffers.at(index), len)
    }
}
