//! Collectives that are one step in shared memory, run with no plan and, if they can be, no task.
//!
//! Those would cost several times what the step does. The steps are the ones that `shm` takes, so
//! each rank may come either way.

use std::ops::Range;
use std::rc::Rc;

use super::algorithms::scan::Prefix;
use super::blocks::Blocks;
use super::node_map::NodeMap;
use super::segments::Segments;
use super::shm::{self, SHORT_BLOCK};
use super::signature::{Form, Signature};
use super::state::State;
use super::steps::{Alltoall, Bcast, Gather, Meet, Part, Reduce, Scan, Scatter, Step};
use super::{audit, call};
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
    form: Form,
    state: &'a Rc<State>,
    team: &'a Segments,
}

impl<'a> ShortCall<'a> {
    /// A blocking or nonblocking call, if `comm` is one node's and has its segments.
    #[inline(always)]
    pub fn new(comm: &'a Rc<Comm>, form: Form) -> Option<Self> {
        let state = State::of(comm)?;
        let team = state.series_of(form).segments()?;
        let suits = matches!(state.node_map, NodeMap::OneNode)
            && comm.remote.is_none()
            && (form == Form::Blocking || state.is_turn_free());
        suits.then_some(Self {
            comm,
            form,
            state,
            team,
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

    /// A gather, or without `root` an allgather. Only a rank that receives has `all`.
    #[inline(always)]
    pub fn gather(
        self,
        signature: Signature,
        own: Buffer,
        all: Option<Buffer>,
        root: Option<usize>,
    ) -> Outcome {
        let (len, part) = (own.len(), Part::whole(own.len()));
        let blocks = all.map(|whole| Blocks::Even { whole, len });
        self.take(
            signature,
            len,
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
            len if shm::should_divide(self.team, len, root) => None,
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

    /// Takes `step`, if each rank's `block` is short and there is room to post.
    #[inline(always)]
    fn take(self, signature: Signature, block: usize, step: impl Step + 'static) -> Outcome {
        let Self {
            comm,
            form,
            state,
            team,
        } = self;
        if block > SHORT_BLOCK {
            return None;
        }
        let post = team.reserve(step.bytes(team)).ok()??;
        let series = state.series_of(form);
        let sequence = series.record(signature.in_form(form));
        if let Err(error) = audit::audit(comm, sequence) {
            return Some(Err(error));
        }
        step.write(team, &post);
        shm::post(&comm.engine, &comm.group, team, series.digest.get());
        step.meanwhile(team);
        if !matches!(team.have_posted(step.sources(team)), Ok(true)) {
            if form == Form::Nonblocking {
                return Some(Ok(self.finish_later(call::tag_of(form, sequence), step)));
            }
            if let Err(error) = wait_for_posts(comm, team, step.sources(team)) {
                return Some(Err(error));
            }
        }
        step.read(team);
        comm.engine.note_fast_path();
        Some(Ok(Request::DONE))
    }

    /// Leaves the rest of a nonblocking call's step to a task, which has the turn.
    #[inline(never)]
    fn finish_later(self, tag: u32, step: impl Step + 'static) -> Request {
        let (comm, state) = (self.comm.clone(), self.state.clone());
        state.take_free_turn();
        state.enter_segments(tag);
        self.comm.engine.spawn_background(async move {
            let team = state.nonblocking.segments().expect("it has posted there");
            let sources = step.sources(team);
            let look = || shm::look_for_posts(team, &sources, &mut 0);
            let posted = comm.engine.until(look).await.map(|()| step.read(team));
            state.leave_segments(tag);
            state.end_turn(&comm.engine);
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
