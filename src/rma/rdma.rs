//! Accesses to a target on another host by RDMA, in which the target takes no part.
//!
//! A put or a get is an RDMA write or read. An atomic access holds the target's
//! [mutex](super::remote_mutex) while it reads the data, updates a copy, and writes that back. So it
//! is atomic with those that come any other way. Whatever does not suit goes by active message.

use std::cell::Cell;

use super::cross_memory::{ShortRun, is_worth_a_wait};
use super::directory::DirectoryCopy;
use super::memory::{DirectTarget, Memory, TargetAction, TargetData};
use super::protocol::{Tag, await_signal, signal};
use super::remote_mutex::RemoteMutex;
use super::{Flavor, Target};
use crate::coll::Collective;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::Comm;
use crate::pt2pt::Request;
use crate::transport::{Exposed, Exposure, RdmaAccess, RdmaOp, RdmaStep, RemoteKey};

/// A longer atomic access would hold the mutex for long, and move its data twice.
const LONGEST_ATOMIC: usize = 8 << 10;
/// A datatype with gaps takes an operation for each run. It may have this many, or runs of this
/// average length. Past that, a message with the packed data is quicker.
const FEW_RUNS: usize = 16;
const LONG_RUN: usize = 1 << 10;
/// Up to this many ranks connect as their window is made. More do at their first access, which is
/// then an active message, so that connections do not grow with the ranks squared.
const MOST_RANKS_TO_CONNECT: usize = 64;

pub struct RdmaTarget {
    /// Its key is of no device if the target's has no atomics.
    pub mutex: RemoteMutex,
    memory: TargetMemory,
    /// A request for its lock has gone as a message, which no access may overtake.
    pub awaits_lock: Cell<bool>,
    pub short_run: ShortRun,
}

enum TargetMemory {
    Fixed(RemoteKey),
    Dynamic(DirectoryCopy),
}

/// Exposes this rank's `own` part of a window, and gives `targets` what the others have exposed.
/// `have_rdma` says which ranks can. The result must be kept for as long as the window.
pub(super) async fn set_up(
    (call, comm): (&Collective, &Comm),
    (flavor, own): (Flavor, &DirectTarget),
    have_rdma: &[bool],
    targets: &mut [Target],
) -> Result<[Option<Exposed>; 2]> {
    let (engine, has_rdma) = (&comm.engine, have_rdma[comm.rank()]);
    let expose = |memory, to| has_rdma.then(|| engine.expose(memory, to)).flatten();
    let state = own.locks.as_buffer();
    let locks = expose(&state, Exposure::Atomics);
    let (data, directory) = match &own.memory {
        Memory::Fixed(memory) => (expose(memory, Exposure::Data), None),
        Memory::Dynamic(attached) => (None, locks.as_ref().and_then(|_| attached.expose(engine))),
    };
    let key_of = |exposed: &Option<Exposed>| exposed.as_ref().map(|it| it.key);
    let own_keys = [key_of(&locks), key_of(&data).or(directory)];
    let words = own_keys.map(|key| key.unwrap_or_default().to_words());
    let words: [i64; 2 * RemoteKey::WORDS] = std::array::from_fn(|at| words.as_flattened()[at]);
    let all_keys = call.allgather_values(words).await?;

    let is_reached =
        |&rank: &usize| have_rdma[rank] && engine.may_use_rdma_to(comm.world_rank_of(rank));
    let reached = Vec::from_iter((0..comm.size()).filter(is_reached));
    for &rank in &reached {
        let key = |at: usize| RemoteKey::from_words(all_keys[rank].as_chunks().0[at]);
        let (engine, peer) = (engine.clone(), comm.world_rank_of(rank));
        targets[rank].rdma = key(1).map(|memory| {
            let key = key(0).unwrap_or_default();
            Box::new(RdmaTarget {
                mutex: RemoteMutex { engine, peer, key },
                memory: match flavor {
                    Flavor::Dynamic => TargetMemory::Dynamic(DirectoryCopy::new(memory)),
                    _ => TargetMemory::Fixed(memory),
                },
                awaits_lock: Cell::new(false),
                short_run: ShortRun::default(),
            })
        });
    }
    if comm.size() <= MOST_RANKS_TO_CONNECT {
        for &rank in &reached {
            signal(comm, rank, Tag::Greeting).await?;
        }
        for &rank in &reached {
            await_signal(comm, rank as u32, Tag::Greeting).await?;
        }
    }
    Ok([locks, data])
}

