//! Error handlers, and the objects that they are attached to.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

#[derive(Clone)]
pub enum Errhandler {
    Fatal,
    Abort,
    Return,
    User(Rc<UserHandler>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    Comm,
    Window,
    File,
    Session,
}

pub struct UserHandler {
    /// The kind of object that it can be attached to.
    pub kind: ScopeKind,
    /// Takes the index of the object, if it still has a handle, and the error code.
    pub function: Box<dyn Fn(Option<u32>, i32)>,
}

/// Where the errors of one communicator, window, file or session go. Its requests share it, since
/// they may outlive the object.
pub struct ErrorScope {
    pub handler: RefCell<Errhandler>,
    /// The object's index, while it has a handle.
    pub index: Cell<Option<u32>>,
}

impl ErrorScope {
    pub fn new(handler: Errhandler) -> Rc<Self> {
        Rc::new(Self {
            handler: RefCell::new(handler),
            index: Cell::new(None),
        })
    }
}
