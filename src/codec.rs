//! The encoding of the messages between ranks, agents and `mpirun`.
//!
//! A frame is a 32-bit length, a body and a newline; `srun` holds output back until it sees one.
//! Integers are little-endian. Decoding checks every length and never panics.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// The longest body. A longer one means that the stream is not ours.
const MAX_BODY: usize = 1 << 28;
const LENGTH_BYTES: usize = 4;

/// A value that can travel in a frame. [`wire!`](crate::wire) derives it.
pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);

    /// Decodes a value from the front of `input` and steps past it.
    fn take(input: &mut &[u8]) -> Option<Self>;

    /// Lets bytes be copied in bulk.
    fn put_all(items: &[Self], out: &mut Vec<u8>) {
        items.iter().for_each(|item| item.put(out));
    }

    fn take_all(count: usize, input: &mut &[u8]) -> Option<Vec<Self>> {
        (0..count).map(|_| Self::take(input)).collect()
    }
}

/// The frame that carries `message`.
pub fn frame(message: &impl Wire) -> Vec<u8> {
    let mut out = vec![0; LENGTH_BYTES];
    message.put(&mut out);
    let length = (out.len() - LENGTH_BYTES) as u32;
    out[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    out.push(b'\n');
    out
}

/// Decodes the first frame of `input` and steps past it, or gives `None` if more must arrive.
pub fn unframe<T: Wire>(input: &mut &[u8]) -> io::Result<Option<T>> {
    let malformed = || io::Error::new(io::ErrorKind::InvalidData, "malformed message");
    let mut rest = *input;
    let Some(length) = u32::take(&mut rest).map(|length| length as usize) else {
        return Ok(None);
    };
    if length > MAX_BODY {
        return Err(malformed());
    }
    let Some(&end) = rest.get(length) else {
        return Ok(None);
    };
    let mut body = &rest[..length];
    let message = T::take(&mut body).filter(|_| body.is_empty() && end == b'\n');
    *input = &rest[length + 1..];
    message.map(Some).ok_or_else(malformed)
}

/// How many more bytes surely belong to the frame that starts with `input`.
pub fn missing(input: &[u8]) -> usize {
    let whole =
        u32::take(&mut &*input).map_or(LENGTH_BYTES, |body| LENGTH_BYTES + body as usize + 1);
    whole.saturating_sub(input.len())
}

/// Defines a struct or an enum, and its [`Wire`] encoding.
#[macro_export]
macro_rules! wire {
    (
        $(#[$meta:meta])* $vis:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$meta])* $vis struct $name { $($(#[$field_meta])* $field_vis $field: $type,)* }

        impl $crate::codec::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::codec::Wire::put(&self.$field, out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::codec::Wire::take(input)?,)* })
            }
        }
    };
    (
        $(#[$meta:meta])* $vis:vis enum $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident
                $({ $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? })?,)*
        }
    ) => {
        $(#[$meta])* $vis enum $name {
            $($(#[$variant_meta])* $variant $({ $($(#[$field_meta])* $field: $type),* })?,)*
        }

        const _: () = {
            enum Tag { $($variant,)* }

            impl $crate::codec::Wire for $name {
                fn put(&self, out: &mut Vec<u8>) {
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            out.push(Tag::$variant as u8);
                            $($($crate::codec::Wire::put($field, out);)*)?
                        })*
                    }
                }

                fn take(input: &mut &[u8]) -> Option<Self> {
                    let tag = <u8 as $crate::codec::Wire>::take(input)?;
                    $(if tag == Tag::$variant as u8 {
                        return Some(Self::$variant
                            $({ $($field: $crate::codec::Wire::take(input)?),* })?);
                    })*
                    None
                }
            }
        };
    };
}

impl Wire for u8 {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().copied()
    }

    fn put_all(items: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(items);
    }

    fn take_all(count: usize, input: &mut &[u8]) -> Option<Vec<u8>> {
        input.split_off(..count).map(<[u8]>::to_vec)
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let bytes = input.split_off(..size_of::<Self>())?;
                Some(Self::from_le_bytes(bytes.try_into().ok()?))
            }
        }
    )*};
}

numbers!(u32, i32, u64, i64, f64);

impl Wire for usize {
    fn put(&self, out: &mut Vec<u8>) {
        (*self as u64).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input)?.try_into().ok()
    }
}

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(u8::take(input)? != 0)
    }
}

fn put_slice<T: Wire>(items: &[T], out: &mut Vec<u8>) {
    items.len().put(out);
    T::put_all(items, out);
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_slice(self, out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        T::take_all(usize::take(input)?, input)
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        put_slice(self.as_bytes(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Vec::take(input)?).ok()
    }
}

impl Wire for OsString {
    fn put(&self, out: &mut Vec<u8>) {
        put_slice(self.as_bytes(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Vec::take(input).map(Self::from_vec)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        T::put_all(self.as_slice(), out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? {
            T::take(input).map(Some)
        } else {
            Some(None)
        }
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((A::take(input)?, B::take(input)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    wire! {
        #[derive(Debug, PartialEq)]
        enum Sample {
            Empty,
            Full { bytes: Vec<u8>, pairs: Vec<(String, Option<i32>)> },
        }
    }

    fn sample(rng: &mut fastrand::Rng) -> Sample {
        if rng.bool() {
            return Sample::Empty;
        }
        let bytes = (0..rng.usize(..40)).map(|_| rng.u8(..)).collect();
        let pairs = (0..rng.usize(..4))
            .map(|_| (rng.char(..).to_string(), rng.bool().then(|| rng.i32(..))))
            .collect();
        Sample::Full { bytes, pairs }
    }

    #[test]
    fn a_frame_decodes_once_it_is_whole() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let message = sample(&mut rng);
            let bytes = frame(&message);
            for cut in 0..bytes.len() {
                assert_eq!(unframe::<Sample>(&mut &bytes[..cut]).unwrap(), None);
            }
            let mut input = &bytes[..];
            assert_eq!(unframe(&mut input).unwrap(), Some(message));
            assert!(input.is_empty());
        }
    }

    #[test]
    fn a_damaged_frame_is_refused_or_keeps_its_length() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let mut bytes = frame(&sample(&mut rng));
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            if let Ok(Some(message)) = unframe::<Sample>(&mut &bytes[..]) {
                assert_eq!(frame(&message).len(), bytes.len());
            }
        }
    }
}
