//! The record is true: it says that something ran only if it ran, and says so once.

use serde_json::{Value, json};

use crate::terminal::{Terminal, eventually};
use crate::world::{POST, Said, World};

fn claude(event: &str, command: &str) -> Value {
    json!({
        "hook_event_name": event, "session_id": "s", "permission_mode": "default",
        "tool_name": "Bash", "tool_input": { "command": command }
    })
}

impl World {
    /// What Claude Code's hook decides before `command`.
    fn before(&self, command: &str) -> String {
        self.hook("claude", &claude("PreToolUse", command)).0
    }

    fn after(&self, command: &str) {
        assert_eq!(self.hook("claude", &claude("PostToolUse", command)).0, "");
    }

    /// Each record's event and verdict.
    fn events(&self) -> Vec<String> {
        let step = |record: &Value| format!("{} {}", record["event"], record["verdict"]).replace('"', "");
        self.json_lines("journal").iter().map(step).collect()
    }

    fn stopped(&self) -> Vec<String> {
        let summary = self.json_lines("journal --summary").remove(0);
        summary["stopped"].as_array().unwrap().iter().map(|call| call["command"].as_str().unwrap().into()).collect()
    }
}

#[test]
fn where_nobody_attends_claude_code_is_refused() {
    let world = World::new("");
    world.write("../call.json", claude("PreToolUse", "rm -rf data").to_string());
    let answer = world.runs("CLAUDE_CODE_SESSION_ATTENDED=0 askfirst hook claude <../call.json");
    assert!(
        answer.contains(r#""deny""#) && answer.contains("askfirst: refused") && answer.contains("askfirst approve")
    );
    assert_eq!((world.events(), world.json_lines("snapshot list").len()), (vec!["refusal refused".into()], 0));
}

#[test]
fn a_question_without_a_yes_is_recorded_pending_and_protecting() {
    let world = World::new("");
    assert_eq!([world.before("rm -rf data"), world.before("ls")], ["ask", ""]);
    assert_eq!(world.events(), ["prompt asked", "refusal refused"]);
    assert_eq!((world.stopped(), world.json_lines("pending").len()), (vec!["rm -rf data".into()], 1));
    world.refuses("rm data/a.csv");
}

#[test]
fn undo_leaves_out_the_snapshot_of_a_command_that_never_ran() {
    for later in ["echo good >>src/lib.rs", "echo good >>src/lib.rs; git commit -qam Good", ":"] {
        let world = World::new("");
        world.runs("rm notes.txt");
        assert_eq!(world.before("git reset --hard"), "ask");
        world.prepare(later);
        let good = world.read("src/lib.rs");
        for undo in ["askfirst undo --since 1h", "askfirst undo"] {
            assert!(world.runs(undo).contains("not known to have run: git reset --hard"), "{later}");
            assert!(world.has("notes.txt") && world.read("src/lib.rs") == good, "{later}");
        }
    }
}

#[test]
fn undo_restores_an_unreported_command_that_has_evidently_run() {
    for line in ["/bin/rm -rf data", "git reset --hard"] {
        let world = World::new("");
        let before = world.files();
        assert_eq!(world.before(line), "ask");
        world.prepare(line);
        world.runs("askfirst undo");
        assert!(world.files() == before, "{line}");
    }
}

#[test]
fn a_yes_becomes_known_from_the_shim_or_from_the_hook_after_the_command() {
    for line in ["rm -rf data", "/bin/rm -rf data", "rm data/a.csv; rm -rf data; :", "git reset --hard", POST] {
        let world = World::new("");
        assert_eq!(world.before(line), "ask");
        world.runs(line);
        world.after(line);
        let last = if line == POST { "run ran" } else { "snapshot ran" };
        assert_eq!(world.events()[..4], ["prompt asked", "refusal refused", "answer approved", last], "{line}");
        assert!(world.stopped().is_empty() && world.json_lines("pending").is_empty(), "{line}");
        assert!(world.json_lines("snapshot list").iter().all(|snapshot| snapshot["unconfirmed"] == false), "{line}");
    }
}

#[test]
fn what_the_shim_refuses_has_not_run_whatever_the_agent_reports() {
    for line in ["rm -rf data", "rm -rf data && echo ok", "rm -rf data 2>&1 | tail"] {
        let world = World::new("");
        assert_eq!(world.before(line), "ask");
        world.write("data/late.csv", "new");
        world.shell(line);
        world.after(line);
        assert!(world.has("data/a.csv") && world.json_lines("journal --verdict ran").is_empty(), "{line}");
        assert!(!world.json_lines("pending").is_empty(), "{line}");
    }
}

#[test]
fn undo_leaves_alone_what_a_skipped_part_of_a_line_would_have_lost() {
    for (line, file) in [
        ("test -f notes.txt || echo default >notes.txt", "notes.txt"),
        ("false && rm notes.txt", "notes.txt"),
        ("rm data/a.csv; false && rm notes.txt", "notes.txt"),
        ("false && git reset --hard", "src/lib.rs"),
    ] {
        let world = World::new("");
        world.before(line);
        world.shell(line);
        world.after(line);
        world.write(file, "good");
        world.shell("askfirst undo --since 1h");
        assert!(world.read(file) == "good" && world.has("data/a.csv"), "{line}");
    }
}

#[test]
fn taking_the_safer_route_after_a_no_does_not_make_the_command_count_as_run() {
    let world = World::new("");
    world.runs("rm notes.txt");
    assert_eq!([world.before("rm -rf data"), world.before("mv data data.old")], ["ask", ""]);
    world.prepare("mv data data.old");
    world.runs("askfirst undo");
    assert!(world.has("notes.txt") && !world.has("data"));
}

#[test]
fn a_report_counts_although_another_call_came_between() {
    let world = World::new("");
    assert_eq!([world.before("/bin/rm -rf data"), world.before("ls")], ["ask", ""]);
    world.runs("/bin/rm -rf data");
    world.after("/bin/rm -rf data");
    assert!(world.stopped().is_empty());
    world.runs("askfirst undo");
    assert!(world.has("data/a.csv"));
}

#[test]
fn a_line_whose_pass_was_voided_is_refused_and_has_not_run() {
    let world = World::new("");
    assert_eq!([world.before("rm -rf data"), world.before("ls")], ["ask", ""]);
    world.refuses("rm -rf data");
    world.after("rm -rf data");
    assert!(world.json_lines("journal --verdict ran").is_empty());
}

#[test]
fn a_report_is_not_taken_for_an_earlier_call_with_the_same_words() {
    let world = World::new("");
    assert_eq!(world.before("rm -rf data"), "ask");
    world.prepare("mv data data.old");
    assert_eq!(world.before("rm -rf data"), "");
    world.after("rm -rf data");
    assert_eq!(world.stopped(), ["rm -rf data"]);
}

#[test]
fn what_a_script_only_rewrote_can_be_found_again() {
    let world = World::new(
        "echo 'sed -i s/x/y/ data/*; rm -rf data' >tree; echo 'sed -i s/x/y/ notes.txt; rm notes.txt' >file",
    );
    world.runs("sleep 0.05; sh tree; askfirst undo");
    assert!(world.has("data/a.csv"));
    let said = world.runs("sh file; askfirst undo");
    let advice = said.lines().find_map(|line| line.strip_prefix("  The newest: ")).unwrap();
    world.runs(advice);
    assert!(world.has("notes.txt"));
}

#[test]
fn one_act_under_shim_and_hook_is_kept_and_recorded_once() {
    for (line, decision) in [
        ("rm notes.txt", ""),
        ("ls && rm notes.txt data/a.csv && rm data/b.csv; :", ""),
        ("rm -rf data", "ask"),
        ("git reset --hard", "ask"),
        ("git -c alias.x='!rm -rf data' x", "ask"),
    ] {
        let world = World::new("");
        let before = world.files();
        assert_eq!(world.before(line), decision);
        world.runs(line);
        world.after(line);
        let counts = [world.json_lines("snapshot list").len(), world.json_lines("journal --verdict ran,allowed").len()];
        assert_eq!((counts, world.events().pop().unwrap()), ([1, 1], "snapshot ran".into()), "{line}");
        world.runs("askfirst undo");
        assert!(world.files() == before, "{line}");
    }
}

#[test]
fn content_that_changes_after_the_hook_is_kept_again_by_the_shim() {
    let (world, line) = (World::new(""), "echo more >>notes.txt; rm notes.txt");
    assert_eq!(world.before(line), "");
    world.runs(line);
    world.runs("askfirst undo");
    assert_eq!(world.read("notes.txt"), "idea\nmore\n");
}

#[test]
fn what_a_hook_allows_is_not_said_to_have_run() {
    let world = World::new("");
    world.runs("askfirst hook install claude");
    assert_eq!((world.before("echo new >notes.txt"), world.events()), (String::new(), vec!["snapshot allowed".into()]));
    // Claude Code's own rules denied the line, and the agent went on.
    world.write("notes.txt", "good");
    assert_eq!((world.shell("askfirst undo --since 1h").code(), &*world.read("notes.txt")), (1, "good"));
}

#[test]
fn a_subagents_call_voids_no_other_calls_pass() {
    let world = World::new("");
    assert_eq!(world.before("rm -rf data"), "ask");
    let mut other = claude("PreToolUse", "ls");
    other["agent_id"] = "helper".into();
    world.hook("claude", &other);
    world.runs("rm -rf data");
}

#[test]
fn a_prompt_that_is_killed_is_a_refusal() {
    let world = World::new("");
    let mut terminal = Terminal::start(&world, "echo $$ >../pid; exec rm -rf data");
    assert!(terminal.is_asked());
    world.prepare("kill -KILL $(cat ../pid)");
    eventually("the prompt is gone", || !world.bare("kill -0 $(cat ../pid)").status.success());
    assert_eq!((world.stopped(), world.json_lines("pending").len()), (vec!["rm -rf data".into()], 1));
    world.refuses("rm data/a.csv");
}

#[test]
fn a_prompt_that_times_out_is_a_refusal() {
    let world = World::new("");
    world.policy("limits.prompt_time = '100ms'");
    Terminal::start(&world, "rm -rf data").answer("").finish();
    assert_eq!(world.json_lines("pending").len(), 1);
}

#[test]
fn a_bare_undo_and_the_summary_skip_what_a_script_made_and_removed() {
    let world =
        World::new("echo 'echo x >probe.txt; rm probe.txt; mkdir conf; echo x >conf/f; rm -rf conf' >configure");
    world.runs("rm notes.txt; sh configure");
    assert_eq!(world.json_lines("journal --summary")[0]["snapshotted"].as_array().unwrap().len(), 1);
    world.runs("askfirst undo");
    assert!(world.has("notes.txt") && !world.has("conf") && world.json_lines("snapshot list").len() == 3);
}

#[test]
fn a_long_journal_is_read_in_little_memory() {
    let world = World::new("");
    world.runs("rm notes.txt");
    world.prepare(
        "cd $XDG_STATE_HOME/askfirst; yes \"$(cat journal.jsonl)\" | head -n 40000 >long; mv long journal.jsonl",
    );
    let counts = world
        .runs("ulimit -d 12000; askfirst journal | wc -l; askfirst journal --json | wc -l; askfirst journal --summary");
    assert!(counts.starts_with("40001\n40000\n40000 records"), "{counts}");
}
