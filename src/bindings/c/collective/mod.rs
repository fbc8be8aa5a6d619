//! Collectives. Each is decoded once, into a [`Plan`], which its three forms run in their own ways.

/// Defines the blocking, nonblocking and persistent entry points of a collective. The body has a
/// [`Decoder`], and turns the arguments into the call's signature and plan. After `, short` or
/// `, round`, the first two start by trying their namesake in that module.
macro_rules! collective {
    (
        $kind:ident $(, $short:ident)?: fn $blocking:ident, $nonblocking:ident, $persistent:ident
        ($call:ident $(, $argument:ident: $type:ty)*) $decode:block
    ) => {
        pub fn $blocking(mpi: &Mpi, $($argument: $type,)* comm: MPI_Comm) -> Result<()> {
            let comm = mpi.comm(comm)?;
            if let Some(outcome) = short!($($short)?; $blocking(mpi, &comm, Form::Blocking $(, $argument)*)) {
                return outcome.map(drop);
            }
            let call = Decoder::new(mpi, &comm, CallKind::$kind);
            super::run(&call, &comm, $blocking::decode(&call, $($argument,)*))
        }

        pub fn $nonblocking(
            mpi: &Mpi, $($argument: $type,)* comm: MPI_Comm, request: Out<MPI_Request>,
        ) -> Result<()> {
            let comm = mpi.comm(comm)?;
            if request.check().is_ok()
                && let Some(outcome) = short!($($short)?; $blocking(mpi, &comm, Form::Nonblocking $(, $argument)*))
            {
                return mpi.start_request(request, &comm.errors, || outcome);
            }
            let call = Decoder::new(mpi, &comm, CallKind::$kind);
            let decoded = $blocking::decode(&call, $($argument,)*);
            super::start(&call, &comm, decoded, request)
        }

        pub fn $persistent(
            mpi: &Mpi, $($argument: $type,)* comm: MPI_Comm, _info: MPI_Info, request: Out<MPI_Request>,
        ) -> Result<()> {
            let comm = mpi.comm(comm)?;
            let call = Decoder::new(mpi, &comm, CallKind::$kind);
            let decoded = $blocking::decode(&call, $($argument,)*);
            super::prepare(&call, &comm, decoded, request)
        }

        mod $blocking {
            use super::*;

            #[inline(never)]
            pub fn decode($call: &Decoder, $($argument: $type,)*) -> Result<Decoded> $decode
        }
    };
}

/// The [`Outcome`] of a function of `short` or `round`, or `None` for a collective that has none.
macro_rules! short {
    (; $($call:tt)*) => {
        Outcome::None
    };
    (round; $name:ident($mpi:expr, $comm:expr, $form:expr $(, $argument:ident)*)) => {
        match $comm.remote.is_none() && !instrument::is_on() {
            true => round::$name(round::Call { mpi: $mpi, comm: $comm, form: $form } $(, $argument)*),
            false => None,
        }
    };
    (short; $name:ident($mpi:expr, $comm:expr, $form:expr $(, $argument:ident)*)) => {
        match ShortCall::new($comm, $form) {
            Some(call) if !instrument::is_on() => short::$name($mpi, call $(, $argument)*),
            _ => None,
        }
    };
}

mod aliasing;
mod buffers;
mod exchanges;
mod neighbours;
mod own_block;
mod reductions;
mod rooted;
mod round;
mod short;
mod types;

use std::ffi::c_int;
use std::rc::Rc;
use std::slice::from_mut;

pub use exchanges::*;
pub use neighbours::*;
pub use reductions::*;
pub use rooted::*;

use super::{Address, Count, In, Mpi, Out};
use crate::bindings::abi::{MPI_Comm, MPI_Datatype, MPI_Info, MPI_Request};
use crate::coll::{self, Blocks, CallKind, Collective, Form, Outcome, Plan, ShortCall, Signature};
use crate::datatype::Buffer;
use crate::error::{Error, Result};
use crate::instrument::{self, Watched};
use crate::objects::comm::Comm;
use buffers::Decoder;
use buffers::Direction::{Receive, Send};
use types::TypeCheck;

type Decoded = (Signature, Plan);

/// Notes that a call has failed on its arguments, and gives `error` back.
#[cold]
fn rejected(comm: &Comm, kind: CallKind, form: Form, error: Error) -> Error {
    coll::note_rejected(comm, Signature::from(kind).in_form(form));
    error
}

/// Gives a decoded call its place in the communicator's order.
#[inline(always)]
fn begin(
    decoder: &Decoder,
    comm: &Rc<Comm>,
    form: Form,
    signature: Signature,
    plan: &mut Plan,
    is_observed: bool,
) -> Result<Collective> {
    let resolved = decoder.resolve_aliasing(plan, form, is_observed);
    resolved.map_err(|error| rejected(comm, decoder.kind, form, error))?;
    let mut call = Collective::begin(comm, signature.in_form(form));
    // An allgather passes blocks on, so it has cut them to size instead.
    call.accepts_short_messages =
        decoder.kind != CallKind::Allgather && decoder.allows_spare_room();
    call.audit()?;
    Ok(call)
}

