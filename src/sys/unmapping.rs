//! Hearing from the kernel when this process gives up pages, by `munmap`, `mremap`, `madvise` or `brk`.
//!
//! A `userfaultfd` reports that for the mappings that are registered with it. They are registered for
//! write protection, which is never turned on, so no page fault comes here. The call that unmaps
//! blocks until its event has been read, so a thread does nothing but read them. That call may be inside
//! `free`, so the thread never allocates. When it is stopped it closes the descriptor, which ends all
//! registrations, so a forked child must keep no copy of that.

use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::{fs, ptr};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::param::page_size;

use super::stdio::above_stdio;
use super::{threads, valgrind};

// From linux/userfaultfd.h.
const USER_MODE_ONLY: libc::c_int = 1;
const API_VERSION: u64 = 0xaa;
const FEATURES_REMAP_REMOVE_UNMAP: u64 = 1 << 2 | 1 << 3 | 1 << 6;
const UFFDIO_API: u32 = 0xc018_aa3f;
const UFFDIO_REGISTER: u32 = 0xc020_aa00;
const UFFDIO_WRITEPROTECT: u32 = 0xc018_aa06;
const REGISTER_MODE_WP: u64 = 1 << 1;
const WRITEPROTECT_MODE_DONTWAKE: u64 = 1 << 1;
const EVENT_REMAP: u8 = 0x14;

/// With more events than this unread, all memory counts as unmapped.
const MOST_EVENTS: usize = 64;
/// The yields for which [`Monitor::settle`] waits for other threads to finish unmapping.
const MOST_YIELDS: u32 = 100;

static MONITOR: OnceLock<Option<&'static Monitor>> = OnceLock::new();

pub struct Monitor {
    /// It is open while the monitor `is_running`.
    descriptor: RawFd,
    /// A watched page of our own, on which to ask the kernel.
    page: usize,
    /// It is set before an event is read, and so before the call that unmaps returns.
    has_events: AtomicBool,
    /// The mutex of `std` never allocates.
    events: Mutex<Events>,
    is_running: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct Events {
    ranges: [[usize; 2]; MOST_EVENTS],
    count: usize,
}

/// One line of `/proc/self/maps`.
pub struct Mapping {
    pub range: Range<usize>,
    /// Writable, private and anonymous. A file can lose its pages with no event, as when it is truncated.
    pub can_be_watched: bool,
}

impl Monitor {
    /// The process's monitor, unless the kernel is older than 5.11 or forbids it.
    pub fn get() -> Option<&'static Self> {
        *MONITOR.get_or_init(Self::start)
    }

