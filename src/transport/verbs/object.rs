//! Ownership of the objects that `libibverbs` creates, and the wording of its errors.

use std::ffi::c_int;
use std::io;
use std::ptr::NonNull;

use rustix::process::{Resource, getrlimit};

use crate::transport::tcp::socket;

/// One C object, and the function that destroys it.
pub struct Owned<T>(NonNull<T>, unsafe extern "C" fn(*mut T) -> c_int);

// SAFETY: any thread may use or destroy an object of `libibverbs`.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: `libibverbs` locks its objects itself.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// Takes the result of the call that was meant to `what`, while `errno` is still that call's.
    pub fn new(
        object: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
        what: &str,
    ) -> Result<Self, String> {
        let object =
            NonNull::new(object).ok_or_else(|| failure(what, io::Error::last_os_error()))?;
        Ok(Self(object, destroy))
    }

    pub fn raw(&self) -> *mut T {
        self.0.as_ptr()
    }

    pub fn get(&self) -> &T {
        // SAFETY: the object lives as long as `self`, and the fields that we name never change.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: each owner orders its fields so that an object goes before those it depends on.
        unsafe { self.1(self.raw()) };
    }
}

/// Words the failure to create an object. Queues and memory regions count against `ulimit -l`.
fn failure(what: &str, cause: io::Error) -> String {
    match (getrlimit(Resource::Memlock).current, cause.raw_os_error()) {
        (Some(limit), Some(libc::ENOMEM)) | (Some(limit @ 0), Some(libc::EPERM)) => {
            format!(
                "only {} KiB of memory may be locked; raise `ulimit -l` on every host",
                limit >> 10
            )
        }
        _ => cannot(what, &cause),
    }
}

#[cold]
pub fn cannot(what: &str, cause: &io::Error) -> String {
    format!("cannot {what}: {}", socket::describe(cause))
}

/// Judges a call that creates nothing and returns an error number, of either sign.
#[inline]
pub fn check(code: c_int, what: &str) -> Result<(), String> {
    match code {
        0 => Ok(()),
        _ => Err(cannot(what, &io::Error::from_raw_os_error(code.abs()))),
    }
}
