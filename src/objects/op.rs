//! Reduction operations, and a `Reduction`: an operation bound to the datatype that it combines.
//!
//! A reduction owns what it needs, so the program may free the op and the type while it is in use.

use std::fmt;
use std::rc::Rc;

use crate::datatype::{Array, Buffer, Datatype, Kernel, Predefined, PredefinedOp};
use crate::error::{Error, Result};

/// A user's function gets about this much data in each call, which bounds the memory that staging takes.
const USER_CHUNK_BYTES: usize = 256 << 10;

/// Takes the addresses of the `in` and `inout` arrays, their length and their type.
pub type UserFunction = dyn Fn(*mut u8, *mut u8, usize, &Rc<Datatype>);

#[derive(Clone)]
pub enum Op {
    Predefined(PredefinedOp),
    User {
        function: Rc<UserFunction>,
        commutative: bool,
    },
}

#[derive(Clone)]
pub struct Reduction {
    method: Method,
    element_size: usize,
    commutative: bool,
}

#[derive(Clone)]
enum Method {
    Kernel(Kernel),
    User(Rc<UserFunction>, Rc<Datatype>),
}

/// A predefined operation, bound to the predefined type of an accumulate.
#[derive(Clone, Copy)]
pub struct Accumulator {
    update: Update,
    /// Operands may be cut at multiples of this many packed bytes.
    pub element_size: usize,
}

#[derive(Clone, Copy)]
enum Update {
    Kernel(Kernel),
    Replace,
    Keep,
}

impl Accumulator {
    /// `target = origin op target`.
    pub fn apply(self, origin: &Buffer, target: &Buffer) {
        match self.update {
            Update::Kernel(kernel) => kernel.combine(origin, target, target),
            Update::Replace => target.copy_from(origin),
            Update::Keep => {}
        }
    }
}

impl Op {
    pub fn is_commutative(&self) -> bool {
        match self {
            Self::Predefined(op) => !matches!(op, PredefinedOp::Replace | PredefinedOp::NoOp),
            Self::User { commutative, .. } => *commutative,
        }
    }

    pub fn as_predefined(&self) -> Option<PredefinedOp> {
        match self {
            Self::Predefined(op) => Some(*op),
            Self::User { .. } => None,
        }
    }

    /// Whether this is a use that [`Op::bind`] accepts, although the standard does not and other
    /// MPIs refuse it. Arithmetic on `MPI_CHAR` is not in the standard either, but they accept it.
    pub fn is_extension_for(&self, datatype: &Datatype) -> bool {
        use PredefinedOp::{Land, Lor, Lxor};
        match (self.as_predefined(), datatype.as_predefined()) {
            (None, _) => false,
            (Some(_), None | Some(Predefined::Wchar)) => true,
            (Some(Land | Lor | Lxor), Some(basic)) => basic.name().starts_with("MPI_INTEGER"),
            (Some(_), Some(_)) => false,
        }
    }

    /// Binds it for a collective or `MPI_Reduce_local`.
    #[inline]
    pub fn bind(&self, datatype: &Rc<Datatype>) -> Result<Reduction> {
        let (method, commutative) = match self {
            Self::Predefined(op) => (Method::Kernel(kernel(*op, datatype)?), true),
            Self::User {
                function,
                commutative,
            } => (
                Method::User(function.clone(), datatype.clone()),
                *commutative,
            ),
        };
        Ok(Reduction {
            method,
            commutative,
            element_size: datatype.size().max(1),
        })
    }

    /// Binds it for an accumulate, whose elements are the predefined ones inside `datatype`.
    pub fn bind_accumulate(&self, datatype: &Datatype) -> Result<Accumulator> {
        let Some(op) = self.as_predefined() else {
            return Err(error!(
                Op,
                "op is user-defined, but one-sided calls take only predefined operations"
            ));
        };
        let Some(basic) = datatype.signature().uniform() else {
            return Err(error!(
                Type,
                "{datatype} mixes predefined types, but an accumulate takes only one"
            ));
        };
        let update = match op {
            PredefinedOp::Replace => Update::Replace,
            PredefinedOp::NoOp => Update::Keep,
            // Programs count on the other MPIs, which take bytes for small numbers here.
            _ if basic == Predefined::Byte => {
                let kernel = op.kernel(Predefined::UnsignedChar);
                Update::Kernel(kernel.ok_or_else(|| misapplied(op, datatype))?)
            }
            _ => Update::Kernel(kernel(op, datatype)?),
        };
        Ok(Accumulator {
            update,
            element_size: basic.size(),
        })
    }
}

