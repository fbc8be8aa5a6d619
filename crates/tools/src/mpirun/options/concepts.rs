//! The few things that all the spellings of the table mean, and what each does to [`Options`].

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use shimpi_proto::launch::{Environment, Inheritance};
use shimpi_spec::Abi;

use super::reader::{Given, Source, split_at_equals};
use super::{DefaultHostfile, Dialects, MapBy, Options, Setting, Stdin, UniverseSize, values};
use crate::cli::{Failure, Result, words};
use crate::mpirun::hosts::{self, HostEntry};
use crate::mpirun::races;
use crate::mpirun::scheduler::slurm::FOR_OTHER_MPIS;

/// The ports that Open MPI tries if it is given only the first, or only their number.
const DEFAULT_PORTS: (usize, usize) = (1024, 1 << 16);

/// A concept's value, and the setting that it came from.
pub struct Value<'a> {
    given: &'a Given,
    raw: OsString,
    pub text: String,
}

pub fn apply(settings: &[Given], environment: &Environment, options: &mut Options) -> Result<()> {
    let mut ports = None;
    for given in settings {
        let value = Value::of(given);
        let is_overridden = |name| {
            given.source != Source::CommandLine && environment.contains_key(OsStr::new(name))
        };
        match given.row.concept {
            // shimpi's own variable counts for more than another launcher's.
            "interface" if is_overridden("SHIMPI_INTERFACE") => {}
            "ports" | "first-port" | "port-count" if is_overridden("SHIMPI_PORTS") => {}
            "first-port" => ports.get_or_insert(DEFAULT_PORTS).0 = value.count()?,
            "port-count" => ports.get_or_insert(DEFAULT_PORTS).1 = value.count()?,
            "ports" => {
                ports = None;
                (options.environment).push(("SHIMPI_PORTS".into(), value.ports()?.into()));
            }
            "export" | "export-list" => export(&value, environment, options)?,
            concept => apply_one(concept, &value, options)?,
        }
    }
    if let Some((first, count)) = ports {
        let range = format!("{first}-{}", (first + count - 1).min(u16::MAX.into()));
        (options.environment).push(("SHIMPI_PORTS".into(), range.into()));
    }
    Ok(())
}

