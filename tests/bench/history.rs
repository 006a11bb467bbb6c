//! What a step and a rewind cost among 20,000 files.

use crate::stand_in::{Guarded, StandIn};
use crate::world::World;
use crate::{Bench, median, seconds};

const FILES: usize = 20_000;
const ROUNDS: usize = 41;
const EDIT: &str = "date +%N >>notes.txt";
const COMMIT_TO_SHADOW: &str =
    "export GIT_DIR=~/shadow.git GIT_WORK_TREE=$PWD; git add --all; git -c gc.auto=0 commit --quiet --message Step";

/// A project with a folder `many` that git does not have yet.
fn large_project() -> World {
    let world = World::new("");
    for number in 0..FILES {
        world.write(format!("many/{}/{number}.js", number / 100), format!("let x = {number};\n").repeat(80));
    }
    world
}

/// The time that a step adds to its line, and that of a commit to a shadow repository.
fn step_against_shadow(way: Guarded) -> [f64; 2] {
    let world = large_project();
    world.prepare("git add .; git -c gc.auto=0 commit -qm Many; git init -q --bare ~/shadow.git; sleep 1; git status");
    world.prepare(COMMIT_TO_SHADOW);
    let mut agent = StandIn::start(&world, way);
    let (mut added, mut commits) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let bare = seconds(|| assert!(world.command("sh", false).args(["-c", EDIT]).status().unwrap().success()));
        added.push(seconds(|| assert!(agent.tries(EDIT))) - bare);
        commits.push(seconds(|| world.prepare(COMMIT_TO_SHADOW)) - seconds(|| world.prepare(":")));
    }
    assert_eq!(world.steps().iter().filter(|step| step["command"] == EDIT).count(), ROUNDS);
    [added, commits].map(median)
}

fn rewind_against_copy() -> [f64; 2] {
    let world = large_project();
    let (mut rewinds, mut copies) = (Vec::new(), Vec::new());
    for round in 0..5 {
        copies.push(seconds(|| world.prepare(&format!("cp -a many ~/copy{round}"))));
        world.runs("askfirst run --seal -- python3 -c 'import shutil; shutil.rmtree(\"many\")'");
        rewinds.push(seconds(|| world.runs("askfirst undo --run")));
        assert_eq!(world.prepare("find many -type f").lines().count(), FILES);
    }
    [rewinds, copies].map(median)
}

impl Bench {
    pub fn history(&self) {
        self.row("history: a step under a hook / shadow commit", 1.0, || step_against_shadow(Guarded::Hook));
        self.row("history: a step under a seal / shadow commit", 0.25, || step_against_shadow(Guarded::SealAndHook));
        self.row("history: a rewind of 20,000 deleted files / cp -a", 3.0, rewind_against_copy);
    }
}
