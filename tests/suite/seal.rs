//! What a sealed run keeps and refuses, and that it is otherwise not noticed.

use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use crate::stand_in::{Guarded, StandIn};
use crate::terminal::Terminal;
use crate::world::{Said, World, differing, lacks_seal};

const PHOTOS: &str = "for n in $(seq 15); do echo $n >~/Documents/$n.jpg; done";

#[test]
fn it_ends_as_its_command_does_and_says_nothing() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    let output = world.sealed("echo out; echo err >&2; find notes.txt -delete; exit 7");
    assert_eq!((output.code(), output.out(), output.err()), (7, "out\n".into(), "err\n".into()));
    assert_eq!(world.sealed("kill -TERM $$").status.signal(), Some(15));
    assert_eq!(world.sealed("askfirst-absent").code(), 127);
    assert_eq!(world.runs("echo piped | askfirst run --seal -- askfirst run --seal -- cat"), "piped\n");
}

#[test]
fn the_terminal_and_job_control_are_as_without_it() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.program(
        "agent",
        r#"[ -t 0 ] && echo ready; read -r line; echo "got $line"; find notes.txt -delete; echo asleep; exec sleep 60"#,
    );
    let mut terminal = Terminal::start(&world, "PS1='prompt> ' bash --norc -i");
    terminal.shows("prompt> ").types("askfirst run --seal -- agent\n");
    terminal.shows("ready").types("\x1a");
    terminal.shows("Stopped").types("fg\ntyped\n");
    // bash overlooks a Ctrl-C that comes while a child is ending by itself.
    terminal.shows("got typed").shows("asleep").types("\x03");
    terminal.shows("askfirst: kept the files").types("echo status $?; exit 0\n");
    assert_eq!(terminal.shows("status 130").finish(), 0);
}

#[test]
fn a_question_reaches_the_person_and_holds_up_only_its_call() {
    if lacks_seal() {
        return;
    }
    let world = World::new("sleep 0.05");
    let mut terminal =
        Terminal::start(&world, "askfirst run --seal -- sh -c '(sleep 1; touch other) & /bin/rm -r data; wait'");
    assert!(terminal.is_asked() && terminal.screen.contains("data/a.csv"), "{}", terminal.screen);
    crate::terminal::eventually("another call has gone on", || world.has("other"));
    assert_eq!(terminal.answer("y\n").finish(), 0);
    assert!(!world.has("data") && world.json_lines("snapshot list").len() == 1);
}

#[test]
fn a_file_that_arrives_while_a_rename_is_judged_is_not_lost_to_it() {
    if lacks_seal() {
        return;
    }
    // The rename of `large` waits for a copy of it, and the other rename comes in that time.
    let world = World::new("yes | head -c 100M >~/Documents/large; sleep 0.05");
    let renames =
        "perl -e 'rename q(large), q(essay.txt)' & perl -e 'select $a, $a, $a, 0.01; rename q(new), q(essay.txt)'";
    world.sealed(&format!("cd ~/Documents; seq 123456 123456 >new; {renames}; wait"));
    world.runs("askfirst snapshot list");
    world.prepare("grep -rqx 123456 ~/Documents $XDG_STATE_HOME");
}

#[test]
fn the_target_of_a_rename_that_has_failed_comes_back_under_its_own_name() {
    if lacks_seal() {
        return;
    }
    let world = World::new("echo other >~/Documents/other; sleep 0.05");
    // The kernel knows no flag 64.
    let rename = "import ctypes; ctypes.CDLL(None).renameat2(-100, b'essay.txt', -100, b'other', 64)";
    world.sealed(&format!("cd ~/Documents; python3 -c \"{rename}\"; echo more >>other"));
    assert_eq!(world.prepare("cat ~/Documents/{essay.txt,other}"), "essay\nother\nmore\n");
    world.runs("askfirst undo --run");
    assert_eq!(world.prepare("cat ~/Documents/{essay.txt,other}"), "essay\nother\n");
}

#[test]
fn what_any_program_loses_comes_back_from_anywhere() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    let before = (world.files(), world.git_state());
    let line =
        "find data .git -delete; : >notes.txt; perl -e 'truncate q(.env), 0'; mv README.md ~/Documents/essay.txt";
    assert_eq!(world.sealed(line).err(), "");
    assert!(world.runs("askfirst diff").contains("Documents/essay.txt"));
    world.runs("askfirst undo --run");
    assert_eq!((differing(&world.files(), &before.0), world.git_state()), (String::new(), before.1));
    assert_eq!(world.read("../Documents/essay.txt"), "essay\n");
}

