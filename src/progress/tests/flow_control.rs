//! What a receiver buffers while its senders run ahead, and when it makes room for more.

use std::time::{Duration, Instant};

use super::*;
use crate::pt2pt::flow_control::{BUDGET, LARGEST_WINDOW};
use crate::pt2pt::standstill::PATIENCE;

/// Rank 1 sends rank 0 twice its budget. Rank 2 only takes part in finding a standstill.
struct Flood {
    simulation: Simulation,
    sends: Vec<Request>,
}

const MESSAGES: usize = 2 * BUDGET / EAGER_LIMIT;

fn envelope(tag: usize) -> Envelope {
    Envelope {
        context: Context(0),
        source: 1,
        tag: tag as u32,
        note: 0,
    }
}

impl Flood {
    /// With `polls`, the ranks make a little progress between the sends.
    fn start(seed: u64, polls: bool) -> Self {
        let simulation = Simulation::new(&[0, 1, 2], seed);
        let send = |tag| {
            for engine in simulation.engines.iter().filter(|_| polls) {
                engine.progress();
            }
            let data = Buffer::from_vec(vec![tag as u8; EAGER_LIMIT]);
            simulation.engines[1].start_send(PeerId(0), envelope(tag), &data, SendMode::Standard)
        };
        let sends = (0..MESSAGES).map(send).collect();
        Self { simulation, sends }
    }

    /// The bytes that the sender has been rid of.
    fn sent(&mut self) -> usize {
        self.simulation.settle();
        let is_done = |send: &&Request| self.simulation.engines[1].is_done(**send);
        self.sends.iter().filter(is_done).count() * EAGER_LIMIT
    }

    /// Has the `ranks` stall often enough for several laps.
    fn stall(
        &mut self,
        ranks: &[usize],
        now: Instant,
        is_blocked: bool,
        between: impl Fn(&[Rc<Engine>]),
    ) {
        for &rank in ranks.iter().cycle().take(4 * ranks.len()) {
            self.simulation.engines[rank].stall(now, now, is_blocked);
            between(&self.simulation.engines);
            self.simulation.settle();
        }
    }

    fn receive_all(mut self, order: impl Iterator<Item = usize>) {
        let receiver = self.simulation.engines[0].clone();
        for tag in order {
            let match_bits = MatchBits {
                context: Context(0),
                source: ANY,
                tag: tag as u32,
            };
            let buffer = Buffer::scratch(EAGER_LIMIT - tag % 2);
            let receive = receiver.start_receive(match_bits, buffer.clone());
            // Settling would let every pull end before its receive is posted.
            while !receiver.is_done(receive) {
                for engine in &self.simulation.engines {
                    engine.progress();
                }
            }
            let Completion { status, error } = receiver.collect(receive).unwrap();
            assert_eq!((status.tag, error.is_some()), (tag as u32, tag % 2 == 1));
            assert!(buffer.to_vec() == vec![tag as u8; buffer.len()]);
        }
        assert_eq!(self.sent(), MESSAGES * EAGER_LIMIT);
        let [ours, theirs] =
            [(0, 1), (1, 0)].map(|(rank, peer)| self.simulation.engines[rank].traffic()[&peer]);
        assert_eq!((ours.sent, ours.received), (theirs.received, theirs.sent));
    }
}

#[test]
fn a_receiver_takes_its_budget_and_no_more_and_any_order_of_receives_works() {
    for seed in 0..4 {
        let mut flood = Flood::start(seed, seed % 2 == 0);
        let least = BUDGET - EAGER_LIMIT;
        assert!((least..BUDGET + LARGEST_WINDOW + EAGER_LIMIT).contains(&flood.sent()));
        let mut order = Vec::from_iter(0..MESSAGES);
        if seed >= 2 {
            Rng::with_seed(seed).shuffle(&mut order);
        }
        flood.receive_all(order.into_iter());
    }
}

#[test]
fn only_a_standstill_of_the_whole_job_raises_the_budget() {
    let (mut flood, now) = (Flood::start(0, true), Instant::now());
    let bounded = flood.sent();
    // Rank 2 computes, and then it waits often but keeps starting operations.
    flood.stall(&[0, 1], now, true, |_| ());
    flood.stall(&[0, 1, 2], now, true, |engines| engines[2].note_activity());
    assert_eq!(flood.sent(), bounded);
    flood.stall(&[0, 1, 2], now, true, |_| ());
    assert!(flood.sent() > bounded + BUDGET / 2);
    flood.receive_all(0..MESSAGES);
}

#[test]
fn ranks_that_only_test_count_as_standing_still_after_a_while() {
    let (mut flood, now) = (Flood::start(0, true), Instant::now());
    let bounded = flood.sent();
    for early in [Duration::ZERO, PATIENCE / 2] {
        flood.stall(&[0, 1, 2], now + early, false, |_| ());
        assert_eq!(flood.sent(), bounded);
    }
    flood.stall(&[0, 1, 2], now + PATIENCE, false, |_| ());
    assert!(flood.sent() > bounded);
}
