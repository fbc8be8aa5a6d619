//! What `mpirun` and an agent say to each other, over the agent's stdin and stdout.
//!
//! The agent starts with a line of text, [`GREETING`] and its version, so that whatever a login
//! script printed can be skipped. All else is in [`codec`](crate::codec) frames.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use rustix::process::Signal;

use super::Failure;
use crate::api::Abi;
use crate::codec::Wire;
use crate::control::Report;
use crate::wire;

pub const GREETING: &str = "shimpi-agent ";

/// How often each end of a link between hosts shows that it is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// A link is lost after this many heartbeats' silence. Counting beats instead of reading a clock
/// forgives the time for which a whole job was suspended.
pub const LOST_AFTER_BEATS: u32 = 20;

/// The output that an agent may send before `mpirun` has shown it. Beyond it ranks wait, so a slow
/// reader costs no memory and delays no signal or report.
pub const OUTPUT_WINDOW: usize = 512 << 10;

/// The signals that ranks get as they came.
pub const FORWARDED: [Signal; 9] = [
    Signal::INT,
    Signal::TERM,
    Signal::HUP,
    Signal::QUIT,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::TSTP,
    Signal::CONT,
];

/// Whether whoever sends this signal wants the job over.
pub fn asks_to_end(signal: i32) -> bool {
    [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT].contains(&signal)
}

/// Variables to set, in order.
pub type Variables = Vec<(OsString, OsString)>;

/// All the variables of a process.
pub type Environment = BTreeMap<OsString, OsString>;

/// What ranks have published through PMI.
pub type Pairs = Vec<(String, String)>;

impl Wire for Abi {
    fn put(&self, out: &mut Vec<u8>) {
        self.name().to_owned().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_name(&String::take(input)?)
    }
}

wire! {
    /// From `mpirun` to an agent.
    #[derive(Debug)]
    pub enum Order {
        /// For `--copy`: a file to put at `path` in the agent's temporary prefix.
        File { path: OsString, bytes: Vec<u8> },
        Start { assignment: Assignment },
        /// The next piece of stdin, sent once the last was taken. An empty one ends it.
        Input { bytes: Vec<u8> },
        OutputShown { bytes: usize },
        /// Every rank of the job has reached the PMI barrier.
        BarrierOut { pairs: Pairs },
        /// A frame for [`next_query`](crate::control::next_query) in that rank.
        Query { rank: usize, frame: Vec<u8> },
        Signal { number: i32 },
        Heartbeat,
        /// `mpirun` is being stopped, so its silence means nothing.
        Pause,
        /// Kill the ranks.
        End,
    }
}

wire! {
    /// From an agent to `mpirun`.
    #[derive(Debug)]
    pub enum Event {
        Output { rank: usize, stream: Stream, bytes: Vec<u8> },
        InputTaken,
        /// Every rank of this host has reached the PMI barrier.
        BarrierIn { pairs: Pairs },
        Report { rank: usize, report: Report },
        /// It follows all that the rank printed and reported.
        Exited { rank: usize, exit: Exit },
        /// The ranks could not be started.
        Failed { failure: Failure },
        Heartbeat,
        /// No process of the job is left on this host.
        Finished,
    }
}

wire! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Stream {
        Out,
        Err,
    }
}

wire! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Exit {
        Status { code: i32 },
        Signal { number: i32 },
    }
}

wire! {
    /// One host's part of a job.
    #[derive(Clone, Debug)]
    pub struct Assignment {
        /// What PMI calls the job.
        pub name: String,
        pub world_size: usize,
        /// Each rank of this host, with the index of its program.
        pub ranks: Vec<(usize, usize)>,
        pub programs: Vec<Program>,
        /// For all programs, on top of the agent's own.
        pub environment: Variables,
        /// The value of PMI's process mapping.
        pub mapping: String,
        pub binding: Option<Binding>,
        pub abi: Option<Abi>,
        pub stdin_rank: Option<usize>,
        /// Whether `mpirun` is on another host.
        pub remote: bool,
    }
}

wire! {
    #[derive(Clone, Debug)]
    pub struct Program {
        pub name: OsString,
        pub arguments: Vec<OsString>,
        pub directory: OsString,
        pub environment: Variables,
        /// Where `--copy` put it, in the agent's prefix.
        pub copy: Option<OsString>,
    }
}

wire! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Binding {
        pub level: Level,
        /// The cores, or hardware threads, that each rank takes.
        pub width: usize,
        /// Whether consecutive ranks go to different sockets.
        pub spread: bool,
    }
}

wire! {
    /// A part of a machine that a rank can be bound to.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Level {
        Thread,
        Core,
        Cache { index: u8 },
        Numa,
        Socket,
    }
}