    fn start() -> Option<&'static Self> {
        if valgrind::is_running() {
            return None;
        }
        let open = || {
            let flags = libc::O_CLOEXEC | libc::O_NONBLOCK | USER_MODE_ONLY;
            // SAFETY: the call takes no pointer, and what it returns is a new descriptor.
            match unsafe { libc::syscall(libc::SYS_userfaultfd, flags) } {
                ..0 => Err(Errno::NOSYS),
                // SAFETY: nothing else owns it.
                number => Ok(unsafe { OwnedFd::from_raw_fd(number as i32) }),
            }
        };
        let descriptor = above_stdio(open).ok()?;
        let (access, kind) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
        // SAFETY: the mapping is new.
        let page = unsafe { mm::mmap_anonymous(ptr::null_mut(), page_size(), access, kind) };
        let monitor = Self {
            descriptor: descriptor.as_raw_fd(),
            page: page.ok()?.expose_provenance(),
            has_events: AtomicBool::new(false),
            events: Mutex::new(Events {
                ranges: [[0; 2]; MOST_EVENTS],
                count: 0,
            }),
            is_running: AtomicBool::new(false),
            thread: Mutex::new(None),
        };
        let api = [API_VERSION, FEATURES_REMAP_REMOVE_UNMAP, 0, 0];
        monitor.ioctl(UFFDIO_API, api).ok()?;
        let page = [monitor.page as u64, page_size() as u64, REGISTER_MODE_WP, 0];
        monitor.ioctl(UFFDIO_REGISTER, page).ok()?;
        let monitor = &*Box::leak(Box::new(monitor));
        *monitor.thread.lock().ok()? =
            Some(threads::spawn("shimpi-unmaps", || monitor.run()).ok()?);
        let _now_the_threads = descriptor.into_raw_fd();
        // SAFETY: the handler only closes a descriptor.
        unsafe { libc::pthread_atfork(None, None, Some(Self::close_in_child)) };
        // A thread allocates as it starts.
        while !monitor.is_running.load(SeqCst) {
            thread::yield_now();
        }
        Some(monitor)
    }

    extern "C" fn close_in_child() {
        if let Some(monitor) = MONITOR.get().copied().flatten()
            && monitor.is_running.swap(false, SeqCst)
        {
            // SAFETY: the child has no thread that uses it.
            unsafe { libc::close(monitor.descriptor) };
        }
    }

    /// Ends the thread, which would keep alive a process whose other threads have all ended. Every
    /// later request fails.
    pub fn stop(&self) {
        if self.is_running.swap(false, SeqCst) {
            // SAFETY: nothing uses the page any more. Its event wakes the thread.
            let _ = unsafe { mm::munmap(ptr::with_exposed_provenance_mut(self.page), page_size()) };
            // A child that was forked before the thread has closed the descriptor would keep it.
            let thread = self.thread.lock().ok().and_then(|mut it| it.take());
            thread.map(JoinHandle::join);
        }
    }

    fn control(&self, request: u32, argument: [u64; 4]) -> Result<(), Errno> {
        match self.is_running.load(SeqCst) {
            true => self.ioctl(request, argument),
            false => Err(Errno::BADF),
        }
    }

    fn ioctl(&self, request: u32, mut argument: [u64; 4]) -> Result<(), Errno> {
        // SAFETY: each request's struct is at most four words.
        match unsafe { libc::ioctl(self.descriptor, request as _, &mut argument) } {
            0 => Ok(()),
            _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        }
    }

    fn events(&self) -> MutexGuard<'_, Events> {
        self.events.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self) {
        self.is_running.store(true, SeqCst);
        // SAFETY: only this thread closes it.
        let (descriptor, mut message) =
            (unsafe { BorrowedFd::borrow_raw(self.descriptor) }, [0; 32]);
        while self.is_running.load(SeqCst) {
            let _ = poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], None);
            let events = &mut *self.events();
            self.has_events.store(true, SeqCst);
            match rustix::io::read(descriptor, &mut message) {
                Ok(_) => {}
                Err(Errno::AGAIN | Errno::INTR) => continue,
                // The program has closed the descriptor, so every later request fails too.
                Err(_) => return,
            }
            let word = |index: usize| usize::from_ne_bytes(message.as_chunks().0[index]);
            if let Some(range) = events.ranges.get_mut(events.count) {
                *range = match message[0] {
                    EVENT_REMAP => [word(1), word(1) + word(3)],
                    _ => [word(1), word(2)],
                };
            }
            events.count += 1;
        }
        // SAFETY: nothing uses it any more.
        unsafe { libc::close(self.descriptor) };
    }

    /// Asks for the events of these pages, and returns whether there will be any. Pass whole
    /// mappings: a part would split its mapping, after which `mremap` refuses it.
    pub fn watch(&self, pages: &Range<usize>) -> bool {
        let argument = [pages.start as u64, pages.len() as u64, REGISTER_MODE_WP, 0];
        self.control(UFFDIO_REGISTER, argument).is_ok()
    }

    /// Returns true once all that has been unmapped so far is among the [events](Self::take_events).
    ///
    /// Another thread's pages are gone, and their addresses free for reuse, before its event is sent.
    /// From then until that is read, the kernel refuses to change any page's protection.
    pub fn settle(&self) -> bool {
        let (page, len) = (self.page as u64, page_size() as u64);
        let unprotect = [page, len, WRITEPROTECT_MODE_DONTWAKE, 0];
        for _ in 0..MOST_YIELDS {
            match self.control(UFFDIO_WRITEPROTECT, unprotect) {
                Err(Errno::AGAIN) => thread::yield_now(),
                outcome => return outcome.is_ok(),
            }
        }
        false
    }

    #[inline]
    pub fn has_events(&self) -> bool {
        self.has_events.load(SeqCst)
    }

    /// The same, for a thread that must not start the monitor.
    pub fn is_waiting_to_be_heard() -> bool {
        MONITOR
            .get()
            .copied()
            .flatten()
            .is_some_and(Self::has_events)
    }

    /// The addresses whose pages have been given up since the last call.
    pub fn take_events(&self) -> Vec<Range<usize>> {
        let (ranges, count) = {
            let events = &mut *self.events();
            self.has_events.store(false, SeqCst);
            (events.ranges, std::mem::take(&mut events.count))
        };
        let ranges = ranges.get(..count).unwrap_or(&[[0, usize::MAX]]);
        Vec::from_iter(ranges.iter().map(|&[start, end]| start..end))
    }
}

/// All the mappings of this process, in the order of their addresses.
pub fn mappings() -> Vec<Mapping> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let parse = |line: &str| {
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
        let (permissions, inode) = (fields.next()?, fields.nth(2)?);
        Some(Mapping {
            range: start?..end?,
            can_be_watched: matches!(permissions, "rw-p" | "rwxp") && inode == "0",
        })
    };
    let maps = String::from_utf8_lossy(&maps);
    maps.lines().filter_map(parse).collect()
}
