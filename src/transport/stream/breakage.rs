//! What to say when the socket to a peer breaks.

use std::io::{self, ErrorKind};

use crate::pmi::Job;
use crate::transport::Failure;
use crate::transport::tcp::socket;

/// Whether the peer's process closed the connection, as opposed to the network failing.
pub fn is_hang_up(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
    )
}

/// The failure, with the message that fits what broke the connection to `peer`.
pub fn failure(job: &Job, peer: usize, cause: &io::Error) -> Box<Failure> {
    let host = job.host_name(peer);
    if is_hang_up(cause) {
        let message = format!("rank {peer} on {host} hung up before MPI_Finalize");
        let mut failure = Failure::of_peer(peer, message);
        failure.is_hang_up = true;
        return failure;
    }
    // Bytes that make no sense came over a working network.
    let advice = match cause.kind() {
        ErrorKind::InvalidData => "",
        _ => "; that host is down, or the link to it is cut",
    };
    let cause = socket::describe(cause);
    Failure::of_peer(
        peer,
        format!("lost contact with rank {peer} on {host} ({cause}){advice}"),
    )
}
