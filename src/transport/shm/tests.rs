//! The transport between ranks that all live in this process.

use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::datatype::Buffer;
use crate::transport::{CompletionId, Header, PeerId, ReceiveHandler, Sleep};

fn host(ranks: usize) -> Vec<Shm> {
    let name = format!(
        "shimpi-test-{}",
        u64::from_ne_bytes(shimpi_os::random().unwrap())
    );
    let members: Vec<_> = (0..ranks as u32).map(PeerId).collect();
    let begin = |me| Setup::new(&name, name.clone(), members.clone(), me).unwrap();
    let mut setups: Vec<_> = (0..ranks).map(begin).collect();

    // The owner must serve while the others fetch, and a `Shm` cannot leave its thread.
    let server = setups[0].take_server().unwrap();
    let server = std::thread::spawn(move || drop(server.serve(ranks).unwrap()));

    let ranks = setups
        .into_iter()
        .map(|setup| setup.finish().unwrap().0)
        .collect();
    server.join().unwrap();
    ranks
}

#[derive(Default)]
struct Recorder {
    frames: Vec<(PeerId, Vec<u8>)>,
    begun: Vec<(PeerId, Buffer)>,
    completion_ids: usize,
}

impl ReceiveHandler for Recorder {
    fn receive(&mut self, from: PeerId, _: &Header, payload: &[u8]) {
        self.frames.push((from, payload.to_vec()));
    }

    fn begin(&mut self, from: PeerId, header: &Header) -> Buffer {
        let place = Buffer::scratch(header.length as usize);
        self.begun.push((from, place.clone()));
        place
    }

    fn finish(&mut self, from: PeerId) {
        let position = self
            .begun
            .iter()
            .position(|(rank, _)| *rank == from)
            .unwrap();
        self.frames
            .push((from, self.begun.remove(position).1.to_vec()));
    }

    fn sent(&mut self, _: CompletionId) {
        self.completion_ids += 1;
    }
}

fn send(shm: &mut Shm, to: usize, bytes: &[u8]) -> bool {
    let header = Header {
        length: bytes.len() as u64,
        ..Header::default()
    };
    shm.send(
        to,
        &header,
        &Buffer::from_vec(bytes.into()),
        Some(CompletionId(0)),
    )
}

fn is_readable(descriptor: RawFd) -> bool {
    crate::sys::sleep::until_readable(&[descriptor], Some(Duration::ZERO))
}

/// With 70 ranks some share a pending bit, and most are outside the polling set.
#[test]
fn frames_of_every_size_arrive_whole_and_in_order() {
    for ranks in [2, 70] {
        let random = &mut Rng::with_seed(ranks as u64);
        let mut host = host(ranks);
        let mut handlers: Vec<_> = (0..ranks).map(|_| Recorder::default()).collect();
        let mut expected = vec![VecDeque::new(); ranks];
        let mut queued = 0;
        for _ in 0..4000 {
            let from = random.usize(1..ranks);
            let mut bytes = vec![0; random.usize(..1 << random.clone().u32(..17))];
            random.fill(&mut bytes);
            queued += usize::from(!send(&mut host[from], 0, &bytes));
            expected[from].push_back(bytes);
            let rank = [0, from][random.usize(..2)];
            if random.u32(..if ranks == 2 { 200 } else { 4 }) == 0 {
                host[rank].poll(&mut handlers[rank]);
            }
        }
        while host
            .iter_mut()
            .zip(&mut handlers)
            .filter_map(|(shm, handler)| shm.poll(handler).then_some(()))
            .count()
            > 0
        {}
        for (from, bytes) in &handlers[0].frames {
            assert!(expected[from.index()].pop_front().as_ref() == Some(bytes));
        }
        assert!(expected.iter().all(VecDeque::is_empty));
        assert_eq!(
            handlers
                .iter()
                .map(|handler| handler.completion_ids)
                .sum::<usize>(),
            queued
        );
    }
}

/// Chunks wander from rank to rank here, so one that two ranks both held would garble a frame.
#[test]
fn frames_stay_whole_while_readers_keep_their_chunks() {
    const RANKS: usize = 4;
    let (random, mut host) = (&mut Rng::with_seed(1), host(RANKS));
    let mut handlers = [(); RANKS].map(|()| Recorder::default());
    let mut expected = [(); RANKS].map(|()| [const { VecDeque::new() }; RANKS]);
    for _ in 0..3000 {
        let from = random.usize(..RANKS);
        let to = (from + random.usize(1..RANKS)) % RANKS;
        let mut bytes = vec![0; random.usize(2 << 10..70 << 10)];
        random.fill(&mut bytes);
        send(&mut host[from], to, &bytes);
        expected[to][from].push_back(bytes);
        let reader = random.usize(..RANKS);
        host[reader].poll(&mut handlers[reader]);
    }
    while (0..RANKS).any(|rank| host[rank].poll(&mut handlers[rank])) {}
    for (handler, expected) in handlers.iter().zip(&mut expected) {
        for (from, bytes) in &handler.frames {
            assert!(expected[from.index()].pop_front().as_ref() == Some(bytes));
        }
        assert!(expected.iter().all(VecDeque::is_empty));
    }
}

