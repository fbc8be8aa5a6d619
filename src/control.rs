//! A rank's end of the control channel to the agent that started it.
//!
//! A rank tells `mpirun` what went wrong instead of printing it, so that the job's failure is
//! explained once. The channel exists only under our launcher; elsewhere the same words go to
//! stderr. Every function may be called from any thread, and before `MPI_Init`.

mod admission;
pub mod emergency;
pub mod spawner;

use std::collections::VecDeque;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{self, RecvFlags, SendFlags};

use crate::sys;
use shimpi_proto::choices::Script;
use shimpi_proto::codec;
use shimpi_proto::control::{Message, VARIABLE, VERSION};
pub use shimpi_proto::control::{Report, abort_status};
use shimpi_proto::diagnostics::Query;
use shimpi_proto::spawn::{Outcome, Request};

/// The room made for each read of the channel. Queries are a few bytes long.
const READ_BYTES: usize = 256;

struct ControlChannel {
    socket: BorrowedFd<'static>,
    /// Keeps the frames of different threads apart.
    sending: Mutex<()>,
    inbox: Mutex<Inbox>,
}

/// What has come from `mpirun`, and has not been acted on.
#[derive(Default)]
struct Inbox {
    bytes: Vec<u8>,
    /// Those that came while a thread waited for another message.
    queries: VecDeque<Query>,
}

/// How this process stands to our `mpirun`.
enum Standing {
    Rank(ControlChannel),
    /// The agent has said that another process is the rank.
    OwnJob,
    Unrelated,
}

static STANDING: OnceLock<Standing> = OnceLock::new();

fn standing() -> &'static Standing {
    STANDING.get_or_init(|| {
        let inherited = inherited_socket();
        if !admission::is_needed(inherited.is_some()) {
            return inherited.map_or(Standing::Unrelated, open);
        }
        match admission::ask() {
            Ok(admission::Outcome::Admitted) => {
                inherited_socket().map_or(Standing::Unrelated, open)
            }
            Ok(admission::Outcome::OwnJob) => Standing::OwnJob,
            Ok(admission::Outcome::NoAgent) => inherited.map_or(Standing::Unrelated, open),
            Err(reason) => {
                print(&format!("cannot join the job of mpirun: {reason}"));
                shimpi_os::exit_now(1)
            }
        }
    })
}

fn channel() -> Option<&'static ControlChannel> {
    match standing() {
        Standing::Rank(channel) => Some(channel),
        _ => None,
    }
}

/// Whether this process is a job of its own, though its variables may be a rank's.
pub fn is_own_job() -> bool {
    matches!(standing(), Standing::OwnJob)
}

/// The socket that [`VARIABLE`] names, if it is still open, and the launcher's version.
fn inherited_socket() -> Option<(BorrowedFd<'static>, String)> {
    let (fd, inode, version) = named_socket()?;
    Some((sys::inherited::borrow_if_inode(fd, inode)?, version))
}

/// The descriptor, the inode and the version in [`VARIABLE`].
fn named_socket() -> Option<(RawFd, u64, String)> {
    let value = std::env::var(VARIABLE).ok()?;
    let mut fields = value.splitn(3, ':');
    let (fd, inode) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some((fd, inode, fields.next()?.into()))
}

