//! Collectives that are one step in shared memory, run with no plan and, if they can be, no task.
//!
//! Those would cost several times what the step does. The steps are the ones that `shm` takes, so
//! each rank may come either way.

use std::ops::Range;
use std::rc::Rc;

use super::algorithms::scan::Prefix;
use super::audit;
use super::blocks::Blocks;
use super::call::{self, Collective};
use super::node_map::NodeMap;
use super::segments::Segments;
use super::series::Series;
use super::shm::{self, SHORT_BLOCK};
use super::signature::{Form, Signature};
use super::state::State;
use super::steps::{Alltoall, Bcast, Gather, Meet, Part, Reduce, Scan, Scatter, Step};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::Comm;
use crate::objects::op::Reduction;
use crate::pt2pt::Request;

/// The request of a call, which for a blocking one is done. `None` if the call has not begun, because
/// it would take more than a step, or have to wait before that.
pub type Outcome = Option<Result<Request>>;

/// Its buffers do not overlap, unless they are in place, and its operations are predefined.
#[derive(Clone, Copy)]
pub struct ShortCall<'a> {
    pub comm: &'a Rc<Comm>,
    state: &'a Rc<State>,
    team: &'a Segments,
    origin: Origin<'a>,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    /// The communicator's next call in this form.
    Call(Form),
    /// A start of a persistent request, which has this series.
    Start(&'a Collective, &'a Rc<Series>),
}

impl<'a> ShortCall<'a> {
    /// A blocking or nonblocking call, if `comm` is one node's and has its segments.
    #[inline(always)]
    pub fn new(comm: &'a Rc<Comm>, form: Form) -> Option<Self> {
        let state = State::of(comm)?;
        let (team, origin) = (state.series_of(form).segments()?, Origin::Call(form));
        let suits = matches!(state.node_map, NodeMap::OneNode)
            && comm.remote.is_none()
            && (form == Form::Blocking || state.is_turn_free());
        suits.then_some(Self {
            comm,
            state,
            team,
            origin,
        })
    }

    /// A start of a persistent request, if an earlier one has acquired its segments.
    #[inline(always)]
    pub(super) fn start_of(call: &'a Collective) -> Option<Self> {
        let series = call.own_series()?;
        Some(Self {
            comm: &call.comm,
            state: &call.state,
            team: series.segments()?,
            origin: Origin::Start(call, series),
        })
    }

    #[inline(always)]
    pub fn barrier(self, signature: Signature) -> Outcome {
        self.take(signature, 0, Meet(0..self.team.size()))
    }

    #[inline(always)]
    pub fn bcast(self, signature: Signature, data: Buffer, root: usize) -> Outcome {
        let part = Part::whole(data.len());
        self.take(signature, part.len, Bcast { data, root, part })
    }

    /// A gather of even blocks, or without `root` an allgather. Only a rank that receives has `blocks`.
    #[inline(always)]
    pub fn gather(
        self,
        signature: Signature,
        own: Buffer,
        blocks: Option<Blocks>,
        root: Option<usize>,
    ) -> Outcome {
        let part = Part::whole(blocks.as_ref().map_or(own.len(), Blocks::longest));
        self.take(
            signature,
            part.len,
            Gather {
                own,
                blocks,
                root,
                part,
            },
        )
    }

    #[inline(always)]
    pub fn scatter(
        self,
        signature: Signature,
        blocks: Option<Buffer>,
        own: Buffer,
        root: usize,
    ) -> Outcome {
        self.take(signature, own.len(), Scatter { blocks, own, root })
    }

    #[inline(always)]
    pub fn alltoall(self, signature: Signature, [out, into]: [Buffer; 2], block: usize) -> Outcome {
        let part = Part::whole(block);
        self.take(
            signature,
            block,
            Alltoall {
                out,
                into,
                block,
                part,
            },
        )
    }

