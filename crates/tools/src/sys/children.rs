//! Starting and ending processes.

use std::ffi::{CStr, c_char};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use rustix::process::{self, Pid, Resource, Signal, WaitId, WaitIdOptions, WaitOptions};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::signals;

/// The number of descriptors that this process may have open.
pub fn descriptor_limit() -> usize {
    let limit = process::getrlimit(Resource::Nofile).current;
    limit.map_or(usize::MAX, |count| count as usize)
}

/// Closes all but the standard streams, so that a pipe or a lock of the parent's is not kept alive.
///
/// # Safety
/// Nothing in this process may own another descriptor.
pub unsafe fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let open: Vec<RawFd> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for fd in open.into_iter().filter(|&fd| fd > libc::STDERR_FILENO) {
        // SAFETY: nothing owns it. The listing's own descriptor is closed already, which is harmless.
        unsafe { libc::close(fd) };
    }
}

/// Gives the child's id in the parent, and `None` in the child.
///
/// # Safety
/// The process must have no other thread, since the child would inherit the locks that it holds.
pub unsafe fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the caller promises that there is one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Changes the name that `ps` and `pkill` see, with or without `-f`.
///
/// # Safety
/// No other thread may be reading the program's arguments.
pub unsafe fn rename_this_process(name: &CStr) {
    unsafe extern "C" {
        /// The C library's pointer to `argv[0]`.
        static program_invocation_name: *mut c_char;
    }
    // A process that keeps its name works as well.
    let _ = rustix::thread::set_name(name);
    // SAFETY: `argv[0]` is a writable C string, and `strncpy` writes only within its length.
    unsafe {
        let argument = program_invocation_name;
        libc::strncpy(argument, name.as_ptr(), libc::strlen(argument));
    }
}

/// Makes `command` lead a session, out of reach of the terminal's signals and our group's.
pub fn in_new_session(command: &mut Command) -> &mut Command {
    // SAFETY: the closure only makes system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            process::setsid()?;
            signals::restore_defaults();
            Ok(())
        })
    }
}

/// Makes `command` lead a process group, die with this process, run on `cpus`, and inherit each
/// `(descriptor, number)` under that number. The caller keeps both open until it has spawned.
pub fn as_rank(command: &mut Command, descriptors: [(RawFd, RawFd); 2], cpus: Option<CpuSet>) {
    let parent = process::getpid();
    let prepare = move || {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if process::getppid() != Some(parent) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        for (descriptor, number) in descriptors {
            // SAFETY: this is the child, which has no use for what `number` was.
            if unsafe { libc::dup2(descriptor, number) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        if let Some(cpus) = &cpus {
            sched_setaffinity(None, cpus)?;
        }
        signals::restore_defaults();
        Ok(())
    };
    // SAFETY: the closure only makes system calls, which are safe between fork and exec.
    unsafe { command.process_group(0).pre_exec(prepare) };
}

fn all_processes() -> impl Iterator<Item = Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// Kills and reaps every descendant. The caller is a subreaper, so the orphans of each generation
/// become its children in turn.
pub fn kill_descendants() {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while process::waitid(WaitId::All, peek).is_ok() {
        let killed: Vec<_> = all_processes()
            .filter(|&pid| process::waitid(WaitId::Pid(pid), peek).is_ok())
            .filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok())
            .collect();
        if killed.is_empty() {
            return;
        }
        for pid in killed {
            // It can fail only if the child is already gone.
            let _ = process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}

pub fn kill_and_reap(child: Pid) {
    // These fail only if the child is already gone.
    let _ = process::kill_process(child, Signal::KILL);
    let _ = process::waitpid(Some(child), WaitOptions::empty());
}

/// Kills what is left of the session that `leader` led.
pub fn kill_session(leader: Pid) {
    // SAFETY: `getsid` has no preconditions. Unlike rustix's, it copes with kernel threads.
    let session_of = |pid: Pid| unsafe { libc::getsid(pid.as_raw_pid()) };
    for pid in all_processes().filter(|&pid| session_of(pid) == leader.as_raw_pid()) {
        // It can fail only if the process is already gone.
        let _ = process::kill_process(pid, Signal::KILL);
    }
}

/// The children of this process that have exited. Call this on SIGCHLD.
pub fn reap() -> impl Iterator<Item = (Pid, ExitStatus)> {
    std::iter::from_fn(|| process::wait(WaitOptions::NOHANG).ok()?)
        .map(|(pid, status)| (pid, ExitStatus::from_raw(status.as_raw())))
}
