//! Shared-memory collectives, among the ranks of one node. `segments` has the protocol, and `steps`
//! what each collective posts and reads.
//!
//! Every rank posts its data and reads the others' where it lies, so a short collective is one
//! step whatever the number of ranks. That matters most when ranks outnumber cores, where each
//! round of messages would cost a turn of the scheduler. Long data goes a chunk at a time.

use std::ops::Range;

use super::algorithms::allgather;
use super::blocks::{Blocks, clipped};
use super::log::Log;
use super::mismatch;
use super::segments::{self, Diverged, Segments};
use super::signature::Form;
use super::steps::{self, Alltoall, Bcast, Gather, Part, Reduce, ReduceScatter, Step};
use super::team::Team;
use crate::datatype::Buffer;
use crate::error::{Error, Result};
use crate::objects::comm::Comm;
use crate::objects::group::Group;
use crate::objects::op::Reduction;
use crate::progress::Engine;
use crate::sys::cache_domain::CacheDomain;
use crate::transport::PeerId;
use crate::transport::shm::{BulkCopy, COLL_SEGMENTS};

/// A block of this length for each rank of a node fits in one post.
pub const SHORT_BLOCK: usize = 2 << 10;

/// With a core for each rank, short chunks let readers start early and stay in the cache. Chunks
/// of 8 or 16 KiB were no faster.
const CHUNK: usize = 32 << 10;

/// Dividing a reduction among the ranks takes a second step, which costs about as much as reading
/// this many bytes.
const STEP_IN_BYTES: usize = 16 << 10;

pub struct ShmTeam<'a> {
    pub team: Team<'a>,
    pub segments: &'a Segments,
}

/// Each rank of `team` acquires a segment and tells the others which. If any has none, none is used.
pub async fn acquire_segments(team: Team<'_>, log: Log<'_>) -> Result<Option<Segments>> {
    const NONE: u8 = u8::MAX;
    let engine = &team.call.comm.engine;
    // Half are kept for blocking calls, which gain most.
    let first = match team.call.signature.form() {
        Form::Blocking => 0,
        Form::Nonblocking | Form::Persistent => COLL_SEGMENTS as u8 / 2,
    };
    let segment = |rank, number: u8| engine.coll_segment(team.world_rank(rank), number.into());
    let reaches_all = (0..team.size).all(|rank| engine.is_on_host(team.world_rank(rank)));
    let acquire = |&number: &u8| {
        segment(team.rank, number).is_some_and(|own| segments::acquire(own, team.size, log))
    };
    let acquired = (first..COLL_SEGMENTS as u8)
        .filter(|_| reaches_all)
        .find(acquire);

    let domain = CacheDomain::current();
    let [low, high] = domain.0.to_le_bytes();
    let own = [
        acquired.unwrap_or(NONE),
        engine.is_oversubscribed().into(),
        low,
        high,
    ];
    let len = own.len();
    let whole = Buffer::scratch(team.size * len);
    whole.write_at(team.rank * len, &own);
    let blocks = Blocks::Even {
        whole: whole.clone(),
        len,
    };
    allgather::by_size(team, &blocks).await?;

    let answers = whole.to_vec();
    let named = |(rank, answer): (usize, &[u8])| match answer[0] {
        NONE => None,
        number => segment(rank, number),
    };
    let members: Option<Vec<_>> = answers.chunks(len).enumerate().map(named).collect();
    let oversubscribed = answers.chunks(len).any(|answer| answer[1] != 0);
    if members.is_none()
        && let Some(own) = acquired.and_then(|number| segment(team.rank, number))
    {
        segments::release(own);
    }
    let domain_in = |answer: &[u8]| CacheDomain(u16::from_le_bytes([answer[2], answer[3]]));
    let are_far = answers
        .chunks(len)
        .any(|answer| domain.is_far_from(domain_in(answer)));
    Ok(members.map(|members| {
        let mut segments = Segments::join(members.into_iter(), team.rank, oversubscribed);
        segments.are_far = are_far && !oversubscribed;
        segments
    }))
}

