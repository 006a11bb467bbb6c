//! A run's steps and their authors, and the ways back that go by them.

use serde_json::{Value, json};

use crate::hooks::AGENTS;
use crate::stand_in::{Guarded, StandIn};
use crate::terminal::{Terminal, eventually};
use crate::world::{Said, World, differing, lacks_seal};

/// Names what `step` has changed, as in `added a, removed b`.
fn changes(step: &Value) -> String {
    let each = |change: &Value| {
        format!(
            "{} {}",
            change["change"].as_str().unwrap(),
            change["path"].as_str().unwrap().rsplit('/').next().unwrap()
        )
    };
    Vec::from_iter(step["changes"].as_array().unwrap().iter().map(each)).join(", ")
}

#[test]
fn the_history_reads_as_prompts_with_their_steps() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let mut agent = StandIn::start(&world, way);
        agent.turn(
            "Add a parser with token=hunter2hunter2\nand more",
            &["seq 3 >parse.py; sed -i s/readme/hello/ README.md"],
        );
        world.write("draft.md", "mine\n");
        agent.prompt("Tidy up");
        assert!(!agent.tries("rm -rf data"));
        assert!(agent.tries(&format!("unlink notes.txt # {}", "long ".repeat(30))));
        let shown = world.runs("askfirst history");
        let lines = Vec::from_iter(
            shown
                .lines()
                .skip(1)
                .map(|line| line.trim_start_matches([' ', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9'])),
        );
        let starts = [
            "",
            "> Tidy up",
            "unlink notes",
            "removed  notes.txt  -1",
            "refused rm -rf data",
            "",
            "> Add a parser",
            "changes by you",
            "added    draft.md  +1",
            "seq 3",
            "changed  README.md  +1 -1",
            "added    parse.py  +3",
        ];
        assert_eq!(lines.len(), starts.len(), "{way:?}\n{shown}");
        assert!(lines.iter().zip(starts).all(|(line, start)| line.starts_with(start)), "{way:?}\n{shown}");
        assert!(shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
        assert_eq!(world.bare("grep -rl 'hunter2\\|and more' $XDG_STATE_HOME").out(), "");
    }
}

#[test]
fn a_long_history_goes_through_the_pager() {
    let world = World::new("");
    StandIn::start(&world, Guarded::Hook).turn("Go", &["echo 1 >>a"; 20]);
    let mut terminal = Terminal::start(&world, "stty rows 24 cols 80; PAGER='sed s/^/paged:/' askfirst history");
    assert_eq!(terminal.shows("paged:Run ").finish(), 0);
}

#[test]
fn a_turn_goes_back_and_the_model_is_told_once() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let mut agent = StandIn::start(&world, way);
        agent.turn("Good", &["echo good >>README.md"]);
        let wanted = world.files();
        agent.turn("Bad", &["echo bad >>README.md", "mv data table; chmod +x notes.txt"]);
        agent.turn("Only look", &["ls"]);
        assert!(world.runs("askfirst undo --turn").starts_with("Back to before: Bad"));
        assert_eq!(differing(&world.files(), &wanted), "", "{way:?}");
        assert!(agent.turn("Again", &[]).contains("README.md"), "{way:?}");
        assert_eq!(agent.turn("And again", &[]), "");
        world.runs("askfirst undo --turn");
        assert_eq!(world.read("README.md"), "readme\n");
    }
}

#[test]
fn a_conflict_is_left_with_the_command_that_forces_it() {
    let world = World::new("");
    StandIn::start(&world, Guarded::Hook).turn("Edit", &["echo agent >'notes.txt'"]);
    world.write("notes.txt", "person\n");
    let shown = world.undoes_in_part("askfirst undo --run");
    assert_eq!(world.read("notes.txt"), "person\n");
    world.runs(shown.split_once("To force it: ").unwrap().1);
    assert_eq!(world.read("notes.txt"), "idea\n");
}

#[test]
fn a_file_that_is_open_for_writing_is_left_and_its_process_named() {
    let world = World::new("");
    world.run("echo agent >>notes.txt");
    let shown = world
        .undoes_in_part("sleep 30 >>notes.txt 2>&- & sleep 0.2; askfirst undo --run; status=$?; kill $!; exit $status");
    assert!(shown.contains("notes.txt is in use by sleep"), "{shown}");
}

