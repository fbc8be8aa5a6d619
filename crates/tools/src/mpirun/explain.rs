//! `--explain`: where the ranks ran, what was ignored, and what joined each pair of nodes.

use std::collections::BTreeMap;

use super::plan::Plan;
use crate::agent::binding::UNBOUND;

/// How its paragraphs start.
const HEADINGS: [&str; 3] = [
    "where the ranks run:",
    "no rank connected to another",
    "how they were joined:",
];
const RATE: &str = "    the link's rate is ";
const RATE_UNIT: &str = " Gb/s";

/// Whether a paragraph of `mpirun`'s is there only because of `--explain`.
pub fn includes(paragraph: &str) -> bool {
    HEADINGS.iter().any(|it| paragraph.starts_with(it)) || paragraph.contains(UNBOUND)
}

/// The transport between two hosts, and its rate in Gb/s, as an `explanation` gives them.
pub fn route_between<'a>(
    explanation: &'a str,
    from: &str,
    to: &str,
) -> Option<(&'a str, Option<f64>)> {
    let start = format!("  {from} to {to}: ");
    let mut lines = explanation.lines();
    let route = lines.find_map(|line| line.strip_prefix(&start))?;
    let rate = lines
        .next()
        .and_then(|line| line.strip_prefix(RATE)?.strip_suffix(RATE_UNIT));
    Some((
        route.split(", ").next()?,
        rate.and_then(|it| it.parse().ok()),
    ))
}

/// The agents add the bindings, since only they know their hosts.
pub fn placement(plan: &Plan) -> String {
    let mut text = String::from(HEADINGS[0]);
    for node in &plan.nodes {
        let how = node.launcher;
        text += &format!(
            "\n  {}: {}, started {how}",
            node.host.name,
            node.describe_ranks()
        );
    }
    if let Some(name) = plan.dialects.name() {
        text += &format!("\n  where launchers differ, this job follows {name}'s");
    }
    if !plan.ignored.is_empty() {
        text += &format!(
            "\n  ignored, as tuning for another MPI: {}",
            plan.ignored.join(", ")
        );
    }
    text
}

/// The routes that ranks reported, by the nodes at their ends and their transport. Ranks of one
/// node choose alike, so the first report stands for all.
#[derive(Default)]
pub struct Routes(BTreeMap<(usize, usize, String), Route>);

pub struct Route {
    pub address: String,
    /// The link's rate, or 0 if that is unknown.
    pub megabits: u32,
    pub passed_over: Vec<String>,
}

impl Routes {
    pub fn add(&mut self, (from, to): (usize, usize), transport: String, route: Route) {
        self.0.entry((from, to, transport)).or_insert(route);
    }

    pub fn describe(&self, plan: &Plan) -> String {
        if self.0.is_empty() {
            return HEADINGS[1].into();
        }
        let mut text = String::from(HEADINGS[2]);
        for ((from, to, transport), route) in &self.0 {
            let name = |node: &usize| &plan.nodes[*node].host.name;
            text += &if from == to {
                format!("\n  within {}: {transport}", name(from))
            } else {
                format!("\n  {} to {}: {transport}", name(from), name(to))
            };
            if !route.address.is_empty() {
                text += &format!(", {}", route.address);
            }
            if route.megabits > 0 {
                text += &format!("\n{RATE}{}{RATE_UNIT}", f64::from(route.megabits) / 1000.0);
            }
            for reason in &route.passed_over {
                text += &format!("\n    passed over {reason}");
            }
        }
        text
    }
}
