//! Runs the tests as the built-in runner would, but counts one that was skipped as ignored.

use std::env;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

use crate::support::{Missing, take_skip};

pub struct Test {
    pub module: &'static str,
    pub name: &'static str,
    pub run: fn(),
}

inventory::collect!(Test);

impl Test {
    fn trial(&self) -> Trial {
        let (_crate, module) = self.module.split_once("::").expect("a test is in a module");
        let run = self.run;
        Trial::ignorable_test(format!("{module}::{}", self.name), move || {
            take_skip();
            run();
            Ok(take_skip().map_or(Completion::Completed, |Missing(what)| {
                Completion::ignored_with(format!("skipped: it needs {what}"))
            }))
        })
    }
}

pub fn main() -> ExitCode {
    // The crate takes one filter, so those that come before any option are applied here.
    let mut words: Vec<String> = env::args().collect();
    let count = words[1..]
        .iter()
        .take_while(|word| !word.starts_with('-'))
        .count();
    let filters: Vec<_> = words.drain(1..=count).collect();
    let is_wanted = |trial: &Trial| {
        filters.is_empty() || filters.iter().any(|word| trial.name().contains(word))
    };
    let trials = inventory::iter::<Test>().map(Test::trial).filter(is_wanted);
    let mut trials: Vec<_> = trials.collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_iter(words), trials).exit_code()
}
