//! The memory of `MPI_Win_allocate` and `MPI_Win_allocate_shared`, and every window's lock states.
//!
//! The ranks of a host share one region: a lock state for each of them, and then their segments.
//! The lowest of them makes it and hands it to the others. Any step may fail on any rank, and all
//! agree on the outcome.
//!
//! Ranks wait for each other only in collectives, and read a socket only once its answer is there.
//! A rank that blocked in the kernel would make no progress, and its other threads could be the ones
//! that the owner is waiting for.

use std::io;

use super::agreement::agree;
use super::lock_state::LockState;
use super::memory::{DirectTarget, Memory};
use crate::coll::Collective;
use crate::datatype::Buffer;
use crate::error::{Error, Result};
use crate::objects::comm::Comm;
use crate::transport::shm::{Region, RegionServer, WindowMemory, WindowShape};

/// The targets that this process reaches directly, each with its rank.
pub(super) type DirectTargets = Vec<(usize, DirectTarget)>;

/// Stands in for the key of a region that does not exist.
const NO_KEY: i64 = 0;

/// Makes this rank, with `memory`, the only target that it reaches directly.
fn private(comm: &Comm, memory: Memory) -> DirectTargets {
    let locks = LockState::private(comm.size()).polling(&comm.engine);
    vec![(comm.rank(), DirectTarget { memory, locks })]
}

/// The ranks that share memory with this one, itself included.
fn sharers(comm: &Comm) -> Vec<usize> {
    let shares_memory =
        |&rank: &usize| rank == comm.rank() || comm.engine.is_on_host(comm.world_rank_of(rank));
    Vec::from_iter((0..comm.size()).filter(shares_memory))
}

/// The lock states of this host's ranks, for a window over the program's own memory. If they cannot
/// share them, it gives only this rank's.
pub(super) async fn share_locks(call: &Collective, comm: &Comm) -> Result<Vec<(usize, LockState)>> {
    let targets = allocate(call, comm, &vec![0; comm.size()]).await?;
    Ok(Vec::from_iter(
        targets.into_iter().map(|(rank, it)| (rank, it.locks)),
    ))
}

/// Starts each segment on a page of its own. If the ranks cannot share memory, each allocates its
/// segment privately, and the window uses active messages.
pub(super) async fn allocate(
    call: &Collective,
    comm: &Comm,
    sizes: &[usize],
) -> Result<DirectTargets> {
    let page = rustix::param::page_size();
    match allocate_among(call, comm, &sharers(comm), sizes, page).await? {
        Ok(targets) => Ok(targets),
        Err(_) => allocate_among(call, comm, &[comm.rank()], sizes, page).await?,
    }
}

/// Starts each segment where that of the rank before it ends, as the standard demands.
pub(super) async fn allocate_shared(
    call: &Collective,
    comm: &Comm,
    sizes: &[usize],
) -> Result<DirectTargets> {
    let host_of = |rank| comm.engine.host_of(comm.world_rank_of(rank));
    let all = Vec::from_iter(0..comm.size());
    if let Some(remote) = all.iter().find(|&&rank| host_of(rank) != host_of(0)) {
        return Err(error!(
            RmaShared,
            "ranks 0 and {remote} of the communicator are on different hosts; split it first with \
             MPI_Comm_split_type and MPI_COMM_TYPE_SHARED"
        ));
    }
    allocate_among(call, comm, &all, sizes, 1).await?
}

