//! What becomes of a peer's stream when a rail dies. With the last one, it moves to the socket.
//!
//! Until then the socket carries only words of 8 bytes: [`CALL`]s, and in the end the offset in the
//! stream from which its sender goes on. That is the first byte that the receiver's device has not
//! acknowledged. The receiver may have had some more, and skips those.

use std::io::{self, ErrorKind, IoSlice};
use std::sync::atomic::Ordering::SeqCst;

use super::StreamNetwork;
use crate::control::{self, Report};
use crate::transport::tcp::socket;
use crate::transport::verbs::LinkId;
use crate::transport::{Failure, ReceiveHandler};

/// Says only that its sender is waiting. It wakes the service thread, which has the engine poll.
const CALL: u64 = u64::MAX;
/// With no more bytes of calls in it, a socket is never full, which could cut a word.
const MOST_UNACKNOWLEDGED: usize = 512;

/// What has been read of a socket that does not carry the stream yet.
pub struct Preamble {
    link: LinkId,
    word: [u8; 8],
    filled: usize,
    /// The bytes still to skip, once the offset has come.
    repeated: Option<u64>,
}

impl Preamble {
    pub fn new(link: LinkId) -> Self {
        Self {
            link,
            word: [0; 8],
            filled: 0,
            repeated: None,
        }
    }
}

impl StreamNetwork {
    pub(super) fn call_on(&self, peer: usize) {
        if let Some(socket) = self.shared.endpoints[peer].socket.get()
            && self.peers[peer].link.is_some()
            && socket::unacknowledged(socket) < MOST_UNACKNOWLEDGED
        {
            // A broken socket shows when it is read.
            let _ = socket::write(socket, &[IoSlice::new(&CALL.to_le_bytes())]);
        }
    }

    /// A rail to `peer` has died, for `reason` unless the peer noticed first.
    pub(super) fn fail_over(
        &mut self,
        peer: usize,
        reason: Option<String>,
        successor: Option<String>,
    ) {
        let shared = self.shared.clone();
        let socket = shared.endpoints[peer]
            .socket
            .get()
            .expect("a link comes with a socket");
        // A device cannot tell a peer that has left from a path that is cut, but the socket can.
        if socket.peek(&mut [0]).is_ok_and(|count| count == 0) {
            return shared.connection_failed(peer, &ErrorKind::UnexpectedEof.into());
        }
        let loss = match &reason {
            Some(reason) => format!("lost RDMA contact with rank {peer}, from {reason}"),
            None => format!("{} has lost RDMA contact", shared.name_of(peer)),
        };
        if !shared.closing.load(SeqCst) {
            if successor.is_none() && !shared.allows_tcp {
                let hint = "`rdma link` shows the state of each port; \
                            with tcp in SHIMPI_TRANSPORTS, the job would have gone on";
                return shared.fail(Failure::of_peer(peer, format!("{loss}\n  hint: {hint}")));
            }
            if reason.is_some() && !std::mem::replace(&mut self.has_told_of_failover, true) {
                let way = successor
                    .as_ref()
                    .map_or("over TCP".into(), |it| format!("from {it}"));
                let text = format!("{loss}; going on {way}");
                control::report(Report::Failover { text });
            }
        }
        if let Some(link) = self.peers[peer].link.take_if(|_| successor.is_none()) {
            let (offset, bytes) = self.links.take_unacknowledged(link);
            shared.use_socket(peer, &[&offset.to_le_bytes(), &bytes[..]].concat());
            shared.idle_sockets.remove(socket);
            self.poll_socket(peer);
        }
    }

    pub(super) fn report_lost_data(&self, peer: usize) {
        let message = format!(
            "an RDMA device failed, and lost data from {} that it had acknowledged",
            self.shared.name_of(peer)
        );
        self.shared.fail(Failure::of_peer(peer, message));
    }

    /// Reads up to the start of the stream. Returns whether there was anything.
    pub(super) fn read_preamble(
        &mut self,
        from: usize,
        handler: &mut dyn ReceiveHandler,
    ) -> io::Result<bool> {
        let (shared, mut moved) = (self.shared.clone(), false);
        while let Some(socket) = shared.endpoints[from].socket.get()
            && let Some(preamble) = &mut self.peers[from].preamble
        {
            let room = match preamble.repeated {
                None => &mut preamble.word[preamble.filled..],
                Some(bytes) => {
                    let len = self.staging.len().min(bytes as usize);
                    &mut self.staging[..len]
                }
            };
            let count = socket::read(socket, &mut [], room)?;
            if count == 0 {
                break;
            }
            moved = true;
            match &mut preamble.repeated {
                Some(bytes) => *bytes -= count as u64,
                None => {
                    preamble.filled = (preamble.filled + count) % preamble.word.len();
                    let offset = u64::from_le_bytes(preamble.word);
                    if preamble.filled == 0 && offset != CALL {
                        preamble.repeated = self.links.close(preamble.link).checked_sub(offset);
                        if preamble.repeated.is_none() {
                            self.report_lost_data(from);
                            break;
                        }
                        self.poll_links(handler);
                    }
                }
            }
            (self.peers[from].preamble).take_if(|preamble| preamble.repeated == Some(0));
        }
        Ok(moved)
    }
}
