//! `--profile` and `--trace` show what a program with a known history did.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    Finished, Lab, Level, Mpi, Run, Scenarios, Scratch, mpi4py_python, mpirun, namespaces, tool,
};

/// What `traced.c` names its communicator.
const MARKUP: &str = r#"</script><img src=x onerror="document.title='markup'">\"#;

/// Runs a job with `--trace`, and gives the events of the JSON file.
fn traced(program: &str, scenario: &str, launcher: Run) -> (Finished, Vec<Value>) {
    let scratch = Scratch::create();
    let file = scratch.path().join("trace.json");
    let launcher = launcher.arg("--trace").arg(&file);
    let job = Scenarios::of(program).job(launcher, scenario).run();
    let trace = serde_json::from_slice::<Value>(&fs::read(file).unwrap());
    let mut trace = trace.unwrap_or_else(|error| panic!("{error}\n{job}"));
    (
        job,
        serde_json::from_value(trace["traceEvents"].take()).unwrap(),
    )
}

fn of_phase<'a>(events: &'a [Value], phase: &'a str) -> impl Iterator<Item = &'a Value> {
    events.iter().filter(move |event| event["ph"] == phase)
}

fn time(event: &Value) -> f64 {
    event["ts"].as_f64().unwrap()
}

/// The call that one end of an arrow lies in, which is how Perfetto attaches it.
fn call_at<'a>(events: &'a [Value], end: &Value) -> &'a str {
    let holds = |call: &&Value| {
        let span = time(call)..=time(call) + call["dur"].as_f64().unwrap();
        call["tid"] == end["tid"] && span.contains(&time(end))
    };
    let call = of_phase(events, "X")
        .find(holds)
        .expect("an arrow's end is in a call");
    call["name"].as_str().unwrap()
}

fn arrows(events: &[Value]) -> impl Iterator<Item = (&Value, &Value)> {
    let finish = |start: &Value| of_phase(events, "f").find(|end| end["id"] == start["id"]);
    of_phase(events, "s").map(move |start| (start, finish(start).expect("an arrow has two ends")))
}

#[test]
fn a_profile_has_times_calls_and_traffic() {
    let job = Scenarios::of("traced")
        .job(mpirun(2).arg("--profile"), "conversation")
        .run();
    let lines: Vec<Vec<_>> = (job.assert_success().stderr.lines())
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        lines[0].join(" "),
        "mpirun: profile of 2 ranks, since MPI_Init",
        "{job}"
    );
    let milliseconds = |words: &[&str]| {
        let units = [("us", 1e-3), ("ms", 1.0), ("s", 1e3)];
        let (_, scale) = units.into_iter().find(|unit| unit.0 == words[1]).unwrap();
        words[0].parse::<f64>().unwrap() * scale
    };
    assert!(
        milliseconds(&lines[2][1..]) >= 600.0,
        "rank 0 computes\n{job}"
    );
    assert!(milliseconds(&lines[3][3..]) >= 100.0, "rank 1 waits\n{job}");
    assert!(lines[3].contains(&"MPI_Recv"), "{job}");
    let traffic: Vec<_> = lines[5..8].iter().map(|words| words.join(" ")).collect();
    assert_eq!(
        traffic,
        ["from to messages bytes", "0 1 3 3 KiB", "1 0 2 8 B"],
        "{job}"
    );
    let is_receive =
        |words: &Vec<&str>| words[2].starts_with("traced.c:") && words[3] == "MPI_Recv";
    let receive = lines[9..].iter().find(|words| is_receive(words));
    assert!(milliseconds(receive.expect("a line")) >= 100.0, "{job}");
}

#[test]
fn arrows_join_the_calls_that_sent_and_received() {
    let (job, events) = traced("traced", "conversation", mpirun(2));
    job.assert_success()
        .assert_says("mpirun: wrote the trace to ");
    let describe = |(start, end): (&Value, &Value)| {
        assert!(time(start) <= time(end));
        assert_eq!(start["args"]["comm"], MARKUP);
        let (from, to) = (call_at(&events, start), call_at(&events, end));
        json!([
            start["pid"],
            from,
            end["pid"],
            to,
            start["args"]["tag"],
            start["args"]["bytes"]
        ])
    };
    let expected = [
        json!([2, "MPI_Send", 1, "MPI_Recv", 8, 0]),
        json!([2, "MPI_Send", 1, "MPI_Recv", 9, 8]),
        json!([1, "MPI_Send", 2, "MPI_Recv", 0, 1024]),
        json!([1, "MPI_Send", 2, "MPI_Waitall", 1, 1024]),
        json!([1, "MPI_Send", 2, "MPI_Waitall", 2, 1024]),
    ];
    assert_eq!(Vec::from_iter(arrows(&events).map(describe)), expected);
}

fn calls<'a>(events: &'a [Value], rank: u64, name: &'a str) -> impl Iterator<Item = &'a Value> {
    of_phase(events, "X").filter(move |call| call["pid"] == rank + 1 && call["name"] == name)
}

