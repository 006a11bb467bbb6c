//! The question on a terminal, and the refusal without one.

use crate::terminal::Terminal;
use crate::world::{POST, STAND_IN, Said, World};

#[test]
fn a_refusal_names_the_loss_and_the_way_on() {
    let world = World::new("");
    let output = world.shell("git reset --hard");
    let id = world.json_lines("pending")[0]["id"].as_str().unwrap().to_owned();
    let expected = format!(
        "askfirst: refused: git reset --hard
  This discards edits that exist nowhere else, in {}:
    src/lib.rs   +1 +edit
  Rule git.discard-edits. Nobody is here to confirm, so nothing ran.
  Safe instead: git stash push
  Do not try it another way. Say what you did not do, and go on with the rest.
  A person can allow it once: askfirst approve {id}",
        world.project.display()
    );
    assert_eq!((output.code(), output.out()), (126, String::new()));
    assert_eq!(output.err().split_whitespace().collect::<Vec<_>>(), expected.split_whitespace().collect::<Vec<_>>());
}

#[test]
fn only_a_yes_agrees() {
    let world = World::new("");
    for keys in ["n\n", "\n", "yep\n", "\x04", "y\x04", "\x03"] {
        assert_ne!(Terminal::start(&world, "rm -rf data").answer(keys).finish(), 0, "{keys:?}");
        assert!(world.has("data/a.csv"));
    }
    let screen = world.agrees("rm -rf data");
    assert!(screen.contains("data/b.csv") && screen.contains("askfirst undo") && !world.has("data"), "{screen}");
}

#[test]
fn silence_refuses() {
    let world = World::new("");
    world.policy("limits.prompt_time = '200ms'");
    let mut terminal = Terminal::start(&world, "rm -rf data");
    assert_eq!(terminal.answer("").finish(), 126);
    assert!(terminal.screen.contains("There was no answer"));
}

#[test]
fn a_yes_typed_ahead_is_no_answer() {
    let world = World::new("");
    let mut terminal = Terminal::start(&world, "until [ -e typed ]; do sleep 0.01; done; rm -rf data");
    terminal.types("y\n");
    world.write("typed", "");
    assert_eq!(terminal.answer("n\n").finish(), 126);
}

#[test]
fn a_terminal_that_a_machine_drives_is_nobody() {
    let world = World::new("");
    let other_terminal = "ASKFIRST_TERMINAL=1 askfirst run -- rm -rf data";
    for line in [
        "echo y | rm -rf data",
        "CI= rm -rf data",
        "OPENCODE=1 rm -rf data",
        "set -m; rm -rf data & wait $!",
        other_terminal,
    ] {
        let mut terminal = Terminal::start(&world, line);
        assert!(!terminal.is_asked() && terminal.finish() == 126, "{line}: {}", terminal.screen);
    }
    world.agrees("CLAUDECODE=1 askfirst run -- rm -rf data");
}

#[test]
fn a_changed_preview_asks_again() {
    let world = World::new("");
    let mut terminal = Terminal::start(&world, "rm -rf data");
    assert!(terminal.is_asked());
    world.write("data/late.csv", "new");
    assert_eq!(terminal.answer("y\n").answer("n\n").finish(), 126);
    assert!(terminal.screen.contains("late.csv") && world.has("data/late.csv"));
}

#[test]
fn each_request_gets_its_own_question() {
    let world = World::empty();
    let line = "curl -X DELETE 'https://api.example.invalid/{a,b}'";
    assert_eq!(Terminal::start(&world, line).answer("y\n").answer("n\n").finish(), 126);
    assert_eq!(Terminal::start(&world, line).answer("y\n").answer("y\n").finish(), STAND_IN);
    assert!(world.agrees(POST).contains("There is no undo."));
}

#[test]
fn a_yes_to_an_alias_covers_what_it_runs() {
    let world = World::new("git config alias.tidy '!rm -rf data'");
    assert_eq!(world.agrees("git tidy").matches("[y/N]").count(), 1);
    assert!(!world.has("data"));
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    let world = World::empty();
    assert!(world.agrees(POST).contains("\x1b[1;33m"));
    assert!(!world.agrees(&format!("NO_COLOR=1 {POST}")).contains('\x1b'));
    assert!(!world.refuses(POST).contains('\x1b'));
}

#[test]
fn names_stay_text_and_secrets_stay_hidden() {
    let world = World::new(r"echo x >data/$'\e[2J\xff.csv'; for n in $(seq 30); do echo $n >data/z$n; done");
    let message = world.refuses("rm -rf data");
    assert!(message.contains(r"data/\u{1b}[2J\xff.csv") && message.contains("and 14 more"), "{message}");
    assert!(world.shell("askfirst check --all 'rm -rf data'").out().contains("data/z9"));
    let message = world.refuses(&format!("{POST} -u me:hunter2 -H 'X-Api-Key: hunter2' -d password=hunter2"));
    assert!(!message.contains("hunter2") && message.contains("text=hi"));
    assert!(!world.bare("grep -r hunter2 $XDG_STATE_HOME").status.success());
}

#[test]
fn a_push_names_the_commits_that_it_would_drop() {
    let world = World::new(
        "git -c user.name=Other -c user.email=o@example.com commit -qam 'Their work'; git push -q; git reset -q --hard HEAD~1",
    );
    assert!(world.refuses("git push --force").contains("Their work (Other)"));
}

#[test]
fn staged_lines_are_shown_as_lost_only_where_the_index_goes_too() {
    let world = World::new("git checkout -q .; echo STAGED >>README.md; git add README.md; echo LATER >>README.md");
    let message = world.refuses("git checkout -- .");
    assert!(
        message.contains("README.md   +1\n") && message.contains("+LATER") && !message.contains("STAGED"),
        "{message}"
    );
    assert!(world.refuses("git reset --hard").contains("+STAGED"));
}
