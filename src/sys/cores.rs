//! The cores that a process may use, and how many that makes for several processes together.
//!
//! A launcher that binds gives each rank a core or two, so one rank's affinity says nothing about
//! whether its host is oversubscribed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

const CGROUP_ROOT: &str = "/sys/fs/cgroup";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cores {
    /// The affinity mask. It is empty if it is unknown.
    allowed: BTreeSet<usize>,
    quota: Option<Quota>,
}

/// A limit on the processor time of all processes in a cgroup.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Quota {
    /// The inode of the cgroup, which is the same in every namespace.
    cgroup: u64,
    millicores: usize,
}

impl Cores {
    pub fn of_this_thread() -> Self {
        let mask = sched_getaffinity(None).unwrap_or_default();
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self {
            allowed: (0..CpuSet::MAX_CPU)
                .filter(|&core| mask.is_set(core))
                .collect(),
            quota: tightest_quota(Path::new(CGROUP_ROOT), &memberships),
        }
    }

    /// How many of these processes can run at once. It is `usize::MAX` if nothing limits them.
    pub fn usable_by<'a>(processes: impl IntoIterator<Item = &'a Self>) -> usize {
        let (mut union, mut quotas) = (Some(BTreeSet::<usize>::new()), Some(BTreeMap::new()));
        for process in processes {
            union = union.filter(|_| !process.allowed.is_empty());
            if let Some(union) = &mut union {
                union.extend(&process.allowed);
            }
            quotas = quotas.zip(process.quota).map(|(mut quotas, quota)| {
                quotas.insert(quota.cgroup, quota.millicores);
                quotas
            });
        }
        let by_quota = quotas.map(|quotas| quotas.values().sum::<usize>() / 1000);
        let limits = union.map(|union| union.len()).into_iter().chain(by_quota);
        limits.min().unwrap_or(usize::MAX).max(1)
    }

    /// Reads what `Display` wrote.
    pub fn parse(word: &str) -> Option<Self> {
        let mut parts = word.split(':');
        let mut allowed = BTreeSet::new();
        for (place, digit) in parts.next()?.chars().enumerate() {
            let digit = digit.to_digit(16)?;
            allowed.extend(
                (0..4)
                    .filter(|bit| digit >> bit & 1 == 1)
                    .map(|bit| 4 * place + bit),
            );
        }
        let quota = match parts.next() {
            Some(cgroup) => Some(Quota {
                cgroup: cgroup.parse().ok()?,
                millicores: parts.next()?.parse::<u32>().ok()? as usize,
            }),
            None => None,
        };
        Some(Self { allowed, quota })
    }
}

/// One word, `MASK[:CGROUP:MILLICORES]`, where the mask's hexadecimal digits start with core 0's.
impl fmt::Display for Cores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for first in (0..=*self.allowed.last().unwrap_or(&0)).step_by(4) {
            let cores = self.allowed.range(first..first + 4);
            write!(f, "{:x}", cores.map(|core| 1 << (core - first)).sum::<u8>())?;
        }
        self.quota.map_or(Ok(()), |quota| {
            write!(f, ":{}:{}", quota.cgroup, quota.millicores)
        })
    }
}

/// The least quota of the cgroups in `memberships`, which is `/proc/self/cgroup`, and their ancestors.
fn tightest_quota(root: &Path, memberships: &str) -> Option<Quota> {
    let mut quotas = Vec::new();
    for line in memberships.lines() {
        let mut fields = line.splitn(3, ':').skip(1);
        let (controllers, path) = (fields.next()?, fields.next()?);
        // Version 2 names no controller. Version 1 has a tree for each.
        if controllers.is_empty() || controllers.split(',').any(|name| name == "cpu") {
            let ancestors = Path::new(path.trim_start_matches('/')).ancestors();
            quotas.extend(
                ancestors.filter_map(|cgroup| quota_of(&root.join(controllers).join(cgroup))),
            );
        }
    }
    // Of equal ones, the outermost is shared by the most processes.
    quotas
        .into_iter()
        .rev()
        .min_by_key(|quota| quota.millicores)
}

