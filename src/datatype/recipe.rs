//! The standard's type constructors. A `Recipe` is one call's arguments, kept for
//! `MPI_Type_get_contents` and for laying the type out again in a file's representation.

use std::rc::Rc;

use super::type_map::fit;
use super::{Datatype, Distributed, Order, Predefined, Section, TypeMap, grid};
use crate::error::Result;

#[derive(Debug)]
pub enum Recipe {
    Named(Predefined),
    /// A Fortran kind, chosen by decimal precision and exponent range.
    Parameterized {
        basic: Predefined,
        precision: i32,
        range: i32,
    },
    Dup(Rc<Datatype>),
    Contiguous {
        count: usize,
        old: Rc<Datatype>,
    },
    Vector {
        count: usize,
        length: usize,
        stride: isize,
        unit: Unit,
        old: Rc<Datatype>,
    },
    Indexed {
        lengths: Vec<usize>,
        displacements: Vec<isize>,
        unit: Unit,
        old: Rc<Datatype>,
    },
    IndexedBlock {
        length: usize,
        displacements: Vec<isize>,
        unit: Unit,
        old: Rc<Datatype>,
    },
    Struct {
        lengths: Vec<usize>,
        displacements: Vec<isize>,
        types: Vec<Rc<Datatype>>,
    },
    Subarray {
        dimensions: Vec<Section>,
        order: Order,
        old: Rc<Datatype>,
    },
    Darray {
        size: usize,
        rank: usize,
        dimensions: Vec<Distributed>,
        order: Order,
        old: Rc<Datatype>,
    },
    Resized {
        lower_bound: isize,
        extent: isize,
        old: Rc<Datatype>,
    },
    /// Another rank's type, of which only the layout is known.
    Received,
}

/// What strides and displacements count. The constructors with an `h` count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Extents,
    Bytes,
}

impl Unit {
    fn bytes(self, amount: isize, old: &TypeMap) -> Result<isize> {
        match self {
            Self::Extents => fit(amount as i128 * old.extent() as i128),
            Self::Bytes => Ok(amount),
        }
    }
}

/// How a type's elements are stored: in memory, or in some file.
pub trait Representation {
    /// The size and alignment of a predefined type that is not a pair.
    fn storage(&self, basic: Predefined) -> Result<(usize, usize)>;

    fn type_map(&self, datatype: &Datatype) -> Result<TypeMap>
    where
        Self: Sized,
    {
        datatype.recipe().build(self)
    }
}

pub struct Native;

impl Representation for Native {
    fn storage(&self, basic: Predefined) -> Result<(usize, usize)> {
        Ok((
            basic.size(),
            basic.number().map_or(1, |number| number.size()),
        ))
    }

    fn type_map(&self, datatype: &Datatype) -> Result<TypeMap> {
        Ok(datatype.type_map().clone())
    }
}

impl Recipe {
    /// The types that it was given.
    pub fn ingredients(&self) -> &[Rc<Datatype>] {
        match self {
            Self::Named(_) | Self::Parameterized { .. } | Self::Received => &[],
            Self::Struct { types, .. } => types,
            Self::Dup(old)
            | Self::Contiguous { old, .. }
            | Self::Vector { old, .. }
            | Self::Indexed { old, .. }
            | Self::IndexedBlock { old, .. }
            | Self::Subarray { old, .. }
            | Self::Darray { old, .. }
            | Self::Resized { old, .. } => std::slice::from_ref(old),
        }
    }

    pub fn build(&self, representation: &impl Representation) -> Result<TypeMap> {
        let map = |old: &Datatype| representation.type_map(old).map(TypeMap::into_part);
        match self {
            Self::Named(basic) | Self::Parameterized { basic, .. } => {
                TypeMap::predefined(*basic, representation)
            }
            Self::Dup(old) => map(old),
            Self::Contiguous { count, old } => map(old)?.contiguous(*count),
            Self::Vector {
                count,
                length,
                stride,
                unit,
                old,
            } => {
                let old = map(old)?;
                old.contiguous(*length)?
                    .repeated(*count, unit.bytes(*stride, &old)?)
            }
            Self::Indexed {
                lengths,
                displacements,
                unit,
                old,
            } => {
                let old = map(old)?;
                let block = |(&length, &at)| old.contiguous(length)?.shifted(unit.bytes(at, &old)?);
                TypeMap::concatenate(lengths.iter().zip(displacements).map(block))
            }
            Self::IndexedBlock {
                length,
                displacements,
                unit,
                old,
            } => {
                let old = map(old)?;
                let block = old.contiguous(*length)?;
                TypeMap::concatenate(
                    displacements
                        .iter()
                        .map(|&at| block.clone().shifted(unit.bytes(at, &old)?)),
                )
            }
            Self::Struct {
                lengths,
                displacements,
                types,
            } => {
                let fields = types.iter().zip(lengths).zip(displacements);
                TypeMap::concatenate(
                    fields.map(|((old, &length), &at)| map(old)?.contiguous(length)?.shifted(at)),
                )
            }
            Self::Subarray {
                dimensions,
                order,
                old,
            } => grid::subarray(dimensions, *order, map(old)?),
            Self::Darray {
                size,
                rank,
                dimensions,
                order,
                old,
            } => grid::darray(*size, *rank, dimensions, *order, map(old)?),
            Self::Resized {
                lower_bound,
                extent,
                old,
            } => map(old)?.resized(*lower_bound, *extent),
            Self::Received => Err(error!(Intern, "another rank's datatype cannot be rebuilt")),
        }
    }
}
