//! The race among one peer's addresses: when to try which, and what became of each. No I/O.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

/// An address's lead over the next. Long enough for the better one to win if it works.
const HEAD_START: Duration = Duration::from_millis(100);
/// Failed addresses are tried again, since a flooded listener may have dropped us.
const RETRY: Duration = Duration::from_millis(500);
/// When to ask the peer to dial us instead.
const CALL_BACK_AFTER: Duration = Duration::from_millis(300);
/// The same if an address has accepted, which mostly means that the peer is only slow.
const CALL_BACK_ANYWAY: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Untried,
    Connecting,
    /// Some process has the port, but has not yet proved who it is.
    Accepted,
    Failed(String),
    /// Never to be tried.
    Ours,
}

/// What a race needs next.
#[derive(Debug, PartialEq)]
pub enum Step {
    Try(SocketAddr),
    AskForCallBack,
    /// Nothing works.
    GiveUp,
    /// Time is up, but the port is open. That is how a rank stopped in a debugger looks.
    WarnAndWait,
}

pub struct Race {
    runners: Vec<(SocketAddr, Fate)>,
    started: Instant,
    patience: Duration,
    next_round: Instant,
    retries: Vec<SocketAddr>,
    called_back: bool,
    warned: bool,
}

impl Race {
    pub fn new(
        to_try: &[SocketAddr],
        ours: &[SocketAddr],
        patience: Duration,
        now: Instant,
    ) -> Self {
        let to_try = to_try.iter().map(|&address| (address, Fate::Untried));
        let runners = to_try
            .chain(ours.iter().map(|&address| (address, Fate::Ours)))
            .collect();
        Self {
            runners,
            started: now,
            patience,
            next_round: now,
            retries: Vec::new(),
            called_back: false,
            warned: false,
        }
    }

    pub fn record(&mut self, address: SocketAddr, fate: Fate) {
        if matches!(fate, Fate::Failed(_)) && self.first(&Fate::Untried).is_some() {
            self.next_round = self.started;
        }
        if let Some(runner) = self.runners.iter_mut().find(|runner| runner.0 == address) {
            runner.1 = fate;
        }
    }

    /// When to call [`step`](Self::step) again, unless something is recorded before.
    pub fn next_round(&self) -> Instant {
        self.next_round
    }

    /// Call this until it gives `None`.
    pub fn step(&mut self, now: Instant) -> Option<Step> {
        let (elapsed, accepted) = (now - self.started, self.first(&Fate::Accepted).is_some());
        if elapsed >= self.patience && !accepted {
            return Some(Step::GiveUp);
        }
        if elapsed >= self.patience && !std::mem::replace(&mut self.warned, true) {
            return Some(Step::WarnAndWait);
        }
        let limit = if accepted {
            CALL_BACK_ANYWAY
        } else {
            CALL_BACK_AFTER
        };
        if elapsed >= limit && !std::mem::replace(&mut self.called_back, true) {
            return Some(Step::AskForCallBack);
        }
        let mut next = self.retries.pop();
        if next.is_none() && now >= self.next_round {
            next = self.first(&Fate::Untried);
            if next.is_none() {
                let failed = self
                    .runners
                    .iter()
                    .filter(|runner| matches!(runner.1, Fate::Failed(_)));
                self.retries = failed.map(|runner| runner.0).collect();
            }
            self.next_round = now + if next.is_some() { HEAD_START } else { RETRY };
            next = next.or_else(|| self.retries.pop());
        }
        let address = next?;
        // An earlier failure says more than "no answer" would, so a retry leaves it on record.
        if self.first(&Fate::Untried) == Some(address) {
            self.record(address, Fate::Connecting);
        }
        Some(Step::Try(address))
    }

    /// Why the others lost to a connection whose far end is `winner`, whichever end dialled it.
    pub fn passed_over(&self, winner: SocketAddr) -> Vec<String> {
        // If the peer's own call merely came first, our call to the same address had not failed.
        let tied =
            |address: SocketAddr| address.ip() == winner.ip().to_canonical() && !self.called_back;
        self.account(|address| address != winner && !tied(address))
    }

    /// What became of the addresses that are `wanted`, a line for each.
    pub fn account(&self, wanted: impl Fn(SocketAddr) -> bool) -> Vec<String> {
        let losers = self.runners.iter().filter(|runner| wanted(runner.0));
        let line = |(address, fate): &(_, Fate)| match fate {
            Fate::Untried => format!("{address}: not needed"),
            Fate::Connecting => format!("{address}: no answer"),
            Fate::Accepted => format!("{address}: connected, but the rank did not answer"),
            Fate::Failed(reason) => format!("{address}: {reason}"),
            Fate::Ours => format!("{address}: not tried, since both hosts have this address"),
        };
        losers.map(line).collect()
    }

    fn first(&self, fate: &Fate) -> Option<SocketAddr> {
        self.runners
            .iter()
            .find(|runner| runner.1 == *fate)
            .map(|runner| runner.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(10);

    fn start() -> (Race, [SocketAddr; 3], Instant) {
        let addresses = [1, 2, 3].map(|host| SocketAddr::from(([10, 0, 0, host], 9)));
        let now = Instant::now();
        (
            Race::new(&addresses[..2], &addresses[2..], PATIENCE, now),
            addresses,
            now,
        )
    }

    fn steps(race: &mut Race, now: Instant) -> Vec<Step> {
        std::iter::from_fn(|| race.step(now)).take(5).collect()
    }

    #[test]
    fn silence_brings_the_next_address_then_a_call_back_then_a_report() {
        let (mut race, [a, b, _], now) = start();
        assert_eq!(steps(&mut race, now), [Step::Try(a)]);
        assert_eq!(steps(&mut race, now + HEAD_START), [Step::Try(b)]);
        assert_eq!(
            steps(&mut race, now + CALL_BACK_AFTER),
            [Step::AskForCallBack]
        );
        assert_eq!(race.step(now + PATIENCE), Some(Step::GiveUp));
        let account = race.passed_over(b);
        assert_eq!(account[0], "10.0.0.1:9: no answer");
        assert!(account.len() == 2 && account[1].contains("both hosts"));
    }

    #[test]
    fn a_failure_brings_the_next_address_at_once_and_is_retried_later() {
        let (mut race, [a, b, _], now) = start();
        assert_eq!(steps(&mut race, now), [Step::Try(a)]);
        race.record(a, Fate::Failed("refused".into()));
        assert_eq!(steps(&mut race, now), [Step::Try(b)]);
        assert_eq!(steps(&mut race, now + HEAD_START), [Step::Try(a)]);
        assert_eq!(race.account(|_| true)[0], "10.0.0.1:9: refused");
    }

    #[test]
    fn a_stopped_rank_is_waited_for() {
        let (mut race, [a, b, _], now) = start();
        race.record(a, Fate::Accepted);
        race.record(b, Fate::Connecting);
        assert_eq!(
            steps(&mut race, now + PATIENCE),
            [Step::WarnAndWait, Step::AskForCallBack]
        );
        assert_eq!(steps(&mut race, now + 100 * PATIENCE), []);
    }
}