/// On the second lap, each line of the first lap's payloads holds the stamp that the reader expects.
#[test]
fn an_old_payload_is_not_taken_for_a_record() {
    let mut host = host(2);
    let mut handler = Recorder::default();
    let lines = segment::SegmentLayout::new(2).ring_capacity() as u32 / 64;
    for record in 0..lines / 2 {
        let mut bytes = [0; 64];
        bytes[24..28]
            .copy_from_slice(&ring::stamp_at(u64::from(lines + 2 * record + 1)).to_ne_bytes());
        assert!(send(&mut host[1], 0, &bytes));
        host[0].poll(&mut handler);
    }
    handler.frames.clear();
    assert!(send(&mut host[1], 0, &[]));
    host[0].poll(&mut handler);
    assert_eq!(handler.frames.len(), 1);
}

#[test]
fn frames_sent_before_and_after_a_ring_leaves_the_polling_set_arrive() {
    let mut host = host(2);
    let mut handler = Recorder::default();
    for byte in [1, 2] {
        assert!(send(&mut host[1], 0, &[byte]));
        host[0].poll(&mut handler);
        // The ring is polled now, so this frame sets no pending bit.
        assert!(send(&mut host[1], 0, &[10 * byte]));
        host[0].poll_and_then_drop(1);
        host[0].poll(&mut handler);
        assert_eq!(handler.frames.len(), 2 * usize::from(byte));
        host[0].poll_and_then_drop(1);
    }
    let bytes = handler.frames.iter().map(|(_, bytes)| bytes[0]);
    assert!(bytes.eq([1, 10, 2, 20]));
}

#[test]
fn a_peer_that_reads_nothing_does_not_starve_the_others() {
    // So many peers take every chunk.
    for ranks in [3, 40] {
        let (mut host, last) = (host(ranks), ranks - 1);
        let long = Vec::from_iter((0..4 << 20).map(|at: u32| (at % 251) as u8));
        for deaf in 1..last {
            assert!(!send(&mut host[0], deaf, &long));
        }
        send(&mut host[0], last, &long);
        let mut handler = Recorder::default();
        while host[0].poll(&mut Recorder::default()) | host[last].poll(&mut handler) {}
        assert!(handler.frames == [(PeerId(0), long)]);
    }
}

#[test]
fn only_a_rank_that_is_away_and_awaited_has_its_progress_thread_woken() {
    let mut host = host(3);
    let doorbells = [1, 2].map(|rank| host[rank].take_progress_doorbell().unwrap());
    let are_rung = || {
        doorbells
            .each_ref()
            .map(|bell| is_readable(bell.descriptor()))
    };
    assert!(send(&mut host[0], 1, &[]) && !host[2].go_away());
    host[0].call_on_peers();
    assert_eq!(are_rung(), [false; 2]);

    // The call stands for as long as the record is unread.
    assert!(host[1].go_away() && host[1].go_away());
    host[1].poll(&mut Recorder::default());
    assert!(!host[1].go_away());

    assert!(send(&mut host[0], 1, &[]));
    host[0].call_on_peers();
    assert_eq!(are_rung(), [true, false]);

    // Rank 2 has more to write than fits, and all that fitted has been read.
    assert!(!send(&mut host[2], 0, &vec![0; 4 << 20]));
    while host[0].poll(&mut Recorder::default()) {}
    host[0].call_on_peers();
    assert_eq!(are_rung(), [true; 2]);
}

#[test]
fn a_sleeper_is_woken_by_a_frame_and_by_room() {
    let mut host = host(2);
    let reader = host[0].prepare_to_sleep(Sleep::UntilWoken);
    assert!(!is_readable(reader));
    while send(&mut host[1], 0, &[]) {}
    assert!(is_readable(reader));
    host[0].wake_up();

    let writer = host[1].prepare_to_sleep(Sleep::UntilWoken);
    assert!(!is_readable(writer));
    host[0].poll(&mut Recorder::default());
    assert!(is_readable(writer));
}
