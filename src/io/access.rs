//! Reads and writes. All the standard's forms are one function, which takes its place in the order
//! of calls, and moves any file pointer, before it first waits.

use super::{Call, Data, Direction, File, View};
use crate::coll::{Collective, Form, Kind, Signature};
use crate::datatype::{Buffer, Piece};
use crate::error::Result;

/// Where in the view an access begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    At(i64),
    Individual,
    /// The ranks of a collective access take their turns in order.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Company {
    Alone,
    Together(Form),
}

pub fn checked_offset(offset: i64) -> Result<usize> {
    usize::try_from(offset).map_err(|_| error!(Arg, "offset is {offset}, but must be 0 or more"))
}

/// An access whose arguments are good.
struct Staged {
    data: Data,
    /// The data as the file stores it.
    stored: Buffer,
    etypes: usize,
}

impl File {
    /// Returns how many bytes of `data` moved. A rank whose `data` is a failure still takes its part
    /// in a collective access.
    pub async fn access(
        &self,
        direction: Direction,
        position: Position,
        company: Company,
        data: Result<Data>,
    ) -> Result<usize> {
        let view = self.view();
        let staged = data.and_then(|data| self.stage(&view, direction, position, data));
        let etypes = staged.as_ref().map_or(0, |staged| staged.etypes);
        let call = match company {
            Company::Alone => None,
            Company::Together(form) => Some(Call {
                collective: Collective::begin(
                    &self.comm,
                    Signature::from(Kind::File).in_form(form),
                ),
                comm: &self.comm,
            }),
        };
        let start = match (position, &call) {
            (Position::At(offset), _) => offset as usize,
            (Position::Individual, _) => self
                .pointer
                .replace(self.pointer.get().saturating_add(etypes)),
            (Position::Shared, None) => self.shared_pointer.advance(etypes).await?,
            (Position::Shared, Some(call)) => self.take_turn(call, etypes).await?,
        };
        let located =
            staged.and_then(|staged| Ok((view.piece(start, staged.stored.len())?, staged)));
        let (piece, stored) = match &located {
            Ok((piece, staged)) => (piece, &staged.stored),
            Err(_) => (&Piece::empty(), &Buffer::empty()),
        };
        let moved = match &call {
            Some(call) => self.move_together(call, direction, piece, stored).await,
            None => self.move_alone(direction, piece, stored),
        };
        let (_, Staged { data, stored, .. }) = located?;
        view.datarep
            .finish(&data, direction, &stored.slice(0, moved?))
    }

    fn stage(
        &self,
        view: &View,
        direction: Direction,
        position: Position,
        data: Data,
    ) -> Result<Staged> {
        self.check_allows(direction)?;
        if position != Position::Shared {
            self.check_random_access()?;
        }
        if let Position::At(offset) = position {
            checked_offset(offset)?;
        }
        let stored = view.datarep.stage(&data, direction)?;
        let etypes = view.etypes_in(stored.len())?;
        Ok(Staged {
            data,
            stored,
            etypes,
        })
    }

    /// Moves the shared pointer past all ranks' data, and returns where this rank's begins.
    async fn take_turn(&self, call: &Call<'_>, etypes: usize) -> Result<usize> {
        let all = call.collective.allgather_values([etypes as i64]).await?;
        let before = |rank| all[..rank].iter().map(|&[etypes]| etypes as usize).sum();
        let start = match self.comm.rank() {
            0 => self.shared_pointer.advance(before(all.len())).await?,
            _ => 0,
        };
        let start = call.collective.max(start as i64).await? as usize;
        Ok(start + before(self.comm.rank()))
    }
}
