//! The wire-up: each rank learns its rank and the node map, and gets a store for its addresses.
//!
//! Every launcher offers a key-value store with put, barrier and get. `KeyValueStore` has one
//! implementation each for PMI-1, PMIx and no launcher at all. The wire-up takes two or three
//! barriers, traffic linear in the number of ranks, and no name lookup.

mod detect;
mod gather;
mod libpmix_search;
mod node_map;
mod pmi1;
mod pmix;
#[cfg(test)]
pub mod testing;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use shimpi_proto::pmi::WorldTag;

use crate::control::{self, Report};
use crate::error::Result;
use crate::sys::{self, stdio::reserve_stdio};
use detect::Launcher;
pub use node_map::hex;
use node_map::{NodeMap, RankInfo};

/// Known to the ranks of one job and to their launcher, and never sent to a peer.
pub type Secret = [u8; 32];

/// Names a job to other jobs. It is random and public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Names a host alike in every job: a hash of its kernel and its network namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostId(pub u64);

/// It never changes, so that different versions can recognise each other.
const NODE_MAP_KEY: &str = "node-map";

/// This process's place in a job. Clones share one connection to the launcher.
#[derive(Clone)]
pub struct Job {
    pub rank: usize,
    pub size: usize,
    /// The host of each rank, numbered by first appearance. Ranks of one host can share memory.
    pub hosts: Arc<[u32]>,
    /// What each host calls itself. Only for messages: a name need be neither unique nor resolvable.
    pub host_names: Arc<[String]>,
    pub host_ids: Arc<[HostId]>,
    /// For each host, the first host with the same kernel.
    kernels: Arc<[u32]>,
    /// How many of this host's ranks can run at once, by all their affinities and cgroup quotas.
    pub cores: usize,
    /// Random, public and unique to the job.
    pub name: String,
    pub secret: Secret,
    store: Arc<Mutex<Box<dyn KeyValueStore>>>,
}

/// A launcher's key-value store. A rank's values become visible at the next barrier.
trait KeyValueStore: Send {
    fn put(&mut self, key: &str, value: &str) -> Result<()>;
    fn barrier(&mut self) -> Result<()>;
    fn get(&mut self, rank: usize, key: &str) -> Result<String>;

    /// The launcher's number for the node of each of the job's `size` ranks, if it tells.
    fn launchers_nodes(&mut self, _size: usize) -> Option<Vec<u32>> {
        None
    }

    fn world_tag(&self) -> Option<WorldTag> {
        None
    }

    fn app_number(&mut self) -> Option<u32> {
        None
    }

    fn finalize(&mut self) -> Result<()> {
        Ok(())
    }

    fn abort(&mut self, _code: i32) {}
}

/// A process that has reached its launcher, and has not yet met the other ranks.
pub struct Joining {
    pub rank: usize,
    pub size: usize,
    store: Box<dyn KeyValueStore>,
}

impl Joining {
    /// Connects to whatever started this process, without waiting for another rank. Call it once.
    pub fn begin() -> Result<Self> {
        let _stdio = reserve_stdio();
        let launcher = match control::is_own_job() {
            true => Launcher::None,
            false => detect::launcher()?,
        };
        control::report(Report::Joining {
            pid: std::process::id(),
            is_alone: launcher == Launcher::None,
        });
        sys::inherited::buffer_by_line_if_not_yet();
        let (rank, size, store): (_, _, Box<dyn KeyValueStore>) = match launcher {
            Launcher::Pmi1 { fd, rank, size } => (rank, size, Box::new(pmi1::connect(fd, rank)?)),
            Launcher::Pmix { namespace, rank } => {
                let (size, store) = pmix::connect(&namespace, rank)?;
                (rank, size, Box::new(store))
            }
            Launcher::None => (0, 1, Box::<Singleton>::default()),
        };
        detect::hide_from_children();
        sys::inherited::set_for_children(shimpi_proto::control::VARIABLE, None);
        Ok(Self { rank, size, store })
    }

    /// Waits for every rank. Any thread may call it.
    pub fn wire_up(self) -> Result<Job> {
        let _stdio = reserve_stdio();
        let Self { rank, size, store } = self;
        Job::wire_up(rank, size, &RankInfo::of_this_process(), store)
    }
}

