//! `shimpi doctor`: checks a machine or a cluster by running small jobs on it.
//!
//! Each [`host`] is examined by a job of its own, so one that fails hides nothing about the others,
//! and `mpirun` explains a failed login as it always does. The hosts that answered then
//! [`exchange`] messages.

mod commands;
pub mod exchange;
pub mod host;
mod speed;

use std::ffi::{OsStr, OsString};
use std::process::{Command, Stdio};

use crate::cli::{Failure, Result, print, words};
use crate::mpirun::explain;
use crate::mpirun::options::{self, Options, Request};
use crate::mpirun::plan::Plan;
use crate::prefix::Prefix;

/// Starts each line that reports something wrong.
const PROBLEM: &str = "problem: ";

/// Each host is examined by an `mpirun` of its own, so this bounds the processes and logins.
const HOSTS_AT_ONCE: usize = 32;

/// Longer than `mpirun`'s own time-outs, whose messages say more.
const SECONDS_PER_JOB: &str = "120";

struct Doctor {
    prefix: Prefix,
    options: Options,
}

/// What a job that succeeded has printed.
struct Printed {
    output: String,
    /// What `mpirun` said, apart from its `explanation`.
    notes: String,
    explanation: String,
}

/// Takes `mpirun`'s options for naming and reaching hosts. The status is 1 if there is a problem.
pub fn run(mut arguments: Vec<OsString>) -> Result<i32> {
    // The parser wants a program. If the last option lacks its value it takes the `--`, and the
    // program is still there.
    arguments.extend(["--".into(), "doctor".into()]);
    // By shimpi's own rules, planning needs no login: a dead host must not stop the examination.
    arguments.splice(..0, ["--abi".into(), "standard".into()]);
    let options = match options::parse(arguments) {
        Ok(Request::Run(options)) if options.apps[0].arguments.is_empty() => *options,
        Err(failure) => return Err(failure),
        Ok(_) => {
            return Err(Failure::usage(
                "doctor takes only options, as in --hostfile hosts",
            ));
        }
    };
    let plan = Plan::new(&options)?;
    let hosts: Vec<_> = plan
        .nodes
        .iter()
        .map(|node| node.host.destination())
        .collect();
    let doctor = Doctor {
        prefix: Prefix::locate()?,
        options,
    };

    let mut problems = 0;
    let mut show = |title: &str, findings: &str| {
        problems += findings
            .lines()
            .filter(|line| line.starts_with(PROBLEM))
            .count();
        let lines: String = findings
            .lines()
            .flat_map(|line| ["  ", line, "\n"])
            .collect();
        print(&format!("{title}\n{lines}\n"))
    };
    if let Some(warning) = commands::warning() {
        show("commands", &warning)?;
    }
    let mut reached = Vec::new();
    for batch in hosts.chunks(HOSTS_AT_ONCE) {
        for (host, findings) in batch.iter().zip(doctor.examine(batch)) {
            reached.extend(findings.is_ok().then_some(host.as_str()));
            show(host, &findings.unwrap_or_else(|problem| problem))?;
        }
    }
    if let Some(&first) = reached.first() {
        // A second rank on the first host tests shared memory.
        reached.insert(0, first);
        let findings = doctor.exchange(&reached);
        show("messages", &findings.unwrap_or_else(|problem| problem))?;
    }
    print(&match problems {
        0 => "No problem found.\n".into(),
        1 => "1 problem found.\n".into(),
        count => format!("{count} problems found.\n"),
    })?;
    Ok(i32::from(problems > 0))
}

impl Doctor {
    fn examine(&self, hosts: &[String]) -> Vec<Result<String, String>> {
        std::thread::scope(|scope| {
            let start =
                |host| scope.spawn(move || self.job(&[String::as_str(host)], &["probe-host"]));
            let jobs: Vec<_> = hosts.iter().map(start).collect();
            jobs.into_iter()
                .map(|job| job.join().expect("a job does not panic"))
                .map(|job| job.map(|printed| printed.output + &printed.notes))
                .collect()
        })
    }

    fn exchange(&self, hosts: &[&str]) -> Result<String, String> {
        let ranks = hosts.len().to_string();
        let Printed {
            output,
            notes,
            explanation,
        } = self.job(hosts, &["probe-exchange", &ranks])?;
        let names = Vec::from_iter(hosts.iter().filter_map(|host| host.rsplit('@').next()));
        let judge = |(line, &to)| speed::judge(line, [names[0], to], &explanation);
        let findings = output.lines().zip(&names[1..]).filter_map(judge);
        Ok(String::from_iter(findings.map(|it| it + "\n")) + &notes)
    }

    /// Runs `shimpi COMMAND...` with a rank for each of `hosts`. If that fails, it gives the problem.
    fn job(&self, hosts: &[&str], command: &[&str]) -> Result<Printed, String> {
        let mut mpirun = Command::new(self.prefix.root().join("bin/mpirun"));
        mpirun.args(["--explain", "--timeout", SECONDS_PER_JOB]);
        mpirun.args([
            "--abi",
            "standard",
            "-wdir",
            "/",
            "-n",
            &hosts.len().to_string(),
            "-H",
        ]);
        mpirun.arg(
            hosts
                .iter()
                .map(|host| one_slot(host))
                .collect::<Vec<_>>()
                .join(","),
        );
        mpirun.args(self.options.copy.then_some("--copy"));
        mpirun.args(self.options.login.as_options());
        for (name, value) in &self.options.environment {
            mpirun.args([OsStr::new("-genv"), name, value]);
        }
        mpirun
            .arg(self.prefix.agent())
            .args(command)
            .stdin(Stdio::null());
        let output = mpirun.output().map_err(|error| {
            format!(
                "{PROBLEM}cannot run mpirun: {}; install shimpi again",
                words::reason(&error)
            )
        })?;
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let paragraphs = stderr.split("mpirun: ").filter(|it| !it.is_empty());
        let (explanation, said): (Vec<_>, Vec<_>) =
            paragraphs.partition(|it| explain::includes(it));
        if !output.status.success() {
            return Err(format!("{stdout}{PROBLEM}{}", said.concat()));
        }
        Ok(Printed {
            output: stdout,
            notes: said.iter().flat_map(|&text| ["note: ", text]).collect(),
            explanation: explanation.concat(),
        })
    }
}

/// Names a host with one slot. In a Slurm allocation it would otherwise bring all of its slots.
fn one_slot(host: &str) -> String {
    format!("{host} slots=1")
}
