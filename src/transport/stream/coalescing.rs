//! Send coalescing: which short frames to hold back, so that they share a write with later ones.
//!
//! A write costs some microseconds whatever its length. A *run* is a series of nonblocking sends to
//! one peer with no poll between. Its first frames are written at once, since the program may compute
//! next while its peer waits for them. Only those deep in a run are held, until the next poll, be that
//! the program's or the progress thread's. There a pause also ends the run. A blocking send is never held,
//! and a frame that nobody needs yet, such as a put's, always is.

use std::time::{Duration, Instant};

use crate::transport::Urgency;

/// A longer pause ends a run.
const GAP: Duration = Duration::from_micros(20);
/// The frames of a run that are written at once: more than a halo exchange sends to one neighbour.
const WRITTEN_AT_ONCE: u32 = 8;

#[derive(Default)]
pub struct Coalescer {
    /// The count of polls at the last send.
    polls: u64,
    /// When the last send ended, if the next may be held.
    ended: Option<Instant>,
    /// The frames of this run so far.
    length: u32,
}

impl Coalescer {
    /// Counts a send, and says whether to hold its frame.
    #[inline]
    pub fn should_hold(
        &mut self,
        urgency: Urgency,
        now: impl FnOnce() -> Instant,
        polls: u64,
    ) -> bool {
        if urgency == Urgency::Later {
            return true;
        }
        let has_polled = std::mem::replace(&mut self.polls, polls) != polls;
        self.length = match urgency {
            Urgency::Now => 0,
            _ if has_polled || self.ended.is_some_and(|ended| now() - ended >= GAP) => 1,
            _ => self.length.saturating_add(1),
        };
        self.length > WRITTEN_AT_ONCE
    }

    #[inline]
    pub fn note_end_of_send(&mut self, now: impl FnOnce() -> Instant) {
        self.ended = (self.length >= WRITTEN_AT_ONCE).then(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays `i` for a nonblocking send, `s` for a blocking one, `l` for a put, `p` for a poll and `.` for
    /// a pause. Gives `h` for each frame that is held and `w` for each that is written.
    fn decisions(program: &str) -> String {
        let (mut coalescer, mut now, mut polls) = (Coalescer::default(), Instant::now(), 0);
        let mut decisions = String::new();
        for step in program.chars() {
            match step {
                'p' => polls += 1,
                '.' => now += GAP,
                _ => {
                    let urgency = match step {
                        's' => Urgency::Now,
                        'l' => Urgency::Later,
                        _ => Urgency::MayCoalesce,
                    };
                    let is_held = coalescer.should_hold(urgency, || now, polls);
                    coalescer.note_end_of_send(|| now);
                    decisions.push(if is_held { 'h' } else { 'w' });
                }
            }
        }
        decisions
    }

    #[test]
    fn short_runs_and_blocking_sends_are_never_held_however_often_they_repeat() {
        for program in ["iip", "ssp", "s", "i."] {
            assert!(!decisions(&program.repeat(100)).contains('h'), "{program}");
        }
    }

    #[test]
    fn a_frame_that_nobody_needs_yet_is_held_and_starts_no_run() {
        assert_eq!(decisions("lspl.li"), "hwhhw");
    }

    #[test]
    fn a_long_run_is_held_until_a_poll_a_pause_or_a_blocking_send() {
        let run = "i".repeat(10);
        assert_eq!(decisions(&format!("{run}pi")), "wwwwwwwwhhw");
        assert_eq!(decisions(&format!("{run}.i")), "wwwwwwwwhhw");
        assert_eq!(decisions(&format!("{run}si")), "wwwwwwwwhhww");
    }
}
