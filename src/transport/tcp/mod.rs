//! Making authenticated TCP connections to peers, and noticing when a host is lost.
//!
//! Ranks publish addresses, never names. A rank tries a peer's addresses in parallel, and keeps the
//! connection on which the right rank of the right job answers. `stream` puts frames on it.

mod addresses;
mod connector;
mod handshake;
mod happy_eyeballs;
mod liveness;
mod manager;
mod overlay;
mod pending;
pub mod socket;

use std::cmp::Reverse;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::ops::RangeInclusive;
use std::time::Duration;

pub use addresses::BusinessCard;
pub use connector::{Connections, Connector, Silence};
pub use handshake::{ConnectionId, Purpose};
pub use liveness::{Health, Liveness};
pub use manager::{ConnectEvent, ConnectionManager};
pub use overlay::{Overlay, OverlayMessage, OverlayRequest, OverlayTree};

use crate::error::Result;
use crate::pmi::Job;
use crate::settings::{self, Setting};
use crate::sys::stdio::reserve_stdio;
use handshake::Identity;
use happy_eyeballs::HappyEyeballs;
use shimpi_os::interfaces::{Interface, interfaces};

/// This rank's addresses, and its host's interfaces.
pub struct LocalAddresses {
    pub card: BusinessCard,
    interfaces: Vec<Interface>,
}

/// Starts listening: on loopback alone if the job has one host.
pub fn listen(job: &Job) -> Result<(LocalAddresses, ConnectionManager)> {
    let me = Identity {
        rank: job.rank,
        size: job.size,
        secret: job.secret,
    };
    listen_as(me, job.host_names.len() > 1)
}

fn listen_as(me: Identity, spans_hosts: bool) -> Result<(LocalAddresses, ConnectionManager)> {
    let _stdio = reserve_stdio();
    let [wanted, port_setting] = [Setting::Interface, Setting::Ports].map(settings::text);
    let ports = addresses::ports(port_setting.as_deref())?;
    let failed = |cause: io::Error| {
        let within = port_setting
            .as_ref()
            .map_or(String::new(), |ports| format!(" on --ports {ports}"));
        error!(
            Other,
            "cannot listen for other ranks{within}: {}",
            socket::describe(&cause)
        )
    };

    let interfaces = if spans_hosts {
        interfaces().map_err(failed)?
    } else {
        Vec::new()
    };
    let mut offered = addresses::offered(&interfaces, wanted.as_deref().filter(|_| spans_hosts))?;
    offered.sort_by_cached_key(|interface| {
        (
            Reverse(megabits(&interface.name)),
            interface.address.is_ipv6(),
        )
    });
    let offered: Vec<_> = offered.iter().map(|interface| interface.address).collect();

    let listening = if spans_hosts && wanted.is_none() {
        listen_everywhere(&offered, &ports)
    } else {
        listen_only(&offered, &ports)
    };
    let (card, listeners) = listening.map_err(failed)?;
    Ok((
        LocalAddresses { card, interfaces },
        ConnectionManager::new(me, listeners).map_err(failed)?,
    ))
}

fn listen_everywhere(
    offered: &[IpAddr],
    ports: &RangeInclusive<u16>,
) -> io::Result<(BusinessCard, Vec<TcpListener>)> {
    // An IPv6 socket takes both families, but not every kernel has IPv6.
    let on = |address: IpAddr| socket::listen(address, ports);
    let listener =
        on(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| on(Ipv4Addr::UNSPECIFIED.into()))?;
    let port = listener.local_addr()?.port();
    let public = offered
        .iter()
        .map(|&address| SocketAddr::new(address, port))
        .collect();
    Ok((
        BusinessCard {
            loopback: (Ipv4Addr::LOCALHOST, port).into(),
            public,
        },
        vec![listener],
    ))
}

fn listen_only(
    offered: &[IpAddr],
    ports: &RangeInclusive<u16>,
) -> io::Result<(BusinessCard, Vec<TcpListener>)> {
    let addresses = std::iter::once(Ipv4Addr::LOCALHOST.into()).chain(offered.iter().copied());
    let listeners: Vec<_> = addresses
        .map(|address| socket::listen(address, ports))
        .collect::<io::Result<_>>()?;
    let mut public: Vec<_> = listeners
        .iter()
        .map(TcpListener::local_addr)
        .collect::<io::Result<_>>()?;
    Ok((
        BusinessCard {
            loopback: public.remove(0),
            public,
        },
        listeners,
    ))
}

/// An interface's speed, or 0 if it has none.
fn megabits(name: &str) -> u32 {
    let speed = std::fs::read_to_string(format!("/sys/class/net/{name}/speed"));
    speed
        .ok()
        .and_then(|speed| speed.trim().parse().ok())
        .unwrap_or(0)
}

/// The search for a rank of this host. `now` is a reading of the service thread's stopwatch.
pub fn search_loopback(card: &BusinessCard, timeout: Duration, now: Duration) -> HappyEyeballs {
    HappyEyeballs::new(&[card.loopback], &[], timeout, now)
}

impl LocalAddresses {
    /// The search for a rank of another host, for which `known_good` has already worked.
    pub fn search(
        &self,
        card: &BusinessCard,
        known_good: Option<IpAddr>,
        timeout: Duration,
        now: Duration,
    ) -> HappyEyeballs {
        let (to_try, ours) = addresses::candidates(&card.public, &self.interfaces, known_good);
        HappyEyeballs::new(&to_try, &ours, timeout, now)
    }

    pub fn interface_of(&self, socket: &TcpStream) -> Option<&Interface> {
        let ours = socket.local_addr().ok()?.ip().to_canonical();
        self.interfaces.iter().find(|it| it.address == ours)
    }

    /// A connection in words, such as `10.0.0.2:4000 through eth0`. The port is the listener's.
    pub fn describe(&self, socket: &TcpStream, is_initiator: bool) -> String {
        let (Ok(theirs), Ok(ours)) = (socket.peer_addr(), socket.local_addr()) else {
            return String::new();
        };
        let [theirs, ours] =
            [theirs, ours].map(|end| SocketAddr::new(end.ip().to_canonical(), end.port()));
        let through = self
            .interface_of(socket)
            .map_or(String::new(), |interface| {
                format!(" through {}", interface.name)
            });
        if is_initiator {
            format!("{theirs}{through}")
        } else {
            format!("{}, which connected to {ours}{through}", theirs.ip())
        }
    }
}
