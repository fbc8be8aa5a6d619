//! The service thread's dealings with other ranks: connecting on demand, passing requests along
//! the overlay, and monitoring hosts.
//!
//! Every `now` is a reading of the service thread's stopwatch.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::negotiations::{Negotiations, TcpRoute};
use super::shared::{Notice, Shared};
use crate::control::{self, Report};
use crate::settings::{self, Setting};
use crate::transport::tcp::{
    self, BusinessCard, ConnectEvent, ConnectionId, ConnectionManager, Health, Liveness,
    LocalAddresses, Overlay, OverlayMessage, OverlayRequest, OverlayTree, Purpose, socket,
};
use crate::transport::{Failure, Repair};

/// The higher rank waits this much longer, so that a broken pair is reported once.
const HIGHER_RANK_DELAY: Duration = Duration::from_secs(2);

pub struct WireUp {
    shared: Arc<Shared>,
    addresses: LocalAddresses,
    pub manager: ConnectionManager,
    pub overlay: Overlay,
    pub negotiations: Negotiations,
    tree: OverlayTree,
    /// Read beforehand, since the key-value store may be busy with a barrier when they are needed.
    neighbours: HashMap<usize, BusinessCard>,
    /// For each host, the address of our first connection to it, and why the others lost.
    known_good: HashMap<u32, (IpAddr, Vec<String>)>,
    /// The hosts for which a heartbeat connection exists or has been asked for.
    monitored: HashSet<u32>,
    /// By the leader at the other end. Only a node leader has any.
    heartbeats: HashMap<usize, TcpStream>,
    liveness: Liveness,
    has_warned_of_stall: bool,
    has_spread_doubt: bool,
    /// Set when the answer to the latest repair comes. The engine waits for each.
    is_repaired: Arc<AtomicBool>,
}

impl WireUp {
    pub fn new(
        shared: Arc<Shared>,
        addresses: LocalAddresses,
        manager: ConnectionManager,
        neighbours: HashMap<usize, BusinessCard>,
    ) -> io::Result<Self> {
        Ok(Self {
            negotiations: Negotiations::new(shared.clone())?,
            tree: OverlayTree::new(&shared.job.hosts),
            overlay: Overlay::new()?,
            shared,
            addresses,
            manager,
            neighbours,
            known_good: HashMap::new(),
            monitored: HashSet::new(),
            heartbeats: HashMap::new(),
            liveness: Liveness::default(),
            has_warned_of_stall: false,
            has_spread_doubt: false,
            is_repaired: Arc::default(),
        })
    }

    /// Joins rank 0 and the other node leaders, so that even a host that nobody sends to is missed.
    pub fn connect_leaders(&mut self, now: Duration) {
        for (peer, card) in self.neighbours.clone() {
            if self.shared.is_remote(peer) {
                self.monitored.insert(self.shared.job.hosts[peer]);
                for purpose in [Purpose::Overlay, Purpose::Heartbeat] {
                    self.connect(ConnectionId { peer, purpose }, &card, now);
                }
            }
        }
    }

    pub fn connect(&mut self, id: ConnectionId, card: &BusinessCard, now: Duration) {
        let job = &self.shared.job;
        let mut timeout = Duration::from_secs(settings::number(Setting::ConnectTimeout) as u64);
        if job.rank >= id.peer {
            timeout += HIGHER_RANK_DELAY;
        }
        let search = if self.shared.is_remote(id.peer) {
            let known_good = self.known_good.get(&job.hosts[id.peer]);
            self.addresses
                .search(card, known_good.map(|known| known.0), timeout, now)
        } else {
            tcp::search_loopback(card, timeout, now)
        };
        self.manager.connect(id, search);
    }

    pub fn run_overlay(&mut self, now: Duration) {
        for (peer, received) in self.overlay.run() {
            match received {
                Ok(message) => self.route(message, now),
                Err(cause) => self.shared.connection_failed(peer, &cause),
            }
        }
    }

    fn send(&mut self, to: usize, request: OverlayRequest, now: Duration) {
        let from = self.shared.job.rank;
        self.route(OverlayMessage { from, to, request }, now);
    }

    fn route(&mut self, message: OverlayMessage, now: Duration) {
        let (me, size) = (self.shared.job.rank, self.shared.job.size);
        if message.from >= size || message.to >= size {
            return;
        }
        if message.to == me {
            return self.deliver(message.from, message.request, now);
        }
        let peer = self.tree.next_hop(me, message.to);
        if let Some(card) = self.neighbours.get(&peer).cloned() {
            self.connect(
                ConnectionId {
                    peer,
                    purpose: Purpose::Overlay,
                },
                &card,
                now,
            );
        }
        self.overlay.send(peer, &message);
    }