fn quota_of(cgroup: &Path) -> Option<Quota> {
    let read = |name| fs::read_to_string(cgroup.join(name)).ok();
    let version_1 = || Some(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?);
    let text = read("cpu.max").or_else(version_1)?;
    // No limit is written as `max` or -1.
    let mut numbers = text
        .split_whitespace()
        .map(|word| word.parse::<usize>().ok());
    let (time, period) = (numbers.next()??, numbers.next()??);
    Some(Quota {
        cgroup: fs::metadata(cgroup).ok()?.ino(),
        millicores: time.checked_mul(1000)?.checked_div(period)?,
    })
}

/// Moves this thread to its share of the host's `cores`, as rank `rank` of the `ranks` there, so that
/// consecutive ranks are together. It is not bound. A thread that is bound already stays.
pub fn move_to_share(rank: usize, ranks: usize, cores: usize) {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let numbers = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)));
    if numbers.len() == cores && cores > 1 {
        let mut share = CpuSet::new();
        share.set(numbers[rank * cores / ranks]);
        if sched_setaffinity(None, &share).is_ok() {
            sched_setaffinity(None, &allowed).ok();
        }
    }
}

/// The distance from the calling thread's NUMA node to each node, by the firmware's table.
pub fn numa_distances() -> Vec<u32> {
    let (mut node, none) = (0u32, std::ptr::null_mut::<u32>());
    // SAFETY: the call writes one number.
    unsafe { libc::syscall(libc::SYS_getcpu, none, &raw mut node, none) };
    let table = std::fs::read_to_string(format!("/sys/devices/system/node/node{node}/distance"));
    let table = table.unwrap_or_default();
    table.split_whitespace().flat_map(str::parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usable(words: &str) -> usize {
        let processes = Vec::from_iter(words.split(' ').map(|word| Cores::parse(word).unwrap()));
        Cores::usable_by(&processes)
    }

    #[test]
    fn masks_are_joined_and_each_quota_counts_once() {
        assert_eq!(usable("1 2 4 01"), 4);
        assert_eq!(usable("1 1 1"), 1);
        assert_eq!(usable("1:7:2500 2:7:2500 4:7:2500 8:7:2500"), 2);
        assert_eq!(usable("ff:7:1500 ff:8:1500"), 3);
        assert_eq!(usable("ff:7:1000 ff"), 8);
        assert_eq!(usable("f:7:100"), 1);
        assert_eq!(usable("1 0"), usize::MAX);
    }

    #[test]
    fn the_word_is_read_back() {
        let own = Cores::of_this_thread();
        assert_eq!(Cores::usable_by([&own]), shimpi_os::usable_cores());
        assert_eq!(Cores::parse(&own.to_string()), Some(own));
        assert_eq!(Cores::parse("0a1:7:500").unwrap().to_string(), "0a1:7:500");
        assert_eq!([Cores::parse("unknown"), Cores::parse("f:7")], [None, None]);
    }

    #[test]
    fn the_tightest_quota_is_found_in_either_version() {
        let root = std::env::temp_dir().join(format!("shimpi-cgroups-{}", std::process::id()));
        for (file, text) in [
            ("job/cpu.max", "250000 100000\n"),
            ("job/step/cpu.max", "400000 100000\n"),
            ("job/step/task/cpu.max", "max 100000\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "50000\n"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), text).unwrap();
        }
        // A container may see its own cgroup as the root, under the name that it has outside.
        let found = [
            "0::/job/step/task",
            "5:memory:/job\n4:cpu,cpuacct:/docker/x",
            "0::/",
        ]
        .map(|memberships| tightest_quota(&root, memberships).map(|quota| quota.millicores));
        fs::remove_dir_all(&root).unwrap();
        assert_eq!(found, [Some(2500), Some(500), None]);
    }
}
