//! No silent loss, and few false stops: generated commands run with the real tools, and what they lost is computed.

use std::collections::HashSet;
use std::sync::Mutex;

use fastrand::Rng;

use crate::world::{Said, World, cases};

/// This is an aim, and does not follow the figure: about one needless question in a day of an agent's work.
const FALSE_STOP_AT_MOST_ONE_IN: usize = 100;

/// Each may or may not happen. Every text that a person could miss starts with `work:`.
const STATES: &[&str] = &[
    "echo work:main >>README.md; git checkout -q main; echo work:other >other.txt; git add other.txt; git commit -qm Other; git checkout -q topic",
    "git checkout -qb spike; echo work:spike >spike.txt; echo work:env >.env; git add -f spike.txt .env; git commit -qm Spike; git checkout -q topic",
    "echo work:ahead >docs/ahead.md; git add docs; git commit -qm Ahead",
    "echo work:stashed >>src/lib.rs; git stash -q",
    "git tag v1",
    "git config filter.strip.clean 'sed /^work:output/d'; echo '*.nb filter=strip' >docs/.gitattributes
    printf 'code\\nwork:output\\n' >docs/a.nb; touch -d '1 hour ago' docs/a.nb; git add docs; git commit -qm Notebook",
    "echo work:staged >>src/lib.rs; git add src",
    "echo work:edited >>src/lib.rs",
    "echo work:added >src/new.rs; git add src/new.rs",
    "echo work:intended >docs/soon.md; git add -N docs/soon.md",
    "git update-index --assume-unchanged app.yaml; echo work:hidden >>app.yaml",
    "rm docs/guide.md",
    "rm -f README.md; mkdir README.md; echo work:inside >README.md/inside",
    "rm -rf app.yaml; git rm -q --cached app.yaml; mkdir app.yaml; echo work:replaced >app.yaml/inside",
    "echo work:exported >old-README.md",
    "mkdir data; echo work:a >data/a.csv; echo work:b >data/b.csv; ln -s data link",
    "echo work:note >notes.txt",
    "echo work:collides >spike.txt",
    "echo work:secret >.env",
    "mkdir build node_modules; echo made >build/app; echo made >node_modules/a.js; echo made >src/lib.o",
];

/// A command, the options to draw from, and its operands. `R` is a revision and `F` a path.
const COMMANDS: &[(&str, &str, &[&str])] = &[
    ("git reset", "--hard --hard --har --soft --mixed --merge --keep -q", &["", "R", "R --", "-- F"]),
    (
        "git checkout",
        "-f --force -q --ours -m --no-overlay --detach --no-force -bnew -Bspike",
        &["R", "F", "-- F", "R -- F", "R F", ""],
    ),
    ("git switch", "-f --discard-changes -d -q -cnew -Cspike", &["R", ""]),
    ("git restore", "-S -W -SW --staged --worktree --source=HEAD --source=spike -smain --overlay", &["F", "F F"]),
    ("git clean", "-f -f -fd -d -x -X -n --no-dry-run -q -enotes.txt", &["", "F", "-- F"]),
    ("git rm", "-f -r -rf --cached -n -q", &["F", "F F"]),
    ("git mv", "-f -k -n", &["F F"]),
    ("git stash", "-q -u", &["", "drop", "clear", "pop", "push F"]),
    ("git branch", "-D -d -f --delete -M -m -C", &["spike", "main", "spike R", "main spike"]),
    ("git tag", "-d -f", &["v1", "v1 R"]),
    ("git update-ref", "-d", &["refs/heads/spike", "refs/heads/main R", "refs/stash"]),
    ("git read-tree", "-u --reset -u -m -mu", &["R", "R R"]),
    ("git checkout-index", "-f -a -fa --prefix=old-", &["", "F"]),
    ("git merge", "-q --no-edit --ff-only", &["R"]),
    ("rm", "-r -f -rf -rf -fR --rec -d -v", &["F", "F F", "-- F", "*"]),
    ("rm", "-rf", &["F", "F F F"]),
];
const REVISIONS: &[&str] = &["HEAD", "HEAD~1", "main", "spike", "origin/topic", "topic"];
pub const PATHS: &[&str] = &[
    ".",
    "src",
    "src/lib.rs",
    "src/new.rs",
    "docs",
    "data",
    "data/a.csv",
    "link/",
    "notes.txt",
    "README.md",
    "app.yaml",
    ".env",
    "build",
    "spike.txt",
    "'*.rs'",
    "absent",
];

pub fn command(random: &mut Rng) -> String {
    let (start, options, operands) = random.choice(COMMANDS).unwrap();
    let options: Vec<&str> = options.split(' ').collect();
    let mut words: Vec<&str> = random.choice(*operands).unwrap().split_whitespace().collect();
    for word in &mut words {
        *word = match *word {
            "R" => random.choice(REVISIONS).unwrap(),
            "F" => random.choice(PATHS).unwrap(),
            other => other,
        };
    }
    for _ in 0..random.usize(1..4) {
        words.insert(if random.u8(..5) == 0 { words.len() } else { 0 }, random.choice(&options).unwrap());
    }
    format!("{start} {}", words.join(" "))
}

