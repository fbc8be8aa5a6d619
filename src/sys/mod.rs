//! The system calls that `std` and `rustix` leave unsafe or awkward, wrapped once.
