//! The 32 bits of immediate data that go with every send.
//!
//! ```text
//! | kind: 2 | credit limit: 15 | sequence number, or the dead rails of a status: 15 |
//! ```

const BITS: u32 = 15;
const MASK: u32 = (1 << BITS) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A segment with the next bytes of the stream.
    Bytes,
    /// A segment with a note on a rendezvous.
    Note,
    /// An empty send, which returns credits and tells of dead rails. It needs no credit itself.
    Status,
    /// It only tests the path.
    Probe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Immediate {
    pub kind: Kind,
    /// The receiver may send the segments before this one. As a total, it survives being lost.
    pub limit: u32,
    pub number: u32,
}

impl Immediate {
    #[inline]
    pub fn encode(self) -> u32 {
        ((self.kind as u32) << (2 * BITS) | (self.limit & MASK) << BITS | self.number & MASK)
            .to_be()
    }

    /// The counts have only their low bits: see [`distance`].
    #[inline]
    pub fn decode(word: u32) -> Self {
        let word = u32::from_be(word);
        Self {
            kind: [Kind::Bytes, Kind::Note, Kind::Status, Kind::Probe]
                [(word >> (2 * BITS)) as usize],
            limit: word >> BITS & MASK,
            number: word & MASK,
        }
    }
}

/// How far the count with these `low_bits` is ahead of one that is `near` it.
#[inline]
pub fn distance(low_bits: u32, near: u32) -> i32 {
    (low_bits.wrapping_sub(near) << (u32::BITS - BITS)) as i32 >> (u32::BITS - BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_keep_their_distance_wherever_they_wrap() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let near = (rng.u32(..) << rng.u32(..32)).wrapping_sub(rng.u32(..100));
            let (kind, ahead) = (
                [Kind::Bytes, Kind::Probe][rng.usize(..2)],
                rng.i32(-999..999),
            );
            let (limit, number) = (near.wrapping_add_signed(ahead), near);
            let sent = Immediate {
                kind,
                limit,
                number,
            };
            let received = Immediate::decode(sent.encode());
            assert_eq!(received.kind, kind);
            assert_eq!(distance(received.limit, near), ahead);
            assert_eq!(distance(received.number, near), 0);
        }
    }
}
