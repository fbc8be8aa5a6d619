//! Setting up the transports that a job needs: shared memory within a host, a network beyond it.

use super::shm::{Setup, Shm, SingleCopy};
use super::{EndpointTable, Network, PeerId};
use crate::control::{self, Report};
use crate::error::Result;
use crate::pmi::Job;
use crate::settings::{self, Setting};
use crate::sys::stdio::reserve_stdio;

const VARIABLE: &str = Setting::Transports.row().name;

/// The transports that the user permits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Allowed {
    pub shm: bool,
    rdma: bool,
    pub tcp: bool,
}

impl Allowed {
    pub const ALL: Self = Self {
        shm: true,
        rdma: true,
        tcp: true,
    };

    fn parse(list: &str) -> Result<Self> {
        let mut allowed = Self {
            shm: false,
            rdma: false,
            tcp: false,
        };
        let mut names = list
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .peekable();
        if names.peek().is_none() {
            return Ok(Self::ALL);
        }
        for name in names {
            match name.to_ascii_lowercase().as_str() {
                "shm" => allowed.shm = true,
                "rdma" => allowed.rdma = true,
                "tcp" => allowed.tcp = true,
                _ => {
                    return Err(error!(
                        Arg,
                        "{VARIABLE} names '{name}'; it takes a comma list of shm, rdma and tcp"
                    ));
                }
            }
        }
        Ok(allowed)
    }
}

/// Every rank of the job calls this, once.
pub fn connect(job: &Job) -> Result<EndpointTable> {
    let _stdio = reserve_stdio();
    settings::check()?;
    let allowed = Allowed::parse(&settings::text(Setting::Transports).unwrap_or_default())?;
    let hosts = job.host_names.len();
    let shm = if allowed.shm && hosts < job.size {
        share_memory(job)?
    } else {
        None
    };
    let needs_network = hosts > 1 || (job.size > 1 && !allowed.shm);
    let network = needs_network
        .then(|| open_network(job, allowed))
        .transpose()?;
    let (shm, single_copy) = shm.unzip();
    let endpoints = EndpointTable::new(PeerId(job.rank as u32), job.size, shm, network);
    Ok(endpoints.allowing(allowed, single_copy.flatten()))
}

fn open_network(job: &Job, allowed: Allowed) -> Result<Box<dyn Network>> {
    if !allowed.rdma && !allowed.tcp {
        return Err(error!(
            Arg,
            "{VARIABLE} allows only shared memory, but the job spans {} hosts; add tcp, or unset it",
            job.host_names.len()
        ));
    }
    super::stream::start(job, allowed.rdma, allowed.tcp)
}

/// Every rank calls this, since it has a barrier. A rank that is alone on its host gets `None`.
fn share_memory(job: &Job) -> Result<Option<(Shm, Option<SingleCopy>)>> {
    let host = job.hosts[job.rank];
    let members: Vec<_> = (0..job.size)
        .filter(|&rank| job.hosts[rank] == host)
        .collect();
    let me = members.partition_point(|&rank| rank < job.rank);
    let neighbour = members[(me + 1) % members.len()];
    let failed = |cause| {
        error!(
            Other,
            "cannot set up shared memory with the other ranks of this host: {cause}; \
             set {VARIABLE}=tcp to do without it"
        )
    };

    let name = format!("shimpi-{}-{host}", job.name);
    let key = job.secret_key(&name);
    let members: Vec<_> = members
        .into_iter()
        .map(|rank| PeerId(rank as u32))
        .collect();
    let setup = (members.len() > 1).then(|| Setup::new(&name, key, members, me));
    let setup = setup.transpose().map_err(failed)?;
    job.barrier()?;
    let shm = setup.map(Setup::finish).transpose().map_err(failed)?;
    if shm.is_some() && settings::is_on(Setting::Explain) {
        control::report(Report::Route {
            peer: neighbour,
            transport: "shm".into(),
            address: String::new(),
            megabits: 0,
            passed_over: Vec::new(),
        });
    }
    Ok(shm)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_transports_is_checked() {
        assert_eq!(Allowed::parse("").unwrap(), Allowed::ALL);
        assert_eq!(
            Allowed::parse("TCP, shm,").unwrap(),
            Allowed {
                rdma: false,
                ..Allowed::ALL
            }
        );
        assert!(
            Allowed::parse("tcp,ucx")
                .unwrap_err()
                .to_string()
                .contains("'ucx'")
        );
    }
}
