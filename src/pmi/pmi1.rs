//! The client of PMI-1, which our `mpirun`, Hydra and `srun --mpi=pmi2` serve on an inherited socket.
//!
//! One line goes out and one comes back. Requests are never pipelined: Slurm takes whatever one
//! `read` returns for one command.

use std::fmt::Write;
use std::io::{self, BufRead, BufReader};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;

use rustix::net::SendFlags;

use super::KeyValueStore;
use crate::error::{Error, Result};
use shimpi_proto::pmi::{self, Line, WorldTag};

/// Servers take lines of 1,024 bytes, which must also hold the key and the name of the store.
const PIECE_LEN: usize = 640;
/// Starts each piece of a long value but the last.
const MORE: char = '+';
/// Starts the last piece of a value.
const LAST: char = '.';

pub(super) struct Pmi1 {
    socket: BufReader<UnixStream>,
    rank: usize,
    store_name: String,
}

pub(super) fn connect(fd: RawFd, rank: usize) -> Result<Pmi1> {
    let socket = crate::sys::inherited::take_socket(fd).ok_or_else(|| {
        error!(
            Other,
            "the launcher's socket (PMI_FD={fd}) was closed before this program started; a wrapper \
             must keep it open, and a rank that runs another MPI program must not pass it PMI_FD"
        )
    })?;
    Pmi1::initialize(socket.into(), rank)
}

impl Pmi1 {
    fn initialize(socket: UnixStream, rank: usize) -> Result<Self> {
        socket.set_nonblocking(false).map_err(lost)?;
        let mut pmi = Self {
            socket: BufReader::new(socket),
            rank,
            store_name: String::new(),
        };
        let init = Line::new("init")
            .with("pmi_version", 1)
            .with("pmi_subversion", 1);
        pmi.request(init, "response_to_init")?;
        let reply = pmi.request(Line::new("get_my_kvsname"), "my_kvsname")?;
        pmi.store_name = reply.get("kvsname").unwrap_or_default().to_owned();
        Ok(pmi)
    }

    fn send(&self, request: Line) -> io::Result<()> {
        let line = request.to_string();
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            let send = || rustix::net::send(self.socket.get_ref(), rest, SendFlags::NOSIGNAL);
            rest = &rest[rustix::io::retry_on_intr(send)?..];
        }
        Ok(())
    }

    fn request(&mut self, request: Line, expected: &str) -> Result<Line> {
        self.send(request).map_err(lost)?;
        let mut text = String::new();
        if self.socket.read_line(&mut text).map_err(lost)? == 0 {
            return Err(lost(io::Error::other("it closed the connection")));
        }
        match Line::parse(&text) {
            Some(reply) if reply.command() == expected && reply.succeeded() => Ok(reply),
            reply => {
                // Only the reason is quoted: a reply may hold the job's secret.
                let reason = reply
                    .as_ref()
                    .and_then(|reply| reply.get("msg"))
                    .unwrap_or("no reason given");
                Err(error!(
                    Other,
                    "the launcher sent no good PMI '{expected}' ({reason})"
                ))
            }
        }
    }

    fn piece_request(&self, command: &str, rank: usize, key: &str, number: usize) -> Line {
        let line = Line::new(command).with("kvsname", &self.store_name);
        line.with("key", format!("{key}-{rank}-{number}"))
    }
}

fn lost(cause: io::Error) -> Error {
    error!(
        Other,
        "lost the launcher: {cause}; it has ended, or another MPI program has already been this rank"
    )
}

impl KeyValueStore for Pmi1 {
    fn put(&mut self, key: &str, value: &str) -> Result<()> {
        let value = escape(value);
        let mut rest = value.as_str();
        for number in 0.. {
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(PIECE_LEN));
            let mark = if rest.is_empty() { LAST } else { MORE };
            let put = self.piece_request("put", self.rank, key, number);
            self.request(put.with("value", format!("{mark}{piece}")), "put_result")?;
            if mark == LAST {
                break;
            }
        }
        Ok(())
    }

    fn barrier(&mut self) -> Result<()> {
        self.request(Line::new("barrier_in"), "barrier_out")
            .map(drop)
    }

    fn get(&mut self, rank: usize, key: &str) -> Result<String> {
        let mut value = String::new();
        for number in 0.. {
            let reply = self.request(self.piece_request("get", rank, key, number), "get_result")?;
            let piece = reply.get("value").unwrap_or_default();
            value.push_str(piece.get(1..).unwrap_or_default());
            if !piece.starts_with(MORE) {
                break;
            }
        }
        unescape(&value).ok_or_else(|| error!(Other, "the launcher garbled rank {rank}'s '{key}'"))
    }

    fn launchers_nodes(&mut self, size: usize) -> Option<Vec<u32>> {
        let request = Line::new("get").with("kvsname", &self.store_name);
        let reply = self.request(request.with("key", pmi::MAPPING_KEY), "get_result");
        pmi::nodes_of_mapping(reply.ok()?.get("value")?, size)
    }

    fn world_tag(&self) -> Option<WorldTag> {
        WorldTag::of_store(&self.store_name)
    }

    fn app_number(&mut self) -> Option<u32> {
        let reply = self.request(Line::new("get_appnum"), "appnum").ok()?;
        reply.get("appnum")?.parse().ok()
    }

    fn finalize(&mut self) -> Result<()> {
        self.request(Line::new("finalize"), "finalize_ack")
            .map(drop)
    }

    fn abort(&mut self, code: i32) {
        // If the launcher is gone, the job has ended already.
        let _ = self.send(Line::new("abort").with("exitcode", code));
    }
}

