//! This host's RDMA ports, and which pairs of ports could join two hosts.
//!
//! Ports are read from sysfs, so a host without an active one never loads `libibverbs`. Choosing
//! among them is a pure function that both ranks compute alike.

use std::cmp::Reverse;
use std::fmt;
use std::net::Ipv6Addr;

use serde::{Deserialize, Serialize};
use shimpi_os::infiniband::SysfsPort;

use super::site::Site;
use crate::sys::cores::numa_distances;
use crate::transport::MAX_DEVICES;

/// A queue pair names its source GID in one byte.
const ADDRESSABLE_GIDS: u32 = 256;
/// The last unicast LID. Omni-Path has longer ones, which do not fit a queue pair's 16 bits.
const MAX_LID: u32 = 0xbfff;
/// The bit of a partition key that marks a full member. Two limited members cannot talk.
const FULL_MEMBER: u16 = 0x8000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub device: String,
    pub number: u32,
    pub megabits: u32,
    /// The place of its device among those that this rank uses.
    pub device_index: u8,
    /// Its place in the order in which this rank would rather send from its ports.
    pub preference: u8,
    pub link_layer: LinkLayer,
    pub gids: Vec<Gid>,
    /// Its partition keys, each with its index. RoCE has only the default one, and lists none.
    pub pkeys: Vec<(u32, u16)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LinkLayer {
    InfiniBand { lid: u32 },
    Ethernet,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gid {
    pub index: u32,
    /// The upper 64 bits, which name the subnet.
    pub prefix: u64,
    pub id: u64,
    pub roce_v2: bool,
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.device, self.number)
    }
}

impl Gid {
    pub fn address(&self) -> Ipv6Addr {
        Ipv6Addr::from_bits(u128::from(self.prefix) << 64 | u128::from(self.id))
    }

    /// GIDs work together only within one family. Lower is better: RoCE v2 can be routed, and IPv4 is
    /// what sites set up.
    fn family(&self) -> u8 {
        let address = self.address();
        let scope = if address.to_ipv4_mapped().is_some() {
            0
        } else {
            1 + u8::from(address.is_unicast_link_local())
        };
        scope + if self.roce_v2 { 0 } else { 3 }
    }
}

/// This host's ports: those that can be used, and the others.
#[derive(Debug, Default)]
pub struct LocalPorts {
    pub active: Vec<Port>,
    /// Why each of the other ports is of no use.
    pub passed_over: Vec<String>,
    /// The first of those is of a network that works, and that the user would expect to be used.
    pub is_missed: bool,
}

impl LocalPorts {
    pub fn read(entries: &[SysfsPort], site: &Site, local_rank: usize) -> Self {
        let (mut ports, mut nodes) = (Self::default(), Vec::new());
        for entry in entries {
            let excluder = site.ports.as_ref().filter(|choice| !choice.allows(entry));
            let state = entry.state().to_lowercase();
            if let Some(choice) = excluder {
                let reason = format!("{entry} is left out by {}", choice.variable);
                ports.miss(reason);
            } else if state != "active" {
                (ports.passed_over).push(format!("{entry} is not active but {state}"));
            } else {
                match usable_port(entry, site) {
                    Ok(port) => {
                        ports.active.push(port);
                        nodes.push(entry.numa_node());
                    }
                    Err(reason) => ports.miss(format!("{entry} {reason}")),
                }
            }
        }
        if nodes.len() > 1 {
            let table = numa_distances();
            let distance = |node: usize| table.get(node).copied().unwrap_or(u32::MAX);
            let distances = nodes.into_iter().map(|node| node.map_or(0, distance));
            ports.rank(Vec::from_iter(distances), local_rank);
        }
        ports
    }

    /// Orders the ports by their rate and then their `distances`. The ranks of a host take turns at
    /// those that tie for the first place.
    fn rank(&mut self, distances: Vec<u32>, local_rank: usize) {
        let merit = |&at: &usize| (Reverse(self.active[at].megabits), distances[at]);
        let mut order = Vec::from_iter(0..self.active.len());
        order.sort_by_key(merit);
        let best = order.partition_point(|at| merit(at) == merit(&order[0]));
        // The quotient spreads them even if every other rank runs on another socket.
        order[..best].rotate_left((local_rank + local_rank / best) % best);
        for (place, &at) in order.iter().enumerate() {
            self.active[at].preference = place.min(MAX_DEVICES) as u8;
        }
        let is_surplus = |port: &mut Port| usize::from(port.preference) == MAX_DEVICES;
        let surplus = self.active.extract_if(.., is_surplus);
        (self.passed_over)
            .extend(surplus.map(|it| format!("{it} is not among the best {MAX_DEVICES} ports")));
        for (index, ports) in (0..).zip(self.active.chunk_by_mut(|a, b| a.device == b.device)) {
            ports.iter_mut().for_each(|port| port.device_index = index);
        }
    }

