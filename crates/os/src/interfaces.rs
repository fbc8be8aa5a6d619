//! This host's network addresses, read from the kernel with no name lookup.

use std::io;
use std::net::IpAddr;

use if_addrs::IfAddr;

/// One address of an interface.
#[derive(Clone, Debug)]
pub struct Interface {
    pub name: String,
    pub address: IpAddr,
    /// How many leading bits name the subnet.
    pub prefix: u32,
    /// Up, and with a carrier.
    pub running: bool,
}

impl Interface {
    /// The rate of its link, or 0 if the driver does not say.
    pub fn megabits(&self) -> u32 {
        let speed = std::fs::read_to_string(format!("/sys/class/net/{}/speed", self.name));
        speed.unwrap_or_default().trim().parse().unwrap_or(0)
    }
}

pub fn interfaces() -> io::Result<Vec<Interface>> {
    let convert = |found: if_addrs::Interface| Interface {
        address: found.ip(),
        prefix: match &found.addr {
            IfAddr::V4(address) => address.prefixlen.into(),
            IfAddr::V6(address) => address.prefixlen.into(),
        },
        running: found.is_oper_up(),
        name: found.name,
    };
    Ok(if_addrs::get_if_addrs()?.into_iter().map(convert).collect())
}