/// Cuts `len` bytes into chunks. Empty data takes a step too, in which the calls are compared.
fn parts(len: usize, chunk: usize) -> impl Iterator<Item = Part> {
    let next = move |offset: &usize| Some(offset + chunk).filter(|&next| next < len);
    std::iter::successors(Some(0), next).map(move |offset| Part {
        offset,
        len: chunk.min(len - offset),
    })
}

/// Whether a reduction is faster if each rank works out a share of it.
#[inline(always)]
pub fn should_divide(team: &Segments, len: usize, root: Option<usize>) -> bool {
    // Dividing copies the data about three times. For a single root that is extra work, which
    // pays only if it is done in parallel.
    let saved = team.size().saturating_sub(3) * len;
    saved > STEP_IN_BYTES && !(team.oversubscribed && root.is_some())
}

/// Whether the last rank can read all operands in less time than rounds of messages would take.
#[inline(always)]
pub fn scans_in_one_step(team: &Segments, len: usize) -> bool {
    len <= SHORT_BLOCK && team.size() * len <= STEP_IN_BYTES
}

/// Publishes this rank's post, and wakes the members of `group` that sleep.
#[inline(always)]
pub fn post(engine: &Engine, group: &Group, team: &Segments, digest: u32) {
    team.post(digest);
    team.prefetch_next_post();
    for peer in team.others() {
        engine.wake(PeerId(group.world_rank(peer) as u32));
    }
}

/// Gives `None` if some of `sources` have yet to post. It first uses up `spins`, in which no other
/// work makes progress.
///
/// An oversubscribed rank has no spins. Letting the last rank on each core spin saved a seventh
/// of the context switches, but only 3 to 5% of the time.
#[inline(always)]
pub fn look_for_posts(
    team: &Segments,
    sources: &Range<usize>,
    spins: &mut u32,
) -> Option<Result<(), Diverged>> {
    loop {
        match team.have_posted(sources.clone()) {
            Ok(false) if *spins > 0 => *spins -= 1,
            posted => return posted.map(|all| all.then_some(())).transpose(),
        }
        std::hint::spin_loop();
    }
}

#[cold]
pub fn error_for(comm: &Comm, group: &Group, team: &Segments, Diverged(rank): Diverged) -> Error {
    let side = |rank| (PeerId(group.world_rank(rank) as u32), team.log(rank));
    mismatch::compare_logs(comm, [team.rank(), rank].map(side))
}

