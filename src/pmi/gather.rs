//! How rank 0 gets the info of every rank.
//!
//! Reading them one by one takes it seconds in a job of many thousands. So there the launcher's own
//! node map groups the ranks, and each node's first rank sums up the others. That map is not the last
//! word, since ranks of one node may be in containers that share no memory.

use std::collections::btree_map::{BTreeMap, Entry};

use super::KeyValueStore;
use super::node_map::RankInfo;
use crate::error::Result;

/// The key of a rank's info. It never changes, so that different versions can recognise each other.
const RANK_INFO_KEY: &str = "card";
const SUMMARY_KEY: &str = "cards";
/// For up to this many ranks, the further barrier would take longer than it saves.
const MOST_READ_SINGLY: usize = 256;

/// Every rank calls it. Rank 0 gets the infos, in order.
pub(super) fn gather(
    (rank, size): (usize, usize),
    info: &RankInfo,
    store: &mut dyn KeyValueStore,
) -> Result<Option<Vec<String>>> {
    let nodes = (size > MOST_READ_SINGLY)
        .then(|| store.launchers_nodes(size))
        .flatten();
    let nodes = nodes.filter(|nodes| nodes.iter().any(|&node| node != nodes[0]));
    let is_beside = |other: &usize| nodes.as_ref().is_none_or(|it| it[*other] == it[rank]);
    let is_first = (0..size).find(is_beside) == Some(rank);
    if !is_first {
        store.put(RANK_INFO_KEY, &info.to_string())?;
    }
    store.barrier()?;
    let mut infos = vec![info.to_string()];
    for other in (rank + 1..size).take_while(|_| is_first).filter(is_beside) {
        infos.push(store.get(other, RANK_INFO_KEY)?);
    }
    let Some(nodes) = nodes else {
        return Ok(is_first.then_some(infos));
    };

    if is_first && rank > 0 {
        store.put(SUMMARY_KEY, &abridge(&infos))?;
    }
    store.barrier()?;
    if rank > 0 {
        return Ok(None);
    }
    let mut unread = BTreeMap::from([(nodes[0], infos.into_iter())]);
    let info_of = |(rank, node)| {
        let list = match unread.entry(node) {
            Entry::Occupied(list) => list.into_mut(),
            Entry::Vacant(place) => {
                place.insert(restore(&store.get(rank, SUMMARY_KEY)?).into_iter())
            }
        };
        let info = list.next();
        info.ok_or_else(|| error!(Other, "the launcher garbled the list of rank {rank}'s node"))
    };
    nodes
        .into_iter()
        .enumerate()
        .map(info_of)
        .collect::<Result<_>>()
        .map(Some)
}

/// A line for each info. It has only the last word if the others are as before.
fn abridge(infos: &[String]) -> String {
    let mut before = None;
    let lines = infos.iter().map(|info| match info.rsplit_once(' ') {
        Some((host, last)) if before.replace(host) == Some(host) => last,
        _ => info,
    });
    Vec::from_iter(lines).join("\n")
}

fn restore(summary: &str) -> Vec<String> {
    let mut before = "";
    let infos = summary.split('\n').map(|line| match line.rsplit_once(' ') {
        Some((host, _)) => {
            before = host;
            line.to_owned()
        }
        None => format!("{before} {line}"),
    });
    infos.collect()
}
