//! Puts, gets and atomic operations. Each is an access that sends some data, fetches some, or both.

use super::am_origin::{AmAccess, AmOrigin, SequenceNumber};
use super::epoch::AccessEpoch;
use super::memory::{TargetAction, TargetData, check_inside};
use super::protocol::{Header, Opcode};
use super::{Flavor, Route, Window};
use crate::datatype::{Buffer, PredefinedOp};
use crate::error::{Error, Result};
use crate::objects::op::Op;

/// Only its target can check an access to a dynamic window, and by then the origin has queued every
/// chunk. The limit keeps a garbage count from filling the origin's memory with that queue.
const MOST_DYNAMIC_ACCESS_BYTES: usize = 1 << 40;

/// The part of a window that an access reads or writes.
#[derive(Clone, Copy)]
pub struct TargetBuffer<'a> {
    pub rank: usize,
    pub displacement: isize,
    pub data: TargetData<'a>,
}

/// An access whose origin, result and target buffers are known to fit each other.
pub struct RmaAccess<'a> {
    target_buffer: TargetBuffer<'a>,
    action: TargetAction,
    opcode: Opcode,
    sent: Buffer,
    fetched: Buffer,
}

/// An access that may still be using the origin's buffers.
#[derive(Clone, Copy)]
pub struct Issued {
    target: usize,
    number: SequenceNumber,
}

impl TargetBuffer<'_> {
    #[inline(always)]
    fn check_room_for(&self, origin: &Buffer) -> Result<()> {
        match self.data.bytes()? {
            room if room < origin.len() => Err(too_much("origin", origin.len(), "target", room)),
            _ => Ok(()),
        }
    }

    /// The part of the buffer called `name` that the target's data will fill.
    #[inline(always)]
    fn fit_into(&self, buffer: &Buffer, name: &str) -> Result<Buffer> {
        match self.data.bytes()? {
            bytes if bytes > buffer.len() => Err(too_much("target", bytes, name, buffer.len())),
            bytes => Ok(buffer.slice(0, bytes)),
        }
    }
}

#[cold]
fn too_much(source: &str, bytes: usize, destination: &str, room: usize) -> Error {
    error!(
        Truncate,
        "{source}_count and {source}_datatype describe {bytes} bytes, but {destination}_count and \
         {destination}_datatype have room for {room}"
    )
}

impl<'a> RmaAccess<'a> {
    #[inline(always)]
    pub fn put(target_buffer: TargetBuffer<'a>, origin: Buffer) -> Result<Self> {
        target_buffer.check_room_for(&origin)?;
        Ok(Self::copy(target_buffer, origin, Buffer::empty()))
    }

    #[inline(always)]
    pub fn get(target_buffer: TargetBuffer<'a>, origin: &Buffer) -> Result<Self> {
        let fetched = target_buffer.fit_into(origin, "origin")?;
        Ok(Self::copy(target_buffer, Buffer::empty(), fetched))
    }

    /// The origin's buffers: the data that it sends, and the room for what it fetches.
    pub fn buffers(&self) -> (&Buffer, &Buffer) {
        (&self.sent, &self.fetched)
    }

    #[inline(always)]
    fn copy(target_buffer: TargetBuffer<'a>, sent: Buffer, fetched: Buffer) -> Self {
        Self {
            target_buffer,
            action: TargetAction::Copy,
            opcode: Opcode::Copy,
            sent,
            fetched,
        }
    }

    /// `origin` is empty for `MPI_NO_OP`. With a `result`, the target's old data is fetched too.
    #[inline]
    pub fn accumulate(
        target_buffer: TargetBuffer<'a>,
        op: &Op,
        origin: Buffer,
        result: Option<Buffer>,
    ) -> Result<Self> {
        let accumulator = op.bind_accumulate(target_buffer.data.datatype())?;
        let op = op.as_predefined().unwrap_or(PredefinedOp::NoOp);
        target_buffer.check_room_for(&origin)?;
        let fetched = match result {
            Some(result) => target_buffer.fit_into(&result, "result")?,
            None if op == PredefinedOp::NoOp => {
                return Err(error!(
                    Op,
                    "op is MPI_NO_OP, which is only for calls that fetch"
                ));
            }
            None => Buffer::empty(),
        };
        Ok(Self {
            target_buffer,
            action: TargetAction::Accumulate(accumulator),
            opcode: Opcode::Accumulate { op: op as u8 },
            sent: origin,
            fetched,
        })
    }

    /// Compares the bits. Each buffer holds one element.
    pub fn compare_and_swap(
        target_buffer: TargetBuffer<'a>,
        new: &Buffer,
        expected: &Buffer,
        result: Buffer,
    ) -> Self {
        let sent = Buffer::scratch(2 * new.len());
        sent.copy_from(new);
        sent.slice(new.len(), new.len()).copy_from(expected);
        Self {
            target_buffer,
            action: TargetAction::CompareAndSwap,
            opcode: Opcode::CompareAndSwap,
            sent,
            fetched: result,
        }
    }
}

impl Window {
    /// Fails unless an epoch gives access to `target`.
    #[inline(always)]
    pub fn check_access(&self, target: usize) -> Result<()> {
        self.epochs.check_access(target)
    }

