//! What worked with release 83f0949 still does: `docs/upgrading.md` makes the promises.
//!
//! Its header and its programs come from git. `tests/released` holds what it wrote and printed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::support::{
    Lab, Level, Missing, Mpi, Run, Scratch, files_in, is_wanted, mpirun, repository, staged, tool,
};

const RELEASE: &str = "83f0949";

/// Below the full level, one C test in this many runs.
const STRIDE: usize = 6;

/// The release's `include`, `c_tests`, `examples` and `Makefile`.
fn sources() -> Result<Scratch, Missing> {
    Level::Ci.reached()?;
    let git = Run::new(tool("git")?).args(["archive", RELEASE]);
    let archive = git
        .args(["include", "c_tests", "examples", "Makefile"])
        .run();
    if !archive.succeeded() {
        return Err(Missing(format!("a clone with the commit {RELEASE}")));
    }
    let scratch = Scratch::create();
    let tar = Run::new("tar").arg("-x").dir(scratch.path());
    tar.stdin(archive.stdout_bytes).run().assert_success();
    Ok(scratch)
}

/// Compiles as the release's `mpicc` did, with its header.
fn compile(release: &Scratch, source: &Path) -> PathBuf {
    let program = release.path().join(source.file_stem().unwrap());
    let lib = staged("lib").display().to_string();
    let cc = Run::new("cc").args(["-Iinclude", "-pthread"]).arg(source);
    let cc = cc.args(["-L", &lib, "-Xlinker", "-rpath", "-Xlinker", &lib]);
    let cc = cc.args(["-lmpi_abi", "-lm", "-o"]).arg(&program);
    cc.dir(release.path()).run().assert_success();
    program
}

#[test]
fn its_c_tests_pass_with_its_header() {
    let release = require!(sources());
    let is_whole = Level::current() == Level::Full;
    let tests = files_in(&release.path().join("c_tests"), "c");
    for source in tests.iter().step_by(if is_whole { 1 } else { STRIDE }) {
        let text = fs::read_to_string(source).unwrap();
        // What the release refused as unsupported works now.
        fs::write(source, text.replace("unsupported_functions();", ";")).unwrap();
        if !text.contains("Suite: heavy") && is_wanted("C_TESTS", &source.to_string_lossy()) {
            let scratch = Scratch::create();
            let job = mpirun(3).arg(compile(&release, source)).dir(scratch.path());
            job.run().assert_success().assert_says("passed on 3 ranks");
        }
    }
}

/// The compiler refuses a function or a type that is declared again in another way.
#[test]
fn its_functions_and_constants_are_unchanged() {
    let release = require!(sources());
    let old = release.path().join("include/mpi.h");
    let macros = |header: &Path| -> BTreeSet<String> {
        let cpp = Run::new("cc").args(["-E", "-dM"]).arg(header).run();
        let lines = cpp.assert_success().stdout.lines();
        let lines = lines.filter(|line| line.starts_with("#define MPI_"));
        // These were null pointers while there was no Fortran, and are variables now.
        let lines = lines.filter(|line| !line.ends_with("_IGNORE ((MPI_Fint *)0)"));
        lines.map(Into::into).collect()
    };
    let (before, now) = (macros(&old), macros(&staged("include/mpi.h")));
    let changed = Vec::from_iter(before.difference(&now));
    assert!(before.len() > 300 && changed.is_empty(), "{changed:#?}");

    let mut program = String::from("#include <mpi.h>\n");
    let mut addresses = Vec::new();
    for line in fs::read_to_string(old).unwrap().lines() {
        let head = line.split_once('(').and_then(|it| it.0.split_once(' '));
        if let Some((_, name)) = head.filter(|it| line.ends_with(");") && it.0 != "typedef") {
            program += &format!("{line}\n");
            addresses.push(format!("(void (*)(void)){name}"));
        }
    }
    assert!(addresses.len() > 1000);
    program += &format!("void (*all[])(void) = {{{}}};\n", addresses.join(",\n"));
    let source = release.write("all.c", program + "int main(void) {}\n");
    Mpi::shimpi().compile(source);
}

#[test]
fn its_installed_paths_and_make_targets_remain() {
    let release = require!(sources());
    let paths = fs::read_to_string(repository("tests/released/paths.txt")).unwrap();
    for path in paths.lines() {
        staged(path);
    }
    let targets = |makefile: PathBuf| -> BTreeSet<String> {
        let text = fs::read_to_string(makefile).unwrap();
        let lines = text.lines().filter_map(|it| it.strip_prefix(".PHONY: "));
        lines.flat_map(|it| it.split(' ')).map(Into::into).collect()
    };
    let before = targets(release.path().join("Makefile"));
    assert!(before.contains("install") && before.is_subset(&targets(repository("Makefile"))));
}

#[test]
fn its_command_lines_and_variables_do_what_they_did() {
    let release = require!(sources());
    let lab = require!(Lab::start("plain", 2));
    compile(&release, "examples/ring.c".as_ref());
    let copy = Run::new("cp").args(["-R", "tests/released/."]);
    copy.arg(release.path()).run().assert_success();

    let path = env::var("PATH").unwrap();
    let path = format!("/run/netlab/bin:{}:{path}", staged("bin").display());
    let transcript = fs::read_to_string(repository("tests/released/commands.txt")).unwrap();
    let is_text = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let lines = Vec::from_iter(transcript.lines().filter(is_text));
    let mut differences = String::new();
    for pair in lines.chunks(2) {
        let command = pair[0].strip_prefix("$ ").unwrap();
        let shell = Run::new("sh").args(["-c", command]).env("PATH", &path);
        let job = shell.dir(release.path()).on(&lab).run();
        let mut printed = Vec::from_iter(job.stdout.lines());
        printed.sort();
        if !job.succeeded() || printed.join(" | ") != pair[1] {
            differences += &format!("expected {}\n{job}\n\n", pair[1]);
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn its_files_read_the_same_and_are_written_the_same() {
    let (stored, scratch) = (repository("tests/released"), Scratch::create());
    let program = Mpi::shimpi().compile("tests/released/files.c");
    for (action, directory) in [("read", &*stored), ("write", scratch.path())] {
        let job = mpirun(3).arg(&program).arg(action).dir(directory).run();
        job.assert_success().assert_says("passed on 3 ranks");
    }
    let contents = |directory| {
        let files = files_in(directory, "dat").into_iter();
        Vec::from_iter(files.map(|file| fs::read(file).unwrap()))
    };
    assert_eq!(contents(scratch.path()), contents(&stored));
}