fn apply_one(concept: &str, value: &Value, options: &mut Options) -> Result<()> {
    let given = value.given;
    let is_hydras_variable =
        given.source == Source::Environment && given.dialects.is(Dialects::HYDRA);
    let last = options.apps.len() - 1;
    let app = &mut options.apps[given.app.min(last)];
    match concept {
        "count" => app.count = Some(value.count()?),
        "app-hosts" => app.hosts.extend(value.hosts()?),
        "hosts" => options.hosts.extend(value.hosts()?),
        // A hostfile before the first program is the whole job's, and a later one its program's own.
        "hostfile" | "machinefile" if given.app > 0 => app.hostfile = Some(value.path()),
        "hostfile" | "machinefile" => {
            options.hostfile = Some(value.path());
            options.is_machinefile = concept == "machinefile";
        }
        "default-hostfile" | "default-hostfile-unless-allocated" => {
            options.default_hostfile = Some(DefaultHostfile {
                path: value.path(),
                named_by: given.name.clone(),
                beats_allocation: concept == "default-hostfile",
            });
        }
        "default-hosts" => options.default_hosts = value.hosts()?,
        "default-slots" => options.mapping.default_slots = Some(values::density(value)?),
        "universe" => {
            options.universe = match &*value.text.to_uppercase() {
                "SYSTEM" => UniverseSize::Slots,
                "INFINITE" => UniverseSize::Unset,
                _ => UniverseSize::Given(value.count()?),
            }
        }
        "scheduler-places" => options.mapping.scheduler_places = true,
        "per-host" => options.mapping.per_host = Some(values::density(value)?),

        "map-by" => values::map_by(value, options)?,
        "rank-by" => options.mapping.rank_by = Some(values::rank_by(value)?),
        "rankfile" => {
            (options.mapping.by, options.mapping.file) = (Some(MapBy::Rankfile), Some(value.path()))
        }
        "mapper" => match &*value.text {
            "seq" => options.mapping.by = Some(MapBy::Sequence),
            "round_robin" | "ppr" | "rank_file" => options.ignored.push(given.name.clone()),
            list if list.starts_with('^') => options.ignored.push(given.name.clone()),
            _ => return Err(value.expected("seq, round_robin, ppr or rank_file")),
        },
        "bind-to" => values::bind_to(value, options)?,
        "cpu-set" => options.binding.cpu_set = Some(values::cpu_set(value, &value.text)?),
        "pin" => drop(
            options
                .binding
                .pinning
                .insert(given.name.clone(), value.text.clone()),
        ),

        "set-for-job" => options.environment.push(value.variable()?),
        "set-for-app" if last > 0 && value.text.starts_with("I_MPI_PIN") => {
            return Err(value.refused_part(
                &value.text,
                "pinning is the same for all programs, so use -genv",
            ));
        }
        "set-for-app" => app.environment.push(value.variable()?),
        "job-inherits" => options.inherits = value.inheritance()?,
        "app-inherits" => app.inherits = Some(value.inheritance()?),
        "job-directory" => options.directory = Some(value.path()),
        "app-directory" => app.directory = Some(value.path()),
        "job-path" => options.search_path = Some(value.raw.clone()),
        "app-path" => app.search_path = Some(value.raw.clone()),
        "abi" => {
            let unknown = || value.expected("mpich, openmpi or standard");
            options.abi = Some(Abi::from_name(&value.text).ok_or_else(unknown)?);
        }

        "stdin" => options.stdin = value.readers()?,
        "label" => {
            options.output.label = values::pattern(value, given.row.template.is_some())?;
            options.output.tag = None;
        }
        "stdout-file" => options.output.files[0] = Some(values::hydra_files(value)?),
        "stderr-file" => options.output.files[1] = Some(values::hydra_files(value)?),
        "output-tree" => values::output_tree(value, &mut options.output)?,
        "output" => values::output(value, &mut options.output)?,
        "output-from" => {
            let rank = value.text.parse().map_err(|_| value.expected("a rank"))?;
            options.output.only_rank = Some(rank);
        }

        "login-command" => options.login.command = Some(value.setting()),
        "login-arguments" if value.text.trim() == FOR_OTHER_MPIS => {}
        "login-arguments" => options.login.arguments = Some(value.setting()),
        "login-user" => options.login.user = Some(value.text.clone()),
        // Slurm sets such variables in every job, so they yield to any other choice.
        "launcher" if is_hydras_variable && value.text == "slurm" => {
            options.login.launcher.get_or_insert(value.setting());
        }
        "launcher" => options.login.launcher = Some(value.setting()),
        "scheduler" => options.login.scheduler = Some(value.setting()),
        "forward-x" => options.login.forward_x = value.text == "1",
        "flat-logins" => options.login.is_flat = true,
        "copy" => options.copy = true,
        "interface" => (options.environment).push(("SHIMPI_INTERFACE".into(), value.raw.clone())),

        "keep-going" => options.keep_going = value.text == "1",
        "runtime-options" => values::runtime_options(value, options)?,
        // To Hydra this is no limit.
        "timeout" if given.source == Source::Environment && value.text == "-1" => {}
        "timeout" => value.set_timeout(&value.text, options)?,
        "display" => values::display(value, options)?,
        "gdb" => {
            let rank = value.text.parse().map_err(|_| value.expected("a rank"))?;
            options.diagnostics.debugged = Some(rank);
        }
        "check" => options.diagnostics.check = true,
        "explore" => drop(options.races.explore.get_or_insert(races::DEFAULT_RUNS)),
        "explore-limit" => options.races.explore = Some(value.count()?),
        "record" => options.races.record = Some(value.path()),
        "replay" => options.races.replay = Some(value.path()),
        "profile" => options.diagnostics.profile = true,
        "trace" => options.diagnostics.traces.push(value.path()),

        "ignore" => options.ignored.push(given.name.clone()),
        "refuse" => return Err(given.refused(&given.row.text)),
        // The reader has acted on these.
        "app-file" | "tune" | "tune-if-present" | "no-home-files" => {}
        _ => unreachable!("a test applies every row, and {concept} is no concept"),
    }
    if ["map-by", "bind-to", "cpu-set", "rankfile"].contains(&concept) {
        let words = [OsStr::new(&given.name)]
            .into_iter()
            .chain(given.values.iter().map(|word| &**word));
        let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
        options.binding.asked_by.push(words.join(" "));
    }
    Ok(())
}

