//! `askfirst watch` on a real terminal, with a real ntfy server where there is one.

use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::servers::{free_ports, programs, start};
use crate::terminal::{Terminal, eventually};
use crate::world::{Said, World};

fn pause(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}

fn watch(world: &World, options: &str) -> Terminal {
    Terminal::start(world, &format!("stty rows 24 cols 80; echo $$ >~/watch.pid; exec askfirst watch {options}"))
}

fn waiting(world: &World, line: &str) -> Child {
    let line = format!("askfirst run --wait 2m -- {line}");
    world.command("bash", true).args(["-c", &line]).stderr(Stdio::piped()).spawn().unwrap()
}

fn approve(screen: &mut Terminal) {
    pause(1100);
    screen.types("a");
    screen.draws("Allow this once?");
    pause(400);
    screen.types("y");
}

#[test]
fn a_waiting_call_rings_and_goes_on_after_a_deliberate_yes() {
    let world = World::new("");
    let mut screen = watch(&world, "");
    screen.draws("Nothing needs you");
    let mut call = waiting(&world, "git reset --hard");
    screen.draws("waiting  git reset --hard").draws("A snapshot is taken first").draws("+edit").shows("\x07");
    pause(1100);
    screen.types("ay");
    screen.draws("came before the question");
    approve(&mut screen);
    assert!(call.wait().unwrap().success());
    assert!(world.runs("askfirst journal --json").contains("through watch"));
}

#[test]
fn a_reason_that_is_typed_reaches_the_waiting_call() {
    let world = World::new("");
    let mut screen = watch(&world, "");
    screen.draws("Nothing needs you");
    let call = waiting(&world, "rm -rf data");
    screen.draws("data/a.csv").types("xKeep q\x7fit\r");
    assert!(call.wait_with_output().unwrap().err().contains("Their reason: Keep it"));
}

#[test]
fn a_key_sets_the_hold_and_releases_it() {
    let world = World::new("");
    let mut screen = watch(&world, "");
    screen.draws("Nothing needs you");
    screen.types("h");
    screen.draws("ON HOLD");
    world.refuses("rm notes.txt");
    screen.types("hy");
    screen.draws("Released").types("q");
    assert_eq!(screen.finish(), 0);
}

#[test]
fn a_request_that_changes_under_the_cursor_is_not_approved() {
    let world = World::new("");
    world.refuses("rm -rf data");
    let mut screen = watch(&world, "");
    screen.draws("data/a.csv");
    pause(1100);
    screen.types("a");
    screen.draws("Allow this once?");
    world.write("data/new.csv", "more");
    world.refuses("rm -rf data");
    pause(400);
    screen.types("y");
    screen.draws("Nothing was answered").types("a");
    pause(400);
    screen.types("yq");
    screen.finish();
    world.refuses("rm -rf data");
}

#[test]
fn a_waiting_call_comes_first_and_then_the_newest() {
    let world = World::new("for n in $(seq 12); do mkdir old$n; echo x >old$n/f; done");
    world.shell("for n in $(seq 11); do rm -rf old$n; done");
    let mut screen = watch(&world, "");
    screen.draws("$ rm -rf old11");
    let mut call = waiting(&world, "rm -rf data");
    screen.draws("$ rm -rf data");
    world.refuses("rm -rf old12");
    screen.draws("Requests (13, 1 waiting)").draws("1 of 13").draws("$ rm -rf data").types("j");
    screen.draws("$ rm -rf old12");
    world.runs("askfirst reject --all");
    call.wait().unwrap();
}

#[test]
fn rejecting_all_ends_a_waiting_call_and_clears_the_screen() {
    let world = World::new("");
    world.refuses("git reset --hard");
    let (mut screen, mut call) = (watch(&world, ""), waiting(&world, "rm -rf data"));
    screen.draws("Requests (2, 1 waiting)");
    assert!(world.runs("askfirst reject --all").starts_with("Rejected 2 requests."));
    assert_eq!(call.wait().unwrap().code(), Some(126));
    screen.draws("Requests (0)").types("q");
    screen.finish();
}

#[test]
fn a_change_that_the_system_does_not_tell_of_is_found() {
    let world = World::new("");
    world.refuses("rm -rf data");
    // A write through a link in another folder raises no notice in this one.
    world.prepare("ln $XDG_STATE_HOME/askfirst/requests/*.json ~/request");
    let mut screen = watch(&world, "");
    screen.draws("Requests (1)");
    world.prepare(": >~/request");
    screen.draws("Requests (0)").types("q");
    screen.finish();
}

