//! Describes a datatype to another rank of the job: a window's target, or a file's aggregator.
//!
//! Only what moving and combining data need is sent: the layout, the bounds and, if all elements
//! have one predefined type, that type. The size is that of the compiled form, not of the data.

use std::rc::Rc;

use super::layout::{Entry, Shape};
use super::type_map::Bounds;
use super::{Datatype, Layout, Piece, Predefined, Recipe, Signature, TypeMap};
use crate::error::{Error, Result};

const RUN: usize = 0;
const LOOP: usize = 1;
const RUNS: usize = 2;
const LIST: usize = 3;

impl TypeMap {
    /// Appends what [`Datatype::decode`] reads.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let basic = self.signature.uniform().unwrap_or(Predefined::Byte);
        let data = self.true_bounds();
        put(out, [basic as usize]);
        put(
            out,
            [data.start, data.end, self.lower_bound(), self.extent()].map(isize::cast_unsigned),
        );
        encode_layout(&self.layout, out);
    }
}

impl Datatype {
    /// Reads a type from the front of `bytes`, and advances past it.
    pub fn decode(bytes: &mut &[u8]) -> Result<Rc<Self>> {
        let map = decode_map(bytes).ok_or_else(garbled)?;
        Ok(Rc::new(Self::from_map(map, Recipe::Received)))
    }
}

impl Piece {
    /// An empty piece takes no bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if !self.is_empty() {
            encode_layout(&self.layout, &mut bytes);
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::empty());
        }
        decode_layout(&mut bytes).map(Self::new).ok_or_else(garbled)
    }
}

fn garbled() -> Error {
    error!(Intern, "a peer described a datatype wrongly")
}

fn put<const N: usize>(out: &mut Vec<u8>, words: [usize; N]) {
    out.extend_from_slice(words.map(usize::to_le_bytes).as_flattened());
}

fn take(bytes: &mut &[u8]) -> Option<usize> {
    let (word, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(usize::from_le_bytes(*word))
}

fn take_signed(bytes: &mut &[u8]) -> Option<isize> {
    take(bytes).map(usize::cast_signed)
}

fn encode_layout(layout: &Layout, out: &mut Vec<u8>) {
    put(out, [layout.start as usize, layout.size]);
    match &layout.shape {
        Shape::Run => put(out, [RUN]),
        Shape::Loop { stride, body } => {
            put(out, [LOOP, *stride as usize]);
            encode_layout(body, out);
        }
        Shape::Runs(runs) => {
            put(out, [RUNS, runs.len()]);
            runs.iter()
                .for_each(|run| put(out, [run.packed_end, run.item as usize]));
        }
        Shape::List(parts) => {
            put(out, [LIST, parts.len()]);
            for part in parts.iter() {
                put(out, [part.packed_end]);
                encode_layout(&part.item, out);
            }
        }
    }
}

fn decode_map(bytes: &mut &[u8]) -> Option<TypeMap> {
    let basic = *Predefined::ALL.get(take(bytes)?)?;
    let data = (take_signed(bytes)?, take_signed(bytes)?);
    let (lower_bound, extent) = (take_signed(bytes)?, take_signed(bytes)?);
    let layout = decode_layout(bytes)?;
    let map = TypeMap {
        signature: Signature::of(basic, layout.size.checked_div(basic.size())?),
        bounds: Bounds {
            data: (layout.size > 0).then_some(data),
            ..Bounds::NONE
        },
        layout,
    };
    map.resized(lower_bound, extent).ok()
}

fn decode_layout(bytes: &mut &[u8]) -> Option<Layout> {
    let (start, size) = (take_signed(bytes)?, take(bytes)?);
    let shape = match take(bytes)? {
        RUN => Shape::Run,
        LOOP => Shape::Loop {
            stride: take_signed(bytes)?,
            body: Rc::new(decode_layout(bytes)?),
        },
        RUNS => Shape::Runs(decode_entries(bytes, take_signed)?),
        LIST => Shape::List(decode_entries(bytes, decode_layout)?),
        _ => return None,
    };
    Some(Layout { start, size, shape })
}

fn decode_entries<T>(
    bytes: &mut &[u8],
    item: fn(&mut &[u8]) -> Option<T>,
) -> Option<Rc<[Entry<T>]>> {
    (0..take(bytes)?)
        .map(|_| {
            Some(Entry {
                packed_end: take(bytes)?,
                item: item(bytes)?,
            })
        })
        .collect()
}
