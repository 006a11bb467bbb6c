//! What askfirst costs, as ratios from interleaved runs: `TEST_BINARY=INSTALLED cargo run --example bench -- [WORD…]`.
//!
//! A word picks the rows whose name has it. With LIBFFI set to libffi's source, its build is timed too.
#![allow(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "a benchmark starts processes, and fails by panicking"
)]

mod builds;
mod databases;
mod history;

#[allow(dead_code, unused, reason = "the tests use the rest")]
#[path = "../suite"]
mod suite {
    pub mod database_server;
    pub mod servers;
    pub mod stand_in;
    pub mod terminal;
    pub mod world;
}

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use suite::{database_server, servers, stand_in, terminal, world};
use world::{World, real};

struct Bench {
    world: World,
    binary: PathBuf,
    words: Vec<String>,
}

type Run<'a> = &'a dyn Fn() -> Command;

fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The median seconds of each of `runs`, taken in turn.
fn medians<const N: usize>(rounds: usize, runs: [Run; N]) -> [f64; N] {
    // Some rows time a refusal.
    timings(rounds, runs, &[0, 2, 126]).map(median)
}

/// The seconds that each of `runs` takes in each round. It must end with one of `statuses`.
fn timings<const N: usize>(rounds: usize, runs: [Run; N], statuses: &[i32]) -> [Vec<f64>; N] {
    let mut times = [const { Vec::new() }; N];
    let mut order = Vec::from_iter(0..N);
    for _ in 0..rounds {
        // What has run just before makes a difference.
        fastrand::shuffle(&mut order);
        for &index in &order {
            let mut command = runs[index]();
            let start = Instant::now();
            let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
            times[index].push(start.elapsed().as_secs_f64());
            assert!(status.code().is_some_and(|code| statuses.contains(&code)), "{command:?}: {status}");
        }
    }
    times
}

