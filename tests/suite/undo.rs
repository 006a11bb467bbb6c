//! Snapshots, restoring them, and plans.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::terminal::{Terminal, eventually};
use crate::world::{Said, World, cases};

const NAMES: [&[u8]; 9] =
    [b"plain", b"a b", b"-rf", b"new\nline", b"caf\xe9", b"*", b"\"q\"\\", "übrig".as_bytes(), b":(top)"];

fn scatter(world: &World, random: &mut fastrand::Rng) {
    for _ in 0..random.usize(3..9) {
        let dir = world.project.join(random.choice(["data", "data/deep/er", "src"]).unwrap());
        let path = dir.join(OsStr::from_bytes(random.choice(NAMES).unwrap()));
        fs::create_dir_all(&dir).unwrap();
        let _ = fs::remove_file(&path);
        match random.u8(0..6) {
            0 => symlink("../no where", &path).unwrap(),
            1 => {}
            _ => {
                fs::write(
                    &path,
                    (0..random.choice([0, 1, 50, 70_000]).unwrap()).map(|_| random.u8(..)).collect::<Vec<_>>(),
                )
                .unwrap();
                fs::set_permissions(
                    &path,
                    fs::Permissions::from_mode(random.choice([0o600, 0o644, 0o755, 0o444]).unwrap()),
                )
                .unwrap();
            }
        }
    }
}

#[test]
fn undo_brings_back_every_byte_of_a_random_state() {
    let commands = [
        "rm -rf data",
        "rm -r src docs notes.txt",
        "git reset --hard",
        "git reset --hard HEAD~1",
        "git checkout -- .",
        "git restore -SW .",
        "git clean -fd",
        "git rm -rf src",
        "git checkout main -- .",
        "git stash clear",
        "git branch -D spike",
        "rm -rf ../project",
    ];
    let base = World::new(
        "rm -r build node_modules; git stash -q; git checkout -qb spike; git commit -q --allow-empty -m Spike; git checkout -q topic",
    );
    for seed in 0..cases(24) {
        let (world, random) = (base.copy(), &mut fastrand::Rng::with_seed(seed));
        for then in [
            "git add src; git commit -q --allow-empty -m More",
            "echo 1 >src/lib.rs; git add src data/a.csv",
            "echo 2 >src/lib.rs; mkdir -m 750 data/empty",
        ] {
            scatter(&world, random);
            world.prepare(then);
        }
        let (command, before) = (commands[seed as usize % commands.len()], (world.files(), world.git_state()));
        let mut terminal = Terminal::start(&world, command);
        if terminal.is_asked() {
            terminal.answer("y\n");
        }
        assert_eq!(terminal.finish(), 0, "{command}: {}", terminal.screen);
        fs::create_dir_all(&world.project).unwrap();
        assert!((world.files(), world.git_state()) != before, "seed {seed}: {command} changed nothing");
        // Only the snapshot can have the commits and staged versions now.
        world.bare("git stash list | grep -q . || git reflog expire --expire=now --all; git prune");
        world.runs("askfirst undo");
        assert_eq!(world.git_state(), before.1, "seed {seed}: {command}");
        assert!(world.files() == before.0, "seed {seed}: {command}");
    }
}

#[test]
fn times_come_back_and_the_repository_is_left_alone() {
    let world = World::new("touch -d 2001-02-03 notes.txt; git add src; echo later >src/lib.rs");
    let look = || world.prepare("stat -c %y notes.txt; find .git -type f | sort | xargs cksum");
    let before = look();
    world.program("git", &format!("[ \"$1\" = reset ] || exec {} \"$@\"", crate::world::real("git").display()));
    world.runs("git reset; rm notes.txt; askfirst undo");
    assert_eq!((look(), world.json_lines("snapshot list").len()), (before, 2));
    assert_eq!(world.prepare("stat -c %a $XDG_STATE_HOME/askfirst"), "700\n");
}

#[test]
fn an_undo_can_be_undone() {
    let world = World::new("");
    world.runs("rm notes.txt; echo newer >notes.txt");
    assert!(world.runs("askfirst undo").contains("restored notes.txt") && world.read("notes.txt") == "idea\n");
    world.runs("askfirst undo");
    assert_eq!(world.read("notes.txt"), "newer\n");
}

#[test]
fn since_restores_a_run_of_deletions_in_this_workspace_only() {
    let world = World::new("");
    let before = world.files();
    world.runs(
        "rm data/a.csv; echo 2 >data/a.csv; rm data/*; (cd ~/Documents; rm essay.txt); askfirst undo --since 10m",
    );
    assert!(world.files() == before && !world.has("../Documents/essay.txt"));
}

