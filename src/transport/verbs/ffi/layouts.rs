//! The structs and constants of `verbs.h` that shimpi uses. Each struct names only the fields that
//! we touch.
//!
//! `tests/system/rdma/layouts.rs` includes this file, and compares it with the installed header and
//! with `ibverbs-sys`. Its `for_comparison!` keeps the tables that the library's drops.

use std::ffi::{c_int, c_void};

/// Declares C structs. A field in `[brackets]` is filler, given in bytes.
macro_rules! layouts {
    ($($name:ident = $c_name:ident $($whole:literal)? {
        $($field:ident $(as $path:literal)?: $type:ty $([$filler:ident $bytes:literal])?,)*
    })*) => {
        $(#[repr(C)] #[derive(Clone, Copy)] pub struct $name {
            $(pub $field: $type, $($filler: [u8; $bytes],)?)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is a number, a pointer or an optional function.
                unsafe { std::mem::zeroed() }
            }
        })*

        for_comparison! { pub const LAYOUTS: &[super::StructLayout] = &[$(super::StructLayout {
            name: stringify!($c_name),
            size: [$(Some(($whole, size_of::<$name>()).1),)? None][0],
            fields: &[$((
                [$($path,)? stringify!($field)][0],
                std::mem::offset_of!($name, $field),
                size_of::<$type>(),
            ),)*],
        },)*]; }
    };
}

macro_rules! constants {
    ($($name:ident = $value:expr,)*) => {
        $(pub const $name: u32 = $value;)*

        for_comparison! {
            pub const CONSTANTS: &[(&str, u32)] = &[$((concat!("IBV_", stringify!($name)), $name),)*];
        }
    };
}

pub type Opaque = *mut c_void;

// We allocate the structs marked "whole", so their sizes matter too. The rest are only pointed at.
layouts! {
    Context = ibv_context {
        device: Opaque [_ops_0 88],
        poll_cq as "ops.poll_cq": Option<unsafe extern "C" fn(Opaque, c_int, *mut WorkCompletion) -> c_int>,
        req_notify_cq as "ops.req_notify_cq": Option<unsafe extern "C" fn(Opaque, c_int) -> c_int> [_ops_1 56],
        post_srq_recv as "ops.post_srq_recv":
            Option<unsafe extern "C" fn(Opaque, *mut RecvWr, *mut *mut RecvWr) -> c_int> [_ops_2 32],
        post_send as "ops.post_send":
            Option<unsafe extern "C" fn(*mut QueuePair, *mut SendWr, *mut *mut SendWr) -> c_int>,
    }
    CompletionChannel = ibv_comp_channel {
        context: Opaque,
        fd: c_int,
    }
    MemoryRegion = ibv_mr {
        context: Opaque [_place 28],
        lkey: u32,
        rkey: u32,
    }
    QueuePair = ibv_qp {
        context: *mut Context [_queues 44],
        qp_num: u32,
    }
    PortAttributes = ibv_port_attr {
        state: u32,
        max_mtu: u32,
        active_mtu: u32 [_capabilities 8],
        max_msg_sz: u32 [_counters_and_link 23],
        flags: u8 [_rest 80],
    }
    DeviceAttributes = ibv_device_attr "whole" {
        fw_ver: [u8; 64] [_guids 16],
        max_mr_size: u64 [_pages_and_vendor 24],
        max_qp_wr: c_int [_capabilities 16],
        max_cqe: c_int [_regions_and_domains 8],
        max_qp_rd_atom: c_int [_other_responders 8],
        max_qp_init_rd_atom: c_int [_end_to_end 4],
        atomic_cap: u32 [_other_transports 44],
        max_srq: c_int,
        max_srq_wr: c_int [_rest 8],
    }
    CompletionQueue = ibv_cq {
        context: Opaque [_channel_and_handle 20],
        cqe: c_int,
    }
    SrqInitAttributes = ibv_srq_init_attr "whole" {
        srq_context: Opaque,
        max_wr as "attr.max_wr": u32,
        max_sge as "attr.max_sge": u32 [_limit 4],
    }
    QpInitAttributes = ibv_qp_init_attr "whole" {
        qp_context: Opaque,
        send_cq: Opaque,
        recv_cq: Opaque,
        srq: Opaque,
        max_send_wr as "cap.max_send_wr": u32 [_max_recv_wr 4],
        max_send_sge as "cap.max_send_sge": u32 [_max_recv_sge 4],
        max_inline_data as "cap.max_inline_data": u32,
        qp_type: u32 [_signal_all 4],
    }
    QpAttributes = ibv_qp_attr "whole" {
        qp_state: u32 [_current 4],
        path_mtu: u32 [_migration_and_key 8],
        rq_psn: u32,
        sq_psn: u32,
        dest_qp_num: u32,
        qp_access_flags: u32 [_capacity 20],
        dgid as "ah_attr.grh.dgid": [u64; 2] [_flow 4],
        sgid_index as "ah_attr.grh.sgid_index": u8,
        hop_limit as "ah_attr.grh.hop_limit": u8,
        traffic_class as "ah_attr.grh.traffic_class": u8 [_padding 1],
        dlid as "ah_attr.dlid": u16,
        service_level as "ah_attr.sl": u8 [_path_bits_and_rate 2],
        is_global as "ah_attr.is_global": u8,
        source_port as "ah_attr.port_num": u8 [_alternative_path 33],
        pkey_index: u16 [_alternative_key_and_draining 4],
        max_rd_atomic: u8,
        max_dest_rd_atomic: u8,
        min_rnr_timer: u8,
        port_num: u8,
        timeout: u8,
        retry_cnt: u8,
        rnr_retry: u8 [_rest 11],
    }
    Sge = ibv_sge "whole" {
        addr: u64,
        length: u32,
        lkey: u32,
    }
    RecvWr = ibv_recv_wr "whole" {
        wr_id: u64,
        next: *mut RecvWr,
        sg_list: *mut Sge,
        num_sge: c_int,
    }
    SendWr = ibv_send_wr "whole" {
        wr_id: u64,
        next: *mut SendWr,
        sg_list: *mut Sge,
        num_sge: c_int,
        opcode: u32,
        send_flags: u32,
        imm_data: u32,
        remote_addr as "wr.rdma.remote_addr": u64,
        // For a read or write, its low half is `wr.rdma.rkey`.
        rkey_or_compare as "wr.atomic.compare_add": u64,
        swap as "wr.atomic.swap": u64,
        atomic_rkey as "wr.atomic.rkey": u32 [_rest 60],
    }
    WorkCompletion = ibv_wc "whole" {
        wr_id: u64,
        status: u32 [_opcode_and_vendor 8],
        byte_len: u32,
        imm_data: u32,
        qp_num: u32 [_rest 16],
    }
}

