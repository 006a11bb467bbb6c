//! Answers that fit how agents try again: in other words, much later, or not at all.

use std::process::Stdio;

use serde_json::json;

use crate::terminal::{Terminal, eventually};
use crate::world::{Said, World, lacks_seal};

fn first_request(world: &World) -> String {
    eventually("there is a request", || !world.json_lines("pending").is_empty());
    world.json_lines("pending")[0]["id"].as_str().unwrap().into()
}

fn is_refused(world: &World, line: &str) -> bool {
    !world.line("codex", line).is_empty()
}

#[test]
fn a_yes_covers_the_act_once_in_any_spelling_and_no_other_act() {
    let base = World::new("echo 'Account: a' >../headers");
    for (asked, same, others) in [
        (
            "rm -rf data",
            "cd docs && rm -fr ../data/ && ls",
            &["rm -rf data; git push -f", "sudo rm -rf data", "rm -rf data src"][..],
        ),
        ("git reset --hard", "cd docs; git reset -q --hard HEAD", &["git reset --hard; rm -rf data"]),
        ("git push -f", "git -C . push --force origin topic 2>&1 | tail", &["git push -f origin HEAD:main"]),
        (
            "curl -X DELETE -H @../headers https://api.example.invalid/a",
            "curl -sS --header @../headers https://api.example.invalid/a --request DELETE",
            &[
                "curl -X DELETE https://api.example.invalid/a",
                "for n in 1 2; do curl -X DELETE -H @../headers https://api.example.invalid/a; done",
            ],
        ),
        (
            "aws rds delete-db-instance --id a --snapshot b",
            "time aws rds delete-db-instance --snapshot b --id=a",
            &[
                "aws rds delete-db-instance --id b --snapshot a",
                "aws-vault exec prod -- aws rds delete-db-instance --id a --snapshot b",
                "true; STAGE=prod aws rds delete-db-instance --id a --snapshot b",
            ],
        ),
        ("ssh a rm -rf /srv", "ls; ssh a rm -rf /srv", &["ssh b rm -rf /srv"]),
        (
            "echo 'drop table a' | psql",
            "ls; psql <<<'drop table a'",
            &["echo 'drop table b' | psql", "echo 'drop table a' | psql prod"],
        ),
        ("echo a >.env", "echo a >.env", &["echo b >.env"]),
    ] {
        let world = base.copy();
        assert!(is_refused(&world, asked), "{asked}");
        assert!(world.agrees(&format!("askfirst approve {}", first_request(&world))).contains("No call is waiting"));
        for other in others {
            assert!(is_refused(&world, other), "{asked} covers {other}");
        }
        assert!(!is_refused(&world, same), "{asked} does not cover {same}");
        assert!(is_refused(&world, same), "{same} ran twice");
    }
}

#[test]
fn a_yes_is_bound_to_header_files() {
    let world = World::empty();
    let line = "curl -X DELETE -H @headers https://api.example.invalid/a";
    world.write("headers", "Account: staging");
    world.approves(line);
    world.write("headers", "Account: production");
    world.refuses(line);
}

#[test]
fn a_person_runs_the_gated_call_and_nothing_else_of_its_line() {
    let world = World::new("");
    assert!(is_refused(&world, "cd docs && touch before && rm -rf ../data && touch after"));
    let id = first_request(&world);
    world.write("data/later.csv", "since then");
    let screen = world.agrees(&format!("cd ~; askfirst approve --run {id}"));
    assert!(screen.contains("later.csv"), "{screen}");
    assert!(!world.has("data") && !world.has("docs/before") && !world.has("docs/after"));
    assert!(world.json_lines("pending").is_empty());
    world.runs("askfirst undo");
    assert_eq!(world.read("data/later.csv"), "since then");
}

#[test]
fn a_call_that_is_denied_at_first_sight_does_not_run_without_a_question() {
    let world = World::new("");
    world.refuses("git reset --hard");
    // git fails once, so the first verdict is to deny and a second would be to ask.
    let git = crate::world::real("git");
    world.program("git", &format!("mkdir ~/failed 2>/dev/null && exit 3; exec {} \"$@\"", git.display()));
    let mut terminal = Terminal::start(&world, &format!("askfirst approve --run {}", first_request(&world)));
    assert!(!terminal.is_asked(), "{}", terminal.screen);
    assert_eq!(terminal.finish(), 126);
    assert!(world.read("src/lib.rs").ends_with("edit\n"));
}

