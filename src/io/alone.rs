//! Moving a piece of the file without the help of other ranks.

use std::ops::Range;

use super::disk::Disk;
use super::{Direction, File};
use crate::datatype::{Buffer, Piece};
use crate::error::Result;

/// Data with gaps, in memory or in the file, moves this much at a time.
const STAGE_BYTES: usize = 1 << 20;
/// Runs that start closer together than this are read along with their gaps, since a system call
/// costs about as much as copying a page.
const SIEVE_BYTES: usize = 4 << 10;

impl File {
    /// Returns how many bytes moved, which is fewer than asked only at the end of the file.
    pub(super) fn move_alone(
        &self,
        direction: Direction,
        piece: &Piece,
        data: &Buffer,
    ) -> Result<usize> {
        if piece.is_empty() {
            return Ok(0);
        }
        self.guarded(piece.span(), direction, || match direction {
            Direction::Write => write_runs(&self.disk, piece, data),
            Direction::Read if is_dense(piece) => sieve(&self.disk, piece, data),
            Direction::Read => read_runs(&self.disk, piece, data),
        })
    }

    /// Runs `work` on the bytes of `span`, with a lock on them if that is needed.
    pub(super) fn guarded<T>(
        &self,
        span: Range<isize>,
        direction: Direction,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match self.is_atomic() || self.hosts_cache_apart {
            true => self.disk.locked(span, direction, work),
            false => work(),
        }
    }
}

/// Cuts an ascending piece at the multiples of `step` in the file. Gives the multiple and the
/// packed bytes of each part that is not empty.
pub fn cut(piece: &Piece, step: usize) -> impl Iterator<Item = (isize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let first = (done < piece.len()).then(|| piece.layout().locate(done))?;
        let origin = first - first % step as isize;
        let packed = done..piece.bytes_before(origin.saturating_add_unsigned(step));
        done = packed.end;
        Some((origin, packed))
    })
}

/// Reads `span` into an `image` of the file from `origin` on. Returns where the data ends.
pub fn read_image(disk: &Disk, span: Range<isize>, image: &Buffer, origin: isize) -> Result<isize> {
    let room = image.slice((span.start - origin) as usize, span.len());
    let found = room.with_bytes_mut(|room| disk.read(span.start, room))?;
    Ok(span.start + found as isize)
}

fn is_dense(piece: &Piece) -> bool {
    piece.is_ascending() && piece.runs() > 1 && piece.span().len() / piece.runs() < SIEVE_BYTES
}

fn sieve(disk: &Disk, piece: &Piece, data: &Buffer) -> Result<usize> {
    let image = Buffer::scratch(STAGE_BYTES.min(piece.span().len()));
    for (_, packed) in cut(piece, STAGE_BYTES) {
        let part = piece.slice(packed.clone());
        let origin = part.span().start;
        let found = part.bytes_before(read_image(disk, part.span(), &image, origin)?);
        data.slice(packed.start, found)
            .copy_from(&part.within(&image, origin).slice(0, found));
        if found < part.len() {
            return Ok(packed.start + found);
        }
    }
    Ok(piece.len())
}

/// The data in parts, each with its runs: an offset in the file, and bytes of the part.
fn stages(
    piece: &Piece,
    data: &Buffer,
) -> impl Iterator<Item = (Buffer, Vec<(isize, Range<usize>)>)> {
    let step = match piece.layout().is_run() && data.as_contiguous().is_some() {
        true => data.len(),
        false => STAGE_BYTES,
    };
    data.chunks(step).enumerate().map(move |(number, part)| {
        let (mut runs, mut done) = (Vec::<(isize, Range<usize>)>::new(), 0);
        let mut add = |offset, len| {
            match runs.last_mut() {
                Some((start, last)) if *start + last.len() as isize == offset => last.end += len,
                _ => runs.push((offset, done..done + len)),
            }
            done += len;
        };
        piece.layout().walk(number * step, part.len(), &mut add);
        (part, runs)
    })
}

fn write_runs(disk: &Disk, piece: &Piece, data: &Buffer) -> Result<usize> {
    for (part, runs) in stages(piece, data) {
        part.with_bytes(|bytes| {
            let write = |(offset, run)| disk.write(offset, &bytes[run]);
            runs.into_iter().try_for_each(write)
        })?;
    }
    Ok(piece.len())
}

fn read_runs(disk: &Disk, piece: &Piece, data: &Buffer) -> Result<usize> {
    let mut total = 0;
    for (part, runs) in stages(piece, data) {
        let found = part.with_bytes_mut(|bytes| -> Result<usize> {
            for (offset, run) in runs {
                let end = run.start + disk.read(offset, &mut bytes[run.clone()])?;
                if end < run.end {
                    return Ok(end);
                }
            }
            Ok(bytes.len())
        })?;
        total += found;
        if found < part.len() {
            break;
        }
    }
    Ok(total)
}