#[test]
fn verify_names_each_difference_and_restore_takes_paths() {
    let world = World::new("");
    let id = world.runs("askfirst snapshot take data").trim().to_owned();
    world.runs(&format!("askfirst snapshot verify {id}"));
    world.prepare("echo x >data/a.csv; rm data/b.csv; echo x >data/d.csv");
    let output = world.shell(&format!("askfirst snapshot verify {id}"));
    assert_eq!(
        (output.code(), &*output.out()),
        (2, "changed   data/a.csv\nvanished  data/b.csv\nappeared  data/d.csv\n")
    );
    world.runs(&format!("askfirst snapshot restore {id} data/b.csv"));
    assert_eq!([world.read("data/a.csv"), world.read("data/b.csv")], ["x\n", "row b\n"]);
}

#[test]
fn a_damaged_backup_or_a_new_link_stops_the_whole_restore() {
    for (harm, cause) in [
        ("echo x >$(grep -rlx 'row b' $XDG_STATE_HOME)", "damaged"),
        ("mv data elsewhere; ln -s elsewhere data", "symbolic link"),
    ] {
        let world = World::new("");
        world.runs("rm notes.txt data/b.csv");
        world.prepare(harm);
        let output = world.shell("askfirst undo");
        assert!(
            output.code() == 1 && output.err().contains(cause) && !world.has("notes.txt") && !world.has("data/b.csv"),
            "{}",
            output.err()
        );
    }
}

#[test]
fn no_way_back_means_a_question() {
    let world = World::new("head -c 2000 /dev/urandom >large");
    world.policy("limits.snapshot_size = '1KiB'");
    assert!(world.refuses("rm large").contains("There is no undo: 2.0 KiB is over"));
    assert_eq!(world.check("rm large")["verdict"], "ask");
    assert!(world.agrees("rm large").contains("There is no undo") && !world.has("large"));
}

#[test]
fn memory_does_not_grow_with_the_file() {
    let world = World::new("head -c 40M /dev/zero >large");
    // Far less heap than the file has bytes.
    world.runs("ulimit -d 16000; rm large && askfirst undo");
    assert_eq!(fs::metadata(world.project.join("large")).unwrap().len(), 40 << 20);
}

#[test]
fn old_snapshots_go_by_themselves_and_a_purge_leaves_no_bytes() {
    let world = World::new("");
    world.policy("limits.keep_for = '6s'");
    world.runs("rm data/a.csv; sleep 6.1; rm data/b.csv");
    eventually("the older snapshot is pruned", || !world.bare("grep -rq 'row a' $XDG_STATE_HOME").status.success());
    world.runs(&format!("askfirst undo; askfirst snapshot prune {}", world.json_lines("snapshot list")[0]["id"]));
    assert!(world.has("data/b.csv"));
    assert_eq!(world.bare("grep -rl 'row b' $XDG_STATE_HOME").out(), "");
}

#[test]
fn pruning_never_takes_what_a_snapshot_in_progress_needs() {
    let world = World::new("for n in $(seq 40); do echo $n >file$n; done");
    let before = world.files();
    world.runs("(while [ -e file40 ]; do askfirst snapshot prune; done) & for n in $(seq 40); do rm file$n; done; wait; askfirst undo --since 1h");
    assert!(world.files() == before);
}

