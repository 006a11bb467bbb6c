//! The store never loses what it kept, and what comes back is exactly what went.

use std::process::Stdio;
use std::time::Duration;

use crate::world::{Said, World, differing, lacks_seal, real};

/// Everything that git shows of the repository.
fn repository(world: &World) -> String {
    let look = "git status --short --branch; git config --local --list | sort; cat .gitmodules; git submodule status
        git rev-parse --symbolic-full-name HEAD; git rev-parse -q --verify CHERRY_PICK_HEAD";
    world.git_state() + &world.bare(look).out()
}

#[track_caller]
fn assert_undone_exactly(world: &World, line: &str) {
    let before = (world.files(), repository(world));
    if world.check(line)["verdict"] == "allow" {
        _ = world.runs(line)
    } else {
        _ = world.agrees(line)
    }
    assert!(before != (world.files(), repository(world)), "{line} changed nothing");
    world.runs("askfirst undo");
    assert_eq!(repository(world), before.1, "{line}");
    assert!(world.files() == before.0, "{line}");
}

fn assert_git_comes_back(world: &World) {
    world.prepare(
        "git checkout -qb spike; git commit -q --allow-empty -m Spike; git branch -qu origin/main; git checkout -q topic
        git branch -q old main",
    );
    for line in [
        "git checkout -fB spike",
        "git checkout -B spike",
        "git checkout -fb new origin/main",
        "git checkout -f --detach main",
        "git checkout -f --orphan new main",
        "git switch -f main",
        "git switch -f --orphan new",
        "git branch -D spike",
        "git branch -M spike",
        "git branch -M old spike",
    ] {
        assert_undone_exactly(world, line);
    }
    world.prepare("git commit -qam Mine; git checkout -q main; echo z >>src/lib.rs; git commit -qam Z");
    world.prepare("! git cherry-pick topic; echo resolved >src/lib.rs");
    assert_undone_exactly(world, "git cherry-pick --abort");
}

#[test]
fn head_branches_and_upstreams_come_back() {
    assert_git_comes_back(&World::new(""));
}

#[test]
#[ignore = "needs NEIGHBOURS"]
fn a_repository_with_reftable_comes_back() {
    let world = crate::neighbours::world_with("git");
    world.prepare("git refs migrate --ref-format=reftable");
    assert_git_comes_back(&world);
}

#[test]
fn a_submodule_comes_back_registered() {
    let world = World::new(
        "git -c protocol.file.allow=always submodule add -q --name library ../remote.git sub; git commit -qm Sub; echo u >sub/u",
    );
    assert_undone_exactly(&world, "git rm -f sub");
    assert_undone_exactly(&world, "git submodule deinit -f sub");
}

#[test]
fn a_dropped_branch_comes_back_after_its_base_was_collected() {
    let world = World::new(
        "git checkout -qb base; git commit -qam Base; git checkout -qb spike; git add data; git commit -qm Spike; git checkout -q topic",
    );
    world.agrees("git branch -D spike");
    world.prepare("git branch -D base; git reflog expire --expire=now --all; git gc -q --prune=now");
    world.runs("askfirst undo; git fsck");
    assert_eq!(world.prepare("git log -2 --format=%s spike"), "Spike\nBase\n");
}

#[test]
fn links_pipes_holes_and_attributes_come_back() {
    let world =
        World::new("ln data/a.csv data/twin; mkfifo data/pipe; truncate -s 20M data/sparse; echo x >>data/sparse");
    let has_attributes = xattr::set(world.project.join("data/b.csv"), "user.note", b"\xff\0").is_ok();
    let look = || world.prepare("stat -c '%n %F %a %h %s %y' data/*; cksum data/sparse; du -m data/sparse");
    let before = look();
    world.agrees("rm -rf data");
    assert!(world.prepare("du -sm $XDG_STATE_HOME").starts_with("1\t"));
    world.runs("askfirst undo; test data/a.csv -ef data/twin");
    assert_eq!(look(), before);
    if has_attributes {
        assert_eq!(xattr::get(world.project.join("data/b.csv"), "user.note").unwrap().unwrap(), b"\xff\0");
    }
}

