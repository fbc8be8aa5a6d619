//! This host's RDMA ports, as the kernel lists them in sysfs. Reading them needs no `libibverbs`.

use std::net::Ipv6Addr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

pub const SYSFS: &str = "/sys/class/infiniband";

/// A table of GIDs or partition keys has up to a thousand entries and is filled from the front, so
/// a search ends after this many empty ones in a row.
const MAX_EMPTY_ENTRIES: usize = 16;

/// One port's directory. Each method reads the current value. It displays as `DEVICE:NUMBER`.
pub struct SysfsPort {
    pub device: String,
    pub number: u32,
    directory: PathBuf,
}

/// The ports under `sysfs`, which is [`SYSFS`] except in tests, sorted by name.
pub fn ports(sysfs: &Path) -> Vec<SysfsPort> {
    let mut ports = Vec::new();
    for device in sorted_names(sysfs) {
        let directory = sysfs.join(&device).join("ports");
        ports.extend(sorted_names(&directory).iter().filter_map(|name| {
            Some(SysfsPort {
                device: device.clone(),
                number: name.parse().ok()?,
                directory: directory.join(name),
            })
        }));
    }
    ports
}

/// Its adapters are not among the [`ports`].
pub fn has_slingshot() -> bool {
    !sorted_names(Path::new("/sys/class/cxi")).is_empty()
}

fn sorted_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

impl SysfsPort {
    /// Such as `ACTIVE`, `INIT` or `DOWN`.
    pub fn state(&self) -> String {
        let text = self.read("state");
        text.split_whitespace().last().unwrap_or("unknown").into()
    }

    /// Such as `100 Gb/sec (4X EDR)`.
    pub fn rate(&self) -> String {
        self.read("rate")
    }

    /// The rate as a number, or 0 if it is unknown.
    pub fn megabits(&self) -> u32 {
        let gigabits = self.rate().split(' ').next().map(str::parse::<f64>);
        (gigabits.and_then(Result::ok).unwrap_or(0.0) * 1000.0) as u32
    }

    /// `InfiniBand`, which Omni-Path also reports, `Ethernet` or something else.
    pub fn link_layer(&self) -> String {
        self.read("link_layer")
    }

    pub fn is_iwarp(&self) -> bool {
        self.read("../../node_type").ends_with("RNIC")
    }

    /// The NUMA node of its device, if the machine says.
    pub fn numa_node(&self) -> Option<usize> {
        self.read("../../device/numa_node").parse().ok()
    }

    /// 0 until a subnet manager has assigned one.
    pub fn lid(&self) -> u32 {
        u32::from_str_radix(self.read("lid").trim_start_matches("0x"), 16).unwrap_or(0)
    }

    /// The GIDs that are set among `indices`, each with its index.
    pub fn gids(&self, indices: Range<u32>) -> Vec<(u32, Ipv6Addr)> {
        // An empty InfiniBand entry still has the subnet's prefix in its upper half.
        let is_set = |gid: &Ipv6Addr| gid.to_bits() as u64 != 0;
        self.table("gids", indices, |text| text.parse().ok().filter(is_set))
    }

    /// The partition keys that are set, each with its index. The top bit means full membership.
    pub fn pkeys(&self) -> Vec<(u32, u16)> {
        self.table("pkeys", 0..1 << 16, |text| {
            let key = u16::from_str_radix(text.trim_start_matches("0x"), 16).ok();
            key.filter(|key| key << 1 != 0)
        })
    }

    fn table<T>(
        &self,
        name: &str,
        indices: Range<u32>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Vec<(u32, T)> {
        let (mut entries, mut empty) = (Vec::new(), 0);
        for index in indices {
            let entry = parse(&self.read(&format!("{name}/{index}")));
            empty = if entry.is_some() { 0 } else { empty + 1 };
            entries.extend(entry.map(|entry| (index, entry)));
            if empty == MAX_EMPTY_ENTRIES {
                break;
            }
        }
        entries
    }

    pub fn is_roce_v2(&self, gid_index: u32) -> bool {
        self.read(&format!("gid_attrs/types/{gid_index}")) == "RoCE v2"
    }

    /// Empty if the file cannot be read.
    fn read(&self, name: &str) -> String {
        let text = fs::read_to_string(self.directory.join(name)).unwrap_or_default();
        text.trim().into()
    }
}

impl fmt::Display for SysfsPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.device, self.number)
    }
}
