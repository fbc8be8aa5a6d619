//! A device context, with the completion queue and the SRQ that all its connections share.

use std::ffi::{CStr, c_int, c_void};
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr;
use std::sync::Arc;

use super::ffi::{self, Verbs, WorkCompletion};
use super::limits::{self, DeviceLimits};
use super::object::{Owned, cannot, check};
use crate::sys::stdio::reserve_stdio;

pub struct DeviceContext {
    pub verbs: &'static Verbs,
    pub limits: DeviceLimits,
    /// The receives that may be posted at once.
    pub srq_depth: u32,
    /// The requests that may be outstanding on all its queue pairs.
    pub max_requests: usize,
    pub srq: Owned<c_void>,
    pub cq: Owned<ffi::CompletionQueue>,
    channel: Owned<ffi::CompletionChannel>,
    pub domain: Owned<c_void>,
    pub context: Owned<ffi::Context>,
}

impl DeviceContext {
    pub fn open(name: &str) -> Result<Arc<Self>, String> {
        // The context and the channel hold descriptors, which cannot be moved afterwards.
        let _stdio = reserve_stdio();
        let verbs = ffi::verbs()?;
        let context = open_context(verbs, name)?;
        let limits = query_limits(verbs, &context)?;
        // SAFETY: the context is live.
        let domain = unsafe { (verbs.alloc_pd)(context.raw()) };
        let domain = Owned::new(domain, verbs.dealloc_pd, "make a protection domain")?;
        // SAFETY: the context is live.
        let channel = unsafe { (verbs.create_comp_channel)(context.raw()) };
        let destroy = verbs.destroy_comp_channel;
        let channel = Owned::new(channel, destroy, "make a completion channel")?;

        let asked = limits.completion_entries();
        let tag = ptr::null_mut();
        // SAFETY: the context and its channel are live.
        let cq = unsafe { (verbs.create_cq)(context.raw(), asked as c_int, tag, channel.raw(), 0) };
        let cq = Owned::new(cq, verbs.destroy_cq, "make a completion queue")?;
        let entries = limits::reported(cq.get().cqe).unwrap_or(asked);
        let (srq, srq_depth) = create_srq(verbs, &domain, &limits, entries)?;
        let max_requests = limits::max_requests(entries, srq_depth);
        if max_requests == 0 {
            return Err(format!("its completion queue holds only {entries} entries"));
        }

        let device = Self {
            verbs,
            limits,
            srq_depth,
            max_requests,
            srq,
            cq,
            channel,
            domain,
            context,
        };
        rustix::io::ioctl_fionbio(&device, true)
            .map_err(|cause| cannot("use the completion channel", &cause.into()))?;
        Ok(Arc::new(device))
    }

    pub fn active_port(&self, number: u32) -> Result<ffi::PortAttributes, String> {
        let mut attributes = ffi::PortAttributes::default();
        // SAFETY: the struct is larger than any version of the library's.
        let code =
            unsafe { (self.verbs.query_port)(self.context.raw(), number as u8, &mut attributes) };
        check(code, "query the port")?;
        let is_active = attributes.state == ffi::PORT_ACTIVE;
        is_active
            .then_some(attributes)
            .ok_or("it has gone down".into())
    }

    /// # Safety
    /// The memory is registered, and is left alone until its completion.
    pub unsafe fn post_receive(&self, id: u64, mut sge: ffi::Sge) -> Result<(), String> {
        let mut request = ffi::RecvWr {
            wr_id: id,
            next: ptr::null_mut(),
            sg_list: &mut sge,
            num_sge: 1,
        };
        let post = self
            .context
            .get()
            .post_srq_recv
            .ok_or("the driver has no shared receive queues")?;
        // SAFETY: the request is copied, and the caller vouches for the memory.
        let code = unsafe { post(self.srq.raw(), &mut request, &mut ptr::null_mut()) };
        check(code, "post a receive")
    }