impl Bench {
    fn wants(&self, name: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| name.contains(word))
    }

    /// Prints one row. `measure` gives our time and the time that it is compared with.
    fn row(&self, name: &str, limit: f64, measure: impl FnOnce() -> [f64; 2]) {
        if self.wants(name) {
            let [ours, base] = measure();
            let mark = if ours / base > limit { "  OVER" } else { "" };
            println!("{name:58} {:9.2} ms {:5.2} (limit {limit:.2}){mark}", ours * 1e3, ours / base);
        }
    }

    fn call(&self, dir: &str, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = self.world.command(self.world.root.join(dir).join(words.next().unwrap()), dir != "bin");
        command.args(words).stdin(Stdio::null());
        command
    }

    /// Against a static program that only calls exec.
    fn against_floor(&self, line: &str) -> [f64; 2] {
        let fresh = |dir| {
            line.rsplit(' ')
                .next()
                .filter(|name| name.ends_with(".c") || name.ends_with(".txt"))
                .inspect(|name| self.world.write(name, Vec::from_iter((0..2048).map(|_| fastrand::u8(..)))));
            self.call(dir, line)
        };
        medians(400, [&|| fresh("shims"), &|| fresh("floor")])
    }

    fn make_files(&self, dir: &str, count: usize) {
        (0..count)
            .for_each(|number| self.world.write(format!("{dir}/{}/{number}.js", number / 100), number.to_string()));
    }

    fn pass_through(&self) {
        for (line, limit) in [
            ("git --version", 1.25),
            ("git rev-parse HEAD", 1.25),
            ("rm -f absent.o", 1.25),
            ("rm -f conftest.c", 1.4),
            ("rm small.txt", 2.5),
        ] {
            self.row(&format!("{line} / floor"), limit, || self.against_floor(line));
        }
        self.row("git --version, 50 rules / floor", 1.4, || {
            let rule = |number| format!("[[rule]]\nid = 'r{number}'\ncommand = 'git verb{number}'\nflags = ['--x']\nreach = 'act'\nwhy = 'Because it is number {number}.'\n");
            self.world.policy(&(0..50).map(rule).collect::<String>());
            (self.against_floor("git --version"), self.world.policy("")).0
        });
        self.row("hook on a harmless line / true", 2.0, || {
            medians(400, [&|| self.hook(".", "ls -la && git status | head"), &|| self.call("bin", "/bin/true")])
        });
    }

    fn make_large_repository(&self) {
        if !self.world.has("../large") {
            self.make_files("../large", 20_000);
            self.world.prepare("cd ../large; git init -q; git add .; git commit -qm Large; sleep 1; git status");
        }
    }

    /// The hook's answer to `line`, which an agent is about to run in `dir`.
    fn hook(&self, dir: &str, line: &str) -> Command {
        let call =
            format!(r#"{{"session_id":"s","cwd":"{dir}","tool_name":"Bash","tool_input":{{"command":"{line}"}}}}"#);
        self.world.write("../call.json", call);
        let mut command = self.call("shims", "askfirst hook claude");
        command.stdin(File::open(self.world.root.join("home/call.json")).unwrap());
        command
    }

    /// A sealed run in `dir` that does nothing. It takes no checkpoint at its end, so its time is that of its start.
    fn run_in(&self, dir: &str) -> Command {
        let mut command = self.call("shims", "askfirst run --seal -- true");
        command.current_dir(self.world.project.join(dir));
        command
    }

    /// The same with an empty store, so that nothing is known from an earlier run.
    fn first_run(&self, dir: &str) -> Command {
        self.world.prepare("rm -rf $XDG_STATE_HOME");
        self.run_in(dir)
    }

    fn runs(&self) {
        let status = || self.call("bin", "git -C ../large status --ignored");
        let in_large = |ours: Run| {
            self.make_large_repository();
            self.make_files("../large/node_modules", 5000);
            self.make_files("../large/drafts", 50);
            self.world.prepare("cd ../large; echo node_modules >.gitignore; echo KEY=1 >.env; sleep 1");
            let times = medians(41, [ours, &status]);
            self.world.prepare("cd ../large; git clean -qfdx");
            times
        };
        self.row("start of a first run, 20,000 files / git status --ignored", 2.0, || {
            in_large(&|| self.first_run("../large"))
        });
        self.row("start of a later run, 20,000 files / git status --ignored", 2.0, || {
            in_large(&|| self.run_in("../large"))
        });
        self.row("checkpoint, nothing changed / git status --ignored", 2.0, || {
            in_large(&|| self.hook("../large", "make"))
        });
        self.row("start of a run beside 100 GB in 2,000 files / 2 s", 1.0, || {
            self.world.prepare("mkdir -p ../disk/data; cd ../disk/data; truncate -s 50M $(seq 2000)");
            [medians(3, [&|| self.first_run("../disk")])[0], 2.0]
        });
        self.row("start of a run in a home of 200,000 files / 2 s", 1.0, || {
            self.make_files("../Documents/many", 200_000);
            let time = medians(3, [&|| self.first_run("..")])[0];
            self.world.prepare("rm -r ../Documents/many");
            [time, 2.0]
        });
    }

    fn at_scale(&self) {
        let call = |dir, line| move || self.call(dir, line);
        self.row("git reset --hard, 20,000 files: extra / git status", 1.5, || {
            self.make_large_repository();
            let reset = "git -C ../large reset --hard";
            let [ours, bare, status] =
                medians(21, [&call("shims", reset), &call("bin", reset), &call("bin", "git -C ../large status")]);
            [ours - bare, status]
        });
        self.row("rm -rf node_modules, 50,000 files / bare", 1.15, || {
            let fresh = |dir| (self.make_files("node_modules", 50_000), self.call(dir, "rm -rf node_modules")).1;
            medians(5, [&|| fresh("shims"), &|| fresh("bin")])
        });
        self.row("refusing rm -rf of 100,000 files, in 64 MiB / du -s", 1.5, || {
            self.make_files("many", 100_000);
            self.world.policy("limits.refusals = 0");
            assert!(self.world.refuses("ulimit -d 65536; rm -rf many").contains("99980 more"));
            let times = medians(11, [&call("shims", "rm -rf many"), &call("bin", "/usr/bin/du -s many")]);
            self.world.prepare("rm -r many $XDG_STATE_HOME");
            times
        });
        for line in ["git --version", "rm small.txt", "git checkout ."] {
            self.row(&format!("{line}, full store / empty store"), 1.1, || self.against_empty_store(line));
        }
        for (name, piece) in [("list", "git status && "), ("pipeline", "cat | "), ("words", "\"$a\" ")] {
            self.row(&format!("check of a 1 MB {name} / one a tenth as long"), 12.0, || {
                let check = |bytes: usize| {
                    self.world.write("../line", piece.repeat(bytes / piece.len()) + "true");
                    let mut command = self.call("shims", "askfirst check -");
                    command.stdin(File::open(self.world.root.join("home/line")).unwrap());
                    command
                };
                medians(3, [&|| check(1_000_000), &|| check(100_000)])
            });
        }
    }

    /// With 100,000 journal records and 10,000 snapshots.
    fn against_empty_store(&self, line: &str) -> [f64; 2] {
        let [full, empty] = ["full", "empty"].map(|name| self.world.root.join(name));
        self.world.policy("limits = { refusals = 0, journal_size = '1GiB' }");
        if !full.exists() {
            self.world.runs(&format!(
                "export XDG_STATE_HOME={}; for n in $(seq 10000); do echo $n >f.txt; rm f.txt; done",
                full.display()
            ));
            let journal = full.join("askfirst/journal.jsonl");
            fs::write(&journal, fs::read(&journal).unwrap().repeat(10)).unwrap();
        }
        let with = |state: &Path| {
            self.world.write("small.txt", fastrand::u64(..).to_string());
            let mut command = self.call("shims", line);
            command.env("XDG_STATE_HOME", state);
            command
        };
        medians(200, [&|| with(&full), &|| with(&empty)])
    }
}

fn main() {
    let binary = std::env::var_os("TEST_BINARY").expect("set TEST_BINARY to the binary that install.sh installed");
    let bench = Bench { world: World::new(""), binary: binary.into(), words: std::env::args().skip(1).collect() };
    bench.world.use_real("rm", &real("rm"));
    for tool in ["git", "rm"] {
        let floor = format!(
            "#include <unistd.h>\nint main(int n, char **argv) {{ execv({:?}, argv); return 127; }}",
            real(tool)
        );
        bench
            .world
            .prepare(&format!("mkdir -p ~/../floor; cc -O2 -static -xc -o ~/../floor/{tool} - <<'END'\n{floor}\nEND"));
    }
    bench.pass_through();
    bench.runs();
    bench.history();
    bench.at_scale();
    bench.packages();
    bench.databases();
    std::env::var_os("LIBFFI").inspect(|source| bench.libffi(source.as_ref()));
}
