//! The part of `libibverbs` that shimpi uses. It is loaded at run time, so that shimpi also runs
//! where it is absent. The crate `ibverbs` cannot do that: it links to the library.

macro_rules! for_comparison {
    ($($tables:tt)*) => {};
}

mod layouts;

use std::ffi::{CStr, c_char, c_int, c_void};

use once_cell::sync::OnceCell;
use shimpi_os::dynamic::Library;

pub use layouts::*;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The library's functions, each named without its `ibv_`.
        pub struct Verbs {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            /// Optional, since creating a queue also reveals its limits.
            pub query_device: Option<unsafe extern "C" fn(*mut Context, *mut DeviceAttributes) -> c_int>,
            /// `reg_mr` with the optional kinds of access, which older libraries lack.
            pub reg_mr_iova2: Option<unsafe extern "C" fn(Opaque, *mut c_void, usize, u64, u32) -> *mut MemoryRegion>,
            /// Whether registered pages stay with the parent after a `fork`.
            pub is_fork_safe: bool,
            /// The kernel sees to that, and gives the child copies of them.
            pub is_fork_unneeded: bool,
        }

        impl Verbs {
            fn bind(library: &Library) -> Result<Self, String> {
                let symbol = |name: &'static str| CStr::from_bytes_with_nul(name.as_bytes()).unwrap_or_default();
                // SAFETY: the signatures are those of verbs.h.
                unsafe {
                    Ok(Self {
                        $($name: library.function(symbol(concat!("ibv_", stringify!($name), "\0")))?,)*
                        query_device: library.function(c"ibv_query_device").ok(),
                        reg_mr_iova2: library.function(c"ibv_reg_mr_iova2").ok(),
                        is_fork_safe: false,
                        is_fork_unneeded: false,
                    })
                }
            }
        }
    };
}

functions! {
    fork_init() -> c_int;
    get_device_list(*mut c_int) -> *mut Opaque;
    get_device_name(Opaque) -> *const c_char;
    free_device_list(*mut Opaque);
    open_device(Opaque) -> *mut Context;
    close_device(*mut Context) -> c_int;
    query_port(*mut Context, u8, *mut PortAttributes) -> c_int;
    alloc_pd(*mut Context) -> Opaque;
    dealloc_pd(Opaque) -> c_int;
    reg_mr(Opaque, *mut c_void, usize, u32) -> *mut MemoryRegion;
    dereg_mr(*mut MemoryRegion) -> c_int;
    create_comp_channel(*mut Context) -> *mut CompletionChannel;
    destroy_comp_channel(*mut CompletionChannel) -> c_int;
    create_cq(*mut Context, c_int, Opaque, *mut CompletionChannel, c_int) -> *mut CompletionQueue;
    destroy_cq(*mut CompletionQueue) -> c_int;
    get_cq_event(*mut CompletionChannel, *mut Opaque, *mut Opaque) -> c_int;
    ack_cq_events(Opaque, u32);
    create_srq(Opaque, *mut SrqInitAttributes) -> Opaque;
    destroy_srq(Opaque) -> c_int;
    create_qp(Opaque, *mut QpInitAttributes) -> *mut QueuePair;
    modify_qp(*mut QueuePair, *mut QpAttributes, u32) -> c_int;
    destroy_qp(*mut QueuePair) -> c_int;
    wc_status_str(u32) -> *const c_char;
}

/// Loads the library on first use.
pub fn verbs() -> Result<&'static Verbs, String> {
    static VERBS: OnceCell<Verbs> = OnceCell::new();
    VERBS.get_or_try_init(load)
}

fn load() -> Result<Verbs, String> {
    let unloadable = |cause| format!("libibverbs cannot be loaded ({cause}); install rdma-core");
    let library = Library::open("libibverbs.so.1").map_err(unloadable)?;
    let mut verbs = Verbs::bind(&library).map_err(unloadable)?;
    // Before Linux 5.12, a parent could lose its pinned pages to a forked child. `ibv_fork_init`
    // prevents that at a cost, so it is called only there. It fails once any library in the process
    // has registered memory.
    // SAFETY: the signature is that of verbs.h, and neither function has a precondition.
    unsafe {
        let status = library.function::<unsafe extern "C" fn() -> u32>(c"ibv_is_fork_initialized");
        verbs.is_fork_unneeded = status.is_ok_and(|status| status() == FORK_UNNEEDED);
        verbs.is_fork_safe = verbs.is_fork_unneeded || (verbs.fork_init)() == 0;
    }
    Ok(verbs)
}