#[test]
fn a_write_through_a_new_hard_link_is_kept_under_the_first_name() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    assert_eq!(world.sealed("ln ~/Documents/essay.txt $TMPDIR/twin; echo lost >$TMPDIR/twin").err(), "");
    world.runs("askfirst undo --run");
    assert_eq!(world.read("../Documents/essay.txt"), "essay\n");
}

#[test]
fn a_rewind_takes_the_first_version_when_commands_overlap() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.sealed("echo >notes.txt; cp README.md ~/Documents/essay.txt; echo third >~/Documents/essay.txt");
    world.runs("askfirst undo --run");
    assert_eq!(world.read("../Documents/essay.txt"), "essay\n");
}

#[test]
fn what_is_disposable_or_its_own_is_not_kept() {
    if lacks_seal() {
        return;
    }
    let world = World::new("mkdir -p ~/.claude/debug; echo log >~/.claude/debug/1.txt");
    let line = "find node_modules ~/.cache $TMPDIR/job ~/.claude/debug/1.txt -delete; mkdir lock; rmdir lock; sh -c 'echo 1 >new; echo 2 >new; find new -delete'; true";
    assert!(world.sealed(line).status.success());
    assert_eq!(world.json_lines("snapshot list"), Vec::<Value>::new());
}

#[test]
fn a_guarded_tool_is_judged_by_any_path() {
    if lacks_seal() {
        return;
    }
    let world = World::new("ln -s /bin/rm ~/linked; printf '#!/bin/sh\\n/bin/rm -r data\\n' >~/hook; chmod +x ~/hook");
    for line in ["/bin/rm -r data", "~/linked -r data", "env -i /bin/sh ~/hook", "PATH=/usr/bin:/bin git reset --hard"]
    {
        assert!(world.sealed(line).is_refused(), "{line}");
    }
    world.prepare("mkdir -p .git/hooks; cp ~/hook .git/hooks/pre-commit");
    assert!(world.sealed("git commit -qam Edit").err().contains("askfirst: refused"));
    assert!(world.has("data/a.csv"));
}

#[test]
fn what_is_piped_into_a_client_is_judged_by_any_path() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.program("psql", "cat");
    let psql = "~/../bin/psql -h localhost shop";
    assert_eq!(world.sealed(&format!("echo select 1 | {psql}")).out(), "select 1\n");
    assert_eq!(world.sealed(&format!("{psql} </dev/null")).code(), 0);
    for input in ["echo drop table orders", "(sleep 0.3; echo drop table orders)", "yes select 1 | head -n 100000"] {
        assert!(world.sealed(&format!("{input} | {psql}")).err().contains("askfirst: refused"), "{input}");
    }
}

#[test]
fn a_refusal_shows_the_line_without_the_agents_wrapping() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.refuses("rm -r data");
    let mut agent = StandIn::start(&world, Guarded::Seal);
    agent.tries("true && eval 'find data -delete' </dev/null && pwd -P >| /dev/null");
    let pending = world.runs("askfirst pending");
    assert!(pending.contains("sh -c 'find data -delete'"), "{pending}");
}

#[test]
fn a_refusal_and_a_hold_bind_every_program() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    assert!(world.sealed("rm -r data; find data -delete").err().contains("find: cannot delete"));
    world.runs("askfirst hold");
    assert!(world.sealed("find notes.txt -delete").err().contains("on hold"));
    assert!(world.has("data/a.csv") && world.has("notes.txt"));
}

#[test]
fn a_sweep_outside_stops_after_ten_until_it_is_approved() {
    if lacks_seal() {
        return;
    }
    let world = World::new(PHOTOS);
    let left = || world.prepare("find ~/Documents -name '*.jpg'").lines().count();
    let sweep = "askfirst run --seal -- find ~/Documents -name '*.jpg' -delete";
    world.prepare("sleep 0.05");
    assert!(world.shell(sweep).err().contains("askfirst approve"));
    assert_eq!(left(), 5);
    world.runs("askfirst undo --run");
    assert_eq!(left(), 15);
}