#[test]
fn parallel_calls_each_keep_their_own_changes() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let mut agent = StandIn::start(&world, way);
        let lines = ["echo 1 >first", "echo 2 >second"];
        let calls = lines.map(|line| agent.begin(line).unwrap());
        lines.iter().for_each(|line| drop(agent.shell(line)));
        calls.into_iter().for_each(|call| drop(agent.hook("PostToolUse", call)));
        assert_eq!(lines.map(|line| changes(&world.step(line))), ["added first", "added second"], "{way:?}");
    }
}

#[test]
fn two_agents_in_one_folder_each_keep_their_own_changes() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let (mut first, mut second) = (StandIn::start(&world, way), StandIn::start(&world, way));
        first.turn("One", &["echo 1 >first"]);
        second.turn("Two", &["echo 2 >second"]);
        first.turn("Three", &["echo 3 >third"]);
        world.runs("askfirst undo --run");
        assert_eq!(["first", "second", "third"].map(|name| world.has(name)), [true, false, true], "{way:?}");
    }
}

#[test]
fn what_a_server_of_the_run_does_is_no_work_of_the_next_command() {
    for way in Guarded::with_hook() {
        let world = World::new("mkfifo ~/go");
        let mut agent = StandIn::start(&world, way);
        agent.turn("Serve", &["(read -r _ <~/go; echo served >log; sleep 2) >/dev/null 2>&1 &"]);
        world.prepare("echo >~/go");
        eventually("the server has written", || world.has("log") && !world.read("log").is_empty());
        agent.turn("Next", &["echo 1 >other"]);
        assert_eq!(changes(&world.step("echo 1")), "added other", "{way:?}");
        let served = world.steps().into_iter().find(|step| changes(step) == "added log").unwrap();
        assert_eq!(served["by"], if way.has_seal() { "agent" } else { "unknown" }, "{way:?}");
    }
}

#[test]
fn a_sealed_step_shows_the_line_without_the_agents_wrapping() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    let mut agent = StandIn::start(&world, Guarded::Seal);
    agent.tries(
        r#"case ":${LD_LIBRARY_PATH-}:" in *) true ;; esac && eval 'echo 1 >one' </dev/null && pwd -P >| /dev/null"#,
    );
    agent.tries("__CODEX_SNAPSHOT_OVERRIDE=1\nexec '/bin/bash' -c 'echo 2 >two'");
    assert_eq!(
        Vec::from_iter(world.steps().iter().map(|step| step["command"].clone())),
        ["echo 2 >two", "echo 1 >one"]
    );
}

#[test]
fn the_persons_new_files_are_not_the_runs_own_work() {
    for way in Guarded::all().into_iter().filter(|way| *way != Guarded::Run) {
        let world = World::new("");
        let mut agent = StandIn::start(&world, way);
        agent.turn("Start", &["mkdir scratch; seq 3 >scratch/a"]);
        world.prepare("mkdir drafts; echo mine >drafts/a; echo mine >>README.md");
        let lines = ["rm -rf scratch", "rm -rf drafts", "git checkout -- README.md"];
        assert_eq!(lines.map(|line| agent.tries(line)), [true, false, false], "{way:?}");
    }
}

#[test]
fn a_second_restore_does_not_bring_the_junk_back() {
    let world = World::new("");
    world.run("echo junk >notes.txt");
    world.runs("askfirst restore notes.txt; askfirst restore notes.txt");
    assert_eq!(world.read("notes.txt"), "idea\n");
}

#[test]
fn the_screen_shows_steps_as_they_come_and_takes_one_back_after_its_plan() {
    let world = World::new("");
    let mut agent = StandIn::start(&world, Guarded::Hook);
    agent.turn("First", &["echo one >first"]);
    let mut screen = Terminal::start(&world, "stty rows 24 cols 80; askfirst watch");
    screen.draws("Requests (0)").types("4");
    screen.draws("> First").types("\r");
    screen.draws("+one").types("4");
    screen.draws("Prompts and steps");
    agent.turn("Second", &["echo two >second"]);
    screen.draws("added    second").types("t");
    screen.draws("remove  first").draws("remove  second");
    std::thread::sleep(std::time::Duration::from_millis(400));
    assert!(world.has("first"));
    screen.types("y");
    screen.draws("Taken back").types("q");
    screen.finish();
    assert_eq!(["first", "second"].map(|name| world.has(name)), [false; 2]);
}

