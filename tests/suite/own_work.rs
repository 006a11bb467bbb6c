//! A run may tidy its own work, and no other.

use serde_json::json;

use crate::hooks::call;
use crate::world::{Said, World, lacks_seal};

const SCRATCH: &str = "mkdir scratch; for n in $(seq 15); do echo $n >scratch/$n; done";

#[test]
fn own_work_goes_with_a_snapshot_and_all_else_asks() {
    let base = World::new("");
    let mut faults = Vec::new();
    for (is_own, line) in [
        (true, "SCRATCH; rm -rf scratch"),
        (true, "SCRATCH; rm scratch/*"),
        (true, "SCRATCH; git clean -fd scratch"),
        (true, "SCRATCH; mv scratch other; rm -rf other"),
        (true, "cp -a data copy; rm -rf copy"),
        (true, "echo x >docs/new.md; echo x >>docs/guide.md; rm -rf docs"),
        (true, "git init -q try; cd try; echo x >a; git add a; git commit -qm A; cd ..; rm -rf try"),
        (true, "mkdir ~/try; echo x >~/try/a; rm -rf ~/try"),
        (true, "echo debug >>README.md; git checkout -- README.md"),
        (true, "sed -i 1idebug docs/guide.md; cd docs; git restore guide.md"),
        (true, "echo debug >>README.md; git add README.md; echo more >>README.md; git checkout HEAD README.md"),
        (true, "SCRATCH; git add scratch; git rm -qrf scratch"),
        (true, "SCRATCH; echo KEY= >scratch/.env.example; rm -rf scratch"),
        (false, "rm -rf data"),
        (false, "mkdir scratch; mv data/* scratch; sed -i s/r/R/ scratch/*; rm -rf scratch"),
        (false, "SCRATCH; mv data scratch; rm -rf scratch"),
        (false, "mkdir scratch; mv data scratch; sed -i s/r/R/ scratch/data/*; rm -rf scratch"),
        (false, "mkdir scratch; mv ~/Documents/essay.txt scratch; echo x >>scratch/essay.txt; rm -rf scratch"),
        (false, "sed -i s/r/R/ data/*; rm -rf data"),
        (false, "sed -i s/e/E/ ~/Documents/*; rm -rf ~/Documents"),
        (false, "SCRATCH; echo KEY=2 >scratch/.env; rm -rf scratch"),
        (false, "mkdir scratch; for n in $(seq 201); do echo $n >scratch/$n; done; rm -rf scratch"),
        (false, "echo debug >>src/lib.rs; git checkout -- src/lib.rs"),
        (false, "mv notes.txt README.md; git checkout -- README.md"),
        (false, "git stash -q; echo debug >>README.md; git checkout ."),
        (false, "git stash -q; echo debug >>README.md; git reset --hard"),
        (true, "echo debug >>docs/guide.md; git checkout docs"),
        (false, "git stash -qu; SCRATCH; git clean -fd"),
        (false, "git stash -qu; SCRATCH; git clean -fd ."),
        (false, "export ASKFIRST_STRICT=1; echo debug >>README.md; git checkout -- README.md"),
    ] {
        let world = base.copy();
        let output = world.run(&line.replace("SCRATCH", SCRATCH));
        let is_kept = world.json_lines("journal").last().is_some_and(|record| record["rule"] == "run.own-work");
        if output.is_refused() == is_own || is_kept != is_own {
            faults.push(format!("{line}: {}", output.err()));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn own_work_comes_back_and_is_older_work_to_the_next_run() {
    let world = World::new("");
    assert_eq!(world.run(&format!("{SCRATCH}; rm -rf scratch")).code(), 0);
    world.runs("askfirst undo");
    assert_eq!(world.read("scratch/15"), "15\n");
    assert!(world.run("rm -rf scratch").is_refused());
}

#[test]
fn a_shim_knows_the_run_of_a_conversation_by_a_variable_or_by_its_pass() {
    for by_variable in [true, false] {
        let world = World::new("");
        assert_eq!(world.line("codex", "python3 make.py"), "");
        world.prepare(SCRATCH);
        let other =
            json!({ "session_id": "other", "tool_name": "Bash", "tool_input": { "command": "rm -r scratch/" } });
        assert_eq!(world.copy().hook("codex", &other).0, "deny");
        if by_variable {
            world.runs("CODEX_THREAD_ID=s rm -rf scratch");
        } else {
            assert_eq!(world.line("codex", "rm -rf scratch; true"), "");
            world.runs("rm -rf scratch; true");
        }
        let record = world.json_lines("journal").pop().unwrap();
        assert_eq!((&record["agent"], &record["run"]), (&json!("codex"), &world.json_lines("runs")[0]["id"]));
    }
}

const BROKEN_REPOSITORIES: [&str; 4] = [
    "git config -f r/.git/config extensions.objectFormat sha256",
    "echo '[' >r/.git/config",
    "echo junk >r/.git/index",
    "find r/.git/objects -type f -exec sh -c 'chmod u+w $0; echo junk >$0' {} ';'",
];
const REPOSITORY: &str = "git init -q r; echo x >r/a; git -C r add a; git -C r commit -qm A; echo y >r/b";

#[test]
fn a_run_removes_a_broken_repository_that_it_has_made() {
    let world = World::new("");
    for place in ["$TMPDIR", "."] {
        for harm in BROKEN_REPOSITORIES {
            let output = world.run(&format!("cd {place}; {REPOSITORY}; {harm}; rm -rf r"));
            assert_eq!((output.code(), output.err()), (0, String::new()), "{harm} in {place}");
        }
    }
}

#[test]
fn a_broken_repository_from_before_the_run_stays() {
    for harm in BROKEN_REPOSITORIES {
        let world = World::new(REPOSITORY);
        assert!(world.run(&format!("{harm}; rm -rf r")).is_refused(), "{harm}");
    }
}

#[test]
fn a_run_removes_what_it_has_made_unreadable() {
    let world = World::new("");
    // With something protected, the files in temp are looked at too.
    world.refuses("rm -rf data");
    let user = world.without_privilege();
    for place in ["$TMPDIR", "."] {
        for made in
            ["touch x; chmod 0 x", "echo text >x; chmod 0 x", "mkdir -m0 x", "mkdir x; touch x/f; mkdir -m0 x/d"]
        {
            let output = world.run(&format!("cd {place}; {made}; {user} rm -rf x"));
            assert_eq!((output.code(), output.err()), (0, String::new()), "{made} in {place}");
        }
    }
}

#[test]
fn a_script_does_as_it_likes_in_a_repository_that_it_has_made() {
    let world = World::new("");
    let wreck =
        "echo work >a; git add a; git commit -qm A; git reset -q --hard HEAD~; git reflog expire --expire=now --all";
    world.write("test.sh", format!("set -e; git clone -q . made; cd made; {wreck}"));
    world.runs("sh test.sh");
    world.write("test.sh", format!("set -e; cd made; {wreck}"));
    world.prepare("sleep 0.1");
    world.refuses("sh test.sh");
}

#[test]
fn a_new_worktree_does_not_make_its_repository_scratch() {
    let world =
        World::new("git stash -q; git switch -qc spike; git add notes.txt; git commit -qm Spike; git switch -q -");
    for place in ["made", "$TMPDIR/made"] {
        for loss in [
            "git reflog expire --expire=now --all",
            "git branch -D spike",
            "git stash clear",
            "git push . :spike",
            "git clone -q . clone; git -C clone push \"$PWD\" :spike",
        ] {
            world.write("test.sh", format!("git worktree add -q --detach {place}$$; cd {place}$$; {loss}"));
            world.refuses("sh test.sh");
        }
    }
}

#[test]
fn a_push_is_scratch_only_if_every_repository_that_it_reaches_is() {
    let world = World::new("");
    let add = "git remote set-url --add --push origin";
    let start = format!("git init -q --bare new.git; git clone -q . made; cd made; {add} ../new.git");
    world.write(
        "test.sh",
        format!("set -e; {start}; git push -qf origin HEAD:main; {add} ~/remote.git; git push -f origin HEAD:main"),
    );
    world.refuses("askfirst run -- sh test.sh");
    world.prepare("git -C new.git rev-parse main");
}

#[test]
fn a_new_repository_is_no_scratch_outside_the_workspace_or_for_older_files() {
    for script in [
        "git clone -q . ~/new; cd ~/new; git reflog expire --expire=now --all",
        "git init -q new; mv data new; cd new; git clean -fd",
    ] {
        let world = World::new("sleep 0.1");
        world.write("test.sh", script);
        world.refuses("askfirst run -- sh test.sh");
    }
}

#[test]
fn a_sealed_rm_in_a_closed_directory_removes_what_it_can_reach() {
    if lacks_seal() {
        return;
    }
    let world = World::new("mkdir closed empty");
    let line = "askfirst run --seal -- sh -c 'cd closed; chmod 0 .; /bin/rm -r absent ~/project/empty'";
    let output = world.shell(&format!("{} {line}", world.without_privilege()));
    assert!(!world.has("empty") && !output.err().contains("askfirst"), "{}", output.err());
}

#[test]
fn an_unreadable_file_comes_back_with_its_mode() {
    let world = World::new("chmod 0 notes.txt");
    let user = world.without_privilege();
    world.runs(&format!("{user} rm -f notes.txt; {user} askfirst undo"));
    assert_eq!(world.prepare("stat -c %a notes.txt; chmod u+r notes.txt; cat notes.txt"), "0\nidea\n");
}

#[test]
fn a_run_resets_an_index_that_names_a_missing_blob() {
    let world = World::new("");
    let stage = format!("git update-index --add --cacheinfo 100644,{},ghost", "d".repeat(40));
    let output = world.run(&format!("cd $TMPDIR; {REPOSITORY}; cd r; {stage}; git reset -q --hard"));
    assert_eq!((output.code(), output.err()), (0, String::new()));
}

#[test]
fn a_line_may_open_a_closed_folder_so_a_hook_refuses_it() {
    let world = World::new("");
    world.write("../call", call("codex", "chmod 700 x; rm -rf x").to_string());
    let hook = format!("{} askfirst hook codex <../call", world.without_privilege());
    assert!(world.run(&format!("mkdir x; mv data x; chmod 0 x; {hook}; chmod 700 x")).out().contains("deny"));
}