    /// A reduce, or without `root` an allreduce.
    #[inline(always)]
    pub fn reduce(
        self,
        signature: Signature,
        buffers: [Buffer; 2],
        op: Reduction,
        root: Option<usize>,
    ) -> Outcome {
        match buffers[0].len() {
            len if shm::should_divide(self.team, len, root) || op.element_size() > SHORT_BLOCK => {
                None
            }
            len => self.take(signature, len, Reduce::new(buffers, op, root)),
        }
    }

    #[inline(always)]
    pub fn scan(
        self,
        signature: Signature,
        [own, result]: [Buffer; 2],
        op: Reduction,
        prefix: Prefix,
    ) -> Outcome {
        match shm::scans_in_one_step(self.team, own.len()) {
            true => self.take(
                signature,
                own.len(),
                Scan {
                    own,
                    result,
                    op,
                    prefix,
                },
            ),
            false => None,
        }
    }

    /// This rank's result is that of the operands' bytes from `first` on.
    #[inline(always)]
    pub fn reduce_scatter(
        self,
        signature: Signature,
        buffers: [Buffer; 2],
        op: Reduction,
        first: usize,
    ) -> Outcome {
        let block = buffers[0].len().div_ceil(self.team.size());
        let whole = Reduce::new(buffers, op, None);
        self.take(signature, block, Reduce { first, ..whole })
    }

    /// Takes `step`, if each rank's `block` is short and there is room to post.
    #[inline(always)]
    fn take(self, signature: Signature, block: usize, step: impl Step + 'static) -> Outcome {
        let Self { comm, team, .. } = self;
        if block > SHORT_BLOCK {
            return None;
        }
        let post = team.reserve(step.bytes(team)).ok()??;
        let (tag, digest) = match self.origin {
            Origin::Start(call, _) => (call.tag, call.digest),
            Origin::Call(form) => {
                let series = self.state.series_of(form);
                let sequence = series.record(signature.in_form(form));
                if let Err(error) = audit::audit(comm, sequence) {
                    return Some(Err(error));
                }
                (call::tag_of(form, sequence), series.digest.get())
            }
        };
        step.write(team, &post);
        shm::post(&comm.engine, &comm.group, team, digest);
        step.meanwhile(team);
        if !matches!(team.have_posted(step.sources(team)), Ok(true)) {
            if !matches!(self.origin, Origin::Call(Form::Blocking)) {
                return Some(Ok(self.finish_later(tag, step)));
            }
            if let Err(error) = wait_for_posts(comm, team, step.sources(team)) {
                return Some(Err(error));
            }
        }
        step.read(team);
        comm.engine.note_fast_path();
        Some(Ok(Request::DONE))
    }

    /// Leaves the rest of the step to a task. That of a nonblocking call has the turn.
    #[inline(never)]
    fn finish_later(self, tag: u32, step: impl Step + 'static) -> Request {
        let (comm, state) = (self.comm.clone(), self.state.clone());
        let own_series = match self.origin {
            Origin::Start(_, series) => Some(series.clone()),
            Origin::Call(_) => {
                state.take_free_turn();
                None
            }
        };
        state.enter_segments(tag);
        self.comm.engine.spawn_background(async move {
            let series = own_series.as_deref().unwrap_or(&state.nonblocking);
            let team = series.segments().expect("it has posted there");
            let sources = step.sources(team);
            let look = || shm::look_for_posts(team, &sources, &mut 0);
            let posted = comm.engine.until(look).await.map(|()| step.read(team));
            state.leave_segments(tag);
            if own_series.is_none() {
                state.end_turn(&comm.engine);
            }
            posted.map_err(|it| shm::error_for(&comm, &comm.group, team, it))
        })
    }
}

#[inline(never)]
fn wait_for_posts(comm: &Comm, team: &Segments, sources: Range<usize>) -> Result<()> {
    let mut spins = comm.engine.direct_spins();
    let mut look = || shm::look_for_posts(team, &sources, &mut spins);
    let posted = look().unwrap_or_else(|| comm.engine.wait_for(look));
    posted.map_err(|it| shm::error_for(comm, &comm.group, team, it))
}
