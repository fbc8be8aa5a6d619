//! Making and freeing windows.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::agreement::agree;
use super::allocate::{allocate, allocate_shared, share_locks};
use super::am_origin::AmOrigin;
use super::am_target::AmTarget;
use super::cross_memory::{CrossTarget, TargetMemory};
use super::dynamic::{AttachedRegions, Replica};
use super::epoch::Epochs;
use super::memory::{DirectTarget, Memory};
use super::{Flavor, Route, Target, Window, label_for, rdma};
use crate::coll::{CallKind, Collective};
use crate::datatype::Buffer;
use crate::error::Result;
use crate::objects::comm::Comm;
use crate::objects::comm::create;
use crate::objects::errhandler::{Errhandler, ErrorScope};
use crate::objects::info::Info;

/// The hints that `MPI_Win_get_info` reports, with their defaults. None changes what a window does.
const HINTS: [(&str, &str); 7] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("mpi_memory_alloc_kinds", "mpi,system"),
];

/// Where a rank's segment of a window comes from.
pub enum WindowSource {
    Program(Buffer),
    Allocate {
        bytes: usize,
    },
    AllocateShared {
        bytes: usize,
    },
    /// The buffer spans all addresses. Only those that get attached are used.
    Dynamic(Buffer),
}

impl WindowSource {
    /// The window's flavor, the call that makes it, and the size of this rank's segment.
    fn describe(&self) -> (Flavor, CallKind, usize) {
        match *self {
            Self::Program(ref memory) => (Flavor::Create, CallKind::Win_create, memory.len()),
            Self::Allocate { bytes } => (Flavor::Allocate, CallKind::Win_allocate, bytes),
            Self::AllocateShared { bytes } => {
                (Flavor::Shared, CallKind::Win_allocate_shared, bytes)
            }
            Self::Dynamic(_) => (Flavor::Dynamic, CallKind::Win_create_dynamic, 0),
        }
    }

    /// The address of the program's memory, or 0 if it has gaps or is of another flavor.
    fn address(&self) -> usize {
        match self {
            Self::Program(memory) => memory
                .as_contiguous()
                .map_or(0, |it| it.expose_provenance()),
            _ => 0,
        }
    }
}

impl Window {
    /// Makes the window on every rank, or on none. A rank with a bad argument takes part by giving
    /// its error as `displacement_unit`.
    pub async fn create(
        parent: &Rc<Comm>,
        source: WindowSource,
        displacement_unit: Result<usize>,
    ) -> Result<Self> {
        const BAD_ARGUMENT: i64 = -1;
        create::check_intra(parent)?;
        let (flavor, kind, bytes) = source.describe();
        let comm = create::duplicate_for(parent, kind).await?;
        comm.name.replace(label_for(""));
        let call = Collective::begin(&comm, kind);
        let unit = displacement_unit.as_ref();
        let shape = [
            bytes as i64,
            unit.map_or(BAD_ARGUMENT, |&unit| unit as i64),
            source.address() as i64,
            (0..comm.size())
                .any(|rank| comm.engine.may_use_rdma_to(comm.world_rank_of(rank)))
                .into(),
        ];
        let shapes = call.allgather_values(shape).await?;
        if shapes.iter().any(|&[_, unit, ..]| unit == BAD_ARGUMENT) {
            agree(&call, comm.rank(), displacement_unit).await??;
        }
        let sizes = Vec::from_iter(shapes.iter().map(|&[bytes, ..]| bytes as usize));
        let by_messages = |(rank, &[bytes, unit, ..]): (usize, &[i64; 4])| Target {
            bytes: bytes as usize,
            displacement_unit: unit as usize,
            route: Route::ActiveMessage(AmOrigin::new(rank, flavor == Flavor::Dynamic)),
            cross: None,
            rdma: None,
        };
        let mut targets: Box<[_]> = shapes.iter().enumerate().map(by_messages).collect();
        let direct_targets = match source {
            WindowSource::Allocate { .. } => allocate(&call, &comm, &sizes).await?,
            WindowSource::AllocateShared { .. } => allocate_shared(&call, &comm, &sizes).await?,
            WindowSource::Program(memory) | WindowSource::Dynamic(memory) => {
                let mut own = Vec::new();
                for (rank, locks) in share_locks(&call, &comm).await? {
                    if rank == comm.rank() {
                        let memory = match flavor {
                            Flavor::Dynamic => Memory::Dynamic(Rc::new(AttachedRegions::new(
                                memory.clone(),
                                locks.clone(),
                            ))),
                            _ => Memory::Fixed(memory.clone()),
                        };
                        own.push((rank, DirectTarget { memory, locks }));
                    } else {
                        let memory = match (flavor, shapes[rank][2] as usize) {
                            (Flavor::Dynamic, _) => TargetMemory::Dynamic(Replica::default()),
                            (_, address) => {
                                TargetMemory::Fixed(Some(address).filter(|&it| it != 0))
                            }
                        };
                        let peer = comm.world_rank_of(rank);
                        let process = comm.engine.process_of(peer);
                        targets[rank].cross =
                            Some(Box::new(CrossTarget::new(peer, locks, process, memory)));
                    }
                }
                own
            }
        };
        let gets_messages = direct_targets.len() < comm.size();
        let have_rdma = Vec::from_iter(shapes.iter().map(|&[.., has_rdma]| has_rdma != 0));
        let mut exposed = [None, None];
        for (rank, direct) in direct_targets {
            if rank == comm.rank() && gets_messages {
                AmTarget::start(&comm, direct.clone());
            }
            if rank == comm.rank() && have_rdma.contains(&true) {
                let own = (flavor, &direct);
                exposed = rdma::set_up((&call, &comm), own, &have_rdma, &mut targets).await?;
            }
            targets[rank].route = Route::Direct(direct);
        }
        Ok(Self {
            flavor,
            info: RefCell::new(Info::from_iter(HINTS)),
            errors: ErrorScope::new(Errhandler::Fatal),
            name: RefCell::default(),
            targets,
            epochs: Epochs::new(comm.size()),
            awaited_origins: RefCell::default(),
            gets_messages,
            has_read: Cell::new(false),
            _exposed: exposed,
            comm,
        })
    }

    pub fn check_no_epoch(&self) -> Result<()> {
        self.epochs.check_all_closed()
    }

    /// Goes on handling active messages until every rank has made this call.
    pub async fn free(&self) -> Result<()> {
        self.barrier(CallKind::Win_free).await?;
        AmTarget::stop(&self.comm);
        Ok(())
    }
}
