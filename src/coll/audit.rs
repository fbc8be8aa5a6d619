//! Finding the disagreements on collective calls that no call notices by itself.
//!
//! Most disagreements show at once, in a message's signature or a post's digest. But ranks that all
//! only send never look at each other, so what was never received is also checked: every so often,
//! when a communicator is freed, and in `MPI_Finalize`.

use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use super::call::{Collective, NONBLOCKING_TAG, SEQUENCE_MASK, UNNUMBERED_TAG};
use super::log::{self, Log};
use super::mismatch::{Side, compare_logs, disagreement};
use super::node_map::NodeMap;
use super::segments::Diverged;
use super::series::Series;
use super::signature::{CallKind, Signature};
use super::state::State;
use crate::datatype::PredefinedOp;
use crate::error::{Error, Result};
use crate::objects::comm::{Comm, CommId, ContextOffset};
use crate::progress::Engine;
use crate::pt2pt::{ANY, Status};
use crate::transport::PeerId;

impl Collective {
    #[inline]
    pub fn audit(&self) -> Result<()> {
        audit(&self.comm, self.sequence)
    }
}

/// At the call with this `sequence` number, looks for traces of a disagreement about earlier ones,
/// often enough that the log still has them.
#[inline(always)]
pub(super) fn audit(comm: &Comm, sequence: u32) -> Result<()> {
    match sequence % (log::DEPTH / 2) {
        0 => check_unreceived(comm, false),
        _ => Ok(()),
    }
}

/// Notes a call that failed on its arguments before it began. Other ranks may have gone ahead with
/// it, so a later disagreement mentions it.
#[cold]
pub fn note_rejected(comm: &Comm, signature: impl Into<Signature>) {
    let (signature, state) = (signature.into(), State::of_or_new(comm));
    state.series_of(signature.form()).log().reject(signature);
}

/// Checks the oldest message that no call on `comm` has received. Unless this rank `is_done` with
/// the communicator, it may be for a call to come.
fn check_unreceived(comm: &Comm, is_done: bool) -> Result<()> {
    let (engine, match_bits) = (
        &comm.engine,
        comm.match_bits(ContextOffset::Collective, ANY, ANY),
    );
    let numbered = |message: &Status| message.tag != UNNUMBERED_TAG;
    let Some(message) = engine.probe(&match_bits).filter(numbered) else {
        return Ok(());
    };
    let form = Signature::of_note(message.note).form();
    let log = State::of(comm).map(|state| state.series_of(form).log());
    let calls = log.map_or(0, Log::calls);
    let age = calls.wrapping_sub(message.tag) & SEQUENCE_MASK;
    let own = log.and_then(|log| log.get(calls.wrapping_sub(age)));
    let is_to_come = age == 0 || age > SEQUENCE_MASK / 2;
    let theirs = Some(Signature::of_note(message.note));
    if own.is_some() && own != theirs || is_to_come && is_done {
        let sides = [
            Side::new(engine.rank(), own, log),
            Side::sender(comm.peer_of_source(message.source), message.note),
        ];
        return Err(disagreement(comm, message.tag & SEQUENCE_MASK, sides));
    }
    Ok(())
}

/// The sequence number and signature of this rank's latest collective call on `comm`.
pub fn latest_call(comm: &Comm) -> Option<(u32, Signature)> {
    let log = State::of(comm)?.blocking.log();
    let sequence = log.calls().wrapping_sub(1);
    Some((sequence, log.get(sequence)?))
}

/// The sequence number and signature of the call on `comm` that has `tag`, unless it is forgotten.
pub fn call_with_tag(comm: &Comm, tag: u32) -> Option<(u32, Signature)> {
    let state = State::of(comm)?;
    let log = match tag & NONBLOCKING_TAG {
        0 => state.blocking.log(),
        _ => state.nonblocking.log(),
    };
    let sequence = log
        .calls()
        .wrapping_sub(log.calls().wrapping_sub(tag) & SEQUENCE_MASK);
    Some((sequence, log.get(sequence)?))
}

