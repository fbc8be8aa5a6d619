//! The line format of PMI-1, which ranks speak to our agent, to Hydra and to `srun --mpi=pmi2`.
//!
//! A line is `cmd=NAME key=value ...` and a newline. Fields come in any order, and neither keys
//! nor values hold spaces.

use std::fmt;

/// The limits that our agent announces. Hydra's and Slurm's are the same.
pub const MAX_NAME: usize = 256;
pub const MAX_KEY: usize = 64;
pub const MAX_VALUE: usize = 1024;

/// The first digits of the name of any job that runs in one world of our `mpirun`. By them it knows
/// its own jobs before it has heard from them. They reach the ranks in the name of their store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorldTag(pub u32);

impl WorldTag {
    const STORE_PREFIX: &str = "shimpi-";

    pub fn store_name(self) -> String {
        format!("{}{:08x}", Self::STORE_PREFIX, self.0)
    }

    /// `None` for another launcher's store.
    pub fn of_store(name: &str) -> Option<Self> {
        Self::of_job(name.strip_prefix(Self::STORE_PREFIX)?)
    }

    /// A job's name is hexadecimal.
    pub fn of_job(name: &str) -> Option<Self> {
        u32::from_str_radix(name.get(..8)?, 16).ok().map(Self)
    }
}

/// The key under which a launcher says which ranks share a host.
pub const MAPPING_KEY: &str = "PMI_process_mapping";

/// The node of each of `size` ranks, from a mapping such as `(vector,(0,2,4),(2,1,3))`. That has
/// blocks of a first node, a number of nodes and the ranks on each, which repeat.
pub fn nodes_of_mapping(mapping: &str, size: usize) -> Option<Vec<u32>> {
    let blocks = mapping.strip_prefix("(vector,(")?.strip_suffix("))")?;
    let mut nodes = Vec::new();
    for block in blocks.split("),(") {
        let numbers: Result<Vec<u32>, _> = block.split(',').map(str::parse).collect();
        let [first, count, ranks @ 1..=u32::MAX] = numbers.ok()?[..] else {
            return None;
        };
        let block = (first..first.checked_add(count)?)
            .flat_map(|it| std::iter::repeat_n(it, ranks as usize));
        nodes.extend(block.take(size - nodes.len()));
    }
    (!nodes.is_empty()).then(|| nodes.into_iter().cycle().take(size).collect())
}

/// A request or a reply. `to_string` gives the line, with its newline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    command: String,
    fields: Vec<(String, String)>,
}

impl Line {
    pub fn new(command: &str) -> Self {
        Self {
            command: command.into(),
            fields: Vec::new(),
        }
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.fields.push((key.into(), value.to_string()));
        self
    }

    /// Gives `None` if the line names no command. Words without `=` are skipped, since some
    /// launchers put spaces in their `msg`.
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields: Vec<_> = line
            .split_ascii_whitespace()
            .filter_map(|word| word.split_once('='))
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let at = fields.iter().position(|(key, _)| key == "cmd")?;
        let (_, command) = fields.remove(at);
        Some(Self { command, fields })
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let (_, value) = self.fields.iter().find(|(name, _)| name == key)?;
        Some(value)
    }

    /// Whether a reply reports success. Some carry no `rc`.
    pub fn succeeded(&self) -> bool {
        self.get("rc").is_none_or(|code| code == "0")
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cmd={}", self.command)?;
        for (key, value) in &self.fields {
            write!(f, " {key}={value}")?;
        }
        writeln!(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_repeats_and_is_cut_to_the_job() {
        let nodes = |text, size| nodes_of_mapping(text, size);
        assert_eq!(
            nodes("(vector,(0,2,2),(5,1,1))", 7).unwrap(),
            [0, 0, 1, 1, 5, 0, 0]
        );
        assert_eq!(
            nodes("(vector,(0,4000000000,4000000000))", 2).unwrap(),
            [0, 0]
        );
        for text in ["", "(vector,(0,0,1))", "(vector,(0,1,0))", "(vector,(0,1))"] {
            assert_eq!(nodes(text, 3), None, "{text}");
        }
    }

    #[test]
    fn fields_survive_any_order_and_spacing() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut line = Line::new("get_result");
            for key in 0..rng.usize(..5) {
                let value: String = (0..rng.usize(..20)).map(|_| rng.char('!'..='~')).collect();
                line = line.with(&format!("k{key}"), value);
            }
            let text = line.to_string();
            assert_eq!(Line::parse(&text).as_ref(), Some(&line));

            let mut words: Vec<_> = text.split_whitespace().collect();
            rng.shuffle(&mut words);
            let shuffled = Line::parse(&words.join("  ")).unwrap();
            assert_eq!(shuffled.command(), "get_result");
            for (key, value) in &line.fields {
                assert_eq!(shuffled.get(key), Some(value.as_str()));
            }
        }
    }

    #[test]
    fn noise_parses_only_if_it_names_a_command() {
        let mut rng = fastrand::Rng::with_seed(2);
        let pieces = ["cmd", "=", " ", "\n", "rc", "é", "\0", "0"];
        for _ in 0..5000 {
            let text: String = (0..8).map(|_| rng.choice(pieces).unwrap()).collect();
            let named = text.split([' ', '\n']).any(|word| word.starts_with("cmd="));
            assert_eq!(Line::parse(&text).is_some(), named, "{text:?}");
        }
    }

    #[test]
    fn fuzz_lines() {
        let samples = [
            "cmd=put kvsname=job key=k value=a=b\n",
            "rc=-1 cmd=get_result msg=no such key\n",
        ];
        crate::fuzz::text(&samples, |text| {
            if let Some(line) = Line::parse(text) {
                let written = line.to_string();
                assert_eq!(written.find('\n'), Some(written.len() - 1));
                assert_eq!(Line::parse(&written), Some(line));
            }
        });
    }

    #[test]
    fn a_reply_fails_by_its_code() {
        let succeeded = |text| Line::parse(text).unwrap().succeeded();
        assert!(succeeded("cmd=barrier_out"));
        assert!(!succeeded("cmd=get_result rc=-1 msg=no such key"));
    }
}