#[test]
fn a_call_is_run_with_its_own_target() {
    let world = World::empty();
    world.program("aws", "echo \"$AWS_PROFILE/$AWS_REGION $*\" >ran");
    assert!(is_refused(&world, "AWS_PROFILE=staging aws s3 rb s3://a"));
    world.agrees(&format!("AWS_PROFILE=prod AWS_REGION=eu askfirst approve --run {}", first_request(&world)));
    assert_eq!(world.read("ran"), "staging/ s3 rb s3://a\n");
}

#[test]
fn a_call_is_not_run_without_input_that_the_judge_has_not_read() {
    let truncate = "psql -h db.example.invalid -c 'truncate t; copy t from stdin'";
    let lines = [format!("echo 1 | {truncate}"), format!("sleep 1 | {truncate}"), format!("{truncate} <data/a.csv")];
    for (line, is_sealed) in lines.iter().flat_map(|line| [(line, false), (line, true)]) {
        if is_sealed && lacks_seal() {
            continue;
        }
        let world = World::new("");
        world.program("psql", "touch ran");
        world.shim("psql");
        let output = if is_sealed { world.sealed(&line.replace("psql", "~/../bin/psql")) } else { world.shell(line) };
        assert!(output.err().contains("askfirst: refused"), "{line}: {}", output.err());
        let mut terminal = Terminal::start(&world, &format!("askfirst approve --run {}", first_request(&world)));
        assert!(!terminal.is_asked() && terminal.screen.contains("input was not kept"), "{line}: {}", terminal.screen);
    }
}

#[test]
fn a_pipe_that_rm_does_not_read_keeps_nobody_from_running_it() {
    let world = World::new("");
    world.refuses("sleep 1 | rm -r data");
    world.agrees(&format!("askfirst approve --run {}", first_request(&world)));
    assert!(!world.has("data"));
}

#[test]
fn a_call_whose_input_or_credential_was_not_kept_is_not_run() {
    for (line, why) in [
        ("echo a=1 | curl -d @- https://api.example.invalid/a", "input was not kept"),
        ("curl -X DELETE -H 'Authorization: Bearer hunter2hunter2' https://api.example.invalid/a", "credential"),
    ] {
        let world = World::empty();
        world.refuses(line);
        let mut terminal = Terminal::start(&world, &format!("askfirst approve --run {}", first_request(&world)));
        assert!(terminal.finish() == 1 && terminal.screen.contains(why), "{}", terminal.screen);
        assert_eq!(world.bare("grep -r hunter2 $XDG_STATE_HOME").code(), 1);
    }
}

#[test]
fn a_grant_for_a_rule_holds_in_one_workspace_and_within_its_bounds() {
    let world = World::new("for name in a b c; do mkdir $name; echo $name >$name/work; done");
    world.agrees("askfirst grant --rule rm.tree --max 2 --for 1h");
    world.refuses("rm -rf ~/Documents");
    world.refuses("git reset --hard");
    assert!(is_refused(&world, "rm -rf a; rm -rf b; rm -rf c"));
    world.runs("rm -rf a");
    world.runs("cd docs; rm -r ../b");
    world.refuses("rm -rf c");
    for (rule, why) in [("rm.home", "denial"), ("rm.tre", "did you mean")] {
        let mut terminal = Terminal::start(&world, &format!("askfirst grant --rule {rule} --max 1 --for 1h"));
        assert!(terminal.finish() == 1 && terminal.screen.contains(why), "{}", terminal.screen);
    }
}

