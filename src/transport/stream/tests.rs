//! Real connections over loopback, between ranks that are threads.

use std::collections::HashMap;
use std::sync::Barrier;
use std::time::Duration;

use super::*;
use crate::pmi::testing;

/// Keeps what arrives, giving each payload at most `room` bytes.
pub struct Recorder {
    room: usize,
    begun: HashMap<PeerId, (Header, Buffer)>,
    pub frames: Vec<(PeerId, Header, Vec<u8>)>,
    pub completion_ids: Vec<CompletionId>,
}

impl Recorder {
    pub fn with_room(room: usize) -> Self {
        Self {
            room,
            begun: HashMap::new(),
            frames: Vec::new(),
            completion_ids: Vec::new(),
        }
    }
}

impl ReceiveHandler for Recorder {
    fn receive(&mut self, from: PeerId, header: &Header, payload: &[u8]) {
        self.frames.push((
            from,
            *header,
            payload[..payload.len().min(self.room)].to_vec(),
        ));
    }

    fn begin(&mut self, from: PeerId, header: &Header) -> Buffer {
        let place = Buffer::scratch(self.room.min(header.length as usize));
        assert!(self.begun.insert(from, (*header, place.clone())).is_none());
        place
    }

    fn finish(&mut self, from: PeerId) {
        let (header, place) = self.begun.remove(&from).unwrap();
        self.frames.push((from, header, place.to_vec()));
    }

    fn sent(&mut self, completion_id: CompletionId) {
        self.completion_ids.push(completion_id);
    }
}

struct Rank {
    network: Box<dyn Network>,
    handler: Recorder,
}

impl Rank {
    fn join(job: &Job) -> Self {
        let network = start(job, false, true).unwrap();
        Self {
            network,
            handler: Recorder::with_room(usize::MAX),
        }
    }

    fn send(&mut self, to: usize, number: u32, length: usize, urgency: Urgency) -> bool {
        let header = Header {
            length: length as u64,
            words: [number.into(), 0, 0],
        };
        let payload = Buffer::from_vec(payload(number, length));
        self.network.send(
            PeerId(to as u32),
            &header,
            &payload,
            Some(CompletionId(number)),
            urgency,
        )
    }

    /// Sleeps whenever it is idle, so that a missing wake-up fails the test.
    fn wait(&mut self, done: impl Fn(&Self) -> bool) {
        while !done(self) {
            let descriptor = self.network.prepare_to_sleep().unwrap();
            if !self.network.poll(&mut self.handler).unwrap() {
                let (start, limit) = (Instant::now(), Duration::from_secs(30));
                sys::sleep::until_readable(&[descriptor], Some(limit));
                assert!(start.elapsed() < limit, "nothing woke the rank");
            }
        }
    }

    /// Checks that each sender's frames are whole and in order.
    fn leave(mut self) {
        self.wait(|rank| rank.network.is_flushed());
        self.network.close(&mut self.handler);
        let mut expected = HashMap::new();
        for (from, header, bytes) in self.handler.frames {
            let number = expected.entry(from).or_insert(0);
            assert_eq!(header.words[0], u64::from(*number));
            assert!(bytes == payload(*number, header.length as usize));
            *number += 1;
        }
    }
}

fn payload(number: u32, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(number.into()).fill(&mut bytes);
    bytes
}

#[test]
fn ranks_that_all_connect_at_once_lose_and_reorder_nothing() {
    const FRAMES: u32 = 60;
    testing::run(5, |job| {
        let (mut rank, mut random) = (Rank::join(&job), fastrand::Rng::with_seed(job.rank as u64));
        let mut queued = 0;
        for number in 0..FRAMES {
            for to in (0..job.size).filter(|&to| to != job.rank) {
                let scale = random.u32(..19);
                let urgency =
                    [Urgency::Now, Urgency::MayCoalesce, Urgency::Later][random.usize(..3)];
                queued += usize::from(!rank.send(to, number, random.usize(..1 << scale), urgency));
            }
        }
        rank.wait(|rank| {
            rank.handler.frames.len() == 4 * FRAMES as usize && rank.network.is_flushed()
        });
        assert_eq!(rank.handler.completion_ids.len(), queued);
        rank.leave();
    });
}

#[test]
fn first_sends_and_coalesced_sends_arrive_while_their_sender_makes_no_call() {
    let arrived = Barrier::new(2);
    testing::run(2, |job| {
        let mut rank = Rank::join(&job);
        for (numbers, urgency) in [(0..3, Urgency::Now), (3..100, Urgency::MayCoalesce)] {
            if job.rank == 0 {
                let frames: Vec<_> = numbers
                    .map(|n| {
                        (
                            Header {
                                length: 8,
                                words: [n.into(), 0, 0],
                            },
                            Buffer::from_vec(payload(n, 8)),
                        )
                    })
                    .collect();
                for (header, payload) in &frames {
                    rank.network.send(PeerId(1), header, payload, None, urgency);
                }
            } else {
                rank.wait(|rank| rank.handler.frames.len() == numbers.end as usize);
            }
            arrived.wait();
        }
        rank.leave();
    });
}

#[test]
fn a_full_endpoint_makes_sends_wait_but_delivers_those_that_completed() {
    let (full, arrived) = (Barrier::new(2), Barrier::new(2));
    let completed = std::sync::atomic::AtomicUsize::new(0);
    testing::run(2, |job| {
        let mut rank = Rank::join(&job);
        if job.rank == 0 {
            rank.send(1, 0, 0, Urgency::Now);
            rank.wait(|rank| rank.network.is_flushed());
            let waiting = (1..100_000).find(|&number| !rank.send(1, number, 8 << 10, Urgency::Now));
            completed.store(waiting.expect("the endpoint has no bound") as usize, SeqCst);
            full.wait();
        } else {
            full.wait();
            rank.wait(|rank| rank.handler.frames.len() == completed.load(SeqCst));
        }
        arrived.wait();
        if job.rank == 1 {
            rank.wait(|rank| rank.handler.frames.len() > completed.load(SeqCst));
        }
        rank.leave();
    });
}