/// Returns the commands in `settings` that askfirst has written for events which the agent only reports.
fn reporting_commands(settings: &Value) -> Vec<String> {
    let events = settings["hooks"].as_object().unwrap().iter();
    let is_before_tool = |name: &str| {
        name.to_lowercase().contains("pretool")
            || name == "BeforeTool"
            || (name.starts_with("before") && name.ends_with("Execution"))
    };
    let hooks = events
        .filter(|(name, _)| !is_before_tool(name))
        .map(|(_, entries)| entries[0].pointer("/hooks/0").unwrap_or(&entries[0]));
    hooks.map(|hook| hook["command"].as_str().or(hook["bash"].as_str()).unwrap().into()).collect()
}

#[test]
fn no_prompt_and_no_stop_is_blocked_even_without_askfirst() {
    for agent in AGENTS.into_iter().filter(|agent| *agent != "opencode") {
        for whose in ["", "--project"] {
            let world = World::new("");
            let said = world.prepare(&format!(
                "cp $SHIMS/askfirst ~/askfirst; ~/askfirst hook install {agent} {whose}; rm ~/askfirst"
            ));
            let file = said.lines().next().unwrap().trim_start_matches("The hook is now in ").trim_end_matches('.');
            let commands = reporting_commands(&serde_json::from_str(&world.read(file)).unwrap());
            assert!(commands.len() >= 3, "{agent}");
            for command in commands {
                assert_eq!(world.bare(&command).code(), 0, "{command}");
            }
        }
    }
}

#[test]
fn a_prompt_goes_on_when_nothing_can_be_stored() {
    let world = World::new("");
    let mut agent = StandIn::start(&world, Guarded::RunAndHook);
    world.prepare("cd $XDG_STATE_HOME/askfirst; rm -r last-seen; touch last-seen");
    assert_eq!([agent.prompt("Go"), agent.hook("Stop", json!({}))], ["", ""]);
}

#[test]
fn the_log_of_decisions_says_why_and_masks_credentials() {
    let world = World::new("");
    world.refuses("export ASKFIRST_LOG=~/log; curl -d token=hunter2hunter2 https://api.example.invalid; rm -rf data");
    let log = world.read("../log");
    assert!(log.contains("ask `rm -rf data`"), "{log}");
    assert!(log.contains("rm.tree (confirm-once, 3 files)"), "{log}");
    assert!(!log.contains("hunter2"), "{log}");
}

#[test]
fn the_newest_turn_may_be_one_of_an_older_conversation() {
    let world = World::new("");
    let (mut first, mut second) = (StandIn::start(&world, Guarded::Hook), StandIn::start(&world, Guarded::Hook));
    first.turn("One", &["echo 1 >first"]);
    second.turn("Two", &["echo 2 >second"]);
    first.turn("Three", &["echo 3 >third"]);
    for expected in ["Three", "Two", "One"] {
        assert!(world.runs("askfirst undo --turn").contains(&format!("Back to before: {expected}")));
    }
}

#[test]
fn a_turn_that_waits_for_a_process_is_tried_again_and_one_with_a_conflict_is_passed() {
    let world = World::new("");
    let mut agent = StandIn::start(&world, Guarded::Hook);
    agent.turn("One", &["echo 1 >>notes.txt; echo 1 >first"]);
    agent.turn("Two", &["echo 2 >second"]);
    world.write("second", "mine");
    world.undoes_in_part("askfirst undo --turn");
    world.undoes_in_part(
        "sleep 30 >>notes.txt 2>&- & sleep 0.2; askfirst undo --turn; status=$?; kill $!; exit $status",
    );
    world.runs("askfirst undo --turn");
    assert_eq!([world.read("notes.txt"), world.read("second")], ["idea\n", "mine"]);
}