/// Leaves only characters that mean nothing to any server.
fn escape(text: &str) -> String {
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-_.,:*/".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02x}");
        }
        escaped
    })
}

fn unescape(escaped: &str) -> Option<String> {
    let mut parts = escaped.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, literal) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(literal.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::io::Write;

    use shimpi_proto::fuzz;

    use super::*;

    /// A client whose server answers each line with `answer`.
    fn served_by(mut answer: impl FnMut(Line) -> String + Send + 'static) -> Result<Pmi1> {
        let (client, server) = UnixStream::pair().unwrap();
        std::thread::spawn(move || {
            for line in BufReader::new(&server).lines().map_while(io::Result::ok) {
                assert!(line.len() < 1024);
                writeln!(&server, "{}", answer(Line::parse(&line).unwrap())).unwrap();
            }
        });
        Pmi1::initialize(client, 3)
    }

    #[test]
    fn any_text_of_any_length_comes_back() {
        let mut values = HashMap::new();
        let mut pmi = served_by(move |line| match (line.command(), line.get("key")) {
            ("init", _) => "cmd=response_to_init rc=0".into(),
            ("put", Some(key)) => {
                values.insert(key.to_owned(), line.get("value").unwrap().to_owned());
                "rc=0 cmd=put_result".into()
            }
            ("get", Some(key)) => format!("cmd=get_result value={} rc=0", values[key]),
            _ => format!("cmd=my_kvsname kvsname={}", "k".repeat(255)),
        })
        .unwrap();
        let mut random = fastrand::Rng::with_seed(2);
        for len in [0, 1, 2, PIECE_LEN, 3000] {
            let letters = ['a', ' ', '=', '%', '\n', ';', '+', 'é'];
            let mixed: String = (0..len)
                .map(|_| letters[random.usize(..letters.len())])
                .collect();
            for text in [mixed, "a".repeat(len)] {
                pmi.put("key", &text).unwrap();
                assert_eq!(pmi.get(3, "key").unwrap(), text);
            }
        }
    }

    #[test]
    fn a_refusal_or_nonsense_is_an_error() {
        for reply in ["cmd=response_to_init rc=-1", "cmd=other rc=0", "", "= =="] {
            assert!(served_by(move |_| reply.into()).is_err(), "{reply}");
        }
        assert_eq!(unescape("a%2"), None);
        assert_eq!(unescape("%zz"), None);
    }

    #[test]
    fn fuzz_escaped_text_is_one_word_and_comes_back() {
        fuzz::text(&["a b=%25%c3%a9;"], |text| {
            let escaped = escape(text);
            assert!(
                escaped
                    .bytes()
                    .all(|byte| byte.is_ascii_graphic() && byte != b'=')
            );
            assert_eq!(unescape(&escaped).as_deref(), Some(text));
            assert!(unescape(text).is_none_or(|unescaped| unescaped.len() <= text.len()));
        });
    }

    /// The server sends all of its replies at once and then stops, so no input can block the client.
    #[test]
    fn fuzz_any_replies_give_a_value_or_an_error_that_quotes_no_value() {
        const VALUE: &str = "ZZZZ";
        let replies = "cmd=response_to_init rc=0\ncmd=my_kvsname kvsname=k\ncmd=put_result rc=0\n\
            cmd=barrier_out\ncmd=get_result rc=0 value=+ZZZZ%2\ncmd=get_result value=.0b\n\
            cmd=appnum appnum=1\ncmd=finalize_ack\n";
        let converse = |replies: &[u8]| {
            let (client, mut server) = UnixStream::pair().unwrap();
            server.write_all(replies).unwrap();
            server.shutdown(std::net::Shutdown::Write).unwrap();
            let mut pmi = Pmi1::initialize(client, 3)?;
            pmi.put("key", "text")?;
            pmi.barrier()?;
            let (value, app_number) = (pmi.get(0, "key")?, pmi.app_number());
            pmi.finalize().map(|()| (value, app_number))
        };
        assert_eq!(
            converse(replies.as_bytes()).unwrap(),
            ("ZZZZ b".into(), Some(1))
        );
        fuzz::bytes(&[replies], |replies| match converse(replies) {
            Ok((value, _)) => assert!(value.len() < replies.len()),
            Err(error) => {
                let has_reason = String::from_utf8_lossy(replies).contains("msg=");
                assert!(has_reason || !error.to_string().contains(VALUE));
            }
        });
    }
}
