//! How a rank shares out its SRQ, so that no sender finds it empty and has to retry.
//!
//! A peer may have a *window* of segments under way or waiting for the program. Each gets a small one
//! at first, for which the SRQ has room even if [`SENDERS`] peers use theirs at once. What is left is
//! a pool, from which the peers that send most get more. Only further senders can meet a receiver
//! that is not ready (RNR), which costs them time and loses nothing.

const SENDERS: u32 = 40;
const BASE_WINDOWS: std::ops::RangeInclusive<u32> = 2..=8;
/// Half a megabyte in flight fills 200 Gb/s for 20 µs.
const LONGEST_WINDOW: u32 = 64;
/// A peer returns credits for half a window at a time, so two such sends may be waiting too.
const STATUSES: u32 = 2;
/// Room for probes, and for buffers that are about to be posted again.
const SLACK: u32 = 32;

/// The window with which each peer starts, if the SRQ has this `depth`.
pub fn base_window(depth: u32) -> u32 {
    let share = (depth.saturating_sub(SLACK) / SENDERS).saturating_sub(STATUSES);
    share.clamp(*BASE_WINDOWS.start(), *BASE_WINDOWS.end())
}

pub struct CreditPool {
    /// The job's other ranks.
    peers: u32,
    total: u32,
    lent: u32,
    windows: u32,
}

impl CreditPool {
    pub fn new(peers: usize) -> Self {
        Self {
            peers: peers as u32,
            total: u32::MAX,
            lent: 0,
            windows: 0,
        }
    }

    /// The window of a new peer, whose segments may land in SRQs of this `depth` or more.
    pub fn open_window(&mut self, depth: u32) -> Window {
        let base = base_window(depth);
        let reserved = SLACK + self.peers.min(SENDERS) * (base + STATUSES);
        self.total = self.total.min(depth.saturating_sub(reserved));
        self.windows += 1;
        Window {
            base,
            borrowed: 0,
            taken: 0,
            limit: base,
            announced: base,
        }
    }
}

/// What one peer may send. The counts are of segments since the start, and wrap.
pub struct Window {
    base: u32,
    borrowed: u32,
    taken: u32,
    limit: u32,
    announced: u32,
}

impl Window {
    /// Counts a segment that the program has taken, and says whether credits must now be returned.
    #[inline]
    pub fn take(&mut self, pool: &mut CreditPool) -> bool {
        self.taken = self.taken.wrapping_add(1);
        self.limit = self.limit.wrapping_add(1);
        let is_due = 2 * self.announced.wrapping_sub(self.taken) <= self.base + self.borrowed;
        if is_due {
            self.move_towards_share(pool);
        }
        is_due
    }

    fn move_towards_share(&mut self, pool: &mut CreditPool) {
        let share = (pool.total / pool.windows).min(LONGEST_WINDOW - self.base);
        // Credits that have been announced cannot be taken back.
        let least = self
            .announced
            .wrapping_sub(self.taken)
            .saturating_sub(self.base);
        pool.lent -= self.borrowed;
        self.borrowed = share.min(pool.total.saturating_sub(pool.lent)).max(least);
        pool.lent += self.borrowed;
        self.limit = self.taken.wrapping_add(self.base + self.borrowed);
    }

    /// The limit to put in a send to the peer.
    #[inline]
    pub fn announce(&mut self) -> u32 {
        self.announced = self.limit;
        self.limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::verbs::limits::SRQ_DEPTH;

    #[test]
    fn senders_never_starve_and_never_hold_more_than_the_srq() {
        let mut rng = fastrand::Rng::with_seed(3);
        for (peers, depth) in [(1, SRQ_DEPTH), (6, SRQ_DEPTH), (5000, SRQ_DEPTH), (40, 256)] {
            let (mut pool, mut windows) = (CreditPool::new(peers), Vec::new());
            for _ in 0..20_000 {
                if windows.is_empty() || windows.len() < peers.min(40) && rng.u32(..200) == 0 {
                    windows.push(pool.open_window(depth));
                }
                let sender = rng.usize(..windows.len());
                let window = &mut windows[sender];
                if window.take(&mut pool) || rng.u32(..50) == 0 {
                    window.announce();
                }
                assert!((1..=LONGEST_WINDOW).contains(&(window.announced - window.taken)));
                let held = windows.iter().map(|it| it.announced - it.taken + STATUSES);
                assert!(held.sum::<u32>() + SLACK <= depth);
            }
            assert!(
                peers > 6
                    || windows
                        .iter()
                        .all(|it| it.base + it.borrowed == LONGEST_WINDOW)
            );
        }
    }
}
