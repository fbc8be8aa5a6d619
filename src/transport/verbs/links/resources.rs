//! What all links share: the devices, the send buffers and the registration cache. None of it grows
//! with the number of peers.
//!
//! Only a signaled request has a completion, which also ends all before it on its rail. So a rail may
//! hold buffers, and room in the completion queue, for as long as it has nothing more to send.
//! Invariant: that ties up at most half of either, since past that every request is signaled.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::super::cache::RegistrationCache;
use super::super::connection::PROBE_BUFFER;
use super::super::ffi::WorkCompletion;
use super::super::shared_queues::SharedQueues;
use super::rail::RailId;

/// Receive buffers are posted again at an idle poll, not to delay the program, or once this many wait.
const MOST_UNPOSTED: usize = 8;

pub struct Device {
    pub queues: Arc<SharedQueues>,
    /// By the number of their queue pair.
    pub rails: FxHashMap<u32, RailId>,
    /// The further requests for whose completions the queue has room, and half of all that room.
    pub room: usize,
    half_room: usize,
    unposted: Vec<usize>,
    is_broken: bool,
}

#[derive(Default)]
pub struct Resources {
    pub devices: Vec<Device>,
    /// The last to be freed is the first to be taken, while it is still in the cache.
    free_buffers: Vec<u16>,
    half_of_buffers: usize,
    pub cache: RegistrationCache,
    /// The rails to give up, each with the reason, unless the peer noticed first.
    pub failures: Vec<(RailId, Option<String>)>,
}

impl Resources {
    /// The place of `queues` in `devices`.
    pub fn device_of(
        &mut self,
        queues: &Arc<SharedQueues>,
        on_new: impl FnOnce(&Arc<SharedQueues>),
    ) -> usize {
        if self.devices.is_empty() {
            let buffers = PROBE_BUFFER + 1..queues.send.buffers.count();
            self.half_of_buffers = buffers.len() / 2;
            self.free_buffers.extend(buffers.map(|it| it as u16).rev());
        }
        let known = (self.devices.iter()).position(|it| Arc::ptr_eq(&it.queues, queues));
        known.unwrap_or_else(|| {
            on_new(queues);
            self.devices.push(Device {
                queues: queues.clone(),
                rails: FxHashMap::default(),
                room: queues.device.max_requests,
                half_room: queues.device.max_requests / 2,
                unposted: Vec::new(),
                is_broken: false,
            });
            self.devices.len() - 1
        })
    }

    #[inline(always)]
    pub fn has_send_buffer(&self) -> bool {
        !self.free_buffers.is_empty()
    }

    /// There must be one.
    #[inline(always)]
    pub fn take_send_buffer(&mut self) -> u16 {
        self.free_buffers.pop().expect("a send buffer is free")
    }

    #[inline]
    pub fn free_send_buffer(&mut self, buffer: u16) {
        self.free_buffers.push(buffer);
    }

    /// The address of a send buffer, which all devices share.
    #[inline(always)]
    pub fn send_buffer(&self, buffer: u16) -> *mut u8 {
        self.devices[0].queues.send.buffers.at(buffer.into())
    }

    /// Counts a request on `device`, and says whether it must be signaled.
    #[inline(always)]
    pub fn count_request(&mut self, device: usize) -> bool {
        let device = &mut self.devices[device];
        device.room -= 1;
        device.room <= device.half_room || self.free_buffers.len() <= self.half_of_buffers
    }

    /// Fills the front of `batch` with completions, and counts them.
    #[inline]
    pub fn poll(&mut self, device: usize, batch: &mut [WorkCompletion]) -> usize {
        if self.devices[device].is_broken {
            return 0;
        }
        let polled = self.devices[device].queues.poll(batch);
        polled.unwrap_or_else(|reason| {
            self.break_down(device, &reason);
            0
        })
    }

    /// Takes back a receive buffer that has been read.
    #[inline]
    pub fn release(&mut self, device: usize, buffer: usize) {
        let Device {
            unposted, queues, ..
        } = &mut self.devices[device];
        unposted.push(buffer);
        if unposted.len() >= MOST_UNPOSTED.min(queues.depth() as usize / 4) {
            self.post_receives();
        }
    }

    #[inline]
    pub fn post_receives(&mut self) {
        for device in 0..self.devices.len() {
            while let Some(buffer) = self.devices[device].unposted.pop() {
                if let Err(reason) = self.devices[device].queues.post_receive(buffer) {
                    self.break_down(device, &reason);
                }
            }
        }
    }

    /// Does what can wait for an idle moment.
    #[inline]
    pub fn tidy_up(&mut self) {
        self.post_receives();
        self.cache.forget_unmapped();
    }

    pub fn prepare_to_sleep(&mut self) {
        for device in 0..self.devices.len() {
            if let Err(reason) = self.devices[device].queues.prepare_to_sleep() {
                self.break_down(device, &reason);
            }
        }
    }

    #[cold]
    fn break_down(&mut self, device: usize, reason: &str) {
        let device = &mut self.devices[device];
        if !std::mem::replace(&mut device.is_broken, true) {
            let rails = device.rails.values();
            (self.failures).extend(rails.map(|&rail| (rail, Some(reason.into()))));
        }
    }
}
