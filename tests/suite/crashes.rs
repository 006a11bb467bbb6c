//! No input and no account crashes askfirst, and a hook that dies all the same has denied the call.

use serde_json::json;

use crate::world::{STAND_IN, Said, World};

#[test]
fn a_tilde_before_a_name_that_is_no_account_is_judged() {
    let world = World::new("");
    assert_eq!(world.check("echo frees ~200MB; /bin/rm -rf data")["verdict"], "ask");
    assert_eq!(world.check("echo takes ~5s; ls ~nobody-by-this-name")["verdict"], "allow");
    assert_eq!(world.check("rm -rf ~root")["verdict"], "deny");
}

#[test]
fn an_account_that_only_a_name_service_knows_has_its_home() {
    let world = World::new("");
    world.program("getent", r#"[ "$3" = remote ] && echo "remote:x:7:7::$HOME/Documents:/bin/sh""#);
    assert!(world.shell("askfirst check 'rm -r ~remote'").out().contains("essay.txt"));
}

#[test]
fn a_user_id_with_no_account_is_served() {
    if !nix::unistd::geteuid().is_root() {
        eprintln!("not tried: only root can take another user id");
        return;
    }
    let world = World::new("");
    // Copies, since the other user may not be able to reach the originals.
    world.prepare("cp -L $SHIMS/askfirst ../../askfirst; for shim in $SHIMS/*; do ln -sf ../askfirst $shim; done");
    world.prepare("chown -R 54321:54321 ../..");
    let stranger = "setpriv --reuid=54321 --regid=54321 --clear-groups env -u HOME -u XDG_STATE_HOME";
    assert_eq!(world.shell(&format!("{stranger} curl --version")).code(), STAND_IN);
    world.runs(&format!("{stranger} git --version && {stranger} rm notes.txt"));
    world.refuses(&format!("{stranger} rm -rf data"));
}

#[test]
fn a_hook_that_gets_a_signal_denies() {
    let world = World::new("");
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": "git reset --hard" } }).to_string();
    let (worker, hook) = ("$PPID", "$(cut -d' ' -f4 /proc/$PPID/stat)");
    for (signal, victim) in [("SEGV", worker), ("KILL", worker), ("TERM", hook), ("SEGV", hook), ("HUP", hook)] {
        world.program("git", &format!("kill -{signal} {victim}; sleep 1"));
        let output = world.askfirst(&["hook", "gemini"], &call);
        assert!(output.code() == 2 && output.err().contains(&format!("SIG{signal}")), "{}", output.err());
    }
}

#[test]
fn sql_with_300_000_operators_is_judged() {
    let world = World::new("");
    let condition = vec!["a=1"; 300_000].join(" OR ");
    for (start, verdict) in [("select * from t where", "allow"), ("select setval('s', 1) where", "ask")] {
        world.write("long.sql", format!("{start} {condition};"));
        assert_eq!(world.check("psql -f long.sql")["verdict"], verdict, "{start}");
    }
}

#[test]
fn a_find_that_is_nested_too_deep_to_follow_deletes_nothing_unasked() {
    let world = World::new("");
    for depth in [63, 64, 65, 20_000] {
        let test = format!("{}-name a.csv{}", r"\( ".repeat(depth), r" \)".repeat(depth));
        for action in ["-delete", "-exec rm {} +", "| xargs rm"] {
            assert_eq!(world.check(&format!("find data {test} {action}"))["verdict"], "ask", "{depth} {action}");
        }
        assert_eq!(world.check(&format!("find data {test}"))["verdict"], "allow", "{depth}");
    }
    assert_eq!(world.check(&format!("find data {}-name absent -delete", "! ".repeat(67)))["verdict"], "ask");
}

#[test]
fn long_and_deep_input_is_judged_or_refused() {
    let world = World::new("");
    assert_eq!(world.check(&format!("{}rm -rf data", "find absent | ".repeat(30_000)))["verdict"], "ask");
    let too_many = world.check(&format!("rm {}", "a ".repeat(100_001)));
    assert!(too_many["refused_because"].as_str().unwrap().contains("100,000 arguments"));
    for nested in ["[", "{\"query\":", "{a"].map(|open| open.repeat(100_000)) {
        world.write("nested", &nested);
        assert_eq!(world.askfirst(&["hook", "claude"], &nested).code(), 2);
        for line in ["curl -d @nested example.invalid", "gh api graphql -F query=@nested", "kubectl delete -f nested"] {
            assert_eq!(world.check(line)["verdict"], "ask", "{line}");
        }
    }
    let too_long = world.askfirst(&["hook", "claude"], vec![b' '; (64 << 20) + 1]);
    assert!(too_long.code() == 2 && too_long.err().contains("64 MiB"));
}
