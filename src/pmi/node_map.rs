//! What each rank publishes about itself, and the node map that rank 0 makes of that.
//!
//! The first three words of a [`RankInfo`] and the first word of a refusal must never change: they are
//! how different versions of shimpi recognise each other.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::fs;

use shimpi_proto::pmi::WorldTag;

use super::{HostId, Secret};
use crate::error::Result;
use crate::sys::cores::Cores;

const REFUSAL: &str = "refused ";

#[derive(Clone)]
pub(super) struct RankInfo {
    pub version: String,
    /// `KERNEL-NETWORK_NAMESPACE`.
    pub host_id: String,
    pub host_name: String,
    pub cores: Cores,
}

impl RankInfo {
    pub fn of_this_process() -> Self {
        let host_name = one_word(&shimpi_os::host_name());
        // Ranks pass shared memory over an abstract socket, so one host is one kernel and one
        // network namespace. Other namespaces, and so the host's name, make no difference.
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id");
        let network = rustix::fs::stat("/proc/self/ns/net").map_or(0, |status| status.st_ino);
        let host_id = format!(
            "{}-{network}",
            boot.as_deref().map_or(&*host_name, str::trim)
        );
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            host_id,
            host_name,
            cores: Cores::of_this_thread(),
        }
    }

    fn kernel_id(&self) -> &str {
        self.host_id
            .rsplit_once('-')
            .map_or(&self.host_id, |(kernel, _)| kernel)
    }

    fn parse(text: &str) -> Self {
        let mut words = text.split(' ');
        let mut word = || words.next().unwrap_or("unknown").to_owned();
        Self {
            version: word(),
            host_id: word(),
            host_name: word(),
            cores: Cores::parse(&word()).unwrap_or_default(),
        }
    }
}

impl fmt::Display for RankInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {} {}",
            self.version, self.host_id, self.host_name, self.cores
        )
    }
}

pub(super) struct NodeMap {
    pub name: String,
    pub secret: Secret,
    pub hosts: Vec<u32>,
    pub host_names: Vec<String>,
    pub host_ids: Vec<HostId>,
    /// For each host, the first host with the same kernel.
    pub kernels: Vec<u32>,
    /// For each host, how many of its ranks can run at once.
    pub cores: Vec<u32>,
}

impl NodeMap {
    /// The text of the node map, `NAME SECRET HOST*RANKS,... KERNEL,... CORES,... ID,...
    /// HOSTNAME...`, or else a refusal for all ranks to read.
    pub fn compile(infos: &[String], tag: Option<WorldTag>) -> Result<String> {
        let infos: Vec<_> = infos.iter().map(|info| RankInfo::parse(info)).collect();
        let first = &infos[0];
        if let Some(rank) = infos.iter().position(|info| info.version != first.version) {
            let odd = &infos[rank];
            return Ok(format!(
                "{REFUSAL}rank 0 on {} has shimpi {}, but rank {rank} on {} has shimpi {}; \
                 install one version on every host, or use mpirun --copy",
                first.host_name, first.version, odd.host_name, odd.version
            ));
        }

        let (mut numbers, mut first_hosts) = (HashMap::new(), HashMap::new());
        let (mut runs, mut kernels, mut names) = (Vec::new(), Vec::new(), Vec::new());
        let (mut cores_by_host, mut ids) = (Vec::new(), Vec::new());
        for run in infos.chunk_by(|a, b| a.host_id == b.host_id) {
            let host = *numbers.entry(&run[0].host_id).or_insert_with(|| {
                let first_host = first_hosts.entry(run[0].kernel_id()).or_insert(names.len());
                kernels.push(first_host.to_string());
                names.push(&*run[0].host_name);
                ids.push(hex(&hmac_sha256::Hash::hash(run[0].host_id.as_bytes())[..8]));
                cores_by_host.push(Vec::new());
                names.len() - 1
            });
            cores_by_host[host].extend(run.iter().map(|info| &info.cores));
            runs.push(format!("{host}*{}", run.len()));
        }
        let usable = |ranks| Cores::usable_by(ranks).min(infos.len()).to_string();
        let cores = Vec::from_iter(cores_by_host.into_iter().map(usable));
        let start = tag.map_or_else(random_hex::<4>, |tag| Ok(hex(&tag.0.to_be_bytes())))?;
        let name = start + &random_hex::<4>()?;
        let secret = random_hex::<{ size_of::<Secret>() }>()?;
        Ok(format!(
            "{name} {secret} {} {} {} {} {}",
            runs.join(","),
            kernels.join(","),
            cores.join(","),
            ids.join(","),
            names.join(" ")
        ))
    }

    pub fn parse(text: &str, size: usize) -> Result<Self> {
        if let Some(reason) = text.strip_prefix(REFUSAL) {
            return Err(error!(Other, "{reason}"));
        }
        Self::parse_words(text, size).ok_or_else(|| {
            error!(
                Other,
                "the launcher garbled the list of this job's {size} ranks"
            )
        })
    }

