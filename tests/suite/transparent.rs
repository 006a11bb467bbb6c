//! An ordinary command behaves as if askfirst were absent.

use std::os::unix::process::ExitStatusExt;

use crate::world::{BINARY, Said, World};

const REPORT: &str = r#"grep -E '^Sig(Ign|Blk)' /proc/self/status; printf '%q\n' "$@"
env | grep -av -e ^ASKFIRST_ -e ^PATH= -e ^_= -e ^PID= | sort
for fd in 0 3 4 5 6 7; do [ -e /proc/$$/fd/$fd ] && echo "open $fd"; done
[ $$ = "$PID" ] && echo same pid; [ -e /proc/$$/fd/0 ] && od -c; echo note >&2; exit 9"#;

#[test]
fn the_real_tool_inherits_what_the_caller_gave() {
    let world = World::new("");
    ["rm", "curl"].iter().for_each(|tool| world.program(tool, REPORT));
    let graphql = r#"curl https://api.example.invalid/ --json @- < <(echo '{"query":"{ a }"}')"#;
    // The second probes git and takes a snapshot on its way. The third reads stdin.
    for call in [r"curl $'caf\xe9' '' 'a b'", "rm src/lib.rs", graphql] {
        for before in [":", "trap '' PIPE INT CHLD XFSZ", "exec 7</dev/null", "exec <&-", r"export ODD=$'\xff'"] {
            let line = format!("{before}; export PID=$$; exec {call}");
            let (bare, guarded) = (world.bare(&line), world.shell(&line));
            assert!(bare.out().contains("same pid"), "{line}");
            assert_eq!((guarded.code(), guarded.out(), guarded.err()), (9, bare.out(), bare.err()), "{line}");
        }
    }
}

#[test]
fn a_signal_stays_a_signal() {
    let world = World::empty();
    world.program("curl", "kill -TERM $$");
    assert_eq!(world.shell("exec curl").status.signal(), Some(15));
}

#[test]
fn every_copy_of_askfirst_is_skipped() {
    let world = World::empty();
    world.prepare(&format!("mkdir copy; cp {} copy/git; ln -s $SHIMS again", *BINARY));
    assert!(world.runs("PATH=$PWD/copy:$PWD/again:$PATH git --version").starts_with("git version"));
}

#[test]
fn a_loop_through_another_wrapper_ends_in_a_clear_error() {
    let world = World::empty();
    world.program("git", r#"exec "$SHIMS/git" "$@""#);
    assert!(world.shell("git --version").err().contains("another wrapper"));
}

#[test]
fn a_missing_tool_is_judged_first() {
    let world = World::new("");
    assert_eq!(world.shell("PATH=$SHIMS; kubectl get pods").code(), 127);
    world.refuses("PATH=$SHIMS; kubectl delete pod web");
}

#[test]
fn a_plain_call_starts_no_probe_and_writes_nothing() {
    let world = World::new("");
    world.program("git", r#"echo "$*" >>"$HOME/calls""#);
    world.runs("git status; git log -1; git add .; rm -f absent; rm -rf node_modules; curl https://example.invalid; kubectl get pods");
    assert_eq!(world.read("../calls"), "status\nlog -1\nadd .\n");
    assert!(!world.state().exists());
}
