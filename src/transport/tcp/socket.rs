//! Making sockets. All are nonblocking and closed on `exec`.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::ops::RangeInclusive;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

/// A host that has acknowledged nothing for this long is lost. Its kernel answers for a rank that
/// computes or is stopped, so those never are.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(16);
const PROBE_INTERVAL: Duration = Duration::from_secs(4);
const BACKLOG: i32 = 4096;
/// The kernel keeps a silent caller to itself for this many seconds, where it costs no descriptor.
const DEFER_ACCEPT: libc::c_int = 5;
const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);

fn open(address: IpAddr) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() {
        AddressFamily::INET
    } else {
        AddressFamily::INET6
    };
    let socket = net::socket_with(family, SocketType::STREAM, FLAGS, None)?;
    avoid_pacing(&socket);
    Ok(socket)
}

/// BBR spreads a burst out in time, which made exchanges of 4 MiB a third slower. Any user may
/// choose Reno, and an accepted socket inherits the choice.
fn avoid_pacing(socket: &OwnedFd) {
    if sockopt::tcp_congestion(socket).is_ok_and(|name| name.starts_with("bbr")) {
        let choose = |name| sockopt::set_tcp_congestion(socket, name);
        choose("cubic").or_else(|_| choose("reno")).ok();
    }
}

/// Listens on the first free one of `ports`.
pub fn listen(address: IpAddr, ports: &RangeInclusive<u16>) -> io::Result<TcpListener> {
    let mut attempts = ports
        .clone()
        .map(|port| listen_at(SocketAddr::new(address, port)));
    let settled =
        attempts.find(|outcome| !matches!(outcome, Err(e) if e.kind() == ErrorKind::AddrInUse));
    settled.unwrap_or_else(|| {
        Err(io::Error::other(
            "every port is taken, and each rank needs one",
        ))
    })
}

fn listen_at(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = open(address.ip())?;
    if address.port() != 0 {
        // The last job's connections may linger on a site's few ports.
        sockopt::set_socket_reuseaddr(&socket, true)?;
    }
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, false)?;
    }
    let (value, len) = (
        std::ptr::from_ref(&DEFER_ACCEPT).cast(),
        size_of_val(&DEFER_ACCEPT) as _,
    );
    // SAFETY: the option is an int. The socket works without it.
    unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_DEFER_ACCEPT,
            value,
            len,
        )
    };
    net::bind(&socket, &address)?;
    net::listen(&socket, BACKLOG)?;
    Ok(socket.into())
}

pub fn accept(listener: &TcpListener) -> Result<TcpStream, Errno> {
    net::accept_with(listener, FLAGS).map(TcpStream::from)
}

/// Starts to connect. The socket turns writable when that has worked or failed.
pub fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = open(address.ip())?;
    match net::connect(&socket, &address) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket.into()),
        Err(cause) => Err(cause.into()),
    }
}

/// Sends small writes at once, and has the kernel probe the peer while the link is idle.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    sockopt::set_tcp_keepidle(socket, PROBE_INTERVAL)?;
    sockopt::set_tcp_keepintvl(socket, PROBE_INTERVAL)?;
    sockopt::set_tcp_keepcnt(
        socket,
        (SILENCE_LIMIT.as_secs() / PROBE_INTERVAL.as_secs()) as u32,
    )?;
    Ok(sockopt::set_socket_keepalive(socket, true)?)
}

/// Gives the number of bytes taken, which is 0 while the socket is full.
#[inline]
pub fn write(socket: &TcpStream, parts: &[IoSlice]) -> io::Result<usize> {
    let outcome = match parts {
        [only] => net::send(socket, only, SendFlags::NOSIGNAL),
        _ => net::sendmsg(socket, parts, &mut Default::default(), SendFlags::NOSIGNAL),
    };
    match outcome {
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        _ => Ok(outcome?),
    }
}

/// Fills `first` and then `rest`. Gives the number of bytes, which is 0 while there are none.
#[inline]
pub fn read(socket: &TcpStream, first: &mut [u8], rest: &mut [u8]) -> io::Result<usize> {
    let outcome = if first.is_empty() {
        net::recv(socket, rest, RecvFlags::empty()).map(|(count, _)| count)
    } else {
        rustix::io::readv(socket, &mut [first, rest].map(IoSliceMut::new))
    };
    match outcome {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        _ => Ok(outcome?),
    }
}

/// Sends a few bytes on a connection so young or so quiet that they must fit.
pub fn send_short(socket: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    if bytes.is_empty() || net::send(socket, bytes, SendFlags::NOSIGNAL)? == bytes.len() {
        return Ok(());
    }
    Err(ErrorKind::WriteZero.into())
}

/// Whether the other host has ignored our probes or retransmissions for too long.
///
/// Keepalive alone stops while data is unacknowledged, and `TCP_USER_TIMEOUT` would also fire on a
/// healthy rank that is not receiving.
pub fn is_silent(socket: &TcpStream) -> bool {
    // SAFETY: the struct is plain numbers, and the kernel fills at most `len` bytes of it.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let mut len = size_of_val(&info) as libc::socklen_t;
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            (&raw mut info).cast(),
            &mut len,
        );
        info
    };
    let quiet = Duration::from_millis(info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv).into());
    quiet >= SILENCE_LIMIT && info.tcpi_retransmits.max(info.tcpi_probes) > 1
}

/// An error in a few lower-case words.
pub fn describe(error: &io::Error) -> String {
    let text = error.to_string().to_lowercase();
    text.split(" (os error")
        .next()
        .unwrap_or_default()
        .to_owned()
}
