//! Whatever bytes a peer sends, the negotiation refuses them or gets values that it can use.

use std::pin::pin;
use std::task::{Context, Waker};

use shimpi_proto::fuzz;

use super::super::ports::{Gid, LinkLayer};
use super::*;

/// Receives from `input`, which trickles in a few bytes at a time, and counts the bytes left.
fn receive_from<T: DeserializeOwned>(mut input: &[u8]) -> (io::Result<T>, usize) {
    let mut rng = fastrand::Rng::with_seed(input.len() as u64);
    let read = |buffer: &mut [u8]| {
        if input.is_empty() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let count = rng.usize(..8).min(buffer.len());
        io::Read::read(&mut input, &mut buffer[..count])
    };
    let result = {
        let mut message = pin!(receive(read));
        loop {
            let context = &mut Context::from_waker(Waker::noop());
            if let Poll::Ready(result) = message.as_mut().poll(context) {
                break result;
            }
        }
    };
    (result, input.len())
}

/// A frame around `body`, so that a mutation of the body reaches the decoder.
fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_le_bytes(), body, b"\n"].concat()
}

fn port_list() -> PortList {
    let gid = |index, prefix, id| Gid {
        index,
        prefix,
        id,
        roce_v2: prefix == 0,
    };
    let port = |number, link_layer, gids| Port {
        device: "mlx5_0".into(),
        number,
        megabits: 100_000,
        device_index: 1,
        preference: 2,
        link_layer,
        gids,
        pkeys: vec![(0, 0xffff)],
    };
    let (link_local, ipv4) = (gid(0, 0xfe80 << 48, 7), gid(3, 0, 0xffff_0a00_0001));
    PortList {
        allowed: true,
        active: vec![
            port(1, LinkLayer::InfiniBand { lid: 5 }, vec![link_local]),
            port(2, LinkLayer::Ethernet, vec![link_local, ipv4]),
        ],
        passed_over: vec!["mlx5_1:1 is not active but down".into()],
        is_missed: false,
    }
}

#[test]
fn a_message_is_read_to_its_end_and_no_further() {
    let frame = codec::frame(&port_list());
    let (message, left) = receive_from::<PortList>(&[&frame[..], b"next"].concat());
    assert_eq!((message.unwrap(), left), (port_list(), 4));
    for cut in 0..frame.len() {
        let (message, _) = receive_from::<PortList>(&frame[..cut]);
        assert_eq!(message.unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }
}

#[test]
fn an_overlong_message_is_refused_from_its_length() {
    let (message, left) = receive_from::<PortList>(&framed(&vec![0; MAX_MESSAGE_BYTES]));
    assert_eq!(message.unwrap_err().kind(), ErrorKind::InvalidData);
    assert_eq!(left, MAX_MESSAGE_BYTES + 1);
}

#[test]
fn fuzz_frames() {
    let outcomes = [None, Some("cannot open the device".to_owned())];
    fuzz::bytes(&outcomes.map(|outcome| codec::frame(&outcome)), |input| {
        if let (Ok(outcome), left) = receive_from::<Option<String>>(input) {
            let mut rest = input;
            assert_eq!(codec::unframe(&mut rest).unwrap(), Some(outcome));
            assert_eq!(rest.len(), left);
        }
    });
}

#[test]
fn fuzz_port_lists() {
    let ours = port_list();
    fuzz::bytes(&[codec::encode(&ours)], |body| {
        let (Ok(theirs), _) = receive_from::<PortList>(&framed(body)) else {
            return;
        };
        for [local, remote] in ports::paths(&ours.active, &theirs.active) {
            assert!(remote.to_string().starts_with(&remote.port.device));
            assert_eq!(local.gid.is_some(), remote.gid.is_some());
            match (local.port.link_layer, remote.port.link_layer) {
                (LinkLayer::InfiniBand { .. }, LinkLayer::InfiniBand { lid }) => {
                    assert!(u16::try_from(lid).is_ok_and(|lid| lid > 0));
                    assert!(remote.gid_or_first().is_some());
                }
                (LinkLayer::Ethernet, LinkLayer::Ethernet) => {
                    assert_eq!(local.gid.unwrap().roce_v2, remote.gid.unwrap().roce_v2);
                }
                mixed => panic!("a path joins {mixed:?}"),
            }
        }
    });
}

#[test]
fn fuzz_queue_pair_limits() {
    let ours = QpInfo {
        number: 0x11,
        psn: PSN_MASK,
        credits: 8,
        limits: PathLimits {
            mtu: 4,
            max_message_bytes: 1 << 30,
            reads_in_flight: 2,
            has_atomics: true,
            needs_grh: false,
        },
    };
    fuzz::bytes(&[codec::encode(&ours)], |body| {
        let (Ok(theirs), _) = receive_from::<QpInfo>(&framed(body)) else {
            return;
        };
        let shared = ours.limits.shared_with(theirs.limits);
        assert_eq!(shared, theirs.limits.shared_with(ours.limits));
        assert!((256..=2048).contains(&shared.mtu_bytes()));
        assert!((1..=1 << 30).contains(&shared.max_message_bytes));
        assert!(shared.reads_in_flight <= theirs.limits.reads_in_flight.min(2));
    });
}
