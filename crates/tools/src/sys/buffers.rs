//! Buffers for descriptors that never block, so that one slow party cannot stall an event loop.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use shimpi_proto::codec;

/// What a pipe holds by default, on Linux with 4 KiB pages.
pub const PIPE_CAPACITY: usize = 64 << 10;

/// The most of a time-out that one stop of this process can use up.
const WAIT_STEP: Duration = Duration::from_millis(50);

pub fn nonblocking(fd: impl Into<OwnedFd>) -> io::Result<OwnedFd> {
    let fd = fd.into();
    rustix::io::ioctl_fionbio(&fd, true)?;
    Ok(fd)
}

/// Waits until one of `fds` is ready or `timeout` has passed.
pub fn wait(fds: &mut [PollFd], timeout: Option<Duration>) -> io::Result<()> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    match rustix::event::poll(fds, timeout.as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Whether the last [`wait`] found `fd` ready.
pub fn is_ready(fd: &PollFd) -> bool {
    !fd.revents().is_empty()
}

/// Says whether one of `fds` becomes ready before this process has run for `timeout`.
pub fn wait_while_running(fds: &mut [PollFd], timeout: Duration) -> io::Result<bool> {
    for _ in 0..timeout.as_millis().div_ceil(WAIT_STEP.as_millis()) {
        wait(fds, Some(WAIT_STEP))?;
        if fds.iter().any(is_ready) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What has been read and not yet parsed.
#[derive(Default)]
pub struct ReadBuffer {
    bytes: Vec<u8>,
    used: usize,
    closed: bool,
}

impl ReadBuffer {
    /// Reads all that has arrived, and says whether there was anything.
    pub fn fill(&mut self, fd: impl AsFd) -> bool {
        self.bytes.drain(..std::mem::take(&mut self.used));
        let before = self.bytes.len();
        while !self.closed {
            self.bytes.reserve(1024);
            match rustix::io::read(&fd, spare_capacity(&mut self.bytes)) {
                Ok(1..) | Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => break,
                Ok(0) | Err(_) => self.closed = true,
            }
        }
        self.bytes.len() > before
    }

    /// Adds bytes that have come another way.
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.used));
        self.bytes.extend(bytes);
    }

    /// Whether nothing more will arrive.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    /// Drops all that is unread.
    pub fn discard(&mut self) {
        self.used = self.bytes.len();
    }

    pub fn next_line(&mut self) -> Option<String> {
        let length = self.unread().iter().position(|&byte| byte == b'\n')?;
        let line = String::from_utf8_lossy(&self.unread()[..length]).into_owned();
        self.used += length + 1;
        Some(line)
    }

    pub fn next_frame<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let mut rest = self.unread();
        let message = codec::unframe(&mut rest)?;
        self.used = self.bytes.len() - rest.len();
        Ok(message)
    }
}

/// A descriptor to read from, and what has been read. The default has none, and gives nothing.
#[derive(Default)]
pub struct Reader {
    fd: Option<OwnedFd>,
    pub buffer: ReadBuffer,
}

impl Reader {
    pub fn new(fd: impl Into<OwnedFd>) -> io::Result<Self> {
        let (fd, buffer) = (Some(nonblocking(fd)?), ReadBuffer::default());
        Ok(Self { fd, buffer })
    }

    /// What to wait for before [`fill`](Self::fill), unless nothing more will arrive.
    pub fn interest(&self) -> Option<PollFd<'_>> {
        let fd = self.fd.as_ref().filter(|_| !self.buffer.is_closed())?;
        Some(PollFd::new(fd, PollFlags::IN))
    }

    /// Reads all that has arrived, and says whether there was anything.
    pub fn fill(&mut self) -> bool {
        self.fd.as_ref().is_some_and(|fd| self.buffer.fill(fd))
    }

    /// Waits until every writer has gone, or this process has run for `timeout`.
    pub fn wait_for_hang_up(&self, timeout: Duration) {
        if let Some(fd) = &self.fd {
            // A wait that fails is as good as one that timed out.
            let _ = wait_while_running(&mut [PollFd::new(fd, PollFlags::empty())], timeout);
        }
    }
}

/// What is waiting to be written.
#[derive(Default)]
pub struct WriteBuffer {
    bytes: VecDeque<u8>,
    closed: bool,
}

impl WriteBuffer {
    pub fn push(&mut self, bytes: &[u8]) {
        if !self.closed {
            self.bytes.extend(bytes);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Whether the reader has gone. What is pushed from then on is dropped.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Writes as much as `fd` takes.
    pub fn flush(&mut self, fd: impl AsFd) {
        while !self.bytes.is_empty() {
            match rustix::io::write(&fd, self.bytes.as_slices().0) {
                Ok(count) => drop(self.bytes.drain(..count)),
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => break,
                Err(_) => {
                    self.bytes.clear();
                    self.closed = true;
                }
            }
        }
    }
}