#[inline(never)]
fn run(decoder: &Decoder, comm: &Rc<Comm>, decoded: Result<Decoded>) -> Result<()> {
    let form = Form::Blocking;
    let (signature, mut plan) =
        decoded.map_err(|error| rejected(comm, decoder.kind, form, error))?;
    if instrument::is_on() {
        return run_observed(decoder, comm, signature, &mut plan);
    }
    let call = begin(decoder, comm, form, signature, &mut plan, false)?;
    comm.engine.note_fast_path();
    comm.engine.block_on(plan.run(&call))
}

#[cold]
#[inline(never)]
fn run_observed(
    decoder: &Decoder,
    comm: &Rc<Comm>,
    signature: Signature,
    plan: &mut Plan,
) -> Result<()> {
    let call = begin(decoder, comm, Form::Blocking, signature, plan, true)?;
    let check = TypeCheck::new(decoder, plan);
    comm.engine.note_fast_path();
    comm.engine.block_on(TypeCheck::run(&check, plan, &call))
}

fn start(
    decoder: &Decoder,
    comm: &Rc<Comm>,
    decoded: Result<Decoded>,
    request: Out<MPI_Request>,
) -> Result<()> {
    let (form, decoded) = (
        Form::Nonblocking,
        decoded.and_then(|ok| request.check().map(|()| ok)),
    );
    let (signature, mut plan) =
        decoded.map_err(|error| rejected(comm, decoder.kind, form, error))?;
    decoder.mpi.start_request(request, &comm.errors, || {
        let (instruments, is_observed) = (&decoder.mpi.instruments, instrument::is_on());
        let inputs = instrument::is_checking(decoder.mpi).then(|| inputs_to_watch(comm, &mut plan));
        let mut call = begin(decoder, comm, form, signature, &mut plan, is_observed)?;
        call.allow_segments_for(&plan);
        let check = TypeCheck::new(decoder, &plan);
        let (polled_by, tag) = (plan.polled_by(), call.tag());
        let start = || {
            let task = async move {
                call.run_as_task(|| TypeCheck::run(&check, &plan, &call))
                    .await
            };
            comm.engine.spawn_for(polled_by, task)
        };
        let request = instruments.follow_collective(comm, tag, start);
        if let Some(inputs) = inputs {
            instruments.watch_inputs(request, inputs);
        }
        Ok(request)
    })
}

/// The buffers that `plan` only reads, which must stay as they are until its request is complete.
#[cold]
fn inputs_to_watch(comm: &Comm, plan: &mut Plan) -> Vec<Watched> {
    let inputs = match plan {
        Plan::Bcast { data, root } if comm.remote.is_none() && *root == comm.rank() => {
            from_mut(data)
        }
        Plan::Gather {
            own, blocks: None, ..
        } => from_mut(own),
        _ => match plan.inputs_and_outputs() {
            (inputs, outputs) if coll::overlap(inputs, outputs) => &mut [],
            (inputs, _) => inputs,
        },
    };
    inputs.iter().cloned().map(Watched::new).collect()
}

/// The call takes its place in the communicator's order now, so ranks may start it in any order.
fn prepare(
    decoder: &Decoder,
    comm: &Rc<Comm>,
    decoded: Result<Decoded>,
    request: Out<MPI_Request>,
) -> Result<()> {
    let (form, decoded) = (
        Form::Persistent,
        decoded.and_then(|ok| request.check().map(|()| ok)),
    );
    let (signature, mut plan) =
        decoded.map_err(|error| rejected(comm, decoder.kind, form, error))?;
    let mut call = begin(
        decoder,
        comm,
        form,
        signature,
        &mut plan,
        instrument::is_on(),
    )?;
    call.allow_segments_for(&plan);
    let check = TypeCheck::new(decoder, &plan);
    let polled_by = plan.polled_by();
    let (prepared, own_comm) = (Rc::new((plan, call, check)), comm.clone());
    decoder
        .mpi
        .persistent_request(request, &comm.errors, move |mpi| {
            let (plan, call, _) = &*prepared;
            if instrument::is_on() {
                mpi.instruments.note_plan(&own_comm, plan);
            } else if let Some(outcome) = plan.start_short(call) {
                return outcome;
            }
            let (prepared, tag) = (prepared.clone(), call.tag());
            let task = async move {
                let (plan, call, check) = &*prepared;
                call.run_as_task(|| TypeCheck::run(check, plan, call)).await
            };
            let start = || mpi.engine().spawn_for(polled_by, task);
            Ok(mpi.instruments.follow_collective(&own_comm, tag, start))
        })
}
