//! The endpoint for one peer: its connection and unwritten bytes, shared by the program's thread
//! and the service thread.
//!
//! Bytes in the backlog are ours, so either thread may write them to a socket. That is why a
//! completed send arrives while its sender sleeps. The program's own buffers are touched only by its thread.

use std::io::{self, IoSlice};
use std::net::TcpStream;
use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};

use super::wire::{self, HEADER_LEN};
use crate::datatype::Buffer;
use crate::transport::Header;
use crate::transport::tcp::socket;
use crate::transport::verbs::{LinkId, Links};

/// A frame up to this long is copied, so that its send completes even before there is a connection.
pub const COPY_LIMIT: usize = HEADER_LEN + (8 << 10);
/// A send waits while this much is unwritten. It bounds what a slow peer costs us.
const BACKLOG_LIMIT: usize = 256 << 10;
/// A non-contiguous payload is packed in pieces of this size, which stay in the cache.
const PACK_PIECE: usize = 64 << 10;

#[derive(Default)]
pub struct Endpoint {
    pub socket: OnceLock<TcpStream>,
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    bytes: Vec<u8>,
    /// The service thread knows of these bytes.
    reported: bool,
    /// They go to the socket, and not to an RDMA link or nowhere yet.
    is_for_socket: bool,
}

enum Sink<'a> {
    Socket(&'a TcpStream),
    Link(&'a mut Links, LinkId),
}

impl Sink<'_> {
    /// Gives the number of bytes taken, which is 0 while the connection is full.
    #[inline]
    fn write(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        match self {
            Self::Socket(socket) => socket::write(socket, parts),
            Self::Link(links, link) => Ok(links.write(*link, parts)),
        }
    }
}

/// The right to write to an endpoint.
pub struct Writer<'a> {
    sink: Option<Sink<'a>>,
    backlog: MutexGuard<'a, Backlog>,
}

impl Endpoint {
    pub fn writer(&self) -> Writer<'_> {
        let backlog = self.backlog.lock();
        Writer {
            sink: (self.socket.get().filter(|_| backlog.is_for_socket)).map(Sink::Socket),
            backlog,
        }
    }

    /// A writer for the engine, which has the peer's RDMA `link`, if there is one.
    #[inline]
    pub fn writer_to<'a>(&'a self, links: &'a mut Links, link: Option<LinkId>) -> Writer<'a> {
        let mut writer = self.writer();
        writer.sink = link.map(|link| Sink::Link(links, link)).or(writer.sink);
        writer
    }

    /// From now on the socket carries the stream, starting with `first`.
    pub fn use_socket(&self, first: &[u8]) -> Writer<'_> {
        let mut backlog = self.backlog.lock();
        backlog.bytes.splice(..0, first.iter().copied());
        backlog.is_for_socket = true;
        drop(backlog);
        self.writer()
    }
}

impl Writer<'_> {
    pub fn unwritten(&self) -> usize {
        self.backlog.bytes.len()
    }

    /// Whether there are bytes that the service thread must now be told of.
    pub fn needs_reporting(&mut self) -> bool {
        self.unwritten() > 0
            && self.backlog.is_for_socket
            && !std::mem::replace(&mut self.backlog.reported, true)
    }

    /// Whether the service thread can forget this endpoint until it is told again.
    pub fn is_settled(&mut self) -> bool {
        self.backlog.reported = self.unwritten() > 0;
        !self.backlog.reported
    }

    /// Copies a whole short frame to the backlog.
    #[inline]
    pub fn hold(&mut self, header: &Header, payload: &Buffer) {
        self.backlog.bytes.extend_from_slice(&wire::encode(header));
        self.append(payload);
    }

    #[inline]
    fn append(&mut self, payload: &Buffer) {
        let bytes = &mut self.backlog.bytes;
        bytes.reserve(payload.len());
        // SAFETY: the room was just reserved, and is filled before it counts.
        unsafe {
            payload.read_raw(0, bytes.as_mut_ptr().add(bytes.len()), payload.len());
            bytes.set_len(bytes.len() + payload.len());
        }
    }

    /// Writes what the connection will take of the backlog.
    #[inline]
    pub fn flush(&mut self) -> io::Result<()> {
        if self.unwritten() > 0
            && let Some(sink) = &mut self.sink
        {
            let count = sink.write(&[IoSlice::new(&self.backlog.bytes)])?;
            self.backlog.bytes.drain(..count);
        }
        Ok(())
    }

    /// Writes or copies as much of a frame as fits, starting at byte `done`, and returns how far it
    /// got. The last bytes taken may stay in the backlog until a flush.
    pub fn push(
        &mut self,
        header: &Header,
        payload: &Buffer,
        mut done: usize,
    ) -> io::Result<usize> {
        let encoded = wire::encode(header);
        let total = HEADER_LEN + payload.len();
        while done < total {
            let head = &encoded[done.min(HEADER_LEN)..];
            let offset = done.saturating_sub(HEADER_LEN);
            let rest = payload.slice(offset, payload.len() - offset);
            let short = total - done <= COPY_LIMIT;
            if !short && rest.as_contiguous().is_some() {
                let taken = self.write_through(head, &rest)?;
                done += taken;
                if taken == 0 || total - done > COPY_LIMIT {
                    break;
                }
                continue;
            }
            let limit = if short { BACKLOG_LIMIT } else { PACK_PIECE };
            if self.unwritten() >= limit {
                self.flush()?;
                if self.unwritten() >= limit {
                    break;
                }
            }
            let piece = rest.slice(0, rest.len().min(PACK_PIECE));
            self.backlog.bytes.extend_from_slice(head);
            self.append(&piece);
            done += head.len() + piece.len();
        }
        Ok(done)
    }

    /// Writes the backlog and then a frame, with no copy. Returns how much of the frame was written.
    fn write_through(&mut self, head: &[u8], payload: &Buffer) -> io::Result<usize> {
        let Some(sink) = &mut self.sink else {
            return Ok(0);
        };
        let earlier = &mut self.backlog.bytes;
        let start = payload.as_contiguous().expect("the payload has no gaps");
        // SAFETY: a send's buffer is valid, and stays as it is until the send completes.
        let payload = unsafe { std::slice::from_raw_parts(start, payload.len()) };
        let count = sink.write(&[earlier, head, payload].map(IoSlice::new))?;
        let of_earlier = count.min(earlier.len());
        earlier.drain(..of_earlier);
        Ok(count - of_earlier)
    }
}
