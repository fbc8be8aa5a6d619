//! Datatypes: type maps, and moving data through them. Nothing here does I/O or knows of ranks.

mod predefined;

pub use predefined::{Kind, Number, Predefined, PredefinedOp};