    pub fn miss(&mut self, reason: String) {
        self.passed_over.insert(0, reason);
        self.is_missed = true;
    }
}

fn usable_port(entry: &SysfsPort, site: &Site) -> Result<Port, String> {
    if entry.is_iwarp() {
        return Err("speaks iWARP, which shimpi does not".into());
    }
    let (link_layer, gid_count, mut pkeys) = match entry.link_layer().as_str() {
        // InfiniBand's first GID is the port's own.
        "InfiniBand" => (LinkLayer::InfiniBand { lid: entry.lid() }, 1, entry.pkeys()),
        "Ethernet" => (LinkLayer::Ethernet, ADDRESSABLE_GIDS, Vec::new()),
        // Such a device has no reliable connections.
        _ => return Err("is neither InfiniBand nor RoCE, but of a kind such as EFA".into()),
    };
    if let Some(chosen) = site.pkey.filter(|_| link_layer != LinkLayer::Ethernet) {
        pkeys.retain(|&(_, key)| key | FULL_MEMBER == chosen | FULL_MEMBER);
        if pkeys.is_empty() {
            return Err(format!("is not in the chosen partition, {chosen:#06x}"));
        }
    }
    let chosen = site.gid_index.map(u32::from);
    let gids = entry.gids(chosen.map_or(0..gid_count, |index| index..index + 1));
    if let Some(index) = chosen.filter(|_| gids.is_empty()) {
        return Err(format!("has no GID at the chosen index, {index}"));
    }
    let gids = gids.into_iter().map(|(index, address)| Gid {
        index,
        prefix: (address.to_bits() >> 64) as u64,
        id: address.to_bits() as u64,
        roce_v2: entry.is_roce_v2(index),
    });
    Ok(Port {
        device: entry.device.clone(),
        number: entry.number,
        megabits: entry.megabits(),
        device_index: 0,
        preference: 0,
        link_layer,
        gids: gids.collect(),
        pkeys,
    })
}

/// One end of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PathEnd<'a> {
    pub port: &'a Port,
    /// None where the LID is the address.
    pub gid: Option<Gid>,
    pub pkey_index: u16,
}

impl PathEnd<'_> {
    /// The GID to use where a port demands one even though its LID would do.
    pub fn gid_or_first(&self) -> Option<Gid> {
        self.gid.or(self.port.gids.first().copied())
    }
}

impl fmt::Display for PathEnd<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.gid, self.port.link_layer) {
            (Some(gid), _) => write!(
                f,
                "{} (GID {}, {})",
                self.port,
                gid.index,
                gid.address().to_canonical()
            ),
            (None, LinkLayer::InfiniBand { lid }) => write!(f, "{} (LID {lid})", self.port),
            (None, LinkLayer::Ethernet) => self.port.fmt(f),
        }
    }
}

/// The paths between the lower rank's ports and the higher rank's, best first.
pub fn paths<'a>(lower: &'a [Port], higher: &'a [Port]) -> Vec<[PathEnd<'a>; 2]> {
    let mut ranked = Vec::new();
    for (i, a) in lower.iter().enumerate() {
        for (j, b) in higher.iter().enumerate() {
            if let Some((fit, [gid_a, gid_b])) = addressing(a, b)
                && let Some([pkey_a, pkey_b]) = partition(a, b)
            {
                // Hosts of one cluster are cabled alike, so a tie goes to ports in the same position.
                let preference = (Reverse(a.megabits.min(b.megabits)), fit, i.abs_diff(j));
                let end = |port, gid, pkey_index| PathEnd {
                    port,
                    gid,
                    pkey_index,
                };
                ranked.push((preference, [end(a, gid_a, pkey_a), end(b, gid_b, pkey_b)]));
            }
        }
    }
    ranked.sort_by_key(|(preference, _)| *preference);
    ranked.into_iter().map(|(_, ends)| ends).collect()
}