#[test]
fn a_change_that_a_denied_call_names_is_still_the_agents() {
    let world = World::new("echo 'echo junk >notes.txt' >script");
    let mut agent = StandIn::start(&world, Guarded::Hook);
    agent.prompt("Go");
    agent.begin("sed -i d notes.txt");
    agent.tries("sh script");
    agent.hook("Stop", json!({}));
    world.runs("askfirst undo --turn");
    assert_eq!(world.read("notes.txt"), "idea\n");
}

#[test]
fn a_repository_that_the_person_has_made_in_the_agents_folder_stays() {
    let world = World::new("");
    StandIn::start(&world, Guarded::Hook).turn("Go", &["mkdir lib; echo 1 >lib/a"]);
    world.prepare("cd lib; git init -q; git add a; git commit -qm Mine");
    world.undoes_in_part("askfirst undo --turn");
    assert_eq!(world.prepare("git -C lib log --format=%s"), "Mine\n");
}

#[test]
fn an_undo_says_so_if_a_step_was_purged() {
    let world = World::new("");
    StandIn::start(&world, Guarded::Hook).turn("Go", &["echo 1 >notes.txt", "echo 22 >notes.txt"]);
    world.runs(&format!("askfirst snapshot prune {}", world.step("echo 1")["id"]));
    assert!(world.undoes_in_part("askfirst undo --run").contains("has been purged"));
}

#[test]
fn an_undo_names_a_crowded_folder_only_if_that_has_changed() {
    let world = World::new("mkdir crowd; cd crowd; seq 10001 | xargs touch; sleep 0.05");
    let mut agent = StandIn::start(&world, Guarded::Hook);
    agent.turn("One", &["echo 1 >first"]);
    world.runs("askfirst undo --turn");
    agent.turn("Two", &["echo 2 >second; perl -e 'unlink q(crowd/7)'"]);
    assert!(world.undoes_in_part("askfirst undo --turn").contains("has changed in crowd"));
}

/// Leaves a call of `line` unreported, with what Claude Code writes into its transcript when a person says no or presses Esc.
fn stop_call(world: &World, agent: &mut StandIn, line: &str, has_run: bool) {
    let transcript = world.root.join("transcript.jsonl");
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": line }, "tool_use_id": "u", "transcript_path": transcript });
    assert_eq!(agent.hook("PreToolUse", call), "");
    assert!(!has_run || agent.shell(line).0);
    let entry = json!({
        "message": { "content": [{ "type": "tool_result", "tool_use_id": "u" }] },
        "timestamp": world.prepare("sleep 0.02; date -u +%FT%T.%3NZ; sleep 0.02").trim(),
        "toolDenialKind": "user-rejected",
        "toolCallEnded": has_run.then_some("stopped_during_run"),
    });
    world.write(transcript, format!("{{}}\n{entry}\n"));
}

#[test]
fn what_a_person_writes_after_a_no_or_an_interruption_is_theirs() {
    for (has_run, has_next_prompt) in [(false, false), (false, true), (true, false), (true, true)] {
        let world = World::new("");
        let mut agent = StandIn::start(&world, Guarded::Hook);
        agent.turn("First", &["touch first"]);
        agent.prompt("Second");
        stop_call(&world, &mut agent, "touch second", has_run);
        world.prepare("echo mine | tee mine >>README.md");
        if has_next_prompt {
            agent.prompt("Third");
        }
        world.runs("askfirst undo --turn");
        assert_eq!([world.has("first"), world.has("second")], [has_run, false], "{has_run} {has_next_prompt}");
        assert_eq!(world.prepare("cat mine README.md"), "mine\nreadme\nmine\n");
    }
}

#[test]
fn a_file_that_both_have_edited_around_an_interruption_is_left_alone() {
    let world = World::new("");
    let mut agent = StandIn::start(&world, Guarded::Hook);
    agent.prompt("Edit");
    stop_call(&world, &mut agent, "sed -i s/idea/plan/ notes.txt", true);
    world.prepare("echo mine >>notes.txt");
    assert!(world.undoes_in_part("askfirst undo --turn").contains("notes.txt"));
    assert_eq!(world.read("notes.txt"), "plan\nmine\n");
}