impl ShmTeam<'_> {
    fn chunk(&self) -> usize {
        if self.segments.oversubscribed {
            self.segments.longest_post()
        } else {
            CHUNK
        }
    }

    /// The chunk of each of this many blocks that share a post.
    pub fn chunk_among(&self, blocks: usize) -> usize {
        (self.chunk()).min(self.segments.longest_post() / blocks.next_power_of_two())
    }

    #[inline(always)]
    fn until<T>(
        &self,
        mut ready: impl FnMut() -> Option<Result<T, Diverged>>,
    ) -> impl Future<Output = Result<T>> {
        let (comm, group) = (&self.team.call.comm, self.team.group);
        comm.engine.until(
            #[inline(always)]
            move || Some(ready()?.map_err(|it| error_for(comm, group, self.segments, it))),
        )
    }

    #[inline(always)]
    fn reserve(&self, len: usize) -> impl Future<Output = Result<Buffer>> {
        self.until(move || self.segments.reserve(len).transpose())
    }

    #[inline(always)]
    fn wait_for(&self, sources: Range<usize>) -> impl Future<Output = Result<()>> {
        let call = self.team.call;
        let mut spins = match call.signature.form() {
            Form::Blocking if !call.serves_peers => call.comm.engine.direct_spins(),
            _ => 0,
        };
        self.until(move || look_for_posts(self.segments, &sources, &mut spins))
    }

    fn post(&self) {
        let Team { call, group, .. } = self.team;
        post(&call.comm.engine, group, self.segments, call.digest);
    }

    pub async fn take(&self, step: impl Step) -> Result<()> {
        let team = self.segments;
        step.write(team, &self.reserve(step.bytes(team)).await?);
        self.post();
        step.meanwhile(team);
        self.wait_for(step.sources(team)).await?;
        step.read(team);
        Ok(())
    }

    /// The root waits for no one, as long as it has room.
    pub async fn bcast(&self, data: &Buffer, root: usize) -> Result<()> {
        for part in parts(data.len(), self.chunk()) {
            let data = data.clone();
            self.take(Bcast { data, root, part }).await?;
        }
        Ok(())
    }

    /// A gather of even blocks, or without `root` an allgather. Only a rank that receives has `blocks`.
    pub async fn gather(
        &self,
        own: &Buffer,
        blocks: Option<&Blocks>,
        root: Option<usize>,
    ) -> Result<()> {
        let longest = match (blocks, root) {
            (Some(blocks), None) => blocks.longest(),
            _ => own.len(),
        };
        for part in parts(longest, self.chunk()) {
            let own = own.clone();
            self.take(Gather {
                own,
                blocks,
                root,
                part,
            })
            .await?;
        }
        Ok(())
    }

    pub async fn alltoall(&self, out: &Buffer, into: &Buffer, block: usize) -> Result<()> {
        for part in parts(block, self.chunk_among(self.team.size - 1)) {
            let (out, into) = (out.clone(), into.clone());
            self.take(Alltoall {
                out,
                into,
                block,
                part,
            })
            .await?;
        }
        Ok(())
    }

    /// An element must fit in a rank's share of a post.
    pub async fn reduce_scatter(
        &self,
        blocks: &Blocks,
        result: &Buffer,
        op: &Reduction,
    ) -> Result<()> {
        let chunk = self.chunk_among(self.team.size);
        for part in parts(blocks.longest(), chunk - chunk % op.element_size()) {
            self.take(ReduceScatter {
                blocks,
                result,
                op,
                part,
            })
            .await?;
        }
        Ok(())
    }

    /// Whether an element fits in a post, since it cannot be cut.
    pub fn can_reduce(&self, op: &Reduction) -> bool {
        op.element_size() <= self.chunk()
    }

    /// A reduce, or without `root` an allreduce.
    pub async fn reduce(
        &self,
        own: &Buffer,
        result: &Buffer,
        op: &Reduction,
        root: Option<usize>,
    ) -> Result<()> {
        let chunk = match self.chunk() {
            chunk if own.len() <= chunk => chunk,
            chunk => chunk - chunk % op.element_size(),
        };
        let is_divided = should_divide(self.segments, own.len(), root);
        for part in parts(own.len(), chunk) {
            let (own, result) = (part.of(own), part.of(result));
            match is_divided {
                true => self.reduce_in_shares(&own, &result, op, root).await?,
                false => {
                    self.take(Reduce::new([own, result], op.clone(), root))
                        .await?
                }
            }
        }
        Ok(())
    }

    /// Each rank works out a share of one chunk, and posts that in a second step.
    async fn reduce_in_shares(
        &self,
        own: &Buffer,
        result: &Buffer,
        op: &Reduction,
        root: Option<usize>,
    ) -> Result<()> {
        let (team, len) = (self.segments, own.len());
        let (rank, size) = (team.rank(), team.size());
        let share = len.div_ceil(size).next_multiple_of(op.element_size());
        let share_of = |whole: &Buffer, rank| clipped(whole, rank * share, share);

        let post = self.reserve(len).await?;
        for peer in team.others() {
            steps::put(team, &share_of(own, peer), &share_of(&post, peer));
        }
        self.post();
        self.wait_for(0..size).await?;

        let reduced = self.reserve(share_of(own, rank).len()).await?;
        let operand = |from| match from == rank {
            true => share_of(own, rank),
            false => share_of(&team.read(from, len), rank),
        };
        steps::combine_all(team, operand, &reduced, op);
        self.post();

        let sources = steps::to_root(team, root);
        self.wait_for(sources.clone()).await?;
        for from in sources {
            let place = share_of(result, from);
            BulkCopy::take(&team.read(from, place.len()), &place, 0);
        }
        Ok(())
    }
}
