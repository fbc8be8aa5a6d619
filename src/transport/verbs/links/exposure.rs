//! Opening a window's memory to the job's other ranks.

use std::rc::Rc;

use super::super::{Devices, ffi};
use super::Links;
use crate::datatype::Buffer;
use crate::transport::{Exposed, Exposure, RemoteKey};

impl Links {
    /// Does [`Rdma::expose`](crate::transport::Rdma::expose).
    pub fn expose(&mut self, devices: &Devices, memory: &Buffer, to: Exposure) -> Option<Exposed> {
        let base = memory.as_contiguous().filter(|_| !memory.is_empty())?;
        let (start, len) = (base.expose_provenance(), memory.len());
        let (mut key, mut regions) = (RemoteKey::new(start, len), Vec::new());
        let favourite = devices.active().iter().min_by_key(|port| port.preference)?;
        let ports = devices.active().iter().filter(|port| match to {
            Exposure::Data => port.megabits == favourite.megabits,
            Exposure::Atomics => *port == favourite,
        });
        for queues in ports.filter_map(|port| devices.open(port).ok()) {
            // Otherwise a forked child would lack these pages, with whatever else lies in them.
            queues.device.verbs.is_fork_unneeded.then_some(())?;
            let limits = &queues.device.limits;
            let atomics = match to {
                Exposure::Data => 0,
                Exposure::Atomics if !start.is_multiple_of(size_of::<u64>()) => return None,
                Exposure::Atomics => limits.has_atomics.then_some(ffi::ACCESS_REMOTE_ATOMIC)?,
            };
            let access = atomics
                | ffi::ACCESS_LOCAL_WRITE
                | ffi::ACCESS_REMOTE_READ
                | ffi::ACCESS_REMOTE_WRITE;
            if limits.reads_in_flight > 0 && key.rkey(queues.index).is_none() {
                let region = self
                    .resources
                    .cache
                    .register(&queues, start..start + len, access)?;
                key.add_device(queues.index, region.rkey());
                regions.push(region);
            }
        }
        (!regions.is_empty()).then(|| Exposed::new(key, Rc::new((regions, memory.clone()))))
    }
}