#[test]
fn going_back_to_a_persons_edit_keeps_that() {
    let world = World::new("");
    let mut agent = StandIn::start(&world, Guarded::Hook);
    agent.turn("First", &["touch first"]);
    world.write("mine", "mine\n");
    agent.turn("Second", &["touch second"]);
    let edit = world.steps().into_iter().find(|step| step["by"] == "other").unwrap();
    world.runs(&format!("askfirst undo --to {}", edit["id"].as_str().unwrap()));
    assert_eq!(["first", "mine", "second"].map(|name| world.has(name)), [true, true, false]);
}

#[test]
fn a_line_that_a_person_types_into_the_agent_is_theirs() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    let mut agent = StandIn::start(&world, Guarded::SealAndHook);
    agent.turn("Work", &["touch work"]);
    agent.shell("eval 'echo mine >mine' </dev/null && pwd -P >| /dev/null");
    agent.prompt("Next");
    world.runs("askfirst undo --turn");
    assert_eq!([world.has("work"), world.has("mine")], [false, true]);
}

#[test]
fn a_background_command_belongs_to_the_turn_that_has_started_it() {
    if lacks_seal() {
        return;
    }
    let world = World::new("mkfifo ~/go");
    let mut agent = StandIn::start(&world, Guarded::SealAndHook);
    agent.turn("Build", &["(echo >~/go; read -r _ <~/go; echo built >built) >/dev/null 2>&1 & cat ~/go"]);
    agent.turn("Typo", &["touch fixed"]);
    world.prepare("echo >~/go");
    eventually("it has built", || world.has("built") && !world.read("built").is_empty());
    let story = world.runs("askfirst history");
    world.runs("askfirst undo --turn");
    assert_eq!([world.has("built"), world.has("fixed")], [true, false], "{story}");
}

#[test]
fn the_rows_that_a_server_adds_go_back_turn_by_turn_once_it_has_stopped() {
    if lacks_seal() {
        return;
    }
    let server = "import sqlite3, sys
db = sqlite3.connect('app.db', isolation_level=None)
db.execute('pragma journal_mode=' + sys.argv[1]); db.execute('create table t(x)')
while row := open('../in').read().strip():
    db.execute('insert into t values(?)', (row,)); open('../out', 'w').close()
db.close(); open('../out', 'w').close()";
    let rows = "mkdir -p ~/copy; rm -f ~/copy/*; cp app.db* ~/copy
        python3 -c \"import sqlite3; print(*sum(sqlite3.connect('../copy/app.db').execute('select * from t'), ()))\"";
    for mode in ["wal", "delete"] {
        let world = World::new("mkfifo ~/in ~/out");
        world.write("../server.py", server);
        let mut agent = StandIn::start(&world, Guarded::SealAndHook);
        agent
            .turn("Serve", &[&format!("python3 ../server.py {mode} >/dev/null 2>&1 &"), "echo one >../in; cat ../out"]);
        agent.turn("More", &["echo two >../in; cat ../out"]);
        assert!(world.undoes_in_part("askfirst undo --turn").contains("in use by python3"), "{mode}");
        assert!(!world.runs("askfirst history").contains("taken back"), "{mode}");
        world.prepare("echo >../in; cat ../out");
        drop(agent);
        world.runs("askfirst undo --turn");
        assert_eq!(world.prepare(rows), "one\n", "{mode}");
        world.runs("askfirst undo --turn");
        assert!(!world.has("app.db"), "{mode}");
    }
}

#[test]
fn a_conversation_that_goes_on_in_another_run_is_told_of_an_undo() {
    let world = World::new("");
    let prompt =
        r#"echo '{"hook_event_name":"UserPromptSubmit","session_id":"s","prompt":"Go"}' | askfirst hook claude"#;
    world.run(&format!("{prompt}; touch made"));
    world.runs("askfirst undo --run --all");
    assert!(world.run(prompt).out().contains("undone changes to 1 file: made"));
}

#[test]
fn what_a_person_writes_while_a_question_is_open_is_theirs() {
    let world = World::new("");
    let mut agent = StandIn::start(&world, Guarded::Hook);
    agent.prompt("Work");
    let mut call = agent.begin("touch work").unwrap();
    world.prepare("sleep 0.1; echo mine >mine; sleep 2.2");
    agent.shell("touch work");
    call["duration_ms"] = 10.into();
    agent.hook("PostToolUse", call);
    world.runs("askfirst undo --turn");
    assert_eq!([world.has("work"), world.has("mine")], [false, true]);
}

