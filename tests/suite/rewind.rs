//! `undo --run` puts a workspace back as it was, and can itself be undone.

use std::time::Duration;

use crate::stand_in::{Guarded, StandIn};
use crate::world::{Said, World, differing, lacks_seal};

const NESTED: &str = "git init -q inner; cd inner; echo a >a; git add a; git commit -qm A; git gc -q; echo b >b";

/// Runs `line` with no guard but the run's checkpoint, rewinds it, and takes the rewind back.
#[track_caller]
fn assert_rewinds(world: &World, line: &str) {
    let index = || world.bare("git ls-files --stage").out();
    let before = (world.files(), index());
    let output = world.run(&format!("set -e; PATH=${{PATH#*shims:}}; PATH=${{PATH#*shims:}}; {line}"));
    assert_eq!(output.code(), 0, "{line}: {}", output.err());
    let after = (world.files(), index());
    assert_ne!(after, before, "{line}");
    let shown = world.runs("askfirst undo --run");
    assert_eq!(differing(&world.files(), &before.0), "", "{line}\n{shown}");
    assert_eq!(index(), before.1, "{line}");
    assert!(world.runs("askfirst undo --run").contains("nothing to put back"), "{line}");
    world.runs("askfirst undo");
    assert_eq!(differing(&world.files(), &after.0), "", "undoing the rewind of {line}");
    assert_eq!(index(), after.1, "{line}");
}

#[test]
fn files_of_every_kind_go_back() {
    let base = World::new(
        r"mkdir -m 700 empty; ln -s notes.txt link; echo x >$'caf\xe9\n'; chmod 600 .env; rm docs/guide.md
        echo staged >>README.md; git add README.md; echo edited >>README.md; echo soon >soon.md; git add -N soon.md",
    );
    for line in [
        "rm -r data empty link .env caf* app.yaml",
        "rm notes.txt",
        "mkdir -p new/deep new/empty; echo x >new/deep/file; ln -s data new/link",
        "mv data moved; mv app.yaml moved; mv notes.txt src",
        "rm -r data; ln -s src data",
        "rm -r src; ln -s data src",
        "rm -r src; echo file >src; rm notes.txt; mkdir notes.txt; echo x >notes.txt/inside",
        "chmod 777 notes.txt .env; chmod +x app.yaml; ln -sf data link",
        "git checkout docs; git reset -q --hard; git clean -qfd; git gc -q --prune=now",
        "mkdir pkg; echo x >pkg/mod.py; git add -A; git commit -qm All",
        "git add src; git mv app.yaml other.yaml; git rm -q --cached .gitignore",
        "echo '*' >.gitignore; echo x >hidden",
        "rm .gitignore",
        "rm link; mkdir link; echo x >link/file",
        "chmod 700 src; chmod 600 app.yaml",
        "sed -i.bak s/absent/present/ app.yaml",
        "git rm -qrf src; mkdir -p src; echo x >src/new.rs",
        "mkdir -p tool/__pycache__; echo x | tee tool/a.py tool/a.o >tool/__pycache__/a.pyc",
        "git clone -q . vendor/copy",
    ] {
        assert_rewinds(&base.copy(), line);
    }
}