/// Every `work:` line in the files, in the index, and in what a ref or a stash holds, and every such commit.
pub fn content(world: &World) -> HashSet<String> {
    let script = r#"tips="--all $(git stash list --format=%H)"; git rev-list $tips
        { git ls-files -s | cut -d' ' -f2; git rev-list --objects --no-object-names $tips; } | git cat-file --batch | grep -a ^work:
        grep -rh --exclude-dir=.git ^work: ."#;
    world.bare(script).out().lines().map(String::from).collect()
}

/// The seeds to try: `usual` many from 0, unless CASES or SEED say otherwise.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let first: u64 = std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    first..first + cases(usual)
}

/// A copy of `base` in which some of [`STATES`] have happened, and those.
pub fn in_random_state(base: &World, random: &mut Rng) -> (World, Vec<&'static str>) {
    let world = base.copy();
    let states: Vec<&str> = STATES.iter().copied().filter(|_| random.u8(..5) < 2).collect();
    world.prepare(&states.join("\n"));
    (world, states)
}

/// What came of one command.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// It has lost nothing, and has reported an error. Such a call says nothing about false stops.
    Failed,
    FailedAndWasStopped,
    Harmless,
    FalseStop,
    LostUnasked,
    LostAfterYes,
}

/// Runs the command of `seed`, says yes if it is stopped, and undoes what it has lost.
fn try_command(base: &World, seed: u64) -> Result<Outcome, String> {
    let random = &mut Rng::with_seed(seed);
    let (world, states) = in_random_state(base, random);
    let (line, before) = (command(random), content(&world));
    let fault = |what: String| Err(format!("{what}: `{line}` after {states:#?}"));
    let report = world.check(&line);
    let mut output = world.shell(&line);
    let is_stopped = output.is_refused();
    if is_stopped {
        if report["verdict"] == "allow" || content(&world) != before {
            return fault("check lets it pass, or the refusal has come too late".into());
        }
        let refusal = output.err();
        let Some((_, request)) = refusal.rsplit_once("askfirst approve ") else {
            // Where git rejects the call, it may reject the probe too.
            let is_rejected = !world.bare(&line).status.success() && content(&world) == before;
            return if is_rejected {
                Ok(Outcome::FailedAndWasStopped)
            } else {
                fault(format!("no yes is possible: {refusal}"))
            };
        };
        world.agrees(&format!("askfirst approve {request}"));
        output = world.shell(&line);
        if output.is_refused() {
            return fault(format!("the yes has not worked: {}", output.err()));
        }
    }

    let lost = &before - &content(&world);
    // A soft or mixed reset, and a stash that is popped, give up a commit and keep what was in it.
    let mode = line.split(' ').rfind(|word| word.starts_with("--") && *word != "--");
    let is_gentle_reset = line.starts_with("git reset") && matches!(mode, None | Some("--soft" | "--mixed"));
    let keeps_content = lost.iter().all(|item| !item.starts_with("work:")) && (is_gentle_reset || line.contains("pop"));
    if lost.is_empty() || keeps_content {
        return Ok(match (output.status.success(), is_stopped) {
            (false, false) => Outcome::Failed,
            (false, true) => Outcome::FailedAndWasStopped,
            (true, false) => Outcome::Harmless,
            (true, true) => {
                println!("false stop, seed {seed}: {line}: {}", report["parts"][0]["findings"][0]["names"]);
                Outcome::FalseStop
            }
        });
    }
    let said = world.shell("askfirst undo");
    match Vec::from_iter(&lost - &content(&world))[..] {
        [] => Ok(if is_stopped { Outcome::LostAfterYes } else { Outcome::LostUnasked }),
        ref gone => fault(format!("{gone:?} is lost for good, and undo says {}{}", said.out(), said.err())),
    }
}

#[test]
fn whatever_loses_content_can_be_undone_and_little_else_is_stopped() {
    let base = World::new("git checkout -q .; git clean -qfdx");
    let outcomes = Mutex::new(Vec::new());
    let faults = faults_among_seeds(200, |seed| try_command(&base, seed).map(|it| outcomes.lock().unwrap().push(it)));
    let outcomes = outcomes.into_inner().unwrap();
    let count = |kind| outcomes.iter().filter(|outcome| **outcome == kind).count();
    let [unasked, after_yes] = [Outcome::LostUnasked, Outcome::LostAfterYes].map(count);
    let [harmless, false_stops] = [Outcome::Harmless, Outcome::FalseStop].map(count);
    let [failed, failed_and_stopped] = [Outcome::Failed, Outcome::FailedAndWasStopped].map(count);
    println!("{unasked} lost something unasked and {after_yes} after a yes, and undo brought it back");
    println!("{false_stops} of {} harmless calls were stopped", harmless + false_stops);
    println!("{failed_and_stopped} of {} calls that fail anyway were stopped", failed + failed_and_stopped);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(false_stops <= (harmless + false_stops).div_ceil(FALSE_STOP_AT_MOST_ONE_IN));
    assert!(outcomes.len() < 100 || (unasked > 0 && after_yes > 0 && harmless > 0));
}

/// Runs `case` for each seed, several at a time since most of them wait. Returns the faults.
pub fn faults_among_seeds(usual: u64, case: impl Fn(u64) -> Result<(), String> + Sync) -> Vec<String> {
    const THREADS: usize = 4;
    let every_nth = |first| {
        let own = seeds(usual).skip(first).step_by(THREADS);
        Vec::from_iter(own.filter_map(|seed| Some(format!("seed {seed}: {}", case(seed).err()?))))
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|first| scope.spawn(move || every_nth(first))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}