/// The tags of the tasks on `comm` that wait in shared memory, and so for no message.
pub fn tags_in_segments(comm: &Comm) -> Vec<u32> {
    State::of(comm).map_or(Vec::new(), |state| state.in_segments.borrow().clone())
}

/// Checks a communicator on which this rank will begin no more calls.
pub fn check_last_call(comm: &Comm) -> Result<()> {
    if let Some(state) = State::of(comm) {
        check_last_post(comm, state, &state.blocking)?;
        check_last_post(comm, state, &state.nonblocking)?;
    }
    comm.engine.progress();
    check_unreceived(comm, true)
}

fn check_last_post(comm: &Comm, state: &State, series: &Series) -> Result<()> {
    if let Some(segments) = series.segments()
        && let Err(Diverged(rank)) = segments.post_last_digest(series.digest.get())
    {
        let peer = match &state.node_map {
            NodeMap::Hierarchical(nodes) => nodes.local.world_rank(rank),
            _ => comm.group.world_rank(rank),
        };
        let theirs = (PeerId(peer as u32), segments.log(rank));
        return Err(compare_logs(
            comm,
            [(comm.engine.rank(), segments.own_log()), theirs],
        ));
    }
    Ok(())
}

/// The barrier of `MPI_Finalize`. It checks that all ranks made the same calls on `world`, and
/// runs [`check_last_call`] on `comms`.
pub async fn finalize(world: &Rc<Comm>, comms: &[Rc<Comm>]) -> Result<()> {
    // Ranks may have made different numbers of calls, so this one takes no number.
    let call = Collective::unnumbered(world, CallKind::Finalize.into());
    let orders = [&call.state.blocking, &call.state.nonblocking];
    let [a, b] = orders.map(|series| i64::from(series.digest.get()));
    let extremes = call
        .allreduce_values([a, -a, b, -b], PredefinedOp::Max)
        .await?;
    for (series, extremes) in orders.into_iter().zip(extremes.chunks(2)) {
        if extremes[0] != -extremes[1] {
            return Err(compare_all_logs(&call, series.digest.get().into(), series.log()).await?);
        }
    }
    comms.iter().try_for_each(|comm| check_last_call(comm))?;
    check_leftovers(&world.engine)
}

/// Compares rank 0's log with that of the first rank whose digest is different.
async fn compare_all_logs(call: &Collective, digest: i64, log: Log<'_>) -> Result<Error> {
    let digests = call.allgather_values([digest]).await?;
    let dissenter = digests.iter().position(|other| *other != digests[0]);
    let ranks = [0, dissenter.unwrap_or(0)];
    let own = log.words().map(u64::to_ne_bytes);
    let mut logs = Vec::new();
    for rank in ranks {
        let bytes = call.bcast_bytes(own.concat(), rank).await?;
        let (words, _) = bytes.as_chunks();
        logs.push(std::array::from_fn(|at| {
            AtomicU64::new(u64::from_ne_bytes(words[at]))
        }));
    }
    let sides = [0, 1].map(|side| (call.team().world_rank(ranks[side]), Log(&logs[side])));
    Ok(compare_logs(&call.comm, sides))
}

/// Once every call has ended, any message of a collective that is left was not expected.
fn check_leftovers(engine: &Engine) -> Result<()> {
    let mut result = Ok(());
    engine.visit_unexpected(|message| {
        let context = message.envelope.context;
        if result.is_ok() && context == CommId::of(context).context(ContextOffset::Collective) {
            result = Err(error!(
                NotSame,
                "ranks disagree on a collective call\n  rank {} called {}, and sent {} bytes\n  \
                 rank {} never received them\n  \
                 hint: all ranks must call the same collectives, with counts and datatypes that match",
                message.from,
                Signature::of_note(message.envelope.note),
                message.length(),
                engine.rank()
            ));
        }
    });
    result
}
