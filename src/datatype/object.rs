//! The object behind an `MPI_Datatype`: a compiled type map, how it was made, and its name.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use super::buffer::Backing;
use super::{Native, Predefined, Recipe, Signature, TypeMap};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Datatype {
    map: TypeMap,
    extent: isize,
    /// The layout of an array of this type, or `None` if an array has no gaps.
    pub(super) tiling: Option<Rc<Backing>>,
    recipe: Rc<Recipe>,
    committed: Cell<bool>,
    name: RefCell<Option<Vec<u8>>>,
    /// Whether a large-count constructor made it, which changes how its contents are reported.
    pub large_counts: bool,
    /// The index of the handle that the program last knew it by, for user-defined operations.
    pub index: Cell<u32>,
}

impl Datatype {
    pub fn predefined(basic: Predefined) -> Rc<Self> {
        let datatype = Self::new(Recipe::Named(basic)).expect("a predefined type is a few bytes");
        datatype.index.set(basic as u32);
        Rc::new(datatype)
    }

    /// Compiles the type at once, so that types built from it share the work.
    pub fn new(recipe: Recipe) -> Result<Self> {
        Ok(Self::from_map(recipe.build(&Native)?, recipe))
    }

    pub(super) fn from_map(map: TypeMap, recipe: Recipe) -> Self {
        let tiled = map.tiled();
        let committed = match &recipe {
            Recipe::Named(_) | Recipe::Parameterized { .. } | Recipe::Received => true,
            Recipe::Dup(old) => old.is_committed(),
            _ => false,
        };
        Self {
            extent: map.extent(),
            map,
            tiling: (!tiled.is_run()).then(|| Backing::tiled(tiled, None)),
            recipe: Rc::new(recipe),
            committed: Cell::new(committed),
            name: RefCell::default(),
            large_counts: false,
            index: Cell::default(),
        }
    }

    /// Bytes of data in one element.
    #[inline]
    pub fn size(&self) -> usize {
        self.map.size()
    }

    /// Bytes from one element of an array to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.extent
    }

    /// Bytes of data in `count` elements. Fails if no buffer could hold them.
    #[inline]
    pub fn packed_size(&self, count: usize) -> Result<usize> {
        match self.size().checked_mul(count) {
            Some(bytes) if bytes <= isize::MAX as usize => Ok(bytes),
            _ => Err(error!(
                Count,
                "count is {count}, and that many of {self} exceed {} bytes",
                isize::MAX
            )),
        }
    }

    /// Whether an array of this type has no gaps and is in packed order.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.tiling.is_none()
    }

    /// The displacements of `count` elements, if they can be communicated and have no gaps.
    #[inline(always)]
    pub fn plain_bytes(&self, count: i64) -> Option<Range<isize>> {
        let (start, len) = (
            self.map.layout().start,
            (self.size() as isize).checked_mul(count as isize)?,
        );
        let is_plain = count >= 0 && self.is_dense() && self.is_committed();
        is_plain.then_some(start..start.checked_add(len)?)
    }

    #[inline]
    pub fn type_map(&self) -> &TypeMap {
        &self.map
    }

    #[inline]
    pub fn signature(&self) -> &Signature {
        self.map.signature()
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Which predefined type this is, if it is one and not derived.
    #[inline]
    pub fn as_predefined(&self) -> Option<Predefined> {
        match *self.recipe {
            Recipe::Named(basic) | Recipe::Parameterized { basic, .. } => Some(basic),
            _ => None,
        }
    }

    #[inline]
    pub fn is_committed(&self) -> bool {
        self.committed.get()
    }

    pub fn commit(&self) {
        self.committed.set(true);
    }

    pub fn name(&self) -> Vec<u8> {
        match (&*self.name.borrow(), self.recipe()) {
            (Some(name), _) => name.clone(),
            (None, Recipe::Named(basic)) => basic.name().into(),
            (None, _) => Vec::new(),
        }
    }

    pub fn set_name(&self, name: &[u8]) {
        self.name.replace(Some(name.into()));
    }
}

/// For messages: the name, or a description if there is none.
impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            name if name.is_empty() => write!(f, "a derived datatype of {} bytes", self.size()),
            name => f.write_str(&String::from_utf8_lossy(&name)),
        }
    }
}