    fn deliver(&mut self, peer: usize, request: OverlayRequest, now: Duration) {
        match request {
            OverlayRequest::Connect { purpose, card } => {
                if let Some(card) = BusinessCard::parse(&card) {
                    self.connect(ConnectionId { peer, purpose }, &card, now);
                    self.send(peer, OverlayRequest::Acknowledge { purpose }, now);
                }
            }
            OverlayRequest::Acknowledge { purpose } => {
                self.manager
                    .set_awaits_acknowledgement(ConnectionId { peer, purpose }, false);
            }
            OverlayRequest::MonitorHost { peer } if peer < self.shared.job.size => {
                self.monitor_host_of(peer, now);
            }
            OverlayRequest::MonitorHost { .. } => {}
            OverlayRequest::DoubtRdma => self.spread_doubt(now),
            OverlayRequest::Repair(repair) => {
                // SAFETY: a rank of this job has the addresses from keys that this one gave out, and
                // stays in its epoch until it has the answer.
                unsafe { repair.perform() };
                self.send(peer, OverlayRequest::Repaired, now);
            }
            OverlayRequest::Repaired => self.is_repaired.store(true, SeqCst),
        }
    }

    pub fn request_repair(
        &mut self,
        peer: usize,
        repair: Repair,
        is_done: Arc<AtomicBool>,
        now: Duration,
    ) {
        self.is_repaired = is_done;
        self.send(peer, OverlayRequest::Repair(repair), now);
    }

    pub fn run_negotiations(&mut self, now: Duration) {
        self.negotiations.run();
        if self.shared.devices.is_in_doubt.load(SeqCst) {
            self.spread_doubt(now);
        }
    }

    /// Tells the whole job that an RDMA probe has been lost, so that it waits for no other as long.
    fn spread_doubt(&mut self, now: Duration) {
        self.shared.devices.is_in_doubt.store(true, SeqCst);
        if !std::mem::replace(&mut self.has_spread_doubt, true) {
            for peer in Vec::from_iter(self.neighbours.keys().copied()) {
                self.send(peer, OverlayRequest::DoubtRdma, now);
            }
        }
    }

    fn request_connection(&mut self, id: ConnectionId, now: Duration) {
        let (purpose, card) = (id.purpose, self.addresses.card.to_text());
        self.manager.set_awaits_acknowledgement(id, true);
        self.send(id.peer, OverlayRequest::Connect { purpose, card }, now);
    }

    /// Sees to it that this host's leader has a heartbeat connection to the leader of `peer`.
    ///
    /// A rank that asks its leader also stays connected to it. So it ends when the leader does, even
    /// under a launcher that lets the other ranks run on.
    fn monitor_host_of(&mut self, peer: usize, now: Duration) {
        if !self.shared.is_remote(peer) || !self.monitored.insert(self.shared.job.hosts[peer]) {
            return;
        }
        let me = self.shared.job.rank;
        if self.tree.leader(me) == me {
            let (peer, purpose) = (self.tree.leader(peer), Purpose::Heartbeat);
            self.request_connection(ConnectionId { peer, purpose }, now);
        } else {
            self.send(
                self.tree.leader(me),
                OverlayRequest::MonitorHost { peer },
                now,
            );
        }
    }

    pub fn run_manager(&mut self, now: Duration) -> io::Result<()> {
        for event in self.manager.run(now)? {
            match event {
                ConnectEvent::Connected {
                    id,
                    socket,
                    is_initiator,
                    passed_over,
                } => {
                    self.connected(id, socket, is_initiator, passed_over, now)?;
                }
                ConnectEvent::NeedsReverse { id } => {
                    // Both ends of an overlay connection between hosts initiate it unasked.
                    if id.purpose != Purpose::Overlay && self.shared.is_remote(id.peer) {
                        self.request_connection(id, now);
                    }
                }
                ConnectEvent::Slow { id, tried } => self.report_slow(id, &tried),
                ConnectEvent::Unreachable {
                    id,
                    tried,
                    had_candidates,
                } => self.report_unreachable(id, tried, had_candidates),
            }
        }
        Ok(())
    }

