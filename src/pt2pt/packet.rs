//! The frames of the point-to-point protocols, and their form as a transport's [`Header`].
//!
//! ```text
//!                   sender                 receiver
//! eager             Eager + data   ->
//! rendezvous        RTS            ->
//!                                  <-      CTS
//!                   Data + data    ->
//! get rendezvous    RTS + rkey     ->      (RDMA read)
//!                                  <-      FIN
//! short rendezvous  RTS + data     ->
//!                                  <-      FIN
//! cancelling        RTS            ->
//!                   CancelRequest  ->
//!                                  <-      CancelAck, unless a CTS or FIN crossed the request
//! flow control                     <-      Credit
//! ```

use super::envelope::{Context, Envelope};
use super::request::Request;
use super::standstill::Token;
use crate::transport::{Header, PeerId, RemoteKey};
use serde::{Deserialize, Serialize};
use shimpi_proto::codec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    /// A whole message.
    Eager(Envelope),
    /// Ready to send: a message whose data waits at its sender. The payload is its [`RtsPayload`].
    Rts(Envelope),
    /// Clear to send: a receive has matched the RTS, and wants its first `length` bytes.
    Cts {
        send: Request,
        receive: Request,
        length: u64,
    },
    /// The data that a CTS asked for.
    Data { receive: Request },
    /// Asks the receiver to drop an RTS that no receive has matched.
    CancelRequest { send: Request },
    /// The receiver has dropped the RTS.
    CancelAck { send: Request },
    /// The receiver has finished its RDMA read of the send buffer.
    Fin { send: Request },
    /// Returns credit for eager messages.
    Credit(u64),
    /// Asks whether the job is at a standstill.
    Token(Token),
}

const EAGER: u64 = 0;
const RTS: u64 = 1;
const CTS: u64 = 2;
const DATA: u64 = 3;
const CANCEL_REQUEST: u64 = 4;
const CANCEL_ACK: u64 = 5;
const FIN: u64 = 6;
const CREDIT: u64 = 7;
const TOKEN: u64 = 8;
/// The last word holds the kind, and above it the envelope's note.
const KIND_BITS: u32 = u64::BITS - Envelope::NOTE_BITS;

impl Packet {
    #[inline]
    pub fn encode(self, payload_length: usize) -> Header {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let message = |e: Envelope, kind| {
            [
                e.context.0,
                pair(e.source, e.tag),
                e.note << KIND_BITS | kind,
            ]
        };
        let words = match self {
            Self::Eager(envelope) => message(envelope, EAGER),
            Self::Rts(envelope) => message(envelope, RTS),
            Self::Cts {
                send,
                receive,
                length,
            } => [length, pair(send.0, receive.0), CTS],
            Self::Data { receive } => [0, pair(0, receive.0), DATA],
            Self::CancelRequest { send } => [0, pair(send.0, 0), CANCEL_REQUEST],
            Self::CancelAck { send } => [0, pair(send.0, 0), CANCEL_ACK],
            Self::Fin { send } => [0, pair(send.0, 0), FIN],
            Self::Credit(credit) => [credit, 0, CREDIT],
            Self::Token(token) => [
                token.operations,
                pair(token.origin.0, token.are_all_blocked.into()),
                TOKEN,
            ],
        };
        Header {
            length: payload_length as u64,
            words,
        }
    }

    #[inline(always)]
    pub fn decode(header: &Header) -> Option<Self> {
        let [first, pair, last] = header.words;
        let (low, high) = (pair as u32, (pair >> 32) as u32);
        let envelope = Envelope {
            context: Context(first),
            source: low,
            tag: high,
            note: last >> KIND_BITS,
        };
        let (send, receive) = (Request(low), Request(high));
        Some(match last % (1 << KIND_BITS) {
            EAGER => Self::Eager(envelope),
            RTS => Self::Rts(envelope),
            CTS => Self::Cts {
                send,
                receive,
                length: first,
            },
            DATA => Self::Data { receive },
            CANCEL_REQUEST => Self::CancelRequest { send },
            CANCEL_ACK => Self::CancelAck { send },
            FIN => Self::Fin { send },
            CREDIT => Self::Credit(first),
            TOKEN => Self::Token(Token {
                origin: PeerId(low),
                operations: first,
                are_all_blocked: high != 0,
            }),
            _ => return None,
        })
    }
}