    /// Fills the front of `completions`, and says how many there are.
    pub fn poll(&self, completions: &mut [WorkCompletion]) -> Result<usize, String> {
        let poll = self.context.get().poll_cq.ok_or("the driver cannot poll")?;
        // SAFETY: it writes at most as many as there is room for.
        let count = unsafe {
            poll(
                self.cq.raw().cast(),
                completions.len() as c_int,
                completions.as_mut_ptr(),
            )
        };
        count
            .try_into()
            .map_err(|_| "the completion queue has failed".into())
    }

    /// Arms the completion queue: its next completion makes the descriptor readable.
    pub fn arm(&self) -> Result<(), String> {
        let notify = self
            .context
            .get()
            .req_notify_cq
            .ok_or("the driver cannot notify")?;
        // SAFETY: the queue is live.
        let code = unsafe { notify(self.cq.raw().cast(), 0) };
        check(code, "ask for a notification")
    }

    /// Takes the completion event that made the descriptor readable, if there is one.
    pub fn take_event(&self) -> bool {
        let (mut queue, mut tag) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the channel is live and nonblocking, and each event is acknowledged once.
        unsafe {
            let taken = (self.verbs.get_cq_event)(self.channel.raw(), &mut queue, &mut tag) == 0;
            if taken {
                (self.verbs.ack_cq_events)(queue, 1);
            }
            taken
        }
    }

    pub fn status_text(&self, status: u32) -> String {
        // SAFETY: every status has a static description.
        unsafe { CStr::from_ptr((self.verbs.wc_status_str)(status)) }
            .to_string_lossy()
            .into_owned()
    }
}

fn open_context(verbs: &Verbs, name: &str) -> Result<Owned<ffi::Context>, String> {
    let mut count = 0;
    // SAFETY: the list has `count` devices, with C strings for names. An open device outlives it.
    unsafe {
        let list = (verbs.get_device_list)(&mut count);
        let is_named = |&device: &_| {
            CStr::from_ptr((verbs.get_device_name)(device)).to_bytes() == name.as_bytes()
        };
        let context = match (0..count as usize).map(|i| *list.add(i)).find(is_named) {
            Some(device) => Owned::new(
                (verbs.open_device)(device),
                verbs.close_device,
                "open the device",
            ),
            None => Err(
                "libibverbs does not list it; install its provider (ibverbs-providers) and \
                         check that /dev/infiniband is there"
                    .into(),
            ),
        };
        if !list.is_null() {
            (verbs.free_device_list)(list);
        }
        context
    }
}

fn query_limits(verbs: &Verbs, context: &Owned<ffi::Context>) -> Result<DeviceLimits, String> {
    let mut limits = DeviceLimits::ASSUMED;
    if let Some(query) = verbs.query_device {
        let mut attributes = ffi::DeviceAttributes::default();
        // SAFETY: the context is live, and the struct is whole.
        let code = unsafe { query(context.raw(), &mut attributes) };
        check(code, "query the device")?;
        limits = DeviceLimits::of(&attributes);
    }
    if !verbs.is_fork_safe {
        // Only RDMA reads and writes touch the program's pages, which a `fork` could take away.
        limits.reads_in_flight = 0;
    }
    Ok(limits)
}

/// Gives the queue and the number of receives that may be posted to it.
fn create_srq(
    verbs: &Verbs,
    domain: &Owned<c_void>,
    limits: &DeviceLimits,
    completion_entries: u32,
) -> Result<(Owned<c_void>, u32), String> {
    let asked = limits.srq_depth(completion_entries);
    let mut attributes = ffi::SrqInitAttributes::default();
    (attributes.max_wr, attributes.max_sge) = (asked, 1);
    // SAFETY: the domain is live.
    let srq = unsafe { (verbs.create_srq)(domain.raw(), &mut attributes) };
    if srq.is_null() && !limits.has_srq {
        return Err("it has no shared receive queues".into());
    }
    let srq = Owned::new(srq, verbs.destroy_srq, "make a shared receive queue")?;
    if attributes.max_wr == 0 || attributes.max_sge == 0 {
        return Err("its driver granted a shared receive queue that holds nothing".into());
    }
    Ok((srq, asked.min(attributes.max_wr)))
}

impl AsFd for DeviceContext {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the channel keeps it open.
        unsafe { BorrowedFd::borrow_raw(self.channel.get().fd) }
    }
}