    /// Starts `access`, and never waits. Returns `None` if it has already finished.
    #[inline(always)]
    pub fn issue(&self, access: RmaAccess) -> Result<Option<Issued>> {
        let RmaAccess {
            target_buffer,
            action,
            opcode,
            sent,
            fetched,
        } = access;
        self.epochs.note_access();
        if sent.is_empty() && fetched.is_empty() {
            return Ok(None);
        }
        let TargetBuffer {
            rank,
            displacement,
            data,
        } = target_buffer;
        let target = &self.targets[rank];
        let offset = displacement.saturating_mul(target.displacement_unit as isize);
        match &target.route {
            Route::Direct(direct) => {
                let located = direct.memory.locate(rank, offset, data);
                let located =
                    located.map_err(move |error| self.explain(error, rank, displacement, data))?;
                action.perform(&direct.locks, &located, &sent, &fetched);
                if !fetched.is_empty() {
                    self.has_read.set(true);
                }
                Ok(None)
            }
            // A copy of the access is sent, so that a direct one can stay in registers.
            Route::ActiveMessage(am_origin) => {
                let access = RmaAccess {
                    target_buffer: TargetBuffer {
                        rank,
                        displacement,
                        data,
                    },
                    action,
                    opcode,
                    sent: sent.clone(),
                    fetched: fetched.clone(),
                };
                self.issue_indirectly(am_origin, offset, access)
            }
        }
    }

    /// Adds to the `error` of an access that is out of range what its displacement shows.
    #[cold]
    fn explain(&self, error: Error, rank: usize, displacement: isize, data: TargetData) -> Error {
        let (bytes, unit) = (
            self.targets[rank].bytes,
            self.targets[rank].displacement_unit,
        );
        // An access that starts inside the window, or just past it, is more likely off by a few.
        let seems_in_bytes = (displacement as usize).saturating_mul(unit) > bytes
            && (displacement as usize).is_multiple_of(unit)
            && check_inside(rank, bytes, displacement, data).is_ok();
        if self.flavor == Flavor::Dynamic {
            error
        } else if displacement < 0 {
            error!(Disp, "target_disp is {displacement}, so {error}")
        } else if seems_in_bytes {
            error!(
                RmaRange,
                "{error}; target_disp counts in the target's disp_unit, which is {unit} bytes"
            )
        } else {
            error
        }
    }

    #[inline(never)]
    fn issue_indirectly(
        &self,
        am_origin: &AmOrigin,
        offset: isize,
        access: RmaAccess,
    ) -> Result<Option<Issued>> {
        let RmaAccess {
            target_buffer,
            action,
            opcode,
            sent,
            fetched,
        } = access;
        let (comm, target, data) = (&self.comm, target_buffer.rank, target_buffer.data);
        if self.flavor != Flavor::Dynamic {
            let bytes = self.targets[target].bytes;
            check_inside(target, bytes, offset, data)
                .map_err(|error| self.explain(error, target, target_buffer.displacement, data))?;
        } else if let bytes @ MOST_DYNAMIC_ACCESS_BYTES.. = sent.len().max(fetched.len()) {
            return Err(error!(
                Count,
                "the access is of {bytes} bytes, but one to a dynamic window must be under 1 TiB"
            ));
        }
        let is_between_fences = self.epochs.access_epoch() == AccessEpoch::Fence;
        // An atomic access must not overtake those that went as messages.
        if let Some(cross) = &self.targets[target].cross
            && (matches!(action, TargetAction::Copy) || am_origin.is_idle(comm))
            && cross.perform(
                &comm.engine,
                action,
                (offset, data),
                [&sent, &fetched],
                is_between_fences,
            )?
        {
            self.has_read
                .set(self.has_read.get() || !fetched.is_empty());
            return Ok(None);
        }
        self.lock_if_deferred(target);
        let mut by_rdma = None;
        if let Some(rdma) = &self.targets[target].rdma {
            let (is_idle, buffers) = (am_origin.is_idle(comm), [&sent, &fetched]);
            rdma.awaits_lock.update(|awaits| awaits && !is_idle);
            if matches!(action, TargetAction::Copy) {
                let start = || rdma.start_copy((offset, data), buffers, is_between_fences);
                by_rdma = (!rdma.awaits_lock.get()).then(start).flatten();
            } else if is_idle
                && let Some(()) = rdma.perform(action, (offset, data), buffers, is_between_fences)
            {
                self.has_read.set(true);
                return Ok(None);
            }
        }

        let mut header = Header {
            opcode,
            offset: offset as i64,
            count: data.count(),
            datatype: Vec::new(),
            sent_bytes: sent.len(),
            fetched_bytes: fetched.len(),
            inline: Vec::new(),
        };
        if let TargetData::Elements(_, datatype) = data {
            let map = datatype.type_map();
            if datatype.is_contiguous() && !matches!(action, TargetAction::Accumulate(_)) {
                header.offset = header.offset.saturating_add(map.true_bounds().start as i64);
                header.count *= map.size();
            } else {
                map.encode(&mut header.datatype);
            }
        }
        let access = AmAccess {
            header,
            sent,
            fetched,
            chunk_bytes: action.chunk_bytes(),
        };
        match by_rdma {
            Some(request) => am_origin.follow_rdma(request, access),
            None => am_origin.access(comm, access),
        }
        comm.engine.note_fast_path();
        let number = am_origin.latest();
        Ok(Some(Issued { target, number }))
    }

    /// Waits until the origin may reuse the buffers of an access.
    pub async fn finish(&self, Issued { target, number }: Issued) -> Result<()> {
        match &self.targets[target].route {
            Route::ActiveMessage(am_origin) => am_origin.wait_until(&self.comm, number).await,
            Route::Direct(_) => Ok(()),
        }
    }
}
