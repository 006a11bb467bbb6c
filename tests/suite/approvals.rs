//! A person's decision from another terminal.

use std::process::Stdio;

use crate::terminal::{Terminal, eventually};
use crate::world::{POST, STAND_IN, Said, World};

fn first_id(world: &World) -> String {
    eventually("there is a request", || !world.json_lines("pending").is_empty());
    world.json_lines("pending")[0]["id"].as_str().unwrap().into()
}

fn how_many_run(world: &World, racers: usize) -> usize {
    let statuses =
        world.shell(&format!("for n in $(seq {racers}); do ({POST} 2>/dev/null; echo $?) & done; wait")).out();
    statuses.lines().filter(|status| *status == STAND_IN.to_string()).count()
}

#[test]
fn one_call_leaves_one_request_and_an_approval_lets_one_racer_through() {
    let world = World::new("");
    assert_eq!((how_many_run(&world, 8), world.json_lines("pending").len()), (0, 1));
    world.agrees("askfirst approve");
    world.refuses(&format!("cd src; {POST}"));
    assert_eq!(how_many_run(&world, 8), 1);
    world.refuses(POST);
}

#[test]
fn the_start_of_an_id_names_a_request_only_if_no_other_shares_it() {
    let world = World::empty();
    world.refuses(POST);
    world.refuses(&format!("{POST}/other"));
    let id = first_id(&world);
    assert_eq!(id.len(), 12);
    world.prepare(&format!(r#"sed -i 's/"id":"..../"id":"{}/' $XDG_STATE_HOME/askfirst/requests/*.json"#, &id[..4]));
    assert!(world.shell(&format!("askfirst reject {}", &id[..4])).err().contains("several requests"));
    assert!(world.runs(&format!("askfirst reject {}", &id[..8])).contains(&format!("{POST}\n")));
}

#[test]
fn an_approval_is_bound_to_what_stands_behind_the_words() {
    for (line, change) in [
        ("rm -rf data", "echo more >>data/a.csv"),
        ("git push origin HEAD:main", "git commit -qam More"),
        ("git push origin HEAD:main", "git init -q --bare ../other.git; git remote set-url --push origin ../other.git"),
        ("askfirst run --strict -- git push", "git commit -qam More"),
        ("kubectl delete pod web", "sed -i s/shop/bank/ ~/.kube/config"),
        ("kubectl apply -f app.yaml", "echo 'data: {a: b}' >>app.yaml"),
        ("curl -d @notes.txt https://example.invalid", "echo more >>notes.txt"),
    ] {
        let world = World::new("");
        world.approves(line);
        world.prepare(change);
        world.refuses(line);
    }
}

#[test]
fn bytes_on_stdin_are_bound_and_still_arrive_whole() {
    let world = World::new("head -c 300000 /dev/urandom >body");
    world.program("curl", "cmp - body");
    let line = |source: &str| format!("cat {source} | curl --data-binary @- https://example.invalid");
    world.approves(&line("body"));
    world.refuses(&line("body body"));
    world.runs(&line("body"));
}

#[test]
fn an_expired_or_damaged_approval_approves_nothing() {
    let world = World::empty();
    world.approves(POST);
    world.prepare("truncate -s -9 $XDG_STATE_HOME/askfirst/requests/*.approved");
    world.policy("limits.approval_time = '1ms'");
    world.approves(POST);
    world.refuses(POST);
}

#[test]
fn only_a_person_can_say_yes_and_anyone_can_say_no() {
    let world = World::empty();
    world.refuses(POST);
    let id = first_id(&world);
    for verb in [format!("approve {id}"), format!("grant --max 1 --for 1h -- {POST}"), "release".into()] {
        for before in ["echo y |", "AI_AGENT=1", "GEMINI_CLI=1", "ASKFIRST_TERMINAL=none askfirst run --"] {
            let mut terminal = Terminal::start(&world, &format!("{before} askfirst {verb}"));
            assert!(
                !terminal.is_asked() && terminal.finish() == 1 && terminal.screen.contains("only a person"),
                "{}",
                terminal.screen
            );
        }
    }
    world.runs(&format!("askfirst reject {id} --reason 'use staging'"));
    assert!(world.refuses(POST).contains("Their reason: use staging") && world.json_lines("pending").is_empty());
}

fn wait(world: &World, line: &str) -> std::process::Child {
    let mut command = world.command("bash", true);
    command.args(["-c", &format!("askfirst run --wait 1m -- {line}")]);
    command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_waiting_call_goes_on_at_a_yes() {
    let world = World::new("");
    let waiting = wait(&world, "rm -rf data");
    world.agrees(&format!("askfirst approve {}", first_id(&world)));
    let output = waiting.wait_with_output().unwrap();
    assert!(output.code() == 0 && output.err().contains("waiting up to 1m") && !world.has("data"), "{}", output.err());
}

#[test]
fn a_waiting_call_ends_at_a_no() {
    let world = World::new("");
    let waiting = wait(&world, POST);
    world.runs(&format!("askfirst reject {}", first_id(&world)));
    assert!(waiting.wait_with_output().unwrap().is_refused());
}

#[test]
fn a_waiting_call_ends_in_time() {
    let world = World::new("");
    world.policy("unattended = { mode = 'wait', wait = '1s' }");
    let mut terminal = Terminal::start(&world, "CI=1 git reset --hard");
    assert!(terminal.finish() == 126 && terminal.screen.contains("Nobody answered within 1s"), "{}", terminal.screen);
}

#[test]
fn notify_gets_each_new_request_once_and_never_comes_from_the_project() {
    let world = World::new(r#"echo 'unattended.notify = "touch project-ran"' >.askfirst.toml"#);
    world.program("curl", "cat >>$HOME/told");
    world.policy("unattended.notify = ['curl', '--json', '@-', 'https://chat.example.invalid']");
    (0..2).for_each(|_| drop(world.refuses("rm -rf data")));
    eventually("the person is told", || world.has("../told") && world.read("../told").ends_with('\n'));
    let told: serde_json::Value = serde_json::from_str(&world.read("../told")).unwrap();
    assert!(told["id"] == first_id(&world) && told["command"] == "rm -rf data" && !world.has("project-ran"));
}

#[test]
fn a_grant_has_a_ceiling() {
    let world = World::new("");
    world.agrees(&format!("askfirst grant --max 3 --for 1h -- {POST}"));
    assert_eq!(how_many_run(&world, 8), 3);
    assert!(world.runs("askfirst grant --list").contains("3/3"));
    assert_eq!(world.json_lines("journal --verdict ran")[0]["authority"]["kind"], "grant");
}

#[test]
fn a_grant_holds_for_one_target_until_it_is_revoked() {
    let world = World::new("");
    world.agrees("askfirst grant --max 9 --for 1h -- kubectl delete pod web");
    world.runs("kubectl delete pod web");
    world.refuses("sed s/shop/bank/ ~/.kube/config >other; KUBECONFIG=other kubectl delete pod web");
    world.runs(&format!("askfirst revoke {}", world.json_lines("grant --list")[0]["id"]));
    world.refuses("kubectl delete pod web");
}

#[test]
fn a_grant_for_a_push_covers_later_commits() {
    let world = World::new("");
    world.agrees("askfirst grant --max 9 --for 1h -- git push origin HEAD:main");
    world.runs("git commit -qam Later && git push origin HEAD:main");
}

#[test]
fn a_grant_ends_with_its_time() {
    let world = World::new("");
    world.agrees("askfirst grant --max 9 --for 1ms -- rm -rf data");
    world.refuses("rm -rf data");
}

#[test]
fn a_grant_needs_both_bounds_and_passes_no_denial() {
    let world = World::new("");
    for line in [
        "askfirst grant --max 1 --for 1h -- rm -rf /usr",
        "askfirst grant --max 1 -- rm x",
        "askfirst grant --for 1h -- rm x",
    ] {
        assert!(!Terminal::start(&world, line).is_asked(), "{line}");
    }
}

#[test]
fn a_refusal_holds_against_other_ways_until_the_content_is_saved() {
    let world = World::new("echo 'rm data/b.csv' >tidy.sh");
    world.refuses("rm -rf data");
    for line in ["rm data/a.csv", "sh tidy.sh", "git clean -f data", "curl -o data/a.csv https://example.invalid"] {
        world.refuses(line);
    }
    for place in ["$TMPDIR", "build", "node_modules"] {
        world.refuses(&format!("mv data {place}/x && rm -rf {place}/x; status=$?; mv {place}/x data; exit $status"));
    }
    world.refuses("git add data; git rm -qrf data");
    world.runs("rm notes.txt && rm -rf build && git add data && git commit -qm Data && rm -rf data");
}

#[test]
fn a_refusal_of_a_reset_holds_through_a_stash_until_it_is_approved() {
    let world = World::new("");
    world.refuses("git reset --hard");
    world.refuses("git rm -f src/lib.rs");
    world.refuses("git stash -q; git stash pop -q; rm src/lib.rs");
    world.approves("git reset --hard");
    world.runs("rm src/lib.rs");
}

#[test]
fn a_call_that_was_refused_twice_can_still_be_approved() {
    let world = World::new("head -c 2000 /dev/urandom >large");
    world.policy("limits.snapshot_size = '1KiB'");
    world.refuses("rm large");
    world.approves("rm large");
    world.runs("rm large");
}

#[test]
fn a_hold_stops_all_but_reads_and_protects_nothing() {
    let world = World::new("");
    world.agrees(&format!("askfirst grant --max 1 --for 1h -- {POST}"));
    world.runs("askfirst hold; git status; git branch; kubectl get pods; curl https://example.invalid");
    for line in [POST, "rm -rf data", "rm -rf build", "git commit -am Edit", "curl -d a=1 localhost"] {
        assert!(world.refuses(line).contains("on hold"), "{line}");
    }
    world.agrees("askfirst release");
    world.runs(&format!("rm data/a.csv && {POST}"));
}

#[test]
fn a_call_that_keeps_being_refused_trips_a_hold_on_its_workspace() {
    let world = World::new("");
    assert!(!world.shell(&format!("for n in $(seq 19); do {POST}; done")).err().contains("on hold"));
    assert!(world.refuses(POST).contains("now on hold"));
    world.refuses("rm notes.txt");
    world.refuses("cd ~/Documents; rm ../project/notes.txt");
    world.runs("cd ~/Documents; rm essay.txt");
    assert!(world.runs("askfirst journal").contains("refused 20 times in 10m"));
    world.agrees("askfirst release");
    assert!(!world.refuses(POST).contains("on hold"));
}

#[test]
fn status_shows_a_yes_until_it_is_used() {
    let world = World::new("");
    world.refuses("rm -r data");
    world.agrees("askfirst approve");
    assert_eq!(world.json_lines("status")[0]["approved"][0]["command"], "rm -r data");
    assert!(world.runs("askfirst status").contains("1 not used yet"));
    world.runs("rm -r data");
    assert!(!world.runs("askfirst status").contains("approved"));
}
