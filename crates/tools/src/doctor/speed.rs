//! What the doctor makes of the speeds that it has measured.

use crate::mpirun::explain;

/// A long ping-pong reaches most of a healthy link's rate. Under this share, something holds it back.
const LEAST_SHARE: f64 = 0.5;

/// Judges one line of the [exchange](super::exchange), by what `mpirun --explain` said of the route.
pub fn judge(measured: &str, [from, to]: [&str; 2], explanation: &str) -> Option<String> {
    let (latency, bandwidth) = measured.split_once(' ')?;
    let [latency, bandwidth] = [latency, bandwidth].map(|it| it.parse::<f64>().ok());
    let (latency, bandwidth) = (latency?, bandwidth?);
    let figures = format!("latency {latency:.1} us, bandwidth {bandwidth:.0} MB/s");
    if from == to {
        return Some(format!("ok: within {from}: {figures}"));
    }
    let (transport, rate) =
        explain::route_between(explanation, from, to).unwrap_or(("the network", None));
    let finding = format!("{from} to {to}: {figures} by {transport}");
    let Some(gigabits) = rate else {
        return Some(format!("ok: {finding}, on a link of unknown rate"));
    };
    let share = bandwidth * 8.0 / 1000.0 / gigabits;
    let finding = format!(
        "{finding}, {:.0}% of the link's {gigabits} Gb/s",
        100.0 * share
    );
    let hint = match transport {
        _ if share >= LEAST_SHARE => return Some(format!("ok: {finding}")),
        "rdma" => {
            "compare with ib_read_bw; check the adapter's PCIe width with lspci -vv, and ulimit -l"
        }
        _ => "compare with iperf3; one TCP connection seldom fills a link of over 25 Gb/s",
    };
    Some(format!("warning: {finding}\n  hint: {hint}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bandwidth_is_compared_with_its_links_rate() {
        let explanation = "  a to b: rdma, x:1 on a to x:1 on b, MTU 4096\n    the link's rate is 200 Gb/s\n  a to c: tcp, 10.0.0.3:5";
        let judged = |measured, to| judge(measured, ["a", to], explanation).unwrap();
        let good =
            "ok: a to b: latency 1.2 us, bandwidth 22500 MB/s by rdma, 90% of the link's 200 Gb/s";
        assert_eq!(judged("1.23 22500.2", "b"), good);
        let slow = judged("1.2 3000", "b");
        assert!(
            slow.starts_with("warning: ") && slow.contains("12% of") && slow.contains("ib_read_bw")
        );
        assert!(judged("20 100", "c").ends_with("by tcp, on a link of unknown rate"));
    }
}
