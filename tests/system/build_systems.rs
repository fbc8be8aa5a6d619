//! Build systems and other tools find shimpi as they find any MPI: through `mpicc` on PATH.

use std::env;

use crate::support::{Level, Mpi, Run, Scratch, mpirun, repository, staged, tool};

/// Runs a script in an empty directory, with `$SOURCE` naming a C program.
fn shell(scratch: &Scratch, script: &str) -> Run {
    let path = format!("{}:{}", staged("bin").display(), env::var("PATH").unwrap());
    Run::new("sh")
        .args(["-ec", script])
        .env("PATH", path)
        .env("SOURCE", repository("tests/programs/which_mpi.c"))
        .env("PROJECT", repository("tests/projects"))
        .dir(scratch.path())
}

/// The programs that `script` builds run on shimpi by themselves, with no library path.
fn builds(needs: &[&str], script: &str, programs: &[&str]) {
    require!(Level::Ci.reached());
    for name in needs {
        require!(tool(name));
    }
    let scratch = Scratch::create();
    shell(&scratch, script).run().assert_success();
    for program in programs {
        let alone = Run::new(scratch.path().join(program)).run();
        alone.assert_success().assert_says("1 ranks on shimpi");
    }
}

#[test]
fn cmake() {
    builds(
        &["cmake", "c++"],
        r#"cmake "$PROJECT"; cmake --build ."#,
        &["in_c", "in_cpp"],
    );
}

#[test]
fn meson() {
    builds(
        &["meson", "ninja"],
        r#"meson setup . "$PROJECT"; ninja"#,
        &["in_c"],
    );
}

#[test]
fn pkg_config() {
    let script = r#"export PKG_CONFIG_PATH="$(mpicc --showme:libdirs)/pkgconfig"
        cc "$SOURCE" $(pkg-config --cflags --libs shimpi)"#;
    builds(&["pkg-config"], script, &["a.out"]);
}

#[test]
fn autoconf() {
    let script = r#"cp "$PROJECT/configure.ac" .; autoconf; CC=mpicc ./configure"#;
    builds(&["autoconf"], script, &[]);
}

#[test]
fn the_flags_that_mpicc_shows() {
    let script = r#"eval "$(mpicc -show "$SOURCE" -o shown)"
        cc $(mpicc -showme:compile) "$SOURCE" $(mpicc -showme:link) -o flagged"#;
    builds(&[], script, &["shown", "flagged"]);
}

#[test]
fn the_module_file_puts_us_on_path() {
    require!(Level::Ci.reached());
    let module = require!(tool("modulecmd"));
    let script = r#"eval "$("$0" sh load shimpi)"; mpirun --version"#;
    Run::new("sh")
        .args(["-ec", script])
        .arg(module)
        .env("MODULEPATH", staged("share/modulefiles"))
        .run()
        .assert_success()
        .assert_says("shimpi");
}

#[test]
fn man_finds_each_page() {
    require!(Level::Ci.reached());
    let man = require!(tool("man"));
    for (page, text) in [
        ("mpiexec", "--explain"),
        ("mpicxx", "SHIMPI_CXX"),
        ("shimpi", "check"),
    ] {
        let run = Run::new(&man).args(["--warnings", page]).env("LC_ALL", "C");
        let shown = run.env("MANPATH", staged("share/man")).run();
        shown.assert_success().assert_says(text);
        assert_eq!(shown.stderr, "");
    }
}

#[test]
fn valgrind_reports_nothing() {
    require!(Level::Ci.reached());
    let valgrind = require!(tool("valgrind"));
    mpirun(2)
        .arg(valgrind)
        .args(["--leak-check=full", "--error-exitcode=9"])
        .arg(Mpi::shimpi().compile("tests/programs/which_mpi.c"))
        .run()
        .assert_success()
        .assert_says("2 ranks on shimpi")
        .assert_says_times("ERROR SUMMARY: 0 errors", 2);
}

/// Valgrind gives a program other facts about its process than the kernel does.
#[test]
fn windows_and_files_work_under_valgrind() {
    require!(Level::Ci.reached());
    let valgrind = require!(tool("valgrind"));
    let scratch = Scratch::create();
    mpirun(2)
        .dir(scratch.path())
        .arg(valgrind)
        .arg("--error-exitcode=9")
        .arg(Mpi::shimpi().compile("c_tests/file_objects.c"))
        .run()
        .assert_success()
        .assert_says("passed on 2 ranks");
}

#[test]
fn ranks_run_under_gdb() {
    require!(Level::Ci.reached());
    let gdb = require!(tool("gdb"));
    mpirun(2)
        .arg(gdb)
        .args([
            "-nx",
            "-batch",
            "-ex",
            "tbreak MPI_Allreduce",
            "-ex",
            "run",
            "-ex",
            "backtrace",
        ])
        .args(["-ex", "continue"])
        .arg(Mpi::shimpi().compile("tests/programs/which_mpi.c"))
        .env("DEBUGINFOD_URLS", "")
        .run()
        .assert_success()
        .assert_says("2 ranks on shimpi")
        .assert_says_times("in main (", 2);
}
