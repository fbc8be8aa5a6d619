//! Jobs on `tests/mock_verbs`, in namespaces whose `/sys/class/infiniband` lists its devices.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, process};

use crate::support::{Missing, Run, Scratch, files_in, mpirun, namespaces, repository};

/// What the mock's devices have carried, in the order of its `enum counter`.
#[derive(Clone, Copy, Debug)]
pub struct Counters {
    pub sends: u64,
    pub inline_sends: u64,
    pub sent_bytes: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    pub atomics: u64,
    pub rnr_naks: u64,
    pub sends_of_mock1: u64,
    pub read_by_mock1: u64,
}

pub struct Fabric {
    provider: &'static str,
    directory: Scratch,
}

impl Fabric {
    /// `tests/mock_verbs/providers.c` lists the providers.
    pub fn of(provider: &'static str) -> Result<Self, Missing> {
        namespaces()?;
        super::super::verbs_header()?;
        let directory = Scratch::create();
        directory.write("counters", [0; size_of::<Counters>()]);
        let fabric = Self {
            provider,
            directory,
        };
        Ok(fabric.with_device("mock0"))
    }

    /// The mock also has `mock1`.
    pub fn with_device(self, device: &str) -> Self {
        let (link_layer, gid, gid_type) = match self.provider {
            "rxe" => ("Ethernet", "::ffff:10.0.0.1", "RoCE v2"),
            _ => ("InfiniBand", "fe80::1", "IB/RoCE v1"),
        };
        for (name, text) in [
            ("state", "4: ACTIVE"),
            ("rate", "100 Gb/sec (4X EDR)"),
            ("link_layer", link_layer),
            ("lid", "0x5"),
            ("gids/0", gid),
            ("gid_attrs/types/0", gid_type),
        ] {
            self.describe(&format!("infiniband/{device}/ports/1/{name}"), text);
        }
        self
    }

    /// A job that fails unless every pair of its ranks that talks does so by RDMA.
    pub fn mpirun(&self, ranks: usize) -> Run {
        let directory = self.directory.path();
        let mount = "mount --bind class /sys/class && exec \"$@\"";
        mpirun(ranks)
            .under(["sh", "-c", mount, "sh"])
            .isolated()
            .dir(directory)
            .env("LD_LIBRARY_PATH", library_directory())
            .env("MOCK_VERBS_PROVIDER", self.provider)
            .env("MOCK_VERBS_DIR", directory)
            .env("SHIMPI_TRANSPORTS", "rdma")
    }

    pub fn mpirun_with_fallback(&self, ranks: usize) -> Run {
        self.mpirun(ranks).env("SHIMPI_TRANSPORTS", "rdma,tcp")
    }

    /// `tests/mock_verbs/mock.h` lists the faults. A job can start one by creating its file.
    pub fn inject(&self, fault: &str) {
        self.directory.write(fault, "");
    }

    /// Reads a file that a job has left in its directory.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.directory.path().join(name)).unwrap()
    }

    /// Sets a file of sysfs, by its path below `/sys/class`.
    pub fn describe(&self, path: &str, text: &str) {
        let path = self.directory.path().join("class").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    /// Gives what was carried since the last call.
    pub fn take_counters(&self) -> Counters {
        let bytes = fs::read(self.directory.path().join("counters")).unwrap();
        self.directory.write("counters", [0; size_of::<Counters>()]);
        let word = |index: usize| u64::from_ne_bytes(bytes.as_chunks().0[index]);
        Counters {
            sends: word(0),
            inline_sends: word(1),
            sent_bytes: word(2),
            read_bytes: word(3),
            written_bytes: word(4),
            atomics: word(5),
            rnr_naks: word(6),
            sends_of_mock1: word(7),
            read_by_mock1: word(8),
        }
    }
}

/// Compiles the mock, once for each run of the tests.
fn library_directory() -> &'static Path {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    DIRECTORY.get_or_init(|| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-verbs");
        fs::create_dir_all(&directory).unwrap();
        // Renamed when whole, since another run may be using the library.
        let partial = directory.join(process::id().to_string());
        Run::new("cc")
            .args(["-shared", "-fPIC", "-O1", "-g", "-pthread"])
            .args(["-Wall", "-Wextra", "-Werror", "-o"])
            .arg(&partial)
            .args(files_in(&repository("tests/mock_verbs"), "c"))
            .arg("-lrt")
            .run()
            .assert_success();
        fs::rename(partial, directory.join("libibverbs.so.1")).unwrap();
        directory
    })
}