/// Allocates the segments of `sharers`, who include this rank. All ranks of `comm` call it, and the
/// results are those of [`agree`].
async fn allocate_among(
    call: &Collective,
    comm: &Comm,
    sharers: &[usize],
    sizes: &[usize],
    alignment: usize,
) -> Result<Result<DirectTargets>> {
    let padded = |&rank: &usize| sizes[rank].next_multiple_of(alignment);
    let shape = WindowShape {
        words: sharers.len() * LockState::words_for(comm.size()),
        data_bytes: sharers.iter().map(padded).fold(0, usize::saturating_add),
    };
    let targets = match hand_over(call, comm.rank(), sharers, shape).await? {
        Some(Ok(region)) => {
            let shared = WindowMemory::new(region, shape);
            let (data, mut start) = (shared.data(), 0);
            let target = |(index, &rank): (usize, &usize)| {
                let memory = Memory::Fixed(data.slice(start, sizes[rank]));
                let locks =
                    LockState::new(shared.clone(), index, comm.size()).polling(&comm.engine);
                start += padded(&rank);
                (rank, DirectTarget { memory, locks })
            };
            Ok(sharers.iter().enumerate().map(target).collect())
        }
        Some(Err(reason)) if reason.kind() == io::ErrorKind::OutOfMemory => {
            Err(out_of_memory(shape.data_bytes))
        }
        Some(Err(reason)) => Err(error!(
            RmaShared,
            "cannot share the window's memory between the ranks of this host: {reason}"
        )),
        // The owner has no region, and reports why.
        None if sharers.len() > 1 => Ok(Vec::new()),
        None => Buffer::try_scratch(sizes[comm.rank()], alignment)
            .map(|memory| private(comm, Memory::Fixed(memory)))
            .ok_or_else(|| out_of_memory(sizes[comm.rank()])),
    };
    agree(call, comm.rank(), targets).await
}

fn out_of_memory(bytes: usize) -> Error {
    error!(
        NoMem,
        "could not get {bytes} bytes of memory for the window"
    )
}

/// Gives `sharers` one region, which the first of them owns. Returns `None` on a rank that shares
/// with nobody, or whose owner could not make the region.
async fn hand_over(
    call: &Collective,
    rank: usize,
    sharers: &[usize],
    shape: WindowShape,
) -> Result<Option<io::Result<Region>>> {
    let is_owner = sharers.len() > 1 && sharers[0] == rank;
    let (own_key, mut server) = match is_owner.then(|| new_region(shape)) {
        Some(Ok((key, server))) => (key, Some(Ok(server))),
        Some(Err(reason)) => (NO_KEY, Some(Err(reason))),
        None => (NO_KEY, None),
    };
    let [key] = call.allgather_values([own_key]).await?[sharers[0]];

    // A round serves as many ranks as fit in the queue of the owner's socket.
    const QUEUED: i64 = 1;
    const QUEUE_FULL: i64 = 2;
    let mut received = None;
    loop {
        let is_wanted = !is_owner && key != NO_KEY && received.is_none();
        let request = is_wanted.then(|| Region::request(&region_key(key)));
        let state = match &request {
            Some(Err(reason)) if reason.kind() == io::ErrorKind::WouldBlock => QUEUE_FULL,
            Some(_) => QUEUED,
            None => 0,
        };
        let worst = call.max(state).await?;
        if worst != 0 {
            // A server that fails is dropped, which answers those in its queue too.
            server = server.map(|server| server.and_then(|it| it.serve_queued().map(|()| it)));
            call.barrier().await?;
        }
        if let Some(request) = request.filter(|_| state == QUEUED) {
            received = Some(request.and_then(|request| request.receive()));
        }
        if worst != QUEUE_FULL {
            let memory = received.or(server.map(|server| server.map(RegionServer::into_memory)));
            return Ok(memory.map(|memory| memory.and_then(Region::map)));
        }
    }
}

/// Makes a region, and the random number from which [`region_key`] makes its key.
fn new_region(shape: WindowShape) -> io::Result<(i64, RegionServer)> {
    // Shared memory gets its pages as they are touched, so the kernel would refuse no size now.
    let machine = rustix::system::sysinfo();
    if shape.bytes() as u64 / u64::from(machine.mem_unit) > machine.totalram + machine.totalswap {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let key = i64::from_le_bytes(shimpi_os::random()?) | 1;
    Ok((key, RegionServer::new(&region_key(key), shape.bytes())?))
}

fn region_key(key: i64) -> String {
    format!("shimpi-window-{key:016x}")
}
