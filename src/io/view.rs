//! A view: the part of a file that a rank sees, as an endless array of its filetype.

use std::rc::Rc;

use super::Datarep;
use crate::datatype::{Datatype, Piece, Predefined, TypeMap};
use crate::error::Result;

pub struct View {
    pub displacement: isize,
    pub etype: Rc<Datatype>,
    pub filetype: Rc<Datatype>,
    pub datarep: Datarep,
    /// The size of an etype and the layout of a filetype, both as the file stores them.
    etype_bytes: usize,
    tile: TypeMap,
}

impl View {
    /// The whole file, as bytes.
    pub fn whole() -> Result<Self> {
        let byte = Datatype::predefined(Predefined::Byte);
        Self::new(0, byte.clone(), byte, Datarep::Native)
    }

    pub fn new(
        displacement: isize,
        etype: Rc<Datatype>,
        filetype: Rc<Datatype>,
        datarep: Datarep,
    ) -> Result<Self> {
        let (etype_bytes, tile) = (datarep.lay_out(&etype)?.size(), datarep.lay_out(&filetype)?);
        if displacement < 0 {
            return Err(error!(Arg, "disp is {displacement}, but must be 0 or more"));
        } else if etype_bytes == 0 {
            return Err(error!(Type, "etype is {etype}, but must hold some data"));
        } else if !tile.size().is_multiple_of(etype_bytes) {
            return Err(error!(
                Type,
                "filetype is {filetype}, but must be made of whole copies of the etype, {etype}"
            ));
        } else if tile.true_bounds().start < 0 || tile.extent() < 0 {
            return Err(error!(
                Type,
                "filetype has a negative displacement or extent, which no file can have"
            ));
        }
        Ok(Self {
            displacement,
            etype,
            filetype,
            datarep,
            etype_bytes,
            tile,
        })
    }

    /// How many etypes make so many of the file's `bytes`.
    pub fn etypes_in(&self, bytes: usize) -> Result<usize> {
        match bytes.is_multiple_of(self.etype_bytes) {
            true => Ok(bytes / self.etype_bytes),
            false => Err(error!(
                Type,
                "count and datatype describe {bytes} bytes, but must be a whole number of the \
                 view's etype, which has {}",
                self.etype_bytes
            )),
        }
    }

    /// Where in the file the `bytes` from etype number `position` on are.
    pub fn piece(&self, position: usize, bytes: usize) -> Result<Piece> {
        let skip = position.checked_mul(self.etype_bytes);
        let piece = skip.and_then(|skip| self.tile.piece(self.displacement, skip, bytes));
        piece.ok_or_else(|| match self.tile.size() {
            0 => error!(Arg, "the view's filetype is empty, so it holds no data"),
            _ => error!(
                Arg,
                "the data at offset {position} of the view lies beyond the end of any file"
            ),
        })
    }

    pub fn byte_offset(&self, position: usize) -> Result<isize> {
        match self.tile.size() {
            0 => Ok(self.displacement),
            _ => Ok(self.piece(position, 1)?.span().start),
        }
    }

    /// The first etype that starts beyond a file of `size` bytes.
    pub fn end(&self, size: isize) -> usize {
        let (mut low, mut high) = (0, size as usize);
        while low < high && self.tile.size() > 0 {
            let middle = low.midpoint(high);
            match self.byte_offset(middle) {
                Ok(offset) if offset < size => low = middle + 1,
                _ => high = middle,
            }
        }
        low
    }
}