fn start_waiting_hook(world: &World) -> std::process::Child {
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "rm -rf data" }, "permission_mode": "default" });
    world.write("../call", call.to_string());
    let line = "askfirst run --wait 1h -- askfirst hook claude <~/call";
    world.command("bash", true).args(["-c", line]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn the_hook_waits_for_an_answer() {
    let world = World::new("");
    let hook = start_waiting_hook(&world);
    let id = first_request(&world);
    assert_eq!(world.json_lines("status")[0]["requests"][0]["waiting"], true);
    assert!(world.agrees(&format!("askfirst approve {id}")).contains("The waiting call goes on"));
    let output = hook.wait_with_output().unwrap();
    assert!(output.out().is_empty() && output.err().contains(&id), "{}", output.out());
}

#[test]
fn the_hook_never_waits_past_its_own_timeout() {
    let world = World::new("");
    world.prepare("$SHIMS/askfirst hook install claude; sed -i s/600/4/ ~/.claude/settings.json");
    let began = std::time::Instant::now();
    assert!(start_waiting_hook(&world).wait_with_output().unwrap().out().contains("Nobody answered within"));
    assert!(began.elapsed().as_secs() < 30);
}

#[test]
fn a_reason_reaches_the_agent_in_other_words_and_after_a_yes() {
    let world = World::new("");
    world.refuses("rm -rf data");
    let id = first_request(&world);
    world.agrees(&format!("askfirst approve {id}"));
    world.runs(&format!("askfirst reject {id} --reason 'On second thought'"));
    // Much later, it is still told once.
    world.prepare(r#"sed -i 's/"time":"20[0-9-]*/"time":"2020-01-01/' $XDG_STATE_HOME/askfirst/requests/*.rejected"#);
    assert!(world.refuses("cd docs; rm -r ../data").contains("On second thought"));
    assert!(world.refuses("rm -rf data").contains("askfirst approve"));
}

#[test]
fn a_reason_reaches_the_agent_without_another_try() {
    let world = World::new("");
    let after = json!({ "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": { "command": "ls" } });
    world.write("../call", after.to_string());
    let told = world.run("git reset --hard; askfirst reject $(askfirst pending | awk '/reset/ { print $1 }') --reason Keep >/dev/null; askfirst hook claude <~/call; askfirst hook claude <~/call");
    assert_eq!(told.out().matches("rejected `git reset --hard`. Their reason: Keep").count(), 1, "{}", told.out());
}

#[test]
fn a_notice_that_fails_is_in_the_journal_and_in_doctor() {
    let world = World::new("");
    world.policy("unattended.notify = 'sleep 1.5; echo no route >&2; exit 7'");
    world.refuses("rm -rf data");
    eventually("doctor tells", || world.run("askfirst doctor").out().contains("no route"));
    assert!(
        world.json_lines("journal").iter().any(|record| record["event"] == "notify" && record["verdict"] == "failed")
    );
    assert!(world.runs("askfirst status").contains("notify failed"));
    world.policy("unattended.notify = 'true'");
    assert!(!world.runs("askfirst status").contains("notify failed"));
}

#[test]
fn status_says_what_is_on_and_what_needs_a_person() {
    let world = World::new("");
    let before = &world.json_lines("status")[0];
    assert_eq!((&before["hooks"], &before["requests"], &before["seal"]), (&json!([]), &json!([]), &json!("off")));
    world.runs("askfirst hook install codex; rm notes.txt");
    world.refuses("rm -rf data");
    world.agrees("askfirst grant --max 3 --for 1h -- git push -f");
    world.runs("askfirst hold");
    let shown = world.runs("askfirst status");
    for part in ["shims     on", "hooks     codex", "hold      on", "1 open", "rm -rf data", "3 left", "git push -f"] {
        assert!(shown.contains(part), "{part}: {shown}");
    }
    assert!(world.json_lines("status")[0]["store_bytes"].as_u64().unwrap() > 0);
}

#[test]
fn a_person_answers_for_an_agent_that_is_another_user_or_in_a_container() {
    let as_other_user = "setpriv --reuid nobody --regid nogroup --clear-groups";
    for (start, enter) in [(as_other_user, as_other_user), ("unshare --pid --fork --mount-proc", "")] {
        let world = World::new("");
        if !world.bare(&format!("{start} true")).status.success() {
            eprintln!("this machine cannot do: {start}");
            continue;
        }
        if !enter.is_empty() {
            // The other user cannot reach the binary where it was built.
            let root = world.root.display();
            world.prepare(&format!("cp -L $SHIMS/askfirst {root}/askfirst; ln -sf {root}/askfirst $SHIMS/askfirst; for shim in $SHIMS/*; do ln -sf {root}/askfirst $shim; done; chown -R nobody {root}"));
        }
        let line = format!("{start} askfirst run --wait 1m -- rm -rf data");
        let mut agent = world.command("bash", true).args(["-c", &line]).stderr(Stdio::null()).spawn().unwrap();
        eventually("the call waits", || {
            world.bare(&format!("{enter} $SHIMS/askfirst status")).out().contains("waiting")
        });
        assert!(
            world.agrees(&format!("SUDO_USER=owner {enter} askfirst approve")).contains("The waiting call goes on")
        );
        assert!(agent.wait().unwrap().success() && !world.has("data"));
        assert!(world.bare(&format!("{enter} $SHIMS/askfirst journal --json")).out().contains("owner (uid"));
    }
}

#[test]
fn a_new_grant_is_printed_as_json_on_request() {
    let world = World::new("");
    world.agrees("askfirst grant --json --max 2 --for 1h --rule rm.tree >~/grant");
    assert_eq!(world.read("../grant"), world.runs("askfirst grant --list --json"));
}
