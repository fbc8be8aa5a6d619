//! Jobs whose ranks are threads of a test.

use std::collections::HashMap;
use std::sync::{Arc, Barrier};

use parking_lot::Mutex;

use super::{Job, KeyValueStore, RankInfo};
use crate::error::Result;

#[derive(Clone)]
struct SharedStore {
    rank: usize,
    values: Arc<Mutex<HashMap<(usize, String), String>>>,
    barrier: Arc<Barrier>,
}

impl KeyValueStore for SharedStore {
    fn put(&mut self, key: &str, value: &str) -> Result<()> {
        let old = self
            .values
            .lock()
            .insert((self.rank, key.into()), value.into());
        assert!(old.is_none(), "'{key}' was put twice");
        Ok(())
    }

    fn barrier(&mut self) -> Result<()> {
        self.barrier.wait();
        Ok(())
    }

    fn get(&mut self, rank: usize, key: &str) -> Result<String> {
        Ok(self.values.lock()[&(rank, key.into())].clone())
    }

    fn launchers_nodes(&mut self, size: usize) -> Option<Vec<u32>> {
        Some((0..size as u32).map(|rank| rank / 4 % 5).collect())
    }
}

fn run_with_infos<T: Send>(infos: &[RankInfo], body: impl Fn(Result<Job>) -> T + Sync) -> Vec<T> {
    let barrier = Arc::new(Barrier::new(infos.len()));
    let store = SharedStore {
        rank: 0,
        values: Arc::default(),
        barrier,
    };
    std::thread::scope(|scope| {
        let start = |(rank, info)| {
            let (store, body) = (
                Box::new(SharedStore {
                    rank,
                    ..store.clone()
                }),
                &body,
            );
            scope.spawn(move || body(Job::wire_up(rank, infos.len(), info, store)))
        };
        let ranks: Vec<_> = infos.iter().enumerate().map(start).collect();
        ranks.into_iter().map(|rank| rank.join().unwrap()).collect()
    })
}

/// Runs `body` once for each rank of a job on this host.
pub fn run<T: Send>(size: usize, body: impl Fn(Job) -> T + Sync) -> Vec<T> {
    run_with_infos(&vec![RankInfo::of_this_process(); size], |job| {
        body(job.unwrap())
    })
}

fn info(host_id: &str, host_name: &str) -> RankInfo {
    RankInfo {
        host_id: host_id.into(),
        host_name: host_name.into(),
        ..RankInfo::of_this_process()
    }
}

#[test]
fn ranks_agree_on_hosts_name_and_secret() {
    let infos = [
        info("x", "same"),
        info("y", "same"),
        info("y", "same"),
        info("x", "same"),
    ];
    let jobs = run_with_infos(&infos, Result::unwrap);
    for job in &jobs {
        assert_eq!(*job.hosts, [0, 1, 1, 0]);
        assert_eq!(*job.host_names, ["same", "same"]);
        assert_eq!((&job.name, job.secret), (&jobs[0].name, jobs[0].secret));
    }
    let other = run(1, |job| job).remove(0);
    assert!(other.name != jobs[0].name && other.secret != jobs[0].secret);
}

#[test]
fn a_large_job_finds_the_hosts_within_its_launchers_nodes() {
    let name = |rank: usize| format!("node{}-{}", rank / 4 % 5, u8::from(rank.is_multiple_of(7)));
    let infos = Vec::from_iter((0..300).map(|rank| info(&name(rank), &name(rank))));
    for job in run_with_infos(&infos, Result::unwrap) {
        assert!((0..job.size).all(|rank| job.host_name(rank) == name(rank)));
    }
}

#[test]
fn every_rank_refuses_mixed_versions_by_name() {
    let old = RankInfo {
        version: "0.0.1".into(),
        ..info("y", "node2")
    };
    for error in run_with_infos(&[info("x", "node1"), old], Result::err) {
        let message = error.expect("the job was accepted").to_string();
        assert!(
            message.contains("rank 1 on node2 has shimpi 0.0.1"),
            "{message}"
        );
        let ours = concat!("rank 0 on node1 has shimpi ", env!("CARGO_PKG_VERSION"));
        assert!(message.contains(ours), "{message}");
    }
}