impl RdmaTarget {
    /// The mutex, if the target's device has atomics.
    pub fn mutex(&self) -> Option<&RemoteMutex> {
        Some(&self.mutex).filter(|mutex| mutex.key.len > 0)
    }

    /// The key of the first byte that `data` touches, and that byte's distance from `offset`.
    fn locate(&self, offset: isize, data: TargetData) -> Option<(RemoteKey, isize)> {
        let span = data.span_at(offset).filter(|span| span.start >= 0)?;
        let key = match &self.memory {
            TargetMemory::Fixed(key) => key.at(span.start as usize),
            TargetMemory::Dynamic(directory) => {
                let region = directory.find(self.mutex()?, span.start as u64..span.end as u64)?;
                region.at(span.start as usize - region.address as usize)
            }
        };
        Some((key, span.start - offset))
    }

    /// Starts a put or a get that lies within a fixed window, or anywhere in a dynamic one.
    pub fn start_copy(
        &self,
        (offset, data): (isize, TargetData),
        [sent, fetched]: [&Buffer; 2],
        is_between_fences: bool,
    ) -> Option<Request> {
        let (op, local) = match fetched.is_empty() {
            true => (RdmaOp::Write, sent),
            false => (RdmaOp::Read, fetched),
        };
        // There the origin waits for a round trip before it can start.
        let is_dynamic = matches!(self.memory, TargetMemory::Dynamic(_));
        let admits = |len| is_worth_a_wait(len, is_between_fences) && self.short_run.admits(len);
        if is_dynamic && !admits(local.len()) {
            return None;
        }
        let (key, first) = self.locate(offset, data)?;
        let (mut steps, mut done) = (Vec::new(), 0);
        let most_runs = FEW_RUNS.max(local.len() / LONG_RUN);
        let mut add_run = |start: isize, len: usize| {
            if steps.len() < most_runs && len > 0 {
                let (key, local) = (key.at((start - first) as usize), local.slice(done, len));
                steps.push(RdmaStep { op, key, local });
                done += len;
            }
        };
        match data {
            TargetData::Elements(_, datatype) if !datatype.is_contiguous() => {
                (datatype.type_map().endless_array()).walk(0, local.len(), &mut add_run)
            }
            _ => add_run(first, local.len()),
        }
        let RemoteMutex { engine, peer, .. } = &self.mutex;
        (done == local.len()).then(|| engine.start_rdma(*peer, RdmaAccess::unordered(steps)))?
    }

    /// Carries out an atomic access. Gives `None`, with the target unchanged, if it cannot.
    pub fn perform(
        &self,
        action: TargetAction,
        (offset, data): (isize, TargetData),
        [sent, fetched]: [&Buffer; 2],
        is_between_fences: bool,
    ) -> Option<()> {
        let (mutex, len) = (self.mutex()?, action.target_bytes(sent, fetched));
        if len > LONGEST_ATOMIC || !data.datatype().is_contiguous() {
            return None;
        }
        // The origin waits for each of these, whereas messages follow each other. But one that
        // fetches is usually waited for anyway.
        if is_between_fences || fetched.is_empty() && !self.short_run.admits(len) {
            return None;
        }
        let (key, copy) = (self.locate(offset, data)?.0, Buffer::scratch(len));
        mutex.enter((key, &copy))?;
        let has_changed = action.update(&copy, sent, fetched);
        mutex.leave(has_changed.then_some((key, &copy)));
        Some(())
    }
}