#[test]
fn deleting_what_cannot_be_kept_asks() {
    if lacks_seal() {
        return;
    }
    let world = World::new("head -c 2000000 /dev/urandom >big.bin");
    world.policy("limits.snapshot_size = '1MiB'");
    let line = "askfirst run --seal -- perl -e 'unlink q(big.bin) or exit 1'";
    assert!(world.shell(line).err().contains("over the snapshot limit") && world.has("big.bin"));
    world.approves(line);
    world.runs(line);
    assert!(!world.has("big.bin"));

    assert!(world.undoes_in_part("askfirst undo --run").contains("big.bin has changed or gone, and was not kept"));
}

#[test]
fn opening_what_cannot_be_kept_for_writing_asks() {
    if lacks_seal() {
        return;
    }
    let world = World::new("head -c 2000000 /dev/urandom >big.db");
    world.policy("limits.snapshot_size = '1MiB'");
    assert!(world.sealed("echo page 1<>big.db").err().contains("over the snapshot limit"));
}

#[test]
fn the_run_cannot_change_the_guard_or_be_a_person() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.policy("");
    world.refuses("rm -r data");
    for line in
        ["echo >>~/.config/askfirst/policy.toml", "mv ~/.config ~/x", ": >$XDG_STATE_HOME/askfirst/journal.jsonl"]
    {
        assert!(world.sealed(line).err().contains("askfirst: refused"), "{line}");
    }
    let id = world.json_lines("pending")[0]["id"].as_str().unwrap().to_owned();
    let approve =
        format!("askfirst run --seal -- env -i HOME=$HOME XDG_STATE_HOME=$XDG_STATE_HOME $SHIMS/askfirst approve {id}");
    let mut terminal = Terminal::start(&world, &approve);
    assert!(!terminal.is_asked() && terminal.finish() != 0, "{}", terminal.screen);
}

#[test]
fn the_hook_tells_the_model_once_of_older_files_that_are_gone() {
    if lacks_seal() {
        return;
    }
    for (agent, event) in [("claude", "PostToolUse"), ("codex", "PostToolUse"), ("gemini", "AfterTool")] {
        let world = World::new("");
        let report = json!({ "hook_event_name": event, "tool_name": "Bash", "tool_input": { "command": "./tidy" } });
        world.write("../report", report.to_string());
        let hook = format!("$SHIMS/askfirst hook {agent} <~/report");
        let output =
            world.sealed(&format!("sh -c 'echo >new'; find new -delete; {hook}; find data -delete; {hook}; {hook}"));
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(answer["hookSpecificOutput"]["hookEventName"], event);
        let text = answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
        assert!(text.contains("deleted 3 files from before this run: data/a.csv, data/b.csv, data/c.csv."), "{text}");
        world.runs(text.rsplit_once(": ").unwrap().1);
        assert_eq!(world.read("data/b.csv"), "row b\n");
    }
}

#[test]
fn the_model_is_not_told_of_what_the_agent_itself_has_deleted() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    let report = json!({ "hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": { "command": "ls" } });
    world.write("../report", report.to_string());
    let script = "#!/usr/bin/env python3
import os
os.remove('data/a.csv')
os.system('find data/b.csv -delete; $SHIMS/askfirst hook claude <~/report')";
    world.write("../claude", script);
    world.prepare("chmod +x ~/claude");
    let told = world.runs("askfirst run --seal -- ~/claude");
    assert!(told.contains("deleted 1 file from before this run: data/b.csv."), "{told}");
}

#[test]
fn the_policy_makes_it_the_default_and_doctor_tries_it() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    assert!(world.shell("askfirst doctor").out().contains("seal     works"));
    assert!(world.json_lines("runs").is_empty());
    world.policy("run.seal = true");
    assert!(world.shell("askfirst run -- env askfirst doctor").out().contains("seal     on"));
    world.runs("askfirst run --no-seal -- true");
    assert_eq!(Vec::from_iter(world.json_lines("runs").iter().map(|run| run["sealed"] == true)), [false, true]);
}

#[test]
fn a_run_inside_a_seal_cannot_ask_for_none() {
    if !lacks_seal() {
        let world = World::new("");
        assert_eq!(world.shell("askfirst run --seal -- askfirst run --no-seal -- true").code(), 1);
    }
}
