//! The overlay: a tree of connections on which the service threads of a job reach each other.
//!
//! Each host's first rank is its node leader. A leader is connected to rank 0 from the start, by
//! whichever direction works, and any other rank to its leader on first use. So a rank that cannot
//! connect to a peer can still ask that peer to connect to it.

use std::collections::HashMap;
use std::io::{self, ErrorKind, IoSlice, Read};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::event::epoll::EventFlags;

use serde::{Deserialize, Serialize};

use super::handshake::Purpose;
use crate::sys::poller::Poller;
use crate::transport::Repair;
use shimpi_proto::codec;

/// A bound on what a neighbour can make us buffer. The longest message holds the lock state of a
/// window, with 4 bytes for each rank.
const MAX_MESSAGE: usize = 16 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct OverlayMessage {
    pub from: usize,
    pub to: usize,
    pub request: OverlayRequest,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum OverlayRequest {
    /// Connect to the sender, whose business card this is.
    Connect {
        purpose: Purpose,
        card: String,
    },
    /// The sender has acted on `Connect`, so its process is running.
    Acknowledge {
        purpose: Purpose,
    },
    /// To the sender's node leader: keep a heartbeat connection to the host of `peer`.
    MonitorHost {
        peer: usize,
    },
    /// To every rank, from neighbour to neighbour: an RDMA probe has been lost.
    DoubtRdma,
    Repair(Repair),
    /// The sender has carried out the `Repair`.
    Repaired,
}

/// The shape of the tree.
pub struct OverlayTree {
    /// The host of each rank.
    hosts: Arc<[u32]>,
    /// The leader of each host.
    leaders: Vec<u32>,
}

impl OverlayTree {
    pub fn new(hosts: &Arc<[u32]>) -> Self {
        let mut leaders = vec![0; hosts.iter().max().map_or(0, |&last| last as usize + 1)];
        for (rank, &host) in hosts.iter().enumerate().rev() {
            leaders[host as usize] = rank as u32;
        }
        let hosts = hosts.clone();
        Self { hosts, leaders }
    }

    pub fn leader(&self, rank: usize) -> usize {
        self.leaders[self.hosts[rank] as usize] as usize
    }

    fn parent(&self, rank: usize) -> usize {
        Some(self.leader(rank))
            .filter(|&it| it != rank)
            .unwrap_or(0)
    }

    pub fn neighbours(&self, rank: usize) -> impl Iterator<Item = usize> {
        let joined = move |&other: &usize| {
            other != rank && (self.parent(other) == rank || self.parent(rank) == other)
        };
        (0..self.hosts.len()).filter(joined)
    }

    pub fn next_hop(&self, from: usize, target: usize) -> usize {
        let descent = [target, self.parent(target)]
            .into_iter()
            .find(|&rank| rank != from && self.parent(rank) == from);
        descent.unwrap_or(self.parent(from))
    }
}

#[derive(Default)]
struct Neighbour {
    socket: Option<TcpStream>,
    inbound: Vec<u8>,
    outbound: Vec<u8>,
}

pub struct Overlay {
    poller: Poller,
    neighbours: HashMap<usize, Neighbour>,
}

impl Overlay {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poller: Poller::new()?,
            neighbours: HashMap::new(),
        })
    }

    pub fn attach(&mut self, peer: usize, socket: TcpStream) -> io::Result<()> {
        self.poller.add(
            &socket,
            peer as u64,
            EventFlags::IN | EventFlags::OUT | EventFlags::ET,
        )?;
        self.neighbours.entry(peer).or_default().socket = Some(socket);
        Ok(())
    }

    /// The message waits if the neighbour is not connected yet.
    pub fn send(&mut self, peer: usize, message: &OverlayMessage) {
        let neighbour = self.neighbours.entry(peer).or_default();
        neighbour.outbound.extend(codec::frame(message));
        neighbour.flush();
    }

    /// The messages that have arrived and the connections that have broken, each with its peer.
    pub fn run(&mut self) -> Vec<(usize, io::Result<OverlayMessage>)> {
        let mut received = Vec::new();
        for peer in self.poller.ready().into_iter().map(|token| token as usize) {
            let Some(neighbour) = self.neighbours.get_mut(&peer) else {
                continue;
            };
            neighbour.flush();
            while let Some(item) = neighbour.receive().transpose() {
                if let Some(socket) = neighbour.socket.take_if(|_| item.is_err()) {
                    self.poller.remove(socket);
                }
                received.push((peer, item));
            }
        }
        received
    }

    pub fn sockets(&self) -> impl Iterator<Item = (usize, &TcpStream)> {
        self.neighbours
            .iter()
            .filter_map(|(&peer, neighbour)| Some((peer, neighbour.socket.as_ref()?)))
    }
}

impl AsFd for Overlay {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}

impl Neighbour {
    /// Leaves errors for the next read to find.
    fn flush(&mut self) {
        if let Some(socket) = &self.socket
            && !self.outbound.is_empty()
            && let Ok(count) = super::socket::write(socket, &[IoSlice::new(&self.outbound)])
        {
            self.outbound.drain(..count);
        }
    }

    fn receive(&mut self) -> io::Result<Option<OverlayMessage>> {
        let Some(socket) = &mut self.socket else {
            return Ok(None);
        };
        let mut chunk = [0; 4096];
        while self.inbound.len() < MAX_MESSAGE {
            let mut rest = &self.inbound[..];
            if let Some(message) = codec::unframe(&mut rest)? {
                self.inbound = rest.to_vec();
                return Ok(Some(message));
            }
            match socket.read(&mut chunk) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.inbound.extend(&chunk[..count]),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(cause) => return Err(cause),
            }
        }
        Err(ErrorKind::InvalidData.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_gets_anywhere_in_four_hops_between_neighbours() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..100 {
            let hosts: Arc<[_]> = (0..12).map(|_| random.u32(..5)).collect();
            let tree = OverlayTree::new(&hosts);
            let (mut at, target) = (random.usize(..12), random.usize(..12));
            for _ in 0..4 {
                if at != target {
                    let next = tree.next_hop(at, target);
                    assert!(tree.neighbours(at).any(|neighbour| neighbour == next));
                    at = next;
                }
            }
            assert_eq!(at, target);
        }
    }

    #[test]
    fn fuzz_a_message_is_refused_or_survives_a_round_trip() {
        let (purpose, card) = (Purpose::Heartbeat, "127.0.0.1:1,10.0.0.2:1".into());
        let requests = [
            OverlayRequest::Connect { purpose, card },
            OverlayRequest::Acknowledge { purpose },
            OverlayRequest::MonitorHost { peer: 300 },
        ];
        let samples = requests.map(|request| {
            codec::frame(&OverlayMessage {
                from: 1,
                to: 200,
                request,
            })
        });
        shimpi_proto::fuzz::bytes(&samples, |input| {
            if let Ok(Some(message)) = codec::unframe::<OverlayMessage>(&mut &input[..]) {
                let frame = codec::frame(&message);
                assert!(frame.len() <= input.len());
                assert_eq!(codec::unframe(&mut &frame[..]).unwrap(), Some(message));
            }
        });
    }
}
