//! The registration of the program's memory: cached, in parts, or not at all.

use super::{Fabric, LONG_BYTES, MIB, assert_passed, scenarios};
use crate::support::{Level, tool};

#[test]
fn a_buffer_is_registered_once_and_again_when_it_has_new_pages() {
    let fabric = require!(Fabric::of("hfi1"));
    let names = "resend remap grow truncate cancel fork fork-between".split(' ');
    assert_passed(&fabric.mpirun(2).arg(scenarios()).args(names).run(), 2);
    assert!(fabric.take_counters().sent_bytes < MIB);
}

#[test]
fn medium_messages_are_read_in_place_if_their_buffers_can_be_cached() {
    for (provider, is_read) in [("mlx5", true), ("old-kernel", false)] {
        let fabric = require!(Fabric::of(provider));
        assert_passed(&fabric.mpirun(2).arg(scenarios()).arg("medium").run(), 2);
        let counters = fabric.take_counters();
        let moved = [counters.read_bytes, counters.sent_bytes].map(|bytes| bytes >= 2 * MIB);
        assert_eq!(moved, [is_read, !is_read], "{counters:?}");
    }
}

#[test]
fn the_cache_stays_within_the_limit_on_locked_memory() {
    require!(tool("setpriv").and(tool("prlimit")));
    let fabric = require!(Fabric::of("mlx5"));
    let limit = "prlimit --memlock=8388608 setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock";
    let job = fabric.mpirun(2).args(limit.split(' ')).arg(scenarios());
    assert_passed(&job.arg("many-buffers").run(), 2);
}

#[test]
fn the_cache_neither_keeps_freed_pages_nor_uses_up_the_mappings() {
    require!(Level::Ci.reached());
    let fabric = require!(Fabric::of("mlx5"));
    let job = fabric.mpirun(2).arg(scenarios()).timeout(120);
    assert_passed(&job.args(["free", "new-buffers"]).run(), 2);
}

#[test]
fn long_messages_are_read_in_parts_where_they_cannot_be_cached() {
    for provider in ["old-kernel", "some-pinning"] {
        let fabric = require!(Fabric::of(provider));
        let job = fabric.mpirun(2).arg(scenarios());
        assert_passed(&job.args(["4MiB", "remap", "fork"]).run(), 2);
        let counters = fabric.take_counters();
        assert!(
            counters.read_bytes > LONG_BYTES && counters.sent_bytes < MIB,
            "{counters:?}"
        );
    }
}

#[test]
fn long_messages_are_sent_where_their_memory_cannot_be_registered() {
    for provider in ["little-pinning", "fork-unsafe"] {
        let fabric = require!(Fabric::of(provider));
        assert_passed(&fabric.mpirun(2).arg(scenarios()).arg("4MiB").run(), 2);
        let counters = fabric.take_counters();
        assert!(
            counters.sent_bytes > LONG_BYTES && counters.read_bytes == 0,
            "{counters:?}"
        );
        assert_passed(&fabric.mpirun(2).arg(scenarios()).arg("count").run(), 2);
    }
}