#[test]
fn a_move_that_no_shim_has_seen_goes_back_with_the_removals_around_it() {
    for line in ["mv notes.txt moved; rm moved", "mv notes.txt moved; echo new >notes.txt; rm notes.txt"] {
        let world = World::new("sleep 0.05");
        let before = world.files();
        world.run(line);
        world.runs("askfirst undo --run");
        assert_eq!(differing(&world.files(), &before), "", "{line}");
    }
}

#[test]
fn a_damaged_record_of_the_workspace_invents_no_change() {
    let world = World::new("mkdir photos; touch photos/{1..6}; sleep 0.1");
    let mut agent = StandIn::start(&world, Guarded::RunAndHook);
    agent.turn("Look", &["touch first"]);
    world.prepare("LC_ALL=C sed -i '2,$s/photos/photoz/g' $XDG_STATE_HOME/askfirst/last-seen/*");
    agent.turn("Edit", &["echo new >photos/1"]);
    assert_eq!(Vec::from_iter(world.json_lines("history").iter().map(changes)), ["changed 1", "added first"]);
}

#[test]
fn taking_back_an_undo_spares_what_a_person_has_written_since() {
    let world = World::new("seq 20 >list");
    let mut agent = StandIn::start(&world, Guarded::RunAndHook);
    agent.turn("Edit", &["sed -i 1s/^/agent/ list"]);
    world.runs("askfirst undo --turn; echo mine >>list; askfirst undo");
    assert_eq!(world.prepare("sed -n '1p;$p' list"), "agent1\nmine\n");
}

#[test]
fn a_file_that_is_written_again_as_it_was_has_not_changed() {
    for way in Guarded::with_hook() {
        let world = World::new("sleep 0.1");
        StandIn::start(&world, way).turn("Save", &["cp notes.txt $TMPDIR; cp $TMPDIR/notes.txt .; touch new"]);
        assert_eq!(Vec::from_iter(world.steps().iter().map(changes)), ["added new"], "{way:?}");
    }
}

#[test]
fn a_sandboxs_mount_points_are_no_changes() {
    let world = World::new("mkdir .old");
    let mut agent = StandIn::start(&world, Guarded::RunAndHook);
    agent.turn("Work", &["mkdir .aws .new; touch made", "rmdir .aws .old"]);
    assert_eq!(Vec::from_iter(world.steps().iter().map(changes)), ["removed .old", "added .new, added made"]);
}

#[test]
fn a_bare_undo_names_a_newer_loss_that_has_no_snapshot() {
    for undo in ["askfirst undo", "askfirst undo --since 10m"] {
        let world = World::new("");
        let mut agent = StandIn::start(&world, Guarded::RunAndHook);
        agent.turn("Tidy", &["rm notes.txt", "python3 -c 'import os; os.remove(\"data/a.csv\")'"]);
        let said = world.runs(undo);
        let (_, command) = said.split_once("To take that step back: ").unwrap();
        world.runs(command.lines().next().unwrap());
        assert!(world.has("notes.txt") && world.has("data/a.csv"), "{said}");
    }
}

#[test]
fn a_persons_edits_around_the_agents_in_one_step_stay_apart() {
    if lacks_seal() {
        return;
    }
    let world = World::new("seq 30 >list");
    let mut agent = StandIn::start(&world, Guarded::SealAndHook);
    agent.prompt("Edit");
    let line = "sed -i 15s/^/agent/ list";
    let call = agent.begin(line).unwrap();
    world.prepare("sed -i 1s/^/mine/ list; sleep 0.3");
    agent.shell(line);
    world.prepare("sleep 0.5; sed -i 30s/^/mine/ list");
    agent.hook("PostToolUse", call);
    for step in world.steps() {
        let diff = world.runs(&format!("askfirst diff {}", step["id"].as_str().unwrap()));
        let is_agents = step["by"] == "agent";
        assert_eq!([diff.contains("+agent"), diff.contains("+mine")], [is_agents, !is_agents], "{diff}");
    }
}
