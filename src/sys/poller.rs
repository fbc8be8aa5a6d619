//! Waiting for descriptors: an `epoll` set.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

const BATCH: usize = 64;

/// A set of descriptors, each under a token. The set is itself readable while a member is ready.
pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, member: impl AsFd, token: u64, events: EventFlags) -> io::Result<()> {
        Ok(epoll::add(
            &self.0,
            member,
            EventData::new_u64(token),
            events,
        )?)
    }

    pub fn change(&self, member: impl AsFd, token: u64, events: EventFlags) -> io::Result<()> {
        Ok(epoll::modify(
            &self.0,
            member,
            EventData::new_u64(token),
            events,
        )?)
    }

    /// Closing a descriptor is not enough: it stays in the set while a forked child has a copy.
    pub fn remove(&self, member: impl AsFd) {
        // The only failure is that it was no member.
        let _ = epoll::delete(&self.0, member);
    }

    /// Some of the members that are ready now.
    pub fn ready(&self) -> Vec<u64> {
        self.wait(Some(Duration::ZERO))
    }

    /// The same after waiting for one. A signal ends the wait early.
    pub fn wait(&self, limit: Option<Duration>) -> Vec<u64> {
        let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
        let mut events = [MaybeUninit::uninit(); BATCH];
        match epoll::wait(&self.0, &mut events, limit.as_ref()) {
            Ok((events, _)) => events.iter().map(|event| event.data.u64()).collect(),
            Err(_) => Vec::new(),
        }
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
