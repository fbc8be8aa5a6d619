//! The stream transport's part in RDMA: it knows each peer's link, and acts on what the links report.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::StreamNetwork;
use super::shared::Notice;
use crate::datatype::Buffer;
use crate::sys::{sleep, threads};
use crate::transport::verbs::Outcome;
use crate::transport::{
    CompletionId, Exposed, Exposure, Network, PeerId, Rdma, RdmaAccess, ReadEnding, ReceiveHandler,
    RemoteKey, Repair, Urgency,
};

impl Rdma for StreamNetwork {
    fn register_for_read(&mut self, to: PeerId, data: &Buffer) -> Option<(Buffer, RemoteKey)> {
        self.links.offer(self.peers[to.index()].link?, data)
    }

    fn read(&mut self, from: PeerId, key: RemoteKey, into: &Buffer, ending: ReadEnding) -> bool {
        let link = self.peers[from.index()].link;
        link.is_some_and(|link| self.links.start_read(link, key, into, ending))
    }

    fn expose(&mut self, memory: &Buffer, to: Exposure) -> Option<Exposed> {
        self.links.expose(&self.shared.devices, memory, to)
    }

    fn start_access(&mut self, peer: PeerId, access: RdmaAccess, id: CompletionId) -> bool {
        let link = self.peers[peer.index()].link;
        link.is_some_and(|link| self.links.start_access(link, access, id))
    }

    fn repair(&mut self, peer: PeerId, repair: Repair) -> Arc<AtomicBool> {
        let is_done = Arc::new(AtomicBool::new(false));
        let request = (peer.index(), repair, is_done.clone());
        (self.shared).command(|commands| commands.repairs.push(request));
        is_done
    }

    fn is_transferring(&self) -> bool {
        self.links.has_transfers()
    }
}

impl StreamNetwork {
    /// Returns whether anything moved.
    #[inline(never)]
    pub(super) fn poll_links(&mut self, handler: &mut dyn ReceiveHandler) -> bool {
        let moved = self.links.poll(|from, bytes| {
            let decoder = &mut self.peers[from].decoder;
            decoder.feed(bytes, PeerId(from as u32), handler);
        });
        while let Some(outcome) = self.links.next_outcome() {
            self.act_on(outcome, handler);
        }
        moved
    }

    #[inline(never)]
    fn act_on(&mut self, outcome: Outcome, handler: &mut dyn ReceiveHandler) {
        match outcome {
            Outcome::Read {
                peer,
                ending,
                is_whole,
            } => {
                let (reply, id) = match is_whole {
                    true => (ending.fin, Some(ending.completion_id)),
                    false => (ending.cts, None),
                };
                if self.send(
                    PeerId(peer as u32),
                    &reply,
                    &Buffer::empty(),
                    id,
                    Urgency::Now,
                ) {
                    id.into_iter().for_each(|id| handler.sent(id));
                }
            }
            Outcome::Access { id, is_whole: true } => handler.sent(id),
            Outcome::Access { id, .. } => handler.failed(id),
            Outcome::RailLost {
                peer,
                reason,
                successor,
            } => self.fail_over(peer, reason, successor),
            Outcome::DataLost { peer } => self.report_lost_data(peer),
        }
    }

    /// Waits in the launcher's barrier. Meanwhile a peer may still need what is in the backlog, or
    /// credits to send the rest of its own.
    pub(super) fn poll_through_barrier(&mut self, handler: &mut dyn ReceiveHandler) {
        let (shared, is_over) = (self.shared.clone(), Arc::new(AtomicBool::new(false)));
        let end = is_over.clone();
        let waiter = threads::spawn("shimpi-barrier", move || {
            let _ = shared.job.barrier();
            end.store(true, SeqCst);
            shared.notify(Notice::Completions);
        });
        let Ok(waiter) = waiter else {
            return drop(self.shared.job.barrier());
        };
        loop {
            let descriptor = self.prepare_to_sleep();
            let moved = self.poll(handler).unwrap_or_else(|failure| {
                self.shared.fail(failure);
                true
            });
            if is_over.load(SeqCst) {
                return drop(waiter.join());
            } else if !moved {
                sleep::until_readable(descriptor.as_slice(), None);
            }
        }
    }
}