#[test]
fn unusual_workspaces_go_back() {
    for (setup, line) in [
        ("rm -rf .git", "rm -r src data; echo x >new"),
        ("rm -rf .git; git init -q; git add src", "git add -A; git commit -qm First; rm -r src docs"),
        ("git checkout -q --detach", "git checkout -qf main; rm README.md"),
        (NESTED, "rm inner/a inner/b; echo c >inner/c"),
        (
            "git -c protocol.file.allow=always submodule add -q ../remote.git sub; git commit -qm Sub",
            "echo x >sub/README.md; echo y >sub/new",
        ),
        (NESTED, "rm -r inner"),
        (NESTED, "mv inner moved; cd moved; echo c >>a; git commit -qam More"),
        ("git -c protocol.file.allow=always submodule add -q ../remote.git sub; git commit -qm Sub", "rm -r sub"),
        ("chmod 600 README.md; chmod 700 docs", "rm -r README.md docs app.yaml"),
        ("git update-index --assume-unchanged app.yaml; echo local >>app.yaml", "echo x >app.yaml"),
        ("git sparse-checkout set src", "echo x >README.md; echo y >src/new.rs"),
        (
            "git config filter.strip.clean 'sed /^out/d'; echo '*.nb filter=strip' >.gitattributes
            printf 'code\\nout\\n' >a.nb; touch -d '1 hour ago' a.nb; git add .gitattributes a.nb; git commit -qm Notebook",
            "rm a.nb",
        ),
        ("echo '*.bat eol=crlf' >.gitattributes; printf 'a\\r\\n' >a.bat; git add .gitattributes a.bat; git commit -qm Bat", "rm a.bat .gitattributes"),
        ("git commit -qam Ours; git checkout -q main; echo x >>src/lib.rs; git commit -qam Theirs; ! git merge topic", "git checkout --ours src; git add src"),
        ("mkdir dist out; echo x >dist/app.js", "echo y >dist/app.js; echo z >out/new"),
    ] {
        assert_rewinds(&World::new(setup), line);
    }
}

#[test]
fn hard_links_and_pipes_come_back() {
    let world = World::new("ln notes.txt twin; mkfifo data/pipe");
    world.run("/bin/rm notes.txt twin data/pipe");
    world.runs("askfirst undo --run");
    assert_eq!(world.prepare("stat -c '%F %h' twin data/pipe"), "regular file 2\nfifo 1\n");
}

#[test]
fn commits_stay_and_the_printed_commands_move_them_back() {
    let world = World::new("");
    let before = (world.git_state(), world.prepare("git status --short --branch"));
    world.run("git commit -qam One; git checkout -qb 'new;$x'; git branch -qD main; git tag v1");
    let after = world.prepare("git for-each-ref");
    let shown = world.runs("cd src; askfirst undo --run");
    assert_eq!(world.prepare("git for-each-ref"), after);
    world.prepare(&Vec::from_iter(shown.lines().filter(|line| line.starts_with("  git "))).join("\n"));
    world.prepare("git branch -q -u origin/main main");
    assert_eq!((world.git_state(), world.prepare("git status --short --branch")), before, "{shown}");
}

#[test]
fn a_rewind_removes_only_what_it_saw_to_be_absent() {
    let world = World::new("");
    world.run("echo x >node_modules/new.js; echo x >build/new; mv ~/Documents/essay.txt .; /bin/rm -r .git notes.txt");
    let shown = world.undoes_in_part("askfirst undo --run");
    assert!(shown.contains(".git is a repository that has gone"), "{shown}");
    for name in ["node_modules/new.js", "essay.txt", "README.md", "notes.txt"] {
        assert!(world.has(name), "{name}");
    }
}

#[test]
fn a_file_that_was_moved_in_from_outside_stays() {
    let world = World::new("");
    world.run("mv ~/Documents/essay.txt .");
    assert!(world.undoes_in_part("askfirst undo --run").contains("essay.txt was moved here") && world.has("essay.txt"));
}

#[test]
fn a_repository_that_was_moved_in_stays_whole() {
    let world = World::new(&format!("cd ..; {NESTED}"));
    world.run("mv ../inner .; cd inner; echo c >>a; git commit -qam More");
    assert!(world.undoes_in_part("askfirst undo --run").contains("inner was moved here"));
    assert_eq!(world.prepare("git -C inner log --format=%s; cat inner/a"), "More\nA\na\nc\n");
}

#[test]
fn a_file_that_cannot_be_read_goes_and_comes_back() {
    let world = World::new("");
    world.run("echo x >new; chmod 0 new");
    world.runs(&format!("{} askfirst undo --run", world.without_privilege()));
    assert!(!world.has("new"));
    world.runs(&format!("{} askfirst undo", world.without_privilege()));
    assert_eq!(world.prepare("stat -c %a new; chmod 600 new; cat new"), "0\nx\n");
}