constants! {
    PORT_ACTIVE = 4,
    QPF_GRH_REQUIRED = 1,
    MTU_256 = 1,
    MTU_4096 = 5,
    ACCESS_LOCAL_WRITE = 1,
    ACCESS_REMOTE_WRITE = 1 << 1,
    ACCESS_REMOTE_READ = 1 << 2,
    ACCESS_REMOTE_ATOMIC = 1 << 3,
    ACCESS_RELAXED_ORDERING = 1 << 20,
    QPT_RC = 2,
    QPS_INIT = 1,
    QPS_RTR = 2,
    QPS_RTS = 3,
    QPS_ERR = 6,
    QP_STATE = 1,
    QP_ACCESS_FLAGS = 1 << 3,
    QP_PKEY_INDEX = 1 << 4,
    QP_PORT = 1 << 5,
    QP_AV = 1 << 7,
    QP_PATH_MTU = 1 << 8,
    QP_TIMEOUT = 1 << 9,
    QP_RETRY_CNT = 1 << 10,
    QP_RNR_RETRY = 1 << 11,
    QP_RQ_PSN = 1 << 12,
    QP_MAX_QP_RD_ATOMIC = 1 << 13,
    QP_MIN_RNR_TIMER = 1 << 15,
    QP_SQ_PSN = 1 << 16,
    QP_MAX_DEST_RD_ATOMIC = 1 << 17,
    QP_DEST_QPN = 1 << 20,
    WR_RDMA_WRITE = 0,
    WR_SEND_WITH_IMM = 3,
    WR_RDMA_READ = 4,
    WR_ATOMIC_CMP_AND_SWP = 5,
    SEND_FENCE = 1,
    SEND_SIGNALED = 1 << 1,
    SEND_INLINE = 1 << 3,
    ATOMIC_NONE = 0,
    WC_SUCCESS = 0,
    FORK_UNNEEDED = 2,
}
