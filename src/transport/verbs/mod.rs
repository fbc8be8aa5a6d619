//! InfiniBand and RoCE, through `libibverbs`.
//!
//! Two ranks that are connected by TCP [negotiate] a reliable connection (RC) for each pair of ports
//! that a probe gets through. The service thread does that, with the [`Devices`]. The engine then
//! adopts the connections as the rails of one of its [`Links`], which carry the data.
//!
//! Providers differ in every limit. So nothing is sized by what was asked for, only by what the
//! device reports ([`limits`]), what a call writes back, and what the peer can take.
//! Errors in this module are sentences for a person.

mod cache;
mod connection;
mod credits;
mod device;
mod ffi;
mod immediate;
mod limits;
mod links;
mod memory;
mod negotiation;
mod object;
mod ports;
mod queue_pair;
mod shared_queues;
mod site;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use shimpi_os::infiniband::{self, SYSFS};

pub use connection::Connection;
pub use links::{LinkId, Links, Outcome};
pub use negotiation::{Negotiated, negotiate};

use crate::sys::stdio::reserve_stdio;
use crate::sys::unmapping::Monitor;
use ports::{LocalPorts, Port};
use shared_queues::SharedQueues;
use site::Site;

/// A port that is down at this many checks in a row has failed, and is not just retraining.
const CHECKS_BEFORE_FAILURE: u32 = 3;

/// This rank's RDMA devices. Each is opened when it is first needed.
pub struct Devices {
    /// None if the user has ruled RDMA out.
    ports: Option<LocalPorts>,
    site: Site,
    /// By the device's name.
    opened: Mutex<HashMap<String, Result<Arc<SharedQueues>, String>>>,
    /// Why each path failed its probe, so that later peers on the same host need not wait for it.
    failed_paths: Mutex<HashMap<String, String>>,
    /// A probe has been lost somewhere in the job, so later ones are not waited for as long.
    pub is_in_doubt: AtomicBool,
    /// For each port, the checks in a row that found it down.
    checks_down: Mutex<HashMap<PortId, u32>>,
}

/// The [index](SharedQueues::index) of a device, and the number of a port on it.
pub type PortId = (usize, u32);

impl Devices {
    /// `local_rank` counts among the ranks of this host.
    pub fn find(allowed: bool, local_rank: usize) -> Result<Self, String> {
        let _stdio = reserve_stdio();
        let entries = infiniband::ports(Path::new(SYSFS));
        let site = Site::read(&entries)?;
        let read = || {
            let mut ports = LocalPorts::read(&entries, &site, local_rank);
            if infiniband::has_slingshot() {
                ports.miss("the network is Slingshot, which has no verbs".into());
            }
            ports
        };
        Ok(Self {
            ports: allowed.then(read),
            site,
            opened: Mutex::default(),
            failed_paths: Mutex::default(),
            is_in_doubt: AtomicBool::new(false),
            checks_down: Mutex::default(),
        })
    }

    fn active(&self) -> &[Port] {
        self.ports.as_ref().map_or(&[], |ports| &ports.active)
    }

    pub fn has_active_port(&self) -> bool {
        !self.active().is_empty()
    }

    /// Why the other ports are of no use, or that there are none.
    pub fn passed_over(&self) -> Vec<String> {
        match &self.ports {
            None => vec!["SHIMPI_TRANSPORTS leaves it out".into()],
            Some(ports) if ports.active.is_empty() && ports.passed_over.is_empty() => {
                vec!["there is no RDMA device".into()]
            }
            Some(ports) => ports.passed_over.clone(),
        }
    }

    /// The devices that are open, each with one of its ports.
    fn in_use(&self) -> Vec<(&Port, Arc<SharedQueues>)> {
        let opened = self.opened.lock();
        let open = |port: &Port| opened.get(&port.device)?.clone().ok();
        let ports = self.active().iter();
        ports.filter_map(|port| Some((port, open(port)?))).collect()
    }

    /// Whether there are completions that the engine has yet to see, or freed pages for it to unpin.
    pub fn have_news(&self) -> bool {
        Monitor::is_waiting_to_be_heard()
            || self.in_use().iter().any(|(_, queues)| queues.has_news())
    }

    /// The ports that have now been down for long enough. Call it every few seconds.
    pub fn newly_failed_ports(&self) -> Vec<PortId> {
        let mut checks_down = self.checks_down.lock();
        let has_failed = |(port, queues): (&Port, Arc<SharedQueues>)| {
            let id = (queues.index, port.number);
            let checks = checks_down.entry(id).or_default();
            let is_active = queues.device.active_port(port.number).is_ok();
            *checks = if is_active { 0 } else { *checks + 1 };
            (*checks == CHECKS_BEFORE_FAILURE).then_some(id)
        };
        self.in_use().into_iter().filter_map(has_failed).collect()
    }

    fn open(&self, port: &Port) -> Result<Arc<SharedQueues>, String> {
        let mut opened = self.opened.lock();
        let send = (opened.values().flatten().next()).map(|it| it.send.buffers.clone());
        let open = || {
            limits::raise_memlock();
            let receives = limits::receives_for(limits::lockable_bytes(), self.active().len());
            SharedQueues::open((&port.device, port.device_index.into()), receives, send)
        };
        (opened.entry(port.device.clone()).or_insert_with(open)).clone()
    }
}