#[test]
fn a_wait_is_blamed_on_the_latecomer_and_its_line() {
    let (job, events) = traced("traced", "latecomer", mpirun(2).arg("--profile"));
    job.assert_success();
    for (waiting, awaited) in [
        ("MPI_Allreduce", "MPI_Allreduce"),
        ("MPI_Wait", "MPI_Ibcast"),
        ("MPI_Comm_dup", "MPI_Comm_dup"),
        ("MPI_Win_fence", "MPI_Win_fence"),
        ("MPI_Sendrecv", "MPI_Sendrecv"),
    ] {
        let waiting = calls(&events, 0, waiting).last().unwrap();
        let awaited = calls(&events, 1, awaited).last().unwrap();
        // On a loaded machine, rank 0 may be later still.
        if time(waiting) < time(awaited) {
            let args = &waiting["args"];
            assert_eq!(args["waited_for_rank"], 1, "{waiting}");
            assert_eq!(args["waited_for_line"], awaited["args"]["line"]);
        }
    }
    let squeezed = Vec::from_iter(job.stderr.split_whitespace()).join(" ");
    for text in [
        "data of collective calls: from to calls bytes 1 0 2 12 B 0 1 1 8 B",
        "data of one-sided calls: from to calls bytes 0 1 1 4 B 1 0 1 4 B",
        "who waited for whom:",
        "critical path of",
    ] {
        assert!(squeezed.contains(text), "{text}\n{job}");
    }
}

#[test]
fn every_call_has_its_own_line() {
    let (job, events) = traced("traced", "two_lines", mpirun(1));
    job.assert_success();
    let line = |call: &Value| call["args"]["line"].as_str().map(String::from);
    let lines = Vec::from_iter(calls(&events, 0, "MPI_Barrier").map(line));
    assert_eq!(lines.len(), 4000);
    assert!(lines[0].is_some() && lines[1].is_some() && lines[0] != lines[1]);
    assert!(lines.chunks(2).all(|pair| pair == &lines[..2]));
}

#[test]
fn python_has_its_own_lines_and_names() {
    require!(Level::Ci.reached());
    let (python, scratch) = (require!(mpi4py_python()), Scratch::create());
    let script = "from mpi4py.MPI import COMM_WORLD as world
for _ in range(3):
    world.send('hello', 0)
    world.recv()
";
    let launcher = mpirun(1).args(["--profile", "--trace", "t.json"]);
    let launcher = launcher.dir(scratch.path()).arg(python);
    let job = launcher.arg(scratch.write("echo.py", script)).run();
    job.assert_success()
        .assert_says("echo.py:3  world.send")
        .assert_says("echo.py:4  world.recv")
        .assert_says_times("MPI_Mprobe", 0)
        .assert_says_times("compile with -g", 0);
    let trace = fs::read_to_string(scratch.path().join("t.json")).unwrap();
    assert_eq!(trace.matches("\"world.send\"").count(), 3, "{trace}");
}

#[test]
fn spawned_ranks_are_in_the_trace() {
    let (job, events) = traced("traced", "spawns", mpirun(1));
    job.assert_success();
    let label = |event: &Value| event["args"]["name"].as_str().unwrap().to_owned();
    let labels = Vec::from_iter(of_phase(&events, "M").map(label));
    assert!(labels[2].starts_with("rank 2 (child 1) on "), "{labels:?}");
    let ends = |(start, end): (&Value, &Value)| {
        assert!(time(start) <= time(end));
        json!([start["pid"], end["pid"]])
    };
    let ends = Vec::from_iter(arrows(&events).map(ends));
    assert_eq!(ends, [json!([2, 1]), json!([3, 1])]);
}

#[test]
fn clocks_are_aligned_across_hosts() {
    let lab = require!(Lab::start("plain", 2));
    let scratch = Scratch::create();
    // The second host's clock is an hour ahead.
    let ssh = scratch.write(
        "ssh",
        "exec unshare --time --monotonic 3600 --fork ssh \"$@\"",
    );
    let ssh = format!("sh {}", ssh.display());
    let launcher = mpirun(4)
        .args(["-H", "node1:1,node2:3", "--ssh", &ssh])
        .on(&lab);
    let (job, events) = traced("traced", "conversation", launcher);
    job.assert_success();
    assert_eq!(arrows(&events).count(), 5);
    let latest = events.iter().map(time).fold(0.0, f64::max);
    assert!(
        latest < 1e6 * job.elapsed.as_secs_f64(),
        "the trace lasts {latest} us\n{job}"
    );
}