fn open((socket, launcher): (BorrowedFd<'static>, String)) -> Standing {
    if launcher != VERSION {
        print(&format!(
            "this program loaded shimpi {VERSION}, but mpirun is from shimpi {launcher}; \
             install one version everywhere, or use mpirun --copy"
        ));
        shimpi_os::exit_now(1);
    }
    Standing::Rank(ControlChannel {
        socket,
        sending: Mutex::new(()),
        inbox: Mutex::default(),
    })
}

impl ControlChannel {
    fn send(&self, report: &Report) -> Result<(), Errno> {
        let _sending = self.sending.lock();
        send(self.socket, report)
    }
}

fn send(socket: BorrowedFd, report: &Report) -> Result<(), Errno> {
    send_frame(socket, &codec::frame(report))
}

fn send_frame(socket: BorrowedFd, frame: &[u8]) -> Result<(), Errno> {
    let mut rest = frame;
    while !rest.is_empty() {
        let send = || net::send(socket, rest, SendFlags::NOSIGNAL);
        rest = &rest[rustix::io::retry_on_intr(send)?..];
    }
    Ok(())
}

impl Inbox {
    /// The next message. It is `None` if the socket has closed, or if `flags` forbid a wait.
    fn receive(&mut self, socket: BorrowedFd, flags: RecvFlags) -> Option<Message> {
        loop {
            let mut rest = &self.bytes[..];
            if let Some(message) = codec::unframe(&mut rest).ok()? {
                self.bytes = rest.to_vec();
                return Some(message);
            }
            self.bytes.reserve(READ_BYTES);
            let read = || net::recv(socket, spare_capacity(&mut self.bytes), flags);
            if !matches!(rustix::io::retry_on_intr(read), Ok((1.., _))) {
                return None;
            }
        }
    }
}

/// The channel's socket, which is readable when [`next_query`] has something. It is `None` unless
/// our `mpirun` started this process.
pub fn socket() -> Option<BorrowedFd<'static>> {
    channel().map(|channel| channel.socket.as_fd())
}

/// The next question from `mpirun`, if one has arrived. It never waits.
pub fn next_query() -> Option<Query> {
    let channel = channel()?;
    // A thread that spawns holds the inbox, and keeps the queries for later.
    let mut inbox = channel.inbox.try_lock()?;
    if let Some(query) = inbox.queries.pop_front() {
        return Some(query);
    }
    match inbox.receive(channel.socket, RecvFlags::DONTWAIT)? {
        Message::Query(query) => Some(query),
        _ => None,
    }
}

/// Waits for the choices that this rank is to make. `None` if `mpirun` has ended.
pub fn await_script() -> Option<Script> {
    let channel = channel()?;
    let mut inbox = channel.inbox.lock();
    loop {
        match inbox.receive(channel.socket, RecvFlags::empty())? {
            Message::Script(script) => return Some(script),
            Message::Query(query) => inbox.queries.push_back(query),
            _ => return None,
        }
    }
}

/// Has `mpirun` start a world, and waits to hear how that went. Threads take turns.
pub fn spawn(request: Request) -> Outcome {
    let Some(channel) = channel() else {
        return spawner::spawn(request);
    };
    let mut inbox = channel.inbox.lock();
    let is_sent = channel.send(&Report::Spawn { request }).is_ok();
    while is_sent && let Some(message) = inbox.receive(channel.socket, RecvFlags::empty()) {
        match message {
            Message::Query(query) => inbox.queries.push_back(query),
            Message::Spawned(outcome) => return outcome,
            Message::Script(_) | Message::Ended { .. } => break,
        }
    }
    Outcome::Failed("mpirun has ended".into())
}

/// Tells `mpirun`, or else prints whatever a person should see.
pub fn report(report: Report) {
    if channel().is_some_and(|channel| channel.send(&report).is_ok()) {
        return;
    }
    match report {
        Report::Fatal { message, .. } | Report::PeerLost { message, .. } => print(&message),
        Report::Abort { code } => print(&format!("called MPI_Abort with code {code}")),
        Report::Notice { text } | Report::Fallback { text } | Report::Failover { text } => {
            print(&text)
        }
        _ => {}
    }
}

/// Ends this rank, and with it the job.
pub fn fail(status: i32, message: impl ToString) -> ! {
    let message = message.to_string();
    exit_with(status, Report::Fatal { status, message })
}

/// Ends this rank because a peer `has_hung_up`, or is out of reach.
pub fn fail_for_peer(has_hung_up: bool, message: impl ToString) -> ! {
    let message = message.to_string();
    exit_with(
        1,
        Report::PeerLost {
            has_hung_up,
            message,
        },
    )
}

fn exit_with(status: i32, final_report: Report) -> ! {
    sys::flush_c_streams();
    report(final_report);
    shimpi_os::exit_now(status)
}

fn print(message: &str) {
    let rank = ["PMI_RANK", "PMIX_RANK", "SLURM_PROCID"]
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or_else(|| "0".into());
    let line = format!(
        "shimpi: rank {rank} on {}: {message}\n",
        shimpi_os::host_name()
    );
    // There is nowhere left to report a failure to.
    let _ = std::io::stderr().write_all(line.as_bytes());
}
