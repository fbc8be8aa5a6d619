//! What a network with remote direct memory access (RDMA) offers beside frames.

use std::any::Any;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde::{Deserialize, Serialize};

use super::{CompletionId, Header, PeerId};
use crate::datatype::Buffer;

/// The devices that one rank uses at most.
pub const MAX_DEVICES: usize = 8;
/// A shorter message is copied at both ends. That takes less than the round trip of a read, by an
/// estimate of 10 GB/s for a copy and 3 µs for the trip.
pub const LEAST_ZERO_COPY_BYTES: usize = 16 << 10;

pub trait Rdma {
    /// Registers `data` for a read by `to`, if that is possible and worth it. The registration lasts
    /// as long as the returned buffer, which is the same memory, or any slice of it.
    fn register_for_read(&mut self, to: PeerId, data: &Buffer) -> Option<(Buffer, RemoteKey)>;

    /// Starts to read a buffer that `from` has registered, and returns whether it could.
    fn read(&mut self, from: PeerId, key: RemoteKey, into: &Buffer, ending: ReadEnding) -> bool;

    /// Lets the job's ranks read and write `memory`, if it can be registered.
    fn expose(&mut self, memory: &Buffer, to: Exposure) -> Option<Exposed>;

    /// Starts `access` if RDMA reaches those keys of `peer`, and returns whether it does. A later poll
    /// hands back `id` as sent, or as failed.
    fn start_access(&mut self, peer: PeerId, access: RdmaAccess, id: CompletionId) -> bool;

    /// Has the peer's processor carry out `repair`. The result is set once it has.
    fn repair(&mut self, peer: PeerId, repair: Repair) -> Arc<AtomicBool>;

    /// Whether any read or access is under way.
    fn is_transferring(&self) -> bool;
}

/// What a peer needs to reach registered memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteKey {
    pub address: u64,
    pub len: u64,
    /// Names the rendezvous that it is for, if any.
    pub offer: u32,
    /// A bit for each of the owner's devices that has an rkey.
    devices: u8,
    rkeys: [u32; MAX_DEVICES],
}

impl RemoteKey {
    pub const WORDS: usize = 3 + MAX_DEVICES / 2;
    #[cfg(test)]
    pub const LARGEST: Self = Self {
        address: u64::MAX,
        len: u64::MAX,
        offer: u32::MAX,
        devices: u8::MAX,
        rkeys: [u32::MAX; MAX_DEVICES],
    };

    pub fn new(address: usize, len: usize) -> Self {
        Self {
            address: address as u64,
            len: len as u64,
            ..Self::default()
        }
    }

    pub(super) fn add_device(&mut self, device: usize, rkey: u32) {
        self.devices |= 1 << device;
        self.rkeys[device] = rkey;
    }

    pub(super) fn has_several_devices(&self) -> bool {
        self.devices.count_ones() > 1
    }

    pub(super) fn rkey(&self, device: usize) -> Option<u32> {
        let rkey = self.rkeys.get(device).copied();
        rkey.filter(|_| self.devices >> device & 1 == 1)
    }

    /// The key of what follows the first `offset` bytes.
    pub fn at(self, offset: usize) -> Self {
        Self {
            address: self.address + offset as u64,
            len: self.len - offset as u64,
            ..self
        }
    }

    /// A form of fixed length, in which no key is all zeros.
    pub fn to_words(self) -> [i64; Self::WORDS] {
        let pairs = self.rkeys.as_chunks().0.iter();
        let pairs = pairs.map(|&[low, high]| u64::from(low) | u64::from(high) << 32);
        let mut words = [self.address, self.len, self.devices.into()]
            .into_iter()
            .chain(pairs);
        std::array::from_fn(|_| words.next().unwrap_or_default() as i64)
    }

    pub fn from_words(words: [i64; Self::WORDS]) -> Option<Self> {
        let [address, len, devices, pairs @ ..] = words;
        (devices != 0).then(|| Self {
            devices: devices as u8,
            rkeys: std::array::from_fn(|at| (pairs[at / 2] >> (at % 2 * 32)) as u32),
            ..Self::new(address as usize, len as usize)
        })
    }
}

/// What follows the read of a get rendezvous.
#[derive(Clone, Copy)]
pub struct ReadEnding {
    /// The empty frame to send once the buffer is full. A poll then hands back `completion_id`.
    pub fin: Header,
    pub completion_id: CompletionId,
    /// The empty frame to send instead if the read fails.
    pub cts: Header,
}

#[derive(Clone, Copy)]
pub enum Exposure {
    /// Reads and writes, through any of the fastest devices.
    Data,
    /// Atomics too, and so only one device: those of two devices are not atomic with each other.
    Atomics,
}

/// Memory that other ranks may access until this is dropped.
pub struct Exposed {
    pub key: RemoteKey,
    _regions: Rc<dyn Any>,
}

impl Exposed {
    pub(super) fn new(key: RemoteKey, regions: Rc<dyn Any>) -> Self {
        Self {
            key,
            _regions: regions,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RdmaOp {
    Read,
    Write,
    /// On 8 aligned bytes, whose old value is fetched. It is not atomic with a processor's atomics.
    CompareAndSwap {
        expected: u64,
        new: u64,
    },
}

/// One operation between all of `local` and the start of `key`'s memory.
pub struct RdmaStep {
    pub op: RdmaOp,
    pub key: RemoteKey,
    pub local: Buffer,
}

pub struct RdmaAccess {
    pub steps: Vec<RdmaStep>,
    /// Each step takes effect only after those before it.
    pub is_ordered: bool,
}

impl RdmaAccess {
    pub fn unordered(steps: Vec<RdmaStep>) -> Self {
        let is_ordered = false;
        Self { steps, is_ordered }
    }

    pub fn ordered(steps: Vec<RdmaStep>) -> Self {
        let is_ordered = true;
        Self { steps, is_ordered }
    }
}

/// Ends a critical section whose rail has died, however far it got: if the word at `lock` still has
/// the value `holder`, then `bytes` go to `address` and the word is cleared.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    pub lock: u64,
    pub holder: u64,
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl Repair {
    /// # Safety
    /// Both addresses are of memory that this process has exposed.
    pub(super) unsafe fn perform(&self) {
        let [lock, to] = [self.lock, self.address]
            .map(|address| std::ptr::with_exposed_provenance_mut::<u8>(address as usize));
        // SAFETY: the word is aligned for the device's atomics, and its holder alone may write the data.
        unsafe {
            let lock = AtomicU64::from_ptr(lock.cast());
            if lock.load(SeqCst) == self.holder {
                to.copy_from(self.bytes.as_ptr(), self.bytes.len());
                lock.store(0, SeqCst);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_survives_its_words_and_zeros_are_no_key() {
        let mut key = RemoteKey::new(usize::MAX - 9, 5);
        key.add_device(0, u32::MAX);
        key.add_device(7, 0x8000_0001);
        assert_eq!(RemoteKey::from_words(key.to_words()), Some(key));
        assert_eq!(
            [1, 7, 8].map(|it| key.rkey(it)),
            [None, Some(0x8000_0001), None]
        );
        assert_eq!(RemoteKey::from_words([0; RemoteKey::WORDS]), None);
    }
}