#[test]
fn files_come_back_from_the_feed_and_from_a_runs_diff() {
    let world = World::new("");
    world.run("rm notes.txt; echo changed >docs/guide.md");
    let mut screen = watch(&world, "");
    screen.draws("Requests (0)").types("2");
    screen.draws("kept      rm notes.txt").types("\r");
    screen.draws("Kept in snapshot").types("r");
    screen.draws("Restored notes.txt").types("3\r");
    screen.draws("changed  docs/guide.md").draws("+changed").types("r");
    screen.draws("Restored docs/guide.md").types("q");
    screen.finish();
    assert!(world.read("notes.txt") == "idea\n" && world.read("docs/guide.md") != "changed\n");
}

#[test]
fn only_a_person_starts_it_and_any_end_restores_the_terminal() {
    let world = World::new("");
    assert!(world.shell("askfirst watch").err().contains("only a person"));
    assert_eq!(Terminal::start(&world, "CI=1 askfirst watch").finish(), 1);
    world.refuses("rm -rf data $'\\e]0;title\\a'");
    for signal in ["TERM", "HUP", "INT", "QUIT"] {
        let inner = "echo $$ >~/watch.pid; exec askfirst watch";
        let line =
            format!("stty rows 24 cols 80; before=$(stty -g); NO_COLOR=1 bash -c '{inner}'; [ $before = $(stty -g) ]");
        let mut screen = Terminal::start(&world, &line);
        screen.draws("data/a.csv");
        world.prepare(&format!("kill -{signal} $(cat ~/watch.pid)"));
        assert_eq!(screen.finish(), 0, "{signal}");
        assert!(screen.screen.contains("\x1b[?1049l") && screen.screen.contains("\x1b[?25h"));
        assert!(!screen.screen.contains("\x1b]0;") && !screen.screen.contains("38;5;"));
    }
}

#[test]
fn it_idles_and_stays_quick_with_ten_thousand_requests() {
    let world = World::new("");
    world.refuses("rm -rf data");
    let request = world.json_lines("pending").remove(0).to_string();
    for number in 0..10_000 {
        let other = request
            .replace("rm -rf data", &format!("rm -rf data{number}"))
            .replace("\"id\":\"", &format!("\"id\":\"{number:05}"));
        std::fs::write(world.state().join(format!("requests/{number}.json")), other).unwrap();
    }
    let mut screen = watch(&world, "");
    screen.draws("Requests (10001)");
    let ticks =
        || world.prepare("awk '{ print $14 + $15 }' /proc/$(cat ~/watch.pid)/stat").trim().parse::<u32>().unwrap();
    pause(500);
    let before = ticks();
    pause(2000);
    assert!(ticks() - before <= 2);
    world.refuses("git reset --hard");
    screen.draws("Requests (10002)").types("g");
    screen.draws("1 of 10002").draws("$ git reset --hard");
    // A tick is 10 ms, and the tests' binary may be unoptimised.
    assert!(ticks() - before < 100, "{}", ticks() - before);
    screen.types("q");
    screen.finish();
}

#[test]
fn a_command_answers_by_its_exit_status() {
    let world = World::new("");
    world.program("ask", r#"request=$(cat); echo "$request" >>~/asked
        case $request in *'"command":"rm'*) exit 0 ;; *'"command":"git reset'*) echo Not now; exit 1 ;; *) echo no display >&2; exit 5 ;; esac"#);
    let mut screen = watch(&world, "--ask-with ask");
    screen.draws("Nothing needs you");
    assert!(waiting(&world, "rm -rf data").wait().unwrap().success());
    assert!(waiting(&world, "git reset --hard").wait_with_output().unwrap().err().contains("Their reason: Not now"));
    world.refuses("git push -f");
    screen.draws("no display").draws("Requests (1)").types("q");
    screen.finish();
    assert!(
        !world.read("../asked").contains("excerpts")
            && world.runs("askfirst journal --json").contains("through --ask-with")
    );
}