#[test]
fn hard_links_of_a_symbolic_link_come_back_joined() {
    let world = World::new("ln -s nowhere data/first; ln -P data/first data/second");
    world.agrees("rm -rf data");
    world.runs("askfirst undo");
    assert_eq!(world.prepare("stat -c %h data/first data/second"), "2\n2\n");
}

#[test]
fn a_write_through_a_hard_link_is_undone_under_each_name() {
    for link in ["$TMPDIR/twin", "data/twin"] {
        let world = World::new(&format!("ln notes.txt {link}"));
        world.runs(&format!("curl -o {link} https://example.invalid/a; echo new >{link}; askfirst undo"));
        world.prepare(&format!("test notes.txt -ef {link}"));
        assert_eq!(world.read("notes.txt"), "idea\n", "{link}");
    }
}

#[test]
fn folders_come_back_with_their_modes() {
    let world = World::new("mkdir -p big; (cd big; seq 5100 | xargs touch); git add big; git commit -qm Big");
    world.prepare("mkdir -m 700 big/private; echo s >big/private/notes; chmod 710 data");
    world.agrees("rm -rf big");
    world.runs("rm data/* && rmdir data && askfirst undo --since 1h");
    assert_eq!(world.prepare("stat -c %a big/private data"), "700\n710\n");

    let user = world.without_privilege();
    world.runs(&format!("chmod 555 data; askfirst snapshot take data/a.csv; echo x >data/a.csv; {user} askfirst undo"));
    assert_eq!(world.prepare("stat -c %a data; cat data/a.csv; chmod 755 data"), "555\nrow a\n");
}

#[test]
fn a_tree_deeper_than_path_max_is_judged_kept_and_restored() {
    let down = "name=$(printf %0200d 0); for n in $(seq 30); do mkdir -p $name; cd $name; done";
    let world = World::new(&format!("cd data; {down}; echo deep >f; ln -s f link"));
    world.runs(&format!("(cd data; {down}; rm ../$name/f; test ! -e f) && askfirst undo --since 1h"));
    world.approves("rm -rf data");
    world.runs("rm -rf data && askfirst undo");
    assert_eq!(world.prepare(&format!("cd data; {down}; cat link")), "deep\n");
    world.prepare("rm -rf data");
}

#[test]
fn an_undo_that_failed_is_finished_by_the_next_and_can_then_be_undone() {
    let world = World::new("echo staged >new; git add new; echo edited >new");
    let before = (world.files(), world.git_state());
    world.agrees("git reset --hard");
    world.write("src/lib.rs", "later");
    let after = (world.files(), world.git_state());
    assert_eq!(world.shell("touch .git/index.lock; askfirst undo").code(), 1);
    world.prepare("rm .git/index.lock");
    world.runs("askfirst undo");
    assert!((world.files(), world.git_state()) == before);
    world.runs("askfirst undo");
    assert!((world.files(), world.git_state()) == after);
}

/// A world in which the undo of a reset has failed halfway, and what git held before the reset.
fn world_with_unfinished_undo() -> (World, String) {
    let world = World::new("echo staged >new; git add new; echo edited >new");
    let before = world.git_state();
    world.agrees("git reset --hard");
    assert_eq!(world.shell("touch .git/index.lock; askfirst undo").code(), 1);
    world.prepare("rm .git/index.lock");
    (world, before)
}

#[test]
fn an_unfinished_undo_comes_before_a_newer_snapshot() {
    let (world, before) = world_with_unfinished_undo();
    let said = world.runs("rm notes.txt; askfirst undo");
    assert!(said.contains("not undone: rm notes.txt"), "{said}");
    assert_eq!(world.git_state(), before);
}