/// What an RTS carries beside the envelope.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct RtsPayload {
    pub length: u64,
    pub send: Request,
    pub source: Option<DataSource>,
    /// It would have been eager but for flow control, so the receiver may buffer it.
    pub is_throttled: bool,
}

/// Lets a receiver get a message's data with no more help from its sender.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum DataSource {
    /// It can be read where it is.
    Rkey(RemoteKey),
    /// It is short, and has come along.
    Carried(#[serde(with = "serde_bytes")] Vec<u8>),
}

impl RtsPayload {
    /// Flow control does not count what an RTS carries, so that is little more than the RTS itself takes.
    pub const MOST_CARRIED: usize = 256;
    /// The longest encoding, in which a `u64` takes 10 bytes and a `u32` takes 5.
    pub const MAX_BYTES: usize = 20 + Self::MOST_CARRIED;

    pub fn encode(&self) -> Vec<u8> {
        let fields = (self.length, self.send.0, &self.source, self.is_throttled);
        codec::encode_onto(Vec::with_capacity(Self::MAX_BYTES), &fields)
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (length, send, source, is_throttled): (_, _, _, bool) = codec::decode(bytes)?;
        let is_whole = match &source {
            Some(DataSource::Carried(data)) => {
                data.len() as u64 == length && data.len() <= Self::MOST_CARRIED && !is_throttled
            }
            _ => true,
        };
        is_whole.then_some(Self {
            length,
            send: Request(send),
            source,
            is_throttled,
        })
    }
}

#[cfg(test)]
mod tests {
    use shimpi_proto::fuzz;

    use super::*;

    const LARGEST: RtsPayload = RtsPayload {
        length: u64::MAX,
        send: Request(u32::MAX),
        source: Some(DataSource::Rkey(RemoteKey::LARGEST)),
        is_throttled: true,
    };

    #[test]
    fn the_largest_rts_payloads_fit_max_bytes() {
        let source = Some(DataSource::Carried(vec![0; RtsPayload::MOST_CARRIED]));
        assert_eq!(
            RtsPayload { source, ..LARGEST }.encode().len(),
            RtsPayload::MAX_BYTES
        );
        assert!(LARGEST.encode().len() <= RtsPayload::MAX_BYTES);
    }

    #[test]
    fn fuzz_an_rts_payload_is_refused_or_survives_encoding() {
        let without_rkey = RtsPayload {
            source: None,
            ..LARGEST
        };
        fuzz::bytes(&[LARGEST.encode(), without_rkey.encode()], |bytes| {
            if let Some(payload) = RtsPayload::decode(bytes) {
                assert!(bytes.len() <= RtsPayload::MAX_BYTES);
                assert_eq!(RtsPayload::decode(&payload.encode()), Some(payload));
            }
        });
    }

    #[test]
    fn fuzz_a_header_is_refused_or_survives_encoding() {
        let sample = |kind| [7, 3 << 32 | 5, kind].map(u64::to_le_bytes).concat();
        fuzz::bytes(&Vec::from_iter((EAGER..=TOKEN).map(sample)), |bytes| {
            let Some(words) = bytes.as_chunks().0.first_chunk() else {
                return;
            };
            let words: [u64; 3] = words.map(u64::from_le_bytes);
            let packet = Packet::decode(&Header { length: 0, words });
            assert_eq!(packet.is_some(), u64::from(words[2] as u8) <= TOKEN);
            if let Some(packet) = packet {
                assert_eq!(Packet::decode(&packet.encode(0)), Some(packet));
            }
        });
    }
}
