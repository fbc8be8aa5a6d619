//! Getting past an NFS client's cache of names.
//!
//! Linux trusts a cached lookup, whether it found a file or not, until it sees that the directory
//! has changed, and it asks the server about a directory only every 30 to 60 seconds (`acdirmin`
//! and `acdirmax` in nfs(5)). In that time a host may miss a file that another has made, or open
//! one that another has renamed. The cache of sizes and data is dealt with by locks, in `disk`.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, NFS_SUPER_MAGIC, StatxFlags};
use rustix::io::Errno;

use crate::sys::stdio::above_stdio;

/// `directory`, in a form that system calls take even if it is the empty start of a relative path.
fn or_current(directory: &Path) -> &Path {
    match directory.as_os_str().is_empty() {
        true => Path::new("."),
        false => directory,
    }
}

/// Makes the next lookup of `path` see what other hosts have done, by fetching the attributes of
/// each directory on the way to it. On a local file system it changes nothing.
pub(super) fn revalidate_directories(path: &Path) {
    let directories = Vec::from_iter(path.ancestors().skip(1).map(or_current));
    for directory in directories.into_iter().rev() {
        // The lookup itself will report any failure.
        let fetched =
            rustix::fs::statx(CWD, directory, AtFlags::STATX_FORCE_SYNC, StatxFlags::MTIME);
        if matches!(fetched, Err(Errno::NOSYS | Errno::PERM)) {
            // Before Linux 4.11, or in a sandbox. An open fetches them too, for close-to-open
            // consistency.
            drop(above_stdio(|| fs::File::open(directory.join("."))));
        }
    }
}

/// Drops a cached "no such file" for a path that another host has just created.
///
/// [`revalidate_directories`] misses a change that came within one tick of the server's clock after
/// the one before it. An exclusive create always reaches the server, and fails there if the file
/// exists. If it succeeds, this host does not share the file, and must not be left with its own.
pub(super) fn forget_absence(path: &Path) {
    let directory = path.parent().map(or_current);
    let system = directory.and_then(|directory| rustix::fs::statfs(directory).ok());
    if system.is_some_and(|system| system.f_type == NFS_SUPER_MAGIC) {
        match above_stdio(|| fs::File::create_new(path)).map(drop) {
            Err(reason) if reason.kind() == ErrorKind::AlreadyExists => {}
            // The open that follows will report that the file is missing.
            created => drop(created.and_then(|()| fs::remove_file(path))),
        }
    }
}
