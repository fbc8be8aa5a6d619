//! The control channel, on which a rank reports to the agent that started it.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::choices::{Event, Script};
use crate::diagnostics::{Finding, Query, Snapshot, StackFrame, StopPart};
use crate::spawn;
use crate::trace::Recording;

/// The variable that holds `DESCRIPTOR:INODE:VERSION`. The inode tells the channel from whatever
/// else a rank's child has under that number, and the version is that of the launcher.
pub const VARIABLE: &str = "SHIMPI_CONTROL_FD";

/// All parts of a job must be of one version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The prefix of the variables that a preloaded library sets for its process's children, under the
/// rest of their names. An empty one is removed.
pub const FOR_CHILDREN: &str = "SHIMPI_CHILD_";

/// The abstract socket on which the agent that is process `pid` admits ranks. The time of its start
/// keeps the name from being known long before.
pub fn admission_address(pid: u32, started: u64) -> String {
    format!("{ADDRESS_PREFIX}{pid}-{started}")
}

/// Starts the abstract name of each of an agent's sockets.
pub const ADDRESS_PREFIX: &str = "shimpi-agent-";

/// An agent's answer to a process that has lost its rank's sockets or variables to a wrapper.
#[derive(Debug, Serialize, Deserialize)]
pub enum Admission {
    /// It is the rank that has these variables. A new PMI socket and control channel come with this.
    Granted {
        variables: Vec<(OsString, OsString)>,
        version: String,
    },
    /// It is a job of its own, whatever its variables say, as when an MPI process has started it.
    OwnJob,
    Refused {
        reason: String,
    },
}

/// What `mpirun` tells a rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    Query(Query),
    /// Answers the start of a rank's choices, if the rank was told to expect it.
    Script(Script),
    /// Answers [`Report::Spawn`].
    Spawned(spawn::Outcome),
    /// The last message to a program that has started `mpirun` itself, in order to spawn.
    Ended {
        status: i32,
    },
}

/// What a rank tells `mpirun`. No text names the reporting rank or its host: `mpirun` adds them.
///
/// A peer is a number in the rank's own peer table, which starts with the ranks of its world.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// The rank has crashed, or been halted. This comes first, as it does in [`BorrowedReport`].
    Stopping {
        signal: i32,
        part: StopPart,
    },
    /// The rank is in `MPI_Init`. From now on, exiting without `Finalized` is an error.
    Initialized,
    Finalized,
    /// The job must end with this exit status.
    Fatal {
        status: i32,
        message: String,
    },
    /// The job must end because a peer is out of reach. If that failed, its failure is reported instead.
    PeerLost {
        /// Whether the peer closed the connection, and so may have more to say.
        has_hung_up: bool,
        message: String,
    },
    /// The program called `MPI_Abort`.
    Abort {
        code: i32,
    },
    /// Advice, printed once however many ranks give it.
    Notice {
        text: String,
    },
    /// A slower transport is in use. Only the job's first is printed, whatever the others say.
    Fallback {
        text: String,
    },
    /// A rail has died, and the job goes on. Only the job's first is printed.
    Failover {
        text: String,
    },
    /// For `--explain`: how this rank reaches `peer`, and why not in other ways.
    Route {
        peer: usize,
        transport: String,
        address: String,
        /// The nominal rate of the link, or of all its rails together. 0 if it is unknown.
        megabits: u32,
        passed_over: Vec<String>,
    },
    /// The rank has stalled, or was asked where it is.
    Waiting {
        snapshot: Snapshot,
    },
    /// The call with which the rank is about to end the job.
    StoppedAt {
        stack: Vec<StackFrame>,
    },
    /// A mistake that `--check` found.
    Found {
        finding: Finding,
    },
    /// A part of the rank's history, for `--profile` and `--trace`.
    Recorded {
        recording: Recording,
    },
    /// The rank's latest choices and transfers. Their peers are ranks of its own world.
    Chose {
        events: Vec<Event>,
    },
    /// This process is the rank, and runs on shimpi. It comes before any PMI request.
    Joining {
        pid: u32,
        /// Whether it has found no launcher, and so is about to be a job of one.
        is_alone: bool,
    },
    /// The rank is the root of `MPI_Comm_spawn`, and waits for [`Message::Spawned`].
    Spawn {
        request: spawn::Request,
    },
    /// The rank is now connected to ranks of another job. Jobs go by their random names.
    Met {
        job: String,
        /// The number of each new peer, and its rank in its own world.
        peers: Vec<(usize, usize)>,
    },
    /// The rank is no longer connected to that job.
    Parted {
        job: String,
    },
}

/// The one [`Report`] that a signal handler makes. It has the same encoding, and owns no memory.
#[derive(Serialize)]
pub enum BorrowedReport<'a> {
    Stopping {
        signal: i32,
        part: StopPart<&'a [u8]>,
    },
}

/// The exit status for `MPI_Abort`'s code. A code such as 256 must not look like success.
pub fn abort_status(code: i32) -> i32 {
    match code & 0xff {
        0 if code != 0 => 1,
        status => status,
    }
}