#[test]
fn a_long_wait_that_ended_is_shown_as_ended_when_the_rank_dies() {
    let (job, events) = traced("traced", "dies_after_waiting", mpirun(2));
    job.assert_status(137);
    let receive = of_phase(&events, "X").find(|call| call["name"] == "MPI_Recv");
    let line = receive.unwrap()["args"]["line"].as_str();
    assert!(line.is_some_and(|line| line.contains(".c:")), "{line:?}");
    assert_eq!(receive.unwrap()["args"]["returned"], Value::Null);
}

#[test]
fn a_deadlocked_job_leaves_its_trace() {
    let (job, events) = traced("deadlocks", "wrong_tag", mpirun(2));
    job.assert_status(1).assert_says("deadlock");
    let stuck = of_phase(&events, "X").filter(|call| call["args"]["returned"] == false);
    let stuck: Vec<_> = stuck.map(|call| &call["name"]).collect();
    assert_eq!(stuck, ["MPI_Recv", "MPI_Finalize"]);
    assert!(of_phase(&events, "X").any(|call| call["name"] == "MPI_Send"));
}

/// Recording sends every transfer down a path of its own.
#[test]
fn tracing_changes_no_result() {
    let scratch = Scratch::create();
    for name in ["order", "completion", "probe", "cancel"] {
        let program = Mpi::shimpi().compile(format!("c_tests/p2p_{name}.c"));
        let job = mpirun(3).args(["--trace", "t.json"]).dir(scratch.path());
        job.arg(program)
            .run()
            .assert_success()
            .assert_says("passed on 3 ranks");
    }
}

#[test]
fn a_long_trace_is_cut_and_its_totals_are_not() {
    let scratch = Scratch::create();
    // Each of 25 ranks has room for 20,000 events, and a send is two: a call and a message.
    let launcher = mpirun(25)
        .args(["--profile", "--trace", "long.json"])
        .dir(scratch.path());
    let job = Scenarios::of("traced").job(launcher, "chatter").run();
    job.assert_success()
        .assert_says("it reached its size limit")
        .assert_says("(20000x)");
    let trace = fs::read_to_string(scratch.path().join("long.json")).unwrap();
    assert_eq!(trace.matches("MPI_Send").count(), 9999);
}

#[test]
fn a_bad_file_name_is_refused_before_the_job_runs() {
    let scratch = Scratch::create();
    let source = scratch.write("ring.c", "precious");
    for (file, reason) in [
        ("ring.c", "must end in .json or .html"),
        ("no/t.json", "No such file"),
    ] {
        let job = mpirun(1)
            .args(["--trace", file, "touch", "ran"])
            .dir(scratch.path())
            .run();
        job.assert_failure().assert_says(reason);
    }
    assert_eq!(fs::read_to_string(source).unwrap(), "precious");
    assert!(!scratch.path().join("ran").exists());
}

/// Appended to the page, this points at an arrow and a call, and zooms, as a reader would.
const READER: &str = r#"<script>
  const pointAt = (time, y) => {
    const box = timeline.getBoundingClientRect();
    const where = { clientX: box.left + xOf(time), clientY: box.top + y };
    timeline.dispatchEvent(new PointerEvent("pointermove", where));
    add(document.body, "p", element("tip").textContent);
  };
  const message = messages.find(({ to }) => to === 1), [, start, end] = ranks[1].calls.at(-1);
  shownArrows = [message];
  pointAt((message.sent + message.received) / 2, (yOf(0) + yOf(1)) / 2);
  element("zoom-in").click();
  document.body.append(`images: ${document.images.length}, shown: ${view.length / total}`);
  show(start, end - start);
  pointAt((start + end) / 2, yOf(1));
</script>"#;

#[test]
fn the_page_works_offline_in_a_browser() {
    require!(Level::Ci.reached());
    require!(namespaces());
    let (chromium, scratch) = (require!(tool("chromium")), Scratch::create());
    let launcher = mpirun(2).args(["--trace", "page.html"]).dir(scratch.path());
    let job = Scenarios::of("traced").job(launcher, "ends_in_deadlock");
    job.run().assert_status(1);
    let page = fs::read_to_string(scratch.path().join("page.html")).unwrap();
    let browser = Run::new(chromium)
        // In its namespaces it is root, as which it cannot have a sandbox.
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"])
        .args(["--disable-quic", "--no-first-run", "--disable-sync"])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
        ])
        .arg(scratch.write("read.html", page + READER))
        .env("HOME", scratch.path());
    let shown = browser.isolated().timeout(120).run();
    shown
        .assert_success()
        .assert_says("<title>traced</title>")
        .assert_says("5 messages, 2 collective calls</p>")
        .assert_says("<pre id=\"ending\">deadlock: all 2 ranks")
        .assert_says("tag 99, on &lt;/script&gt;&lt;img src=x")
        .assert_says("from rank 0 to rank 1\ntag 0, on &lt;/script&gt;&lt;img src=x")
        .assert_says("<p>MPI_Recv at traced.c:")
        .assert_says("\nnever returned, from ")
        .assert_says("<h2>critical path of ")
        .assert_says("images: 0, shown: 0.5");
}