#[test]
fn an_unfinished_undo_outlasts_another_restore() {
    let (world, before) = world_with_unfinished_undo();
    world.runs("rm notes.txt; echo later >notes.txt");
    let said = world.runs(&format!("askfirst undo {}", world.json_lines("snapshot list")[0]["id"]));
    assert!(said.contains("To finish it"), "{said}");
    assert!(!world.runs("askfirst undo").contains("To finish it"));
    assert_eq!(world.git_state(), before);
}

#[test]
fn an_unfinished_undo_that_was_reversed_is_over() {
    let (world, before) = world_with_unfinished_undo();
    world.runs(&format!("askfirst undo {}", world.json_lines("snapshot list")[0]["id"]));
    world.runs("rm notes.txt; askfirst undo");
    assert!(world.has("notes.txt") && world.git_state() != before);
}

#[test]
fn a_killed_undo_leaves_no_litter_and_is_finished_by_the_next() {
    let base = World::new("for n in 1 2 3 4 5 6; do head -c 300000 /dev/urandom >data/$n.bin; done");
    for step in 0..12 {
        let world = base.copy();
        let before = world.files();
        world.runs("rm data/*.bin; echo later >data/1.bin");
        let mut undo = world.command("askfirst", true).arg("undo").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(step * step * 4));
        undo.kill().and_then(|()| undo.wait()).unwrap();
        assert!(world.files().keys().all(|path| before.contains_key(path)), "step {step}");
        if world.files() != before {
            world.runs("askfirst undo");
        }
        assert!(world.files() == before, "step {step}");
    }
}

#[test]
fn an_undo_over_a_huge_file_evicts_nothing() {
    let world = World::new("");
    world.policy("limits.keep_size = '1MiB'");
    world.runs("(cd ~/Documents; rm essay.txt); rm notes.txt; head -c 2M /dev/urandom >notes.txt; askfirst undo");
    world.runs("rm data/a.csv; askfirst snapshot prune");
    assert_eq!(world.json_lines("snapshot list").len(), 4);
}

#[test]
fn holes_count_against_neither_limit() {
    let world = World::new("truncate -s 8M disk.img; echo a >>disk.img; truncate -s 1T vast.img");
    world.policy("limits.snapshot_size = '1MiB'\nlimits.keep_size = '1MiB'");
    world.runs("rm notes.txt; askfirst snapshot take disk.img; rm disk.img; askfirst snapshot prune");
    assert_eq!(world.json_lines("snapshot list").len(), 3);
    world.runs("rm vast.img; askfirst undo");
    assert_eq!(world.prepare("stat -c '%s %b' vast.img"), format!("{} 0\n", 1_u64 << 40));
}

#[test]
fn what_the_last_days_calls_have_found_stays_over_the_limit_and_status_says_so() {
    let world = World::new("for n in $(seq 21); do head -c 10000 /dev/urandom >file$n; done");
    world.runs("for n in $(seq 21); do rm file$n; done");
    world.policy("limits.keep_size = '200000'");
    world.runs("askfirst snapshot prune");
    assert_eq!(world.json_lines("snapshot list").len(), 21);
    assert!(world.runs("askfirst status").contains("over its limit"));
}

#[test]
fn older_calls_are_pruned_with_room_to_spare() {
    let world = World::new("for n in $(seq 21); do head -c 8192 /dev/urandom >file$n; done");
    world.runs("for n in $(seq 21); do rm file$n; done");
    world.prepare(
        r#"sed -i "s/\"$(date -u +%Y%m%d)-/\"$(date -ud '2 days ago' +%Y%m%d)-/g" $XDG_STATE_HOME/askfirst/history/*"#,
    );
    world.policy("limits.keep_size = '163840'");
    world.runs("askfirst snapshot prune");
    assert_eq!(world.json_lines("snapshot list").len(), 18);
}