#[test]
fn plans_are_judged_and_no_field_is_ever_run() {
    let world = World::new("");
    let (id, trap) = (world.runs("askfirst snapshot take data").trim().to_owned(), "$(touch ran); touch ran");
    let (steps, restore) =
        (|kind| json!({ "kind": kind, "steps": [trap] }), json!({ "kind": "builtin_restore", "snapshot": id }));
    for (want, kind, risk, target, undo, check) in [
        (0, "payment", "high", trap, steps("compensation"), ""),
        (0, "git_push", "low", trap, steps("commands"), trap),
        (0, "file_delete", "high", "data/", restore.clone(), ""),
        (1, "file_delete", "critical", "data", restore.clone(), ""),
        (1, "file_write", "low", trap, json!({}), ""),
        (2, "file_delete", "high", "notes.txt", restore.clone(), ""),
        (2, "file_delete", "high", "data", json!({ "kind": "builtin_restore", "snapshot": trap }), ""),
        (2, "file_delete", "medium", "data", steps("compensation"), trap),
        (2, "git_push", "low", "data", restore, trap),
        (2, "deploy", "low", trap, json!({ "kind": "compensation", "steps": [" "] }), ""),
        (2, trap, trap, trap, steps(trap), trap),
    ] {
        let plan = json!({ "action": { "type": kind, "description": trap, "target": target }, "risk": risk, "undo": undo, "verify": { "check": check } });
        let output = world.askfirst(&["plan", "--json", "-"], format!("\u{feff}{plan}\r\n"));
        assert!(output.code() == want && output.out().contains(r#""reasons":[""#), "{plan}: {}", output.out());
    }
    for (args, text) in [(&["plan", "-"][..], "[]"), (&["plan", "-"], "{"), (&["plan", "absent"], ""), (&["plan"], "")]
    {
        assert_eq!(world.askfirst(args, text).code(), 4);
    }
    assert!(!world.has("ran"));
    assert_eq!(world.json_lines("journal").iter().filter(|record| record["event"] == "plan").count(), 11);
}

#[test]
fn undo_goes_back_into_a_rebase_or_to_a_branch_but_never_over_later_commits() {
    let world = World::new(
        "git commit -qam Mine; git checkout -q main; echo z >>src/lib.rs; git commit -qam Z; git checkout -q topic",
    );
    let look = || (world.files(), world.git_state(), world.prepare("git status --short --branch"));
    for (setup, line) in [("! git rebase main", "git rebase --abort"), ("git rebase --abort", "git checkout -f main")] {
        world.prepare(&format!("{setup}; echo work >src/lib.rs"));
        let before = look();
        let mut terminal = Terminal::start(&world, line);
        if terminal.is_asked() {
            terminal.answer("y\n").finish();
        }
        world.runs("askfirst undo");
        assert!(look() == before, "{line}: {}", look().2);
    }
    world.agrees("git reset --hard HEAD~1");
    world.runs("git commit -q --allow-empty -m Later; askfirst undo");
    assert_eq!(
        [world.prepare("git log -1 --format=%s; git log -1 --format=%s --branches=restored"), world.read("src/lib.rs")],
        ["Later\nMine\n", "work\n"]
    );
}

#[test]
fn a_file_that_vanishes_while_it_is_kept_does_not_stop_the_call() {
    let world = World::new("");
    let flicker = "for (;;) { rename q(data), q(away); rename q(away), q(data) }";
    let mut other = world.command("perl", false).args(["-e", flicker]).spawn().unwrap();
    let output = world
        .shell("for n in $(seq 60); do echo $n >>data/a.csv; echo $n >notes.txt; rm -f notes.txt data/a.csv; done");
    other.kill().and_then(|()| other.wait()).unwrap();
    assert!(!output.err().contains("askfirst"), "{}", output.err());
}

#[test]
fn every_form_of_undo_changes_nothing_in_a_dry_run() {
    for form in ["", "--since 10m", "ID", "--run"] {
        let world = World::new("git branch spare $(git commit-tree -m Spare HEAD^{tree})");
        world.policy("[[retire]]\nrule = 'git.*'\nreason = 'A test'");
        world.run("git branch -D spare; git checkout -q src/lib.rs; rm notes.txt; echo new >notes.txt");
        let form = form.replace("ID", world.json_lines("snapshot list")[0]["id"].as_str().unwrap());
        let state =
            || (world.files(), world.git_state(), world.json_lines("snapshot list"), world.json_lines("journal"));
        let before = state();
        assert!(world.runs(&format!("askfirst undo {form} --dry-run")).contains("restore notes.txt"), "{form}");
        assert_eq!(state(), before, "{form}");
    }
}

#[test]
fn a_branch_comes_back_although_the_worktree_that_dropped_it_is_gone() {
    let world =
        World::new("git worktree add -q --detach ../linked; git branch spike $(git commit-tree -m Spike main^{tree})");
    let tip = world.prepare("git rev-parse spike");
    world.policy("[[retire]]\nrule = 'git.drop-commits'\nreason = 'Test'");
    world.runs("git -C ../linked branch -D spike");
    world.prepare("git worktree remove ../linked; git reflog expire --expire=now --all; git gc -q --prune=now");
    let snapshot = world.json_lines("snapshot list")[0]["id"].as_str().unwrap().to_owned();
    world.runs(&format!("askfirst undo {snapshot}"));
    assert_eq!(world.prepare("git rev-parse spike"), tip);
    assert_eq!(world.prepare("git branch --show-current"), "topic\n");
}
