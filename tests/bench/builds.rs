//! What real installs and builds cost, most of them under a seal.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::world::Said;
use crate::{Bench, median, timings};

/// The variables by which the caller's npm and cargo are found.
fn toolchain() -> [(&'static str, OsString); 2] {
    let rustup = std::env::var_os("RUSTUP_HOME").unwrap_or(std::env::home_dir().unwrap().join(".rustup").into());
    [("PATH", std::env::var_os("PATH").unwrap()), ("RUSTUP_HOME", rustup)]
}

/// A sealed build may take this many times as long as a bare one.
const LIMIT: f64 = 1.1;

/// Returns the median of the rounds' ratios, between the two ends of its 95% confidence interval.
fn ratio_with_range(ours: &[f64], bare: &[f64]) -> [f64; 3] {
    let mut ratios = Vec::from_iter(ours.iter().zip(bare).map(|(ours, bare)| ours / bare));
    ratios.sort_by(f64::total_cmp);
    let middle = ratios.len() / 2;
    let reach = middle.min((0.98 * (ratios.len() as f64).sqrt()).ceil() as usize);
    [ratios[middle - reach], ratios[middle], ratios[middle + reach]]
}

impl Bench {
    pub fn libffi(&self, source: &Path) {
        let line = "cd libffi && ./configure --disable-docs && make && make distclean && [ ! -e *-linux-gnu ]";
        self.world.prepare(&format!("cp -a '{}' libffi; chmod +x libffi/configure", source.display()));
        self.row("libffi in a run: configure, make, distclean / bare", 1.05, || {
            let in_run = || self.build(".", &[self.binary.to_str().unwrap(), "run", "--"], line);
            timings(7, [&in_run, &|| self.build(".", &[], line)], &[0]).map(median)
        });
        if self.wants("sealed libffi") {
            self.sealed_against_bare("sealed libffi", ".", ":", line, 31);
        }
    }

    /// Prepares `line` to be run in `dir`, by the program that `words` start.
    fn build(&self, dir: &str, words: &[&str], line: &str) -> Command {
        let mut command = self.world.command("env", false);
        command.current_dir(self.world.project.join(dir)).envs(toolchain()).args(words).args(["sh", "-c", line]);
        command
    }

    /// Times `line` in `dir`, each time after `reset`. Sealed, it must leave the same names and print nothing of ours.
    fn sealed_against_bare(&self, name: &str, dir: &str, reset: &str, line: &str, rounds: usize) {
        let start = |words: &[&str]| {
            self.world.prepare(&format!("cd {dir}; {reset}; sync"));
            self.build(dir, words, line)
        };
        let sealed = || start(&[self.binary.to_str().unwrap(), "run", "--seal", "--"]);
        let outcome = |mut command: Command| {
            let output = command.output().unwrap();
            assert!(output.status.success() && !output.err().contains("askfirst:"), "{line}: {}", output.err());
            // Rust gives the files of an incremental build new names each time.
            self.world.prepare(&format!("cd {dir}; find . -name incremental -prune -o -print | sort"))
        };
        assert!(outcome(start(&[])) == outcome(sealed()), "{line} left other files");
        self.world.prepare(&format!(
            "cc -O2 -pthread -o ~/../seal_floor {}/tests/bench/seal_floor.c",
            env!("CARGO_MANIFEST_DIR")
        ));
        let floor = self.world.root.join("seal_floor");
        let [ours, floor, bare] =
            timings(rounds, [&sealed, &|| start(&[floor.to_str().unwrap()]), &|| start(&[])], &[0]);
        for (name, times) in [(format!("{name} / bare"), ours), (format!("{name}: the floor / bare"), floor)] {
            let [low, ratio, high] = ratio_with_range(&times, &bare);
            let mark = if ratio > LIMIT { "  OVER" } else { "" };
            let time = median(times) * 1e3;
            println!("{name:58} {time:9.2} ms {ratio:5.2} (limit {LIMIT:.2}), {low:.2} to {high:.2}{mark}");
        }
    }

    /// Each is installed or built from what an earlier download has left on the disk.
    pub fn packages(&self) {
        let download = |dir: &str, line: &str| {
            self.world.prepare(&format!("mkdir {dir}; cd {dir}; git init -q; echo target >.gitignore"));
            // Only this step has the caller's settings, which say where packages come from.
            let mut command = Command::new("sh");
            command.args(["-ec", line]).current_dir(self.world.project.join(dir)).stdout(Stdio::null());
            assert!(command.env("npm_config_cache", self.world.root.join("home/.npm")).status().unwrap().success());
        };
        if self.wants("sealed npm ci") {
            download(
                "../web",
                "npm init -y; npm install --omit-lockfile-registry-resolved=false eslint@9 typescript@5 express@4 lodash@4",
            );
            self.sealed_against_bare("sealed npm ci", "../web", ":", "npm ci --offline --no-audit", 31);
        }
        if self.wants("sealed pip install") {
            download("../py", "python3 -m pip download -q -d wheels 'django<6' requests rich");
            self.sealed_against_bare(
                "sealed pip install",
                "../py",
                "[ -e ../venv ] || { python3 -m venv .venv; mv .venv ../venv; }; rm -rf .venv; cp -a ../venv .venv",
                ".venv/bin/pip install --no-index wheels/*",
                61,
            );
        }
        if self.wants("sealed cargo build") {
            let vendor = "cargo vendor -q; mkdir .cargo; echo 'source = { crates-io.replace-with = \"here\", here.directory = \"vendor\" }' >.cargo/config.toml";
            download("../tool", &format!("cargo init -q; cargo add -q regex serde_json; {vendor}"));
            self.sealed_against_bare("sealed cargo build", "../tool", "rm -rf target", "cargo build --offline", 31);
        }
    }
}