#[test]
fn a_prune_spares_the_content_of_a_log_that_it_cannot_read() {
    for (harm, repair) in [
        ("chmod 0 history/*", "chmod 600 history/*"),
        ("chmod 0 history", "chmod 700 history"),
        ("sed -i '1s/^{/{{/' history/*", "sed -i 's/^{{/{/' history/*"),
        ("sed -i '/before/s/^{/{{/' history/*", "sed -i 's/^{{/{/' history/*"),
        ("sed -i '1s/:1,/:99,/' history/*", "sed -i '1s/:99,/:1,/' history/*"),
    ] {
        let world = World::new("");
        world.runs("rm notes.txt");
        let user = world.without_privilege();
        world.shell(&format!("cd $XDG_STATE_HOME/askfirst; {harm}; {user} askfirst snapshot prune; {repair}"));
        world.runs("askfirst undo");
        assert!(world.has("notes.txt"), "{harm}");
    }
}

#[test]
fn a_prune_spares_what_a_snapshot_has_gained_while_it_waited_for_its_lock() {
    if lacks_seal() {
        return;
    }
    let world = World::new("echo later >~/Documents/later; sleep 0.05");
    world.program(
        "agent",
        "find ~/Documents/essay.txt -delete; askfirst snapshot list
        exec 9<$XDG_STATE_HOME/askfirst/store/lock; flock --shared 9
        askfirst snapshot prune 9<&- & sleep 1
        find ~/Documents/later -delete; askfirst snapshot list; flock --unlock 9; wait",
    );
    world.runs("askfirst run --seal -- agent; askfirst undo");
    assert_eq!(world.read("../Documents/later"), "later\n");
}

#[test]
fn a_snapshot_that_fails_leaves_nothing_in_the_store() {
    let world = World::new("head -c 300000 /dev/urandom >large");
    world.refuses("ulimit -f 100; rm data/a.csv data/b.csv large");
    assert_eq!(world.prepare("find $XDG_STATE_HOME/askfirst/store -type f -size +0"), "");
    assert_eq!(world.json_lines("snapshot list").len(), 0);
}

#[test]
#[ignore = "needs strace"]
fn a_snapshot_is_on_the_disk_before_an_approved_loss() {
    let world = World::new("");
    world.approves("rm -rf data");
    world.runs(&format!("{} -y -e fsync,execve -o ../calls rm -rf data", real("strace").display()));
    let calls = world.read("../calls");
    let before_rm = calls.rsplit_once("execve(").unwrap().0;
    assert_eq!((before_rm.matches("/small/").count(), before_rm.matches("/history").count()), (3, 2), "{calls}");
}

#[test]
fn a_name_cannot_repaint_a_terminal_through_json() {
    let (world, name) = (World::new(""), "a\u{9b}\u{202e}");
    world.write(name, "x");
    world.runs(&format!("rm {name}"));
    let output =
        world.shell(&format!("askfirst snapshot verify --json {}", world.json_lines("snapshot list")[0]["id"]));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.stdout.is_ascii() && report["differences"][0]["path"].as_str().unwrap().ends_with(name));
}

#[test]
fn a_prune_leaves_what_a_rewind_needs_on_its_way_past_a_move() {
    if lacks_seal() {
        return;
    }
    let world = World::new("seq 300000 >large; echo old >small; sleep 0.05");
    world.policy("limits.keep_size = '1KB'");
    let before = world.files();
    world.sealed("dd if=/dev/zero of=small bs=2 count=1 conv=notrunc; mv large elsewhere; mv small large");
    world.runs("askfirst snapshot prune; askfirst undo --run");
    assert_eq!(differing(&world.files(), &before), "");
}

#[test]
fn each_id_in_the_history_of_a_file_can_be_purged() {
    for line in ["rm secret", "touch other; rm secret"] {
        let world = World::new("echo hunter2hunter2 >secret");
        world.run(line);
        while let Some(version) = world.json_lines("history secret").first() {
            world.runs(&format!("askfirst snapshot prune {}", version["id"].as_str().unwrap()));
        }
        assert_eq!(world.bare("grep -rl hunter2 $XDG_STATE_HOME").out(), "", "{line}");
    }
}