impl Job {
    /// Rank 0 gathers every rank's info and publishes one node map, so no other rank reads them all.
    fn wire_up(
        rank: usize,
        size: usize,
        info: &RankInfo,
        mut store: Box<dyn KeyValueStore>,
    ) -> Result<Self> {
        let node_map = if let Some(infos) = gather::gather((rank, size), info, &mut *store)? {
            let node_map = NodeMap::compile(&infos, store.world_tag())?;
            store.put(NODE_MAP_KEY, &node_map)?;
            store.barrier()?;
            node_map
        } else {
            store.barrier()?;
            store.get(0, NODE_MAP_KEY)?
        };
        let NodeMap {
            name,
            secret,
            hosts,
            host_names,
            host_ids,
            kernels,
            cores,
        } = NodeMap::parse(&node_map, size)?;
        let store = Arc::new(Mutex::new(store));
        Ok(Self {
            rank,
            size,
            cores: cores[hosts[rank] as usize] as usize,
            hosts: hosts.into(),
            host_names: host_names.into(),
            host_ids: host_ids.into(),
            kernels: kernels.into(),
            name,
            secret,
            store,
        })
    }

    /// The job's name as a number.
    pub fn id(&self) -> JobId {
        JobId(u64::from_str_radix(&self.name, 16).unwrap_or_default())
    }

    pub fn host_name(&self, rank: usize) -> &str {
        &self.host_names[self.hosts[rank] as usize]
    }

    /// Whether `rank` runs on this machine, but counts as another host because it is in another
    /// network namespace.
    pub fn is_in_other_network_namespace(&self, rank: usize) -> bool {
        let [ours, theirs] = [self.rank, rank].map(|rank| self.hosts[rank] as usize);
        ours != theirs && self.kernels[ours] == self.kernels[theirs]
    }

    /// A key for `purpose` that every rank of the job can derive, and nobody else.
    pub fn secret_key(&self, purpose: &str) -> String {
        hex(&hmac_sha256::HMAC::mac(purpose, self.secret))
    }

    /// Publishes any text under a short key, which this rank may use only once.
    pub fn put(&self, key: &str, value: &str) -> Result<()> {
        self.with_store(|store| store.put(key, value))
    }

    /// Blocks until every rank has called it. Nothing else makes progress meanwhile.
    pub fn barrier(&self) -> Result<()> {
        self.with_store(|store| store.barrier())
    }

    /// What `rank` put under `key` before the last barrier.
    pub fn get(&self, rank: usize, key: &str) -> Result<String> {
        self.with_store(|store| store.get(rank, key))
    }

    /// Which of the programs in `mpirun a : b` this is, if the launcher says.
    pub fn app_number(&self) -> Option<u32> {
        self.with_store(|store| store.app_number())
    }

    /// Tells the launcher that this rank may now exit.
    pub fn finalize(&self) -> Result<()> {
        self.with_store(|store| store.finalize())
    }

    /// Asks the launcher to end every rank. The caller still has to exit.
    pub fn abort(&self, code: i32) {
        // If another thread is stuck in a barrier, the caller's exit ends the job all the same.
        if let Some(mut store) = self.store.try_lock() {
            store.abort(code);
        }
    }

    fn with_store<T>(&self, call: impl FnOnce(&mut dyn KeyValueStore) -> T) -> T {
        // Any call of libpmix may open a file.
        let _stdio = reserve_stdio();
        call(&mut **self.store.lock())
    }
}

/// The store of a program started without a launcher.
#[derive(Default)]
struct Singleton(HashMap<String, String>);

impl KeyValueStore for Singleton {
    fn put(&mut self, key: &str, value: &str) -> Result<()> {
        self.0.insert(key.into(), value.into());
        Ok(())
    }

    fn barrier(&mut self) -> Result<()> {
        Ok(())
    }

    fn get(&mut self, _rank: usize, key: &str) -> Result<String> {
        let value = self.0.get(key).cloned();
        value.ok_or_else(|| error!(Intern, "nothing was published as '{key}'"))
    }
}
