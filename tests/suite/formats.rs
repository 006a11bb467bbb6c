//! What an earlier release stored still opens.
//!
//! Each folder of tests/formats is a state directory as that format version wrote it. Never edit one; add the next.
//! `@ROOT@` stands for the world, `@NOW@` for the present, and `@SOON@` for a little later.

use crate::world::{BINARY, POST, World};

/// Lays out the sample of `version` as the world's state.
pub fn lay_out(world: &World, version: &str) {
    world.prepare(&format!(
        r#"mkdir -m 700 -p $XDG_STATE_HOME; cp -r {}/tests/formats/{version} $XDG_STATE_HOME/askfirst; cd $XDG_STATE_HOME/askfirst
        mkdir -p ~/.config/askfirst; [ ! -e policy.toml ] || mv policy.toml ~/.config/askfirst
        now=$(date -u +%FT%TZ) soon=$(date -u -d '10 minutes' +%FT%TZ)
        grep -rlI '@[A-Z]*@' . | xargs sed -i "s|@ROOT@|{}|g; s|@NOW@|$now|g; s|@SOON@|$soon|g""#,
        env!("CARGO_MANIFEST_DIR"),
        world.root.display()
    ));
}

#[test]
fn the_first_version_of_logs_and_their_store_opens_whole() {
    let world = World::empty();
    world.prepare(
        "export GIT_AUTHOR_DATE=2026-01-01T00:00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00:00Z
        git init -q; echo one >clean; git add .; git -c user.name=Dev -c user.email=dev@example.com commit -qm First
        echo new >>clean; git add clean; touch large; echo mine >mine; mkdir ~/elsewhere",
    );
    lay_out(&world, "3");
    let authors: Vec<_> = world.json_lines("history").iter().map(|step| step["by"].to_string()).collect();
    assert_eq!(authors, [r#""agent""#, r#""other""#, r#""agent""#]);
    world.runs("askfirst undo --turn");
    assert_eq!(world.prepare("cat ideas ~/elsewhere/deleted; uniq -c large | xargs"), "idea\ntwo\n300000 row\n");
    world.runs("askfirst undo --turn");
    assert_eq!(world.prepare("cat notes clean mine; git show :clean"), "idea\none\nmine\none\n");
}

#[test]
fn the_first_version_of_a_log_with_a_database_opens_whole() {
    let world = World::empty();
    lay_out(&world, "3-database");
    let step = &world.steps()[0];
    assert_eq!(step["changes"][0]["path"], "postgres://dev@localhost:5415/shop");
    assert!(world.runs(&format!("askfirst diff {}", step["id"])).contains("table orders: from 120 rows to 0"));
}

fn lay_out_run(world: &World) {
    world.prepare(
        "export GIT_AUTHOR_DATE=2026-01-01T00:00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00:00Z
        git init -q; echo one | tee clean >staged; git add .; git -c user.name=Dev -c user.email=dev@example.com commit -qm First
        rm clean",
    );
    lay_out(world, "2-run");
}

#[test]
fn a_run_that_was_stored_beside_version_2_opens_whole() {
    let world = World::empty();
    lay_out_run(&world);
    let run = &world.json_lines("runs")[0];
    assert_eq!((&run["checkpoints"], &run["waiting"][0]["command"]), (&2.into(), &"rm -r data".into()));
    assert_eq!(world.json_lines("history data/a.csv").len(), 2);
    world.runs("askfirst undo --run");
    assert_eq!(world.prepare("cat clean link/a.csv; git show :staged"), "one\nrow\ntwo\n");
    world.line("codex", "make");
    assert_eq!(world.json_lines("runs")[0]["checkpoints"], 3);
}

#[test]
fn the_log_of_a_killed_supervisor_opens_whole() {
    let world = World::empty();
    lay_out(&world, "2-seal");
    assert!(world.json_lines("runs")[0]["not_kept"].to_string().contains("big.db"));
    world.runs("askfirst undo --run");
    assert_eq!(world.prepare("cat ~/elsewhere/deleted ~/elsewhere/overwritten"), "one\ntwo\n");
}

#[test]
fn answers_that_were_stored_beside_version_2_open_whole() {
    let world = World::empty();
    world.prepare("git init -q; mkdir data; echo row >data/a.csv");
    lay_out(&world, "2-answers");
    assert!(world.runs("askfirst status").contains("no route"));
    let after = r#"{"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"ls"}}"#;
    let line = format!("echo '{after}' | ASKFIRST_RUN_ID=20261229-105136-400270 askfirst hook claude");
    assert!(world.runs(&line).contains("Keep the logs"));
    world.agrees("askfirst approve de68c8ed7144 --run");
    assert!(!world.has("data"));
    world.runs("askfirst undo; git clean -fd");
    assert_eq!(world.json_lines("grant --list")[0]["used"], 1);
}

#[test]
fn a_moved_hook_and_an_including_policy_open_whole() {
    let world = World::empty();
    world.write("../team.toml", "preset = 'strict'");
    world.runs("XDG_STATE_HOME=~/other CODEX_HOME=~/work askfirst hook install codex");
    lay_out(&world, "2-hooks");
    assert_eq!(world.check("rm -r absent")["verdict"], "ask");
    world.prepare(&format!("cp {} ~/askfirst; ~/askfirst uninstall --all", *BINARY));
    assert!(!world.has("../work/hooks.json"));
}

#[test]
fn version_2_opens_whole() {
    let world = World::new("rm -r data");
    lay_out(&world, "2");
    assert_eq!(["journal", "snapshot list"].map(|list| world.json_lines(list).len()), [8, 3]);
    assert!(world.runs("askfirst undo --since 2026-01-01").contains("not known to have run: git reset --hard"));
    assert_eq!(
        world.prepare("git log --format=%s spike; git config branch.spike.merge; stat -c '%F %h' data/pipe data/twin"),
        "Spike\nTopic\nStart\nrefs/heads/main\nfifo 1\nregular file 2\n"
    );
}

#[test]
fn version_1_opens_whole() {
    let world = World::new("rm -r data notes.txt");
    lay_out(&world, "1");
    assert_eq!(
        ["journal", "pending", "grant --list", "snapshot list"].map(|list| world.json_lines(list).len()),
        [7, 1, 1, 2]
    );
    world.runs("askfirst rules test; askfirst undo --since 2026-01-01");
    assert_eq!([world.read("notes.txt"), world.read("data/b.csv")], ["idea\n", "row b\n"]);
    assert_eq!(world.json_lines("history notes.txt").len(), 1);
    assert!(world.refuses(POST).contains("on hold"));
}

#[test]
fn a_run_waits_while_its_workspace_is_away_or_git_fails_there() {
    for (harm, repair) in
        [("mv project away", "mv away project"), ("echo '[' >>project/.git/config", "sed -i '$d' project/.git/config")]
    {
        let world = World::empty();
        lay_out_run(&world);
        world.shell(&format!("cd; {harm}; askfirst snapshot list; {repair}"));
        world.runs("askfirst undo --run");
        assert_eq!(world.read("clean"), "one\n", "{harm}");
    }
}

#[test]
fn a_run_with_a_damaged_start_keeps_its_later_versions() {
    let world = World::empty();
    lay_out_run(&world);
    world.prepare("sed -i '2s/^./X/' $XDG_STATE_HOME/askfirst/runs/*");
    assert!(world.undoes_in_part("askfirst undo --run").contains("the start of this run"));
    world.runs("askfirst restore data/a.csv");
    assert!(world.has("data/a.csv"));
}
