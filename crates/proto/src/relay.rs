//! What `mpirun` and a relay say to each other, after the same [banner](crate::launch::BANNER) that
//! an agent starts with. A relay logs in to some nodes, and passes on the bytes of those logins unread.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum RelayCommand {
    /// Runs the command that starts the agent of `node`, which may be the relay's own.
    LogIn {
        node: usize,
        words: Vec<OsString>,
        is_own: bool,
    },
    /// Whole frames for the input of each of these logins.
    Write {
        nodes: Vec<usize>,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// Stands for a heartbeat to every agent.
    Heartbeat,
    /// Ends a login.
    HangUp { node: usize },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RelayEvent {
    Output {
        node: usize,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// A login has exited with this wait status. This follows all its output.
    Exited { node: usize, status: i32 },
}
