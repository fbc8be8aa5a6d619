//! Giving each of this node's ranks its processors, from among those that the agent may use.

use std::collections::HashMap;

use shimpi_proto::binding::{
    Binding, CpuRange, Domains, Layout, Level, Objects, Overload, Ranking, Rule, Usable,
};

use crate::cli::{Failure, Result, words};
use crate::sys::topology::{Cpu, Topology};

/// The kernel's numbers for the processors of each rank, given each rank's appnum.
pub fn assign(binding: &Binding, host: &Topology, appnums: &[usize]) -> Result<Vec<Vec<usize>>> {
    let places = places(binding, host, appnums).map_err(|reason| {
        Failure::usage(format!(
            "cannot bind as {} asks: {reason}",
            binding.asked_by
        ))
    })?;
    Ok(places.iter().map(Topology::numbers).collect())
}

pub const UNBOUND: &str = "nothing is bound";

/// What `--report-bindings` says of this node, whose `ranks` have `cpus`.
pub fn report(
    binding: Option<&Binding>,
    host: &Topology,
    ranks: &[usize],
    cpus: &[Vec<usize>],
) -> String {
    let name = shimpi_os::host_name();
    let Some(binding) = binding else {
        let (ranks, all) = (words::ranks(ranks), words::runs(&host.numbers()));
        return format!("on {name}, {UNBOUND}: {ranks} may use processors {all}");
    };
    let mut text = format!("on {name}, bound as {} asks:", binding.asked_by);
    let levels = [Level::Socket, Level::Core].map(|level| host.objects(level));
    for (rank, cpus) in ranks.iter().zip(cpus) {
        let is_used = |object: &Topology| object.0.iter().any(|cpu| cpus.contains(&cpu.number()));
        let [sockets, cores] = levels.each_ref().map(|objects| {
            words::runs(&Vec::from_iter(
                (0..objects.len()).filter(|&at| is_used(&objects[at])),
            ))
        });
        let cpus = words::runs(cpus);
        text += &format!("\n  rank {rank}: processors {cpus} (socket {sockets}; core {cores})");
    }
    text
}

fn places(binding: &Binding, host: &Topology, appnums: &[usize]) -> Result<Vec<Topology>, String> {
    let (usable, ranks) = (usable(&binding.usable, host)?, appnums.len());
    let (mut places, bound_to) = match &binding.rule {
        Rule::Listed(lists) => {
            let lists = lists.iter().cycle().take(ranks);
            return lists.map(|list| select(list, host)).collect();
        }
        Rule::KernelOrder => {
            let alone = |number| usable.filter(|cpu| cpu.number() == number);
            return Ok(usable
                .numbers()
                .into_iter()
                .cycle()
                .take(ranks)
                .map(alone)
                .collect());
        }
        Rule::EqualShares(level) => (equal_shares(&usable, *level, ranks), Level::Thread),
        Rule::Dealt(layout) => (deal(layout, &usable, ranks)?, layout.bound_to),
    };
    let mut start = 0;
    for program in appnums.chunk_by(|a, b| a == b) {
        rank(
            &mut places[start..][..program.len()],
            binding.ranking,
            &usable,
        );
        start += program.len();
    }
    let widen = |place: &Topology| {
        usable.filter(|cpu| {
            place
                .0
                .iter()
                .any(|own| own.object(bound_to) == cpu.object(bound_to))
        })
    };
    Ok(places.iter().map(widen).collect())
}

fn usable(limits: &Usable, host: &Topology) -> Result<Topology, String> {
    let only = limits.only.as_ref().map(|list| select(list, host));
    let is_usable = |cpu: &Cpu| {
        !limits
            .except
            .iter()
            .any(|range| range.contains(&cpu.number()))
            && (!limits.one_thread_per_core || cpu.number() == cpu.object(Level::Core))
    };
    let usable = only.transpose()?.as_ref().unwrap_or(host).filter(is_usable);
    match usable.0.is_empty() {
        true => Err("it leaves no processor".into()),
        false => Ok(usable),
    }
}

fn noun(level: Level) -> &'static str {
    match level {
        Level::Thread => "hardware thread",
        Level::Core => "core",
        Level::L2 => "L2 cache",
        Level::L3 => "L3 cache",
        Level::Numa => "NUMA node",
        Level::Socket => "socket",
        Level::Node => "host",
    }
}