/// The loop that applies `op` to `datatype`. A derived type will do if all its elements have one
/// predefined type.
#[inline]
fn kernel(op: PredefinedOp, datatype: &Datatype) -> Result<Kernel> {
    let kernel = datatype
        .signature()
        .uniform()
        .and_then(|basic| op.kernel(basic));
    kernel.ok_or_else(|| misapplied(op, datatype))
}

#[cold]
fn misapplied(op: PredefinedOp, datatype: &Datatype) -> Error {
    let name = op.name();
    match op {
        PredefinedOp::Replace | PredefinedOp::NoOp => error!(
            Op,
            "{name} is only for one-sided calls such as MPI_Get_accumulate"
        ),
        _ if datatype.size() == 0 => error!(Op, "{name} does not apply to {datatype}"),
        _ if datatype.signature().uniform().is_none() => {
            error!(
                Op,
                "{name} does not apply to {datatype}, which mixes types; define an op with MPI_Op_create"
            )
        }
        _ => error!(
            Op,
            "{name} does not apply to {datatype}; it takes {}",
            op.domain()
        ),
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            self.as_predefined()
                .map_or("a user-defined op", PredefinedOp::name),
        )
    }
}

impl Reduction {
    /// `None` if the operation does not apply to the type.
    #[inline(always)]
    pub fn predefined(op: PredefinedOp, basic: Predefined) -> Option<Self> {
        let kernel = op.kernel(basic)?;
        Some(Self {
            method: Method::Kernel(kernel),
            element_size: kernel.element_size(),
            commutative: true,
        })
    }

    /// Operands may be cut at multiples of this many packed bytes. It is never 0.
    #[inline]
    pub fn element_size(&self) -> usize {
        self.element_size
    }

    #[inline]
    pub fn is_commutative(&self) -> bool {
        self.commutative
    }

    /// Whether it runs a function of the program's.
    pub fn calls_program(&self) -> bool {
        matches!(self.method, Method::User(..))
    }

    /// `inout = input op inout`.
    #[inline]
    pub fn apply(&self, input: &Buffer, inout: &Buffer) {
        self.combine(input, inout, inout);
    }

    /// `out = left op right`, on equally many whole elements in any layouts. `out` may be either
    /// operand. A user's function may call MPI, so hold no borrow across this.
    #[inline(always)]
    pub fn combine(&self, left: &Buffer, right: &Buffer, out: &Buffer) {
        match &self.method {
            Method::Kernel(kernel) => kernel.combine(left, right, out),
            Method::User(function, datatype) => call_user(&**function, datatype, left, right, out),
        }
    }
}

/// A user's function expects arrays in the type's own layout, so packed operands are unpacked first.
#[inline(never)]
fn call_user(
    function: &UserFunction,
    datatype: &Rc<Datatype>,
    left: &Buffer,
    right: &Buffer,
    out: &Buffer,
) {
    let size = datatype.size().max(1);
    let step = (USER_CHUNK_BYTES / size.max(datatype.extent().unsigned_abs())).max(1) * size;
    let stage = |data: &Buffer| {
        let (address, staged) = Array::scratch(data.len() / size, datatype);
        staged.copy_from(data);
        (address, staged)
    };
    for ((left, right), out) in left
        .chunks(step)
        .zip(right.chunks(step))
        .zip(out.chunks(step))
    {
        let count = out.len() / size;
        let (input, _keep_alive) = match left.as_array_of(datatype) {
            Some(address) if !left.starts_like(&out) => (address, left),
            _ => stage(&left),
        };
        if let Some(inout) = out.as_array_of(datatype) {
            if !out.starts_like(&right) {
                out.copy_from(&right);
            }
            function(input, inout, count, datatype);
        } else {
            let (inout, result) = stage(&right);
            function(input, inout, count, datatype);
            out.copy_from(&result);
        }
    }
}