#[test]
fn a_dry_run_changes_nothing_and_a_damaged_copy_spoils_no_other() {
    let world = World::new("");
    world.run("/bin/rm -r data README.md; echo x >new");
    let after = world.files();
    let shown = world.runs("askfirst undo --run --dry-run");
    assert!(shown.contains("  restore data/a.csv  (author unknown)\n") && shown.contains("  remove  new  "), "{shown}");
    assert_eq!(world.files(), after);
    world.prepare("echo damage >$(grep -rl 'row a' $XDG_STATE_HOME/askfirst/store)");
    assert!(
        world.undoes_in_part("askfirst undo --run").contains("data/a.csv has changed or gone, and its copy is damaged")
    );
    assert!(world.has("data/b.csv") && !world.has("data/a.csv"));
}

#[test]
fn a_rewind_that_is_killed_finishes_when_retried() {
    let base = World::new("mkdir many; for n in $(seq 300); do echo old$n >many/$n; done");
    for retry in ["askfirst undo --run", "askfirst undo"] {
        let world = base.copy();
        let before = world.files();
        world.run("for n in $(seq 300); do echo new$n >many/$n; echo $n >many/added$n; done");
        let after = world.files();
        let mut rewind = world
            .command(&*crate::world::BINARY, true)
            .args(["undo", "--run"])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        while world.has("many/added99") && rewind.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        rewind.kill().and_then(|()| rewind.wait()).unwrap();
        if !world.runs("askfirst undo --dry-run").contains("cut short") {
            eprintln!("not tried: the rewind ended before the kill");
            continue;
        }
        world.runs(retry);
        assert_eq!(world.files(), before, "{retry}");
        world.runs("askfirst undo");
        assert_eq!(world.files(), after, "{retry}");
    }
}

#[test]
fn a_folder_that_became_a_looping_link_comes_back() {
    let world = World::new("");
    let before = world.files();
    world.run("rm -r docs; ln -s docs docs");
    world.runs("askfirst undo --run");
    assert!(world.files() == before);
}

#[test]
fn a_change_of_mode_stays_in_the_history_when_it_is_taken_back() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        StandIn::start(&world, way).turn("Allow", &["chmod +x README.md"]);
        world.runs("askfirst undo --turn");
        let history = world.runs("askfirst history");
        assert!(history.contains("(taken back)") && history.contains("mode 644 to 755"), "{way:?}: {history}");
    }
}

#[test]
fn a_turn_that_has_removed_all_that_it_made_is_no_change() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let mut agent = StandIn::start(&world, way);
        agent.turn("Write", &["echo new >made"]);
        agent.turn("Try", &["git worktree add -q --detach ../tree && git worktree remove ../tree"]);
        assert!(!world.runs("askfirst history").contains("removed"), "{way:?}");
        world.runs("askfirst undo --turn");
        assert!(!world.has("made"), "{way:?}");
    }
}

#[test]
fn the_commands_after_an_undo_take_a_new_worktree_out_of_git() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    let add = "git worktree add -q -b trial '../new tree'";
    world.runs(&format!("askfirst run --seal -- {add}"));
    let said = world.runs("askfirst undo --run");
    world.prepare(said.split_once("To move them back too:").unwrap().1);
    world.prepare(add);
}

#[test]
fn the_commands_after_an_undo_name_the_repository_that_lists_a_new_worktree() {
    if lacks_seal() {
        return;
    }
    let world = World::new("git clone -q . inner; git clone -q --bare . bare.git");
    let add = "git -C inner worktree add -q --detach ../one && git -C bare.git worktree add -q --detach ../two";
    world.runs(&format!("askfirst run --seal -- sh -c '{add}'"));
    let said = world.runs("askfirst undo --run");
    world.prepare(said.split_once("To move them back too:").unwrap().1);
    world.prepare(add);
}
