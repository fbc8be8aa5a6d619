//! Waking a rank that sleeps.
//!
//! The sleeper sets its flag and then looks for work. A waker publishes work and then looks at the
//! flag. With a fence in the middle of each, at least one sees the other. A fence on every send
//! would halve the message rate, so where the kernel allows it the sleeper pays for both sides.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{compiler_fence, fence};

use rustix::thread::{MembarrierCommand, membarrier};

/// A pair of fences, one cheap and one costly, that together order like two full fences.
#[derive(Clone, Copy)]
pub struct Fences {
    kernel_helps: bool,
}

impl Fences {
    pub fn new() -> Self {
        Self {
            kernel_helps: membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok(),
        }
    }

    #[inline]
    pub fn light(self) {
        if self.kernel_helps {
            compiler_fence(SeqCst)
        } else {
            fence(SeqCst)
        }
    }

    /// Runs a fence in every running rank of the host.
    pub fn heavy(self) {
        fence(SeqCst);
        if self.kernel_helps {
            membarrier(MembarrierCommand::GlobalExpedited).ok();
        }
    }
}

/// A datagram socket per rank, so that one descriptor serves to wake any number of peers.
pub struct Doorbell {
    socket: UnixDatagram,
    host_name: String,
}

impl Doorbell {
    pub fn new(host_name: &str, rank: usize) -> io::Result<Self> {
        let socket = UnixDatagram::bind_addr(&address(host_name, rank)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            host_name: host_name.to_owned(),
        })
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }

    /// A failure needs no report: the peer has ended, or its bell is ringing already.
    #[cold]
    pub fn ring(&self, rank: usize) {
        let Ok(address) = address(&self.host_name, rank) else {
            return;
        };
        let rung = self.socket.send_to_addr(&[0], &address);
        // A socket can have only a few hundred datagrams unread; a new one has none.
        if rung.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            && let Ok(socket) = UnixDatagram::unbound()
            && socket.set_nonblocking(true).is_ok()
        {
            socket.send_to_addr(&[0], &address).ok();
        }
    }

    pub fn silence(&self) {
        while self.socket.recv(&mut [0]).is_ok() {}
    }
}

fn address(host_name: &str, rank: usize) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("{host_name}/{rank}"))
}
