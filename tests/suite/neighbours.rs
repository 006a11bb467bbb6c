//! Other programs that askfirst must know, started as they really are. `.ci/run` installs them.
//!
//! `NEIGHBOURS` is a PATH with a recent git, git-lfs, pre-commit, lint-staged, npm, pnpm, yarn, make and ninja.

use crate::world::{Said, World};

/// A project whose tools are the real programs called `names`.
pub fn world_with(names: &str) -> World {
    let world = World::new("");
    let search_path = std::env::var_os("NEIGHBOURS").expect("NEIGHBOURS names the directories of the programs");
    for name in names.split(' ') {
        let found = std::env::split_paths(&search_path).map(|dir| dir.join(name)).find(|path| path.is_file());
        world.use_real(name, &found.unwrap_or_else(|| panic!("NEIGHBOURS has no {name}")));
    }
    world
}

#[test]
#[ignore = "needs NEIGHBOURS"]
fn a_file_under_git_lfs_is_saved_while_its_object_is_stored() {
    let world = world_with("git-lfs");
    world.prepare(
        "git lfs install --local --skip-repo; git lfs track '*.bin'; mkdir assets; head -c 5000 /dev/urandom >assets/a.bin
        touch -d '1 hour ago' assets/a.bin; git add .gitattributes assets; git commit -qm Assets",
    );
    let verdict = || world.check("rm -rf assets")["verdict"].clone();
    assert_eq!(verdict(), "allow");
    world.prepare("touch assets/a.bin");
    assert_eq!(verdict(), "allow");
    world.prepare("touch -d '1 hour ago' assets/a.bin; git status; rm -r .git/lfs/objects");
    assert_eq!(verdict(), "ask");
}

#[test]
#[ignore = "needs NEIGHBOURS"]
fn what_a_recent_git_adds_is_judged() {
    let world = world_with("git");
    world.prepare(
        "git checkout -qb spike; git commit -qam Spike; git checkout -q topic
        git sparse-checkout set src; mkdir docs; echo mine >docs/draft.md; git config alias.tidy.command 'clean -f data'",
    );
    for (line, lost) in [
        ("git sparse-checkout clean -f", "docs/draft.md"),
        ("git refs delete refs/heads/spike", ".git/refs/heads/spike"),
        ("git tidy", "data/a.csv"),
    ] {
        world.refuses(line);
        world.agrees(line);
        assert!(!world.has(lost), "{line}");
        world.runs("askfirst undo");
        assert!(world.has(lost), "{line}");
    }
    assert_eq!(world.shell("git sparse-checkout clean").code(), 128);
    world.runs("git sparse-checkout clean --dry-run && git refs list");
}
