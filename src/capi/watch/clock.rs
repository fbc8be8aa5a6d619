//! Rank 0's clock as seen from another host, so that a trace has one time line.

use rustix::time::{ClockId, clock_gettime};

use crate::datatype::Buffer;
use crate::error::Result;
use crate::model::comm::{Comm, Lane};

/// The quickest of this many round trips is taken. The error is under half of its length.
const TRIPS: usize = 16;
/// Above every tag that a program can give to the making of a communicator.
const TAG: u32 = u32::MAX - 1;

#[derive(Clone, Copy)]
pub struct Clock {
    offset: i64,
}

impl Clock {
    const LOCAL: Self = Self { offset: 0 };

    /// In nanoseconds.
    pub fn now(self) -> i64 {
        let time = clock_gettime(ClockId::Monotonic);
        time.tv_sec * 1_000_000_000 + time.tv_nsec + self.offset
    }

    /// All ranks call this together.
    pub fn align(world: &Comm) -> Result<Self> {
        let host_of = |rank| world.engine.host_of(world.world_rank_of(rank));
        let is_remote = |rank: &usize| host_of(*rank) != host_of(0);
        world.engine.block_on(async {
            if is_remote(&world.rank()) {
                return ask_the_time(world).await;
            }
            for rank in (0..world.size()).filter(|rank| world.rank() == 0 && is_remote(rank)) {
                tell_the_time(world, rank).await?;
            }
            Ok(Self::LOCAL)
        })
    }
}

async fn tell_the_time(world: &Comm, rank: usize) -> Result<()> {
    for _ in 0..TRIPS {
        world
            .receive(Lane::Construction, rank, TAG, Buffer::empty())
            .await?;
        let time = Buffer::from_vec(Clock::LOCAL.now().to_le_bytes().into());
        world.send(Lane::Construction, rank, TAG, &time).await?;
    }
    Ok(())
}

async fn ask_the_time(world: &Comm) -> Result<Clock> {
    let mut best = (i64::MAX, Clock::LOCAL);
    let mut time = [0; 8];
    let answer = Buffer::scratch(time.len());
    for _ in 0..TRIPS {
        let asked = Clock::LOCAL.now();
        world
            .send(Lane::Construction, 0, TAG, &Buffer::empty())
            .await?;
        world
            .receive(Lane::Construction, 0, TAG, answer.clone())
            .await?;
        let trip = Clock::LOCAL.now() - asked;
        answer.read_at(0, &mut time);
        if trip < best.0 {
            let offset = i64::from_le_bytes(time) - (asked + trip / 2);
            best = (trip, Clock { offset });
        }
    }
    Ok(best.1)
}