/// The processors that a user's list names.
fn select(list: &[CpuRange], host: &Topology) -> Result<Topology, String> {
    let nth = |objects: &[Topology], level, index: usize| {
        let (noun, last) = (noun(level), objects.len() - 1);
        let missing = || format!("there is no {noun} {index}: the job may use 0 to {last}");
        objects.get(index).cloned().ok_or_else(missing)
    };
    let mut parts = Vec::new();
    for range in list {
        match range {
            CpuRange::Physical(numbers) => {
                for number in numbers.clone() {
                    parts.push(host.filter(|cpu| cpu.number() == number));
                    if parts.last().is_some_and(|part| part.0.is_empty()) {
                        let allowed = words::runs(&host.numbers());
                        return Err(format!(
                            "there is no processor {number}: the job may use {allowed}"
                        ));
                    }
                }
            }
            CpuRange::Logical {
                socket,
                level,
                indices,
            } => {
                let socket =
                    socket.map(|index| nth(&host.objects(Level::Socket), Level::Socket, index));
                let objects = socket.transpose()?.as_ref().unwrap_or(host).objects(*level);
                for index in indices.clone().unwrap_or(0..=objects.len() - 1) {
                    parts.push(nth(&objects, *level, index)?);
                }
            }
        }
    }
    let named = Topology::join(&parts);
    Ok(host.filter(|cpu| named.0.contains(cpu)))
}

fn equal_shares(usable: &Topology, among: Level, ranks: usize) -> Vec<Topology> {
    let mut objects = usable.objects(among);
    if objects.len() > ranks {
        objects = vec![usable.clone()];
    }
    let ranks_in = |index: usize| (ranks - index).div_ceil(objects.len());
    let shares = objects.iter().enumerate();
    shares
        .flat_map(|(index, object)| divide(object, ranks_in(index)))
        .collect()
}

/// Whole cores if there are enough, else hardware threads, which ranks share if they must.
fn divide(whole: &Topology, ranks: usize) -> Vec<Topology> {
    let has_enough = whole.count(Level::Core) >= ranks;
    let units = whole.objects(if has_enough {
        Level::Core
    } else {
        Level::Thread
    });
    let share = |rank: usize| {
        let (start, end) = (rank * units.len() / ranks, (rank + 1) * units.len() / ranks);
        Topology::join(&units[start..end.max(start + 1)])
    };
    (0..ranks).map(share).collect()
}

/// Cuts `whole` into as many groups of `objects` as fit.
fn groups(whole: &Topology, objects: Objects) -> Vec<Topology> {
    let all = whole.objects(objects.level);
    all.chunks_exact(objects.count)
        .map(Topology::join)
        .collect()
}

/// Each domain's *slots*: what one rank after another would take of it.
fn slots(layout: &Layout, usable: &Topology, ranks: usize) -> Vec<Vec<Topology>> {
    let Objects { level, count } = layout.takes;
    let domain = match layout.domains {
        Domains::Of(objects) => objects,
        Domains::NumaIfEven if ranks.is_multiple_of(usable.count(Level::Numa)) => {
            Level::Numa.times(1)
        }
        Domains::NumaIfEven => Level::Socket.times(1),
        Domains::OnePerRank => level.times((usable.count(level) / ranks).max(count)),
    };
    let slots_in = |domain: &Topology| groups(domain, layout.takes);
    let domains: Vec<_> = groups(usable, domain).iter().map(slots_in).collect();
    // Ranks straddle domains sooner than share.
    let (total, straddling) = (
        domains.iter().map(Vec::len).sum::<usize>(),
        slots_in(usable),
    );
    match total < ranks.min(straddling.len()) {
        true => vec![straddling],
        false => domains,
    }
}

fn deal(layout: &Layout, usable: &Topology, ranks: usize) -> Result<Vec<Topology>, String> {
    let Objects { level, count } = layout.takes;
    let domains = slots(layout, usable, ranks);
    let total: usize = domains.iter().map(Vec::len).sum();
    if layout.overload == Overload::Fail && total < ranks {
        return Err(format!(
            "its ranks need {} {}s, and the job may use {}\n  \
             hint: start fewer ranks on each host, or add --oversubscribe to let them share",
            ranks * count,
            noun(level),
            usable.count(level)
        ));
    }
    let is_crowded = ranks > total.max(usable.count(Level::Core));
    if total == 0 || layout.overload == Overload::Unbind && is_crowded {
        return Ok(vec![usable.clone(); ranks]);
    }

    // Every domain gives its first slots before any gives its next, so a small one drops out early.
    let turns = |slots: &Vec<Topology>| slots.len().max(layout.run.min(ranks));
    let mut dealt: Vec<_> = (domains.iter())
        .flat_map(|slots| slots.iter().cycle().take(turns(slots)).enumerate())
        .collect();
    dealt.sort_by_key(|&(turn, _)| turn / layout.run);
    Ok(dealt
        .iter()
        .cycle()
        .take(ranks)
        .map(|&(_, slot)| slot.clone())
        .collect())
}

fn rank(places: &mut [Topology], ranking: Ranking, usable: &Topology) {
    if ranking == Ranking::AsMade {
        return;
    }
    places.sort_by_cached_key(|place| usable.0.iter().position(|cpu| *cpu == place.0[0]));
    if let Ranking::Across(level) = ranking {
        let mut turns = HashMap::new();
        places.sort_by_cached_key(|place| {
            let turn = turns.entry(place.0[0].object(level)).or_insert(0);
            std::mem::replace(turn, *turn + 1)
        });
    }
}
