//! Waiting for a target's lock, and handing it on. A waiter sleeps like any other receiver.

use super::lock_state::LockRequest;
use super::protocol::{Tag, await_signal, signal};
use crate::error::Result;
use crate::objects::comm::Comm;
use crate::pt2pt::ANY;

/// Who must be told that `request` now holds the lock of `target`, and with which tag.
fn grant(request: LockRequest, target: usize) -> (usize, Tag) {
    match request.is_by_proxy {
        true => (target, Tag::LockFor(request.origin)),
        false => (request.origin, Tag::LockOf(target)),
    }
}

/// Waits until a `request` that has joined the queue of `target` holds its lock.
pub async fn await_grant(comm: &Comm, target: usize, request: LockRequest) -> Result<()> {
    await_signal(comm, ANY, grant(request, target).1).await
}

/// Tells those whose requests a release has `granted`.
pub async fn hand_on(comm: &Comm, target: usize, granted: Vec<LockRequest>) -> Result<()> {
    for request in granted {
        let (waiter, tag) = grant(request, target);
        signal(comm, waiter, tag).await?;
    }
    Ok(())
}