    fn connected(
        &mut self,
        id: ConnectionId,
        socket: TcpStream,
        is_initiator: bool,
        mut passed_over: Vec<String>,
        now: Duration,
    ) -> io::Result<()> {
        let host = self.shared.job.hosts[id.peer];
        if is_initiator && let Ok(address) = socket.peer_addr() {
            let first = self
                .known_good
                .entry(host)
                .or_insert((address.ip(), passed_over));
            passed_over = first.1.clone();
        }
        match id.purpose {
            Purpose::Data => {
                self.monitor_host_of(id.peer, now);
                let address = self.addresses.describe(&socket, is_initiator);
                let interface = self.addresses.interface_of(&socket);
                let interface = interface.filter(|_| settings::is_on(Setting::Explain));
                let megabits = interface.map_or(0, |it| it.megabits());
                self.negotiations.start(
                    id.peer,
                    socket,
                    TcpRoute {
                        address,
                        megabits,
                        passed_over,
                    },
                )
            }
            Purpose::Overlay => self.overlay.attach(id.peer, socket),
            Purpose::Heartbeat => {
                self.monitored.insert(host);
                self.heartbeats.insert(id.peer, socket);
                Ok(())
            }
        }
    }

    /// Whether messages may be waiting for this connection. The others serve only to monitor hosts,
    /// or join two ranks of one host, whose failure the launcher sees.
    fn is_needed(&self, id: ConnectionId) -> bool {
        match id.purpose {
            Purpose::Data => true,
            Purpose::Overlay => self.shared.is_remote(id.peer),
            Purpose::Heartbeat => false,
        }
    }

    fn report_slow(&self, id: ConnectionId, tried: &[String]) {
        if self.is_needed(id) {
            let text = format!(
                "still waiting for {} to answer; is it stopped, perhaps in a debugger?\n  {}",
                self.shared.name_of(id.peer),
                tried.join("\n  ")
            );
            control::report(Report::Notice { text });
        }
    }

    fn report_unreachable(&self, id: ConnectionId, mut tried: Vec<String>, had_candidates: bool) {
        // The peer may simply have left the job before us.
        if !self.is_needed(id) && self.shared.closing.load(SeqCst) {
            return;
        }
        if tried.is_empty() {
            tried.push("that host has no address but loopback".into());
        }
        let hint = if had_candidates {
            "if a firewall is in the way, open a range of ports and pass it as --ports; \
             --interface picks another network"
        } else if self.shared.job.is_in_other_network_namespace(id.peer) {
            "the two ranks are on one machine but in separate network namespaces; \
             give their containers the host's network, as with podman --network=host"
        } else {
            "each host needs an address of its own; `ip address` lists them, \
             and --interface picks a network"
        };
        let message = format!(
            "cannot connect to {}, in either direction\n  {}\n  hint: {hint}",
            self.shared.name_of(id.peer),
            tried.join("\n  ")
        );
        self.shared.fail(Failure::of_peer(id.peer, message));
    }

    /// Fails if a peer or a host is lost, and tells the engine of what its devices have to say.
    pub fn check_liveness(&mut self, now: Duration) {
        let shared = &*self.shared;
        for port in shared.devices.newly_failed_ports() {
            shared.notify(Notice::PortFailed(port));
        }
        if shared.devices.have_news() {
            shared.notify(Notice::Completions);
        }
        self.heartbeats.retain(|&peer, heartbeat| {
            let outcome = socket::read(heartbeat, &mut [], &mut [0]);
            outcome
                .inspect_err(|cause| shared.connection_failed(peer, cause))
                .is_ok()
        });

        let heartbeats = self.heartbeats.iter();
        let heartbeats = heartbeats.map(|(&peer, socket)| (peer, Purpose::Heartbeat, socket));
        let overlay = self
            .overlay
            .sockets()
            .map(|(peer, socket)| (peer, Purpose::Overlay, socket));
        let data = shared
            .sockets()
            .map(|(peer, socket)| (peer, Purpose::Data, socket));
        let all = heartbeats.chain(overlay).chain(data);
        for (peer, purpose, socket) in all.filter(|&(peer, ..)| shared.is_remote(peer)) {
            let stall = |silence: Duration| {
                format!(
                    "{} has acknowledged nothing on one connection for {} s",
                    shared.name_of(peer),
                    silence.as_secs()
                )
            };
            match self.liveness.judge(
                ConnectionId { peer, purpose },
                socket::activity(socket),
                now,
            ) {
                Health::Alive => {}
                Health::HostLost => shared.lose(peer, &ErrorKind::TimedOut.into()),
                Health::ConnectionLost(silence) => {
                    shared.fail(Failure::of_peer(peer, stall(silence)))
                }
                Health::Stalled(silence) => {
                    if !std::mem::replace(&mut self.has_warned_of_stall, true) {
                        let text = stall(silence) + "; still trying";
                        control::report(Report::Notice { text });
                    }
                }
            }
        }
    }
}
