//! The standard's plain objects. Nothing here communicates.

pub mod attributes;
pub mod group;
pub mod info;
pub mod op;
pub mod topology;
pub mod user_errors;
