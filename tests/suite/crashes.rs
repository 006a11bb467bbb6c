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