/// The index at each port of the first partition with both as full members, or else with one.
fn partition(a: &Port, b: &Port) -> Option<[u16; 2]> {
    if a.pkeys.is_empty() || b.pkeys.is_empty() {
        return Some([0, 0]);
    }
    let pairs = (a.pkeys.iter()).flat_map(|x| b.pkeys.iter().map(move |y| (*x, *y)));
    pairs
        .filter(|&((_, x), (_, y))| x | FULL_MEMBER == y | FULL_MEMBER && (x | y) >= FULL_MEMBER)
        .min_by_key(|&((_, x), (_, y))| x != y)
        .map(|((i, _), (j, _))| [i as u16, j as u16])
}

/// How two addresses suit each other, lower being better: their family, then how far apart they are.
type Fit = (u8, Reverse<u32>);

fn addressing(a: &Port, b: &Port) -> Option<(Fit, [Option<Gid>; 2])> {
    match (a.link_layer, b.link_layer) {
        (
            LinkLayer::InfiniBand { lid: 1..=MAX_LID },
            LinkLayer::InfiniBand { lid: 1..=MAX_LID },
        ) => {
            let (x, y) = (*a.gids.first()?, *b.gids.first()?);
            // Between subnets a router needs the GIDs.
            let routed = x.prefix != y.prefix;
            Some((
                (routed.into(), Reverse(u32::MAX)),
                [x, y].map(|gid| routed.then_some(gid)),
            ))
        }
        (LinkLayer::Ethernet, LinkLayer::Ethernet) => {
            let pairs = a
                .gids
                .iter()
                .flat_map(|x| b.gids.iter().map(move |y| (*x, *y)));
            let fit = |(x, y): (Gid, Gid)| {
                let shared = (x.address().to_bits() ^ y.address().to_bits()).leading_zeros();
                ((x.family(), Reverse(shared)), [Some(x), Some(y)])
            };
            pairs
                .filter(|(x, y)| x.family() == y.family())
                .map(fit)
                .min_by_key(|(fit, _)| *fit)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Describes ports as sysfs does: `DEVICE NUMBER STATE GIGABITS LID-or-eth [v1=|v2=]GID...`.
    fn host(ports: &[&str]) -> LocalPorts {
        let name = format!("shimpi-sysfs-{:x}", fastrand::u64(..));
        let root = std::env::temp_dir().join(name);
        for port in ports {
            let words: Vec<_> = port.split(' ').collect();
            let write = |name: &str, text: &str| {
                let path = root.join(words[0]).join("ports").join(words[1]).join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, format!("{text}\n")).unwrap();
            };
            write("state", &format!("4: {}", words[2]));
            write("rate", &format!("{} Gb/sec (4X)", words[3]));
            write(
                "link_layer",
                if words[4] == "eth" {
                    "Ethernet"
                } else {
                    "InfiniBand"
                },
            );
            write("lid", words[4]);
            for (index, gid) in words[5..].iter().enumerate() {
                write(&format!("gids/{index}"), gid.rsplit('=').next().unwrap());
                let kind = if gid.starts_with("v2") {
                    "RoCE v2"
                } else {
                    "IB/RoCE v1"
                };
                write(&format!("gid_attrs/types/{index}"), kind);
            }
        }
        let ports = LocalPorts::read(&shimpi_os::infiniband::ports(&root), &Site::default(), 0);
        let _ = fs::remove_dir_all(root);
        ports
    }

    fn choices(a: &LocalPorts, b: &LocalPorts) -> Vec<String> {
        paths(&a.active, &b.active)
            .iter()
            .map(|[a, b]| format!("{a} - {b}"))
            .collect()
    }

    #[test]
    fn the_fastest_active_infiniband_port_leads_and_goes_by_lid() {
        let a = host(&[
            "mlx4_0 1 ACTIVE 56 0x3 fe80::a",
            "mlx5_0 1 DOWN 200 0x0 fe80::b",
            "mlx5_0 2 ACTIVE 100 0x1f fe80::c",
        ]);
        let b = host(&["mlx5_0 1 ACTIVE 200 0x8 fe80::d"]);
        assert_eq!(a.passed_over, ["mlx5_0:1 is not active but down"]);
        assert_eq!(
            choices(&a, &b),
            [
                "mlx5_0:2 (LID 31) - mlx5_0:1 (LID 8)",
                "mlx4_0:1 (LID 3) - mlx5_0:1 (LID 8)"
            ]
        );
    }

    #[test]
    fn infiniband_subnets_are_crossed_by_gid() {
        let [a, b] = [
            "ib 1 ACTIVE 100 0x1 fec0:0:0:1::a",
            "ib 1 ACTIVE 100 0x1 fec0:0:0:2::b",
        ]
        .map(|port| host(&[port]));
        assert_eq!(
            choices(&a, &b),
            ["ib:1 (GID 0, fec0:0:0:1::a) - ib:1 (GID 0, fec0:0:0:2::b)"]
        );
    }

    #[test]
    fn roce_takes_version_2_over_ipv4_in_the_shared_subnet() {
        let a = host(&[
            "r 1 ACTIVE 25 eth v1=fe80::a v2=fe80::a :: v1=::ffff:10.1.0.1 v2=::ffff:192.168.0.1 v2=::ffff:10.1.0.1",
        ]);
        let b = host(&[
            "r 1 ACTIVE 25 eth v1=fe80::b v2=fe80::b v1=::ffff:10.1.0.2 v2=::ffff:10.1.0.2",
        ]);
        assert_eq!(
            choices(&a, &b),
            ["r:1 (GID 5, 10.1.0.1) - r:1 (GID 3, 10.1.0.2)"]
        );
        let old = host(&["r 1 ACTIVE 10 eth v1=fe80::c"]);
        assert_eq!(
            choices(&a, &old),
            ["r:1 (GID 0, fe80::a) - r:1 (GID 0, fe80::c)"]
        );
    }

    #[test]
    fn two_rails_pair_up_by_subnet_or_else_by_position() {
        let a = host(&[
            "r 1 ACTIVE 25 eth v2=::ffff:10.1.0.1",
            "r 2 ACTIVE 25 eth v2=::ffff:10.2.0.1",
        ]);
        let b = host(&[
            "r 1 ACTIVE 25 eth v2=::ffff:10.2.0.2",
            "r 2 ACTIVE 25 eth v2=::ffff:10.1.0.2",
        ]);
        assert_eq!(
            choices(&a, &b)[0],
            "r:1 (GID 0, 10.1.0.1) - r:2 (GID 0, 10.1.0.2)"
        );
        let two_rails = host(&["ib 1 ACTIVE 100 0x1 fe80::a", "ib 2 ACTIVE 100 0x2 fe80::b"]);
        assert_eq!(
            choices(&two_rails, &two_rails)[1],
            "ib:2 (LID 2) - ib:2 (LID 2)"
        );
    }

    #[test]
    fn ranks_spread_over_the_fastest_and_nearest_ports() {
        let ports = ["a", "b", "c", "d"].map(|name| format!("{name} 1 ACTIVE 100 0x1 fe80::a"));
        let mut ports = Vec::from_iter(ports.iter().map(String::as_str));
        ports.push("e 1 ACTIVE 25 eth v2=fe80::a");
        let favourite = |local_rank: usize, socket: usize| {
            let mut host = host(&ports);
            let distances = [[10, 10, 32, 32, 0], [32, 32, 10, 10, 0]][socket];
            host.rank(distances.into(), local_rank);
            let best = host.active.into_iter().min_by_key(|port| port.preference);
            best.unwrap().device
        };
        let in_blocks = String::from_iter((0..8).map(|rank| favourite(rank, rank / 4)));
        let in_turns = String::from_iter((0..8).map(|rank| favourite(rank, rank % 2)));
        assert_eq!([in_blocks, in_turns], ["abbacddc", "adbcadbc"]);
    }

    #[test]
    fn a_partition_needs_one_full_member_and_prefers_two() {
        let port = |keys: &[u16]| Port {
            pkeys: (0..).zip(keys.iter().copied()).collect(),
            ..host(&["ib 1 ACTIVE 100 0x1 fe80::a"]).active.remove(0)
        };
        for (a, b, indices) in [
            (&[0x7fff, 0x8012][..], &[0x8012, 0x7fff][..], Some([1, 0])),
            (&[0x7fff, 0x8012], &[0xffff, 0x8012], Some([1, 1])),
            (&[0x0012], &[0xffff, 0x8012], Some([0, 1])),
            (&[0x7fff], &[0x7fff], None),
            (&[0x8001], &[0x8002], None),
        ] {
            assert_eq!(partition(&port(a), &port(b)), indices, "{a:x?} {b:x?}");
        }
    }

    #[test]
    fn unlike_or_unconfigured_ports_give_no_path() {
        let infiniband = host(&["ib 1 ACTIVE 100 0x1 fe80::a"]);
        for other in [
            &["r 1 ACTIVE 25 eth v2=fe80::b"][..],
            &["ib 1 ACTIVE 100 0x0 fe80::b"],
            &["ib 1 ACTIVE 100 0x10001 fe80::b"],
            &["ib 1 INIT 100 0x2 fe80::b"],
            &[],
        ] {
            assert!(choices(&infiniband, &host(other)).is_empty(), "{other:?}");
        }
    }
}