    fn parse_words(text: &str, size: usize) -> Option<Self> {
        let mut words = text.split(' ');
        let (name, digits, runs) = (words.next()?.to_owned(), words.next()?, words.next()?);
        let mut numbers = || -> Option<Vec<u32>> {
            words
                .next()?
                .split(',')
                .map(|word| word.parse().ok())
                .collect()
        };
        let (kernels, cores) = (numbers()?, numbers()?);
        let id = |word| u64::from_str_radix(word, 16).ok().map(HostId);
        let host_ids: Vec<_> = words.next()?.split(',').map(id).collect::<Option<_>>()?;
        let host_names: Vec<_> = words.map(str::to_owned).collect();

        let mut secret = Secret::default();
        for (i, byte) in secret.iter_mut().enumerate() {
            *byte = u8::from_str_radix(digits.get(2 * i..2 * i + 2)?, 16).ok()?;
        }
        let (mut hosts, mut host_count) = (Vec::with_capacity(size), 0);
        for run in runs.split(',') {
            let (host, ranks) = run.split_once('*')?;
            let (host, ranks): (u32, usize) = (host.parse().ok()?, ranks.parse().ok()?);
            if host as usize > host_count || !(1..=size - hosts.len()).contains(&ranks) {
                return None;
            }
            host_count = host_count.max(host as usize + 1);
            hosts.resize(hosts.len() + ranks, host);
        }
        let lengths = [host_names.len(), host_ids.len(), kernels.len(), cores.len()];
        (hosts.len() == size && lengths == [host_count; 4]).then_some(Self {
            name,
            secret,
            hosts,
            host_names,
            host_ids,
            kernels,
            cores,
        })
    }
}

fn random_hex<const BYTES: usize>() -> Result<String> {
    let bytes = shimpi_os::random::<BYTES>()
        .map_err(|cause| error!(Other, "the system gives no random numbers: {cause}"))?;
    Ok(hex(&bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

fn one_word(text: &str) -> String {
    text.replace(char::is_whitespace, "_")
}

#[cfg(test)]
mod tests {
    use shimpi_proto::fuzz;

    use super::*;

    #[test]
    fn any_placement_survives_the_node_map_and_damage_never_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let places: Vec<_> = (0..random.usize(1..40)).map(|_| random.u8(..5)).collect();
            let infos: Vec<_> = places
                .iter()
                .map(|p| format!("1.0 id{p} node{p}"))
                .collect();
            let mut text = NodeMap::compile(&infos, None).unwrap();
            let node_map = NodeMap::parse(&text, places.len()).unwrap();
            for (host, place) in node_map.hosts.iter().zip(&places) {
                assert_eq!(node_map.host_names[*host as usize], format!("node{place}"));
            }
            assert!(NodeMap::parse(&text, places.len() + 1).is_err());

            text.insert(
                random.usize(..text.len()),
                random.choice("9*, é".chars().collect::<Vec<_>>()).unwrap(),
            );
            if let Ok(node_map) = NodeMap::parse(&text, places.len()) {
                assert!(
                    node_map
                        .hosts
                        .iter()
                        .all(|&host| (host as usize) < node_map.host_names.len())
                );
            }
        }
    }

    #[test]
    fn jobs_of_one_world_have_its_tag_and_names_of_their_own() {
        let tag = WorldTag::of_store(&WorldTag(0xbeef).store_name());
        let name = || {
            let text = NodeMap::compile(&["1.0 a a 1".into()], tag).unwrap();
            NodeMap::parse(&text, 1).unwrap().name
        };
        assert_eq!(WorldTag::of_job(&name()), Some(WorldTag(0xbeef)));
        assert_ne!(name(), name());
    }

    #[test]
    fn a_host_has_the_cores_of_all_its_ranks() {
        let infos = ["1.0 a a 1", "1.0 b b 1", "1.0 a a 2", "1.0 b b 1"].map(str::to_owned);
        let map = NodeMap::parse(&NodeMap::compile(&infos, None).unwrap(), infos.len());
        assert_eq!(map.unwrap().cores, [2, 1]);
    }

    #[test]
    fn fuzz_a_node_map_is_refused_or_numbers_its_hosts_by_first_appearance() {
        let sample = format!(
            "job {} 0*2,1*1,0*1,2*1 0,0,2 2,1,1 f,0e,d a b c",
            "5e".repeat(32)
        );
        assert!(NodeMap::parse(&sample, 5).is_ok());
        fuzz::text(&[&sample, "refused because"], |text| {
            let Ok(map) = NodeMap::parse(text, 5) else {
                return;
            };
            assert_eq!(map.hosts.len(), 5);
            let mut seen = std::collections::HashSet::new();
            let firsts = map.hosts.iter().filter(|&host| seen.insert(host));
            assert!(firsts.copied().eq(0..map.host_names.len() as u32));
            assert_eq!(map.kernels.len(), map.host_names.len());
        });
    }

    #[test]
    fn fuzz_any_rank_infos_give_their_own_node_map_or_a_refusal() {
        fuzz::text(&["1.0 k-1 a\n1.0 k-2 b\n1.0 k-1 a\n1.0 l-1 c"], |text| {
            let texts = Vec::from_iter(text.split('\n').map(str::to_owned));
            let infos = Vec::from_iter(texts.iter().map(|text| RankInfo::parse(text)));
            let map = NodeMap::parse(&NodeMap::compile(&texts, None).unwrap(), texts.len());
            let is_one_version = infos.iter().all(|info| info.version == infos[0].version);
            assert_eq!(map.is_ok(), is_one_version);
            let Ok(map) = map else { return };
            let ranks = || infos.iter().zip(&map.hosts);
            for ((a, &a_host), (b, &b_host)) in ranks().flat_map(|a| ranks().map(move |b| (a, b))) {
                assert_eq!(a_host == b_host, a.host_id == b.host_id);
                let [a_kernel, b_kernel] = [a_host, b_host].map(|host| map.kernels[host as usize]);
                assert_eq!(a_kernel == b_kernel, a.kernel_id() == b.kernel_id());
            }
        });
    }
}