#[test]
#[ignore = "needs ntfy in NTFY_BIN"]
fn a_phone_answers_once_through_ntfy_also_after_an_outage() {
    let (world, [port]) = (World::new(""), free_ports());
    world.use_real("ntfy", &programs("NTFY_BIN").join("ntfy"));
    world.use_real("curl", &crate::world::real("curl"));
    let (server, topic) = (format!("http://127.0.0.1:{port}"), "a-topic-that-nobody-guesses");
    let settings = "export NTFY_AUTH_FILE=~/users.db NTFY_CACHE_FILE=~/cache.db NTFY_AUTH_DEFAULT_ACCESS=deny-all";
    let serve = || {
        let daemon = start(&world, &format!("{settings}; exec ntfy serve --listen-http 127.0.0.1:{port}"));
        eventually("ntfy is ready", || world.bare(&format!("curl -f {server}/v1/health")).status.success());
        daemon
    };
    let daemon = serve();
    let made = world.prepare(&format!(
        "{settings}; NTFY_PASSWORD=secret ntfy user add --role=admin dev 2>&1; ntfy token add dev 2>&1"
    ));
    let access = made.split_whitespace().find(|word| word.starts_with("tk_")).unwrap();

    let mut screen = watch(&world, &format!("--ntfy {server}"));
    screen.shows("Topic").types(&format!("{topic}\n"));
    screen.shows("access token").types(&format!("{access}\n"));
    // Every QR code has this in its corners.
    screen.draws("█ █▄▄▄█ █").draws("Press any key").types(" ");
    let message = |text: &str| {
        let all = || world.prepare(&format!("curl -su dev:secret '{server}/{topic}/json?poll=1'"));
        eventually("the request is sent", || all().contains(text));
        serde_json::from_str::<Value>(all().lines().rfind(|line| line.contains(text)).unwrap()).unwrap()
    };
    let press = |button: &Value| {
        let [url, body, header] =
            [&button["url"], &button["body"], &button["headers"]["Authorization"]].map(|text| text.as_str().unwrap());
        world.prepare(&format!("curl -fs -H 'Authorization: {header}' -d {body} {url}"));
    };

    let mut call = waiting(&world, "rm -rf data");
    let sent = message("data/a.csv");
    let readable = "cat /proc/[0-9]*/cmdline /proc/$(cat ~/watch.pid)/environ; grep -r '' $XDG_STATE_HOME";
    assert!(![topic, access].iter().any(|secret| world.bare(readable).out().contains(secret)));
    press(&sent["actions"][0]);
    assert!(call.wait().unwrap().success());
    assert!(world.runs("askfirst journal --json").contains("through ntfy"));

    // The same token does nothing for the same command.
    world.runs("askfirst undo");
    world.refuses("rm -rf data");
    press(&sent["actions"][0]);
    drop(daemon);
    screen.draws("PHONE OFFLINE");
    let call =
        waiting(&world, "curl -X DELETE -H 'Authorization: Bearer hunter2hunter2' https://api.example.invalid/db");
    let _daemon = serve();
    let sent = message("DELETE");
    assert!(!sent.to_string().contains("hunter2"));
    press(&sent["actions"][1]);
    assert!(call.wait_with_output().unwrap().err().contains("through ntfy"));
    screen.draws("phone on").types("q");
    screen.finish();
    world.refuses("rm -rf data");
    assert_eq!(world.bare("pgrep -f '[-]-no-buffer --config -'").code(), 1);
}

#[test]
#[ignore = "needs ntfy in NTFY_BIN"]
fn a_server_that_lets_everybody_read_is_asked_for_a_token() {
    let (world, [port]) = (World::new(""), free_ports());
    world.use_real("ntfy", &programs("NTFY_BIN").join("ntfy"));
    world.use_real("curl", &crate::world::real("curl"));
    let (server, topic) = (format!("http://127.0.0.1:{port}"), "a-topic-that-nobody-guesses");
    let settings = "export NTFY_AUTH_FILE=~/users.db NTFY_CACHE_FILE=~/cache.db NTFY_AUTH_DEFAULT_ACCESS=read-only";
    let _daemon = start(&world, &format!("{settings}; exec ntfy serve --listen-http 127.0.0.1:{port}"));
    eventually("ntfy is ready", || world.bare(&format!("curl -f {server}/v1/health")).status.success());
    let made = world.prepare(&format!(
        "{settings}; NTFY_PASSWORD=secret ntfy user add --role=admin dev 2>&1; ntfy token add dev 2>&1"
    ));
    let access = made.split_whitespace().find(|word| word.starts_with("tk_")).unwrap();

    let mut screen = watch(&world, &format!("--ntfy {server}"));
    screen.shows("Topic").types(&format!("{topic}\n"));
    screen.shows("access token").types(&format!("{access}\n"));
    screen.draws("Press any key").types(" ");
    world.refuses("rm -rf data");
    let messages = || world.prepare(&format!("curl -s '{server}/{topic}/json?poll=1'"));
    eventually("the request is sent", || messages().contains("data/a.csv"));
    assert_eq!(messages().lines().count(), 1);
    screen.types("q");
    screen.finish();
}