/// Reads `-x`.
fn export(value: &Value, environment: &Environment, options: &mut Options) -> Result<()> {
    let items = match value.given.row.concept {
        "export" => vec![value.raw.clone()],
        _ => value.text.split_terminator(';').map(Into::into).collect(),
    };
    let Given {
        app, source, row, ..
    } = *value.given;
    let is_for_one =
        options.apps.len() > 1 && source == Source::CommandLine && row.concept == "export";
    let variables = match options.apps.get_mut(app) {
        Some(_) if is_for_one && app == 0 => &mut options.first_exports,
        Some(app) if is_for_one => &mut app.environment,
        _ => &mut options.environment,
    };
    for item in items {
        match split_at_equals(&item) {
            Some((name, _)) if name.is_empty() => return Err(value.expected("a variable's name")),
            Some(pair) => variables.push(pair),
            None => {
                let start = item.as_encoded_bytes().strip_suffix(b"*");
                let is_named = |(name, _): &(&OsString, &OsString)| {
                    **name == item
                        || start.is_some_and(|start| name.as_encoded_bytes().starts_with(start))
                };
                let named = environment.iter().filter(is_named);
                variables.extend(named.map(|(name, value)| (name.clone(), value.clone())));
            }
        }
    }
    Ok(())
}

impl<'a> Value<'a> {
    fn of(given: &'a Given) -> Self {
        let typed = given.values.first().cloned().unwrap_or_default();
        let raw = match given.row.template {
            Some(template) => template.replace("{}", &typed.to_string_lossy()).into(),
            None => typed,
        };
        let text = raw.to_string_lossy().into_owned();
        Self { given, raw, text }
    }

    pub fn name(&self) -> &str {
        &self.given.name
    }

    pub fn expected(&self, what: &str) -> Failure {
        let typed = self
            .given
            .values
            .first()
            .map(|typed| typed.to_string_lossy());
        let found = words::excerpt(&typed.unwrap_or_default());
        Failure::usage(format!("{} takes {what}, not {found}", self.name()))
    }

    /// Refuses one `part` of a value.
    pub fn refused_part(&self, part: &str, advice: &str) -> Failure {
        let (name, part) = (self.name(), words::excerpt(part));
        Failure::usage(format!("{part} in {name} is not supported; {advice}"))
    }

    fn count(&self) -> Result<usize> {
        self.count_in(&self.text)
    }

    pub fn count_in(&self, text: &str) -> Result<usize> {
        let allowed = format!("a number from 1 to {}", hosts::MAX_RANKS);
        hosts::count(text).ok_or_else(|| self.expected(&allowed))
    }

    pub fn set_timeout(&self, seconds: &str, options: &mut Options) -> Result<()> {
        (options.diagnostics.set_timeout(seconds)).map_err(|_| self.expected("a number of seconds"))
    }

    fn path(&self) -> PathBuf {
        self.raw.clone().into()
    }

    fn setting(&self) -> Setting {
        Setting {
            name: self.name().into(),
            value: self.text.clone(),
        }
    }

    fn hosts(&self) -> Result<Vec<HostEntry>> {
        let list = hosts::parse_list(&self.text);
        list.map_err(|reason| Failure::usage(format!("{}: {reason}", self.name())))
    }

    /// Reads `NAME VALUE` or `NAME=VALUE`.
    fn variable(&self) -> Result<(OsString, OsString)> {
        let pair = match &self.given.values[..] {
            [name, value] => Some((name.clone(), value.clone())),
            _ => split_at_equals(&self.raw),
        };
        (pair.filter(|(name, _)| !name.is_empty()))
            .ok_or_else(|| self.expected("a variable's name"))
    }

    fn inheritance(&self) -> Result<Inheritance> {
        let names = |list: &str| list.split(',').map(|name| name.trim().into()).collect();
        Ok(
            match self.text.split_once(':').unwrap_or((&self.text, "")) {
                ("all", "") => Inheritance::default(),
                ("none", "") => Inheritance::Only(Vec::new()),
                ("only", list) => Inheritance::Only(names(list)),
                ("except", list) => Inheritance::AllBut(names(list)),
                _ => return Err(self.expected("all or none")),
            },
        )
    }

    fn readers(&self) -> Result<Stdin> {
        Ok(match &*self.text {
            "none" => Stdin::None,
            "all" => Stdin::All,
            list => {
                let ranges =
                    values::ranges(list).ok_or_else(|| self.expected("ranks, all or none"))?;
                let ranks = ranges.into_iter().flat_map(|(first, last)| first..=last);
                let ranks: std::collections::BTreeSet<_> = ranks.take(hosts::MAX_RANKS).collect();
                Stdin::Ranks(ranks.into_iter().collect())
            }
        })
    }

    fn ports(&self) -> Result<String> {
        let (first, last) = (self.text.split_once(['-', ':'])).unwrap_or((&self.text, &self.text));
        match (first.parse::<u16>(), last.parse::<u16>()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(format!("{first}-{last}")),
            // To Hydra this is any port, and to shimpi so is no range.
            (Ok(0), Ok(0)) => Ok(String::new()),
            _ => Err(self.expected("a range such as 50000-50100")),
        }
    }
}
