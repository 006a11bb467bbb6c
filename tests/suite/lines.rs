//! The shell front end, against bash itself.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use askfirst::call::{Arg, Context, Env, fills};
use askfirst::shell::{self, Budget, LineStep, Script};
use fastrand::Rng;

use crate::world::{Said, World, cases};

/// `C` is a command, `W` a word and `P` a recording program.
const COMMANDS: &[&str] = &[
    "C; C",
    "C && C",
    "C || C",
    "C | C",
    "C\nC",
    "C | C | C\nC",
    "( C )",
    "{ C; }",
    "{ C\n} >o",
    "! P W",
    "time P W",
    "P W &\nwait",
    "C # C'\nC",
    "if C; then C; elif C\nthen C; else C; fi",
    "for v in W W; do C; done",
    "while C; do C; break; done",
    "case W in a|b) C;; *) C;; esac",
    "f() { P \"$@\" $1; }; f W W",
    "v=W; C",
    "v=W P W",
    "a=(W W); P \"${a[@]}\"",
    "[[ W == W ]] || C",
    "(( 1 + $(P W) 0 )) && C",
    "P W >o W",
    "P 2>&1 W",
    "P <<END ; P W\n$(P W) `P x` \\$(P no) 'W\nEND\nC",
    "P <<'END' 2>&1 | P W\n$(P no)\nEND\nC",
    "P <<A <<-B\na\nA\n\t$(P W)\n\tB\nC",
    "P <<<W",
    "exec 3<>o; C",
    "{P,x,y}",
    "P \\\n W",
    "eval 'P a; P \"$v\"'",
    "eval P W",
    "trap 'P \"$v\"' EXIT; C",
    "set -- W W; shift; P \"$@\"",
    "P <( C ) W; wait",
];
const WORDS: &[&str] = &[
    "a",
    "b.txt",
    "'a b'",
    "\"a;b\"",
    "''",
    "a\\ b",
    "\\;",
    "$v",
    "\"$v\"",
    "${v:-d e}",
    "\"${u:-$( P x )}\"",
    "${u:-`P x`}",
    "$'\\x41\\t'",
    "a{b,c}",
    "{1..3}",
    "\"$( C )\"",
    "x$( C )",
    "`P y`",
    "`P \\`P z\\``",
    "$((1+2))",
    "a\\\nb",
    "a#b",
    "\"\\$(P no)\"",
    "'$(P no)'",
    "~/x",
    "${v%b}",
    "\"a\"'b'c",
    "if",
    "}",
    "=",
    "\"$(P <<'E'\n) \"\nE\n)\"",
    "$(case a in a) P q;; esac)",
];

fn generate(random: &mut Rng, template: &str, depth: usize) -> String {
    let chars: Vec<char> = template.chars().collect();
    let is_slot = |index: usize| {
        [index.wrapping_sub(1), index + 1].iter().all(|&near| chars.get(near).is_none_or(|c| !c.is_ascii_uppercase()))
    };
    let fill = |(index, &c): (usize, &char)| {
        let choices = match c {
            'C' if is_slot(index) && depth > 0 => COMMANDS,
            'C' if is_slot(index) => &["P W", "P W W", "P"],
            'W' if is_slot(index) => &WORDS[..if depth > 0 { WORDS.len() } else { 15 }],
            'P' if is_slot(index) => &["yes0", "no1", "yes2"],
            _ => return c.to_string(),
        };
        let choice = random.choice(choices).unwrap();
        generate(random, choice, depth.saturating_sub(1))
    };
    chars.iter().enumerate().map(fill).collect()
}

#[test]
fn every_command_that_bash_runs_is_seen_or_reported_as_unknown() {
    let world = World::empty();
    for (name, status) in [("yes0", 0), ("no1", 1), ("yes2", 0)] {
        world.program(name, &format!("printf '%s\\0' {name} \"$@\" >$TMPDIR/call.$$.$RANDOM; exit {status}"));
    }
    let (mut compared, mut unread) = (0, 0);
    for seed in 0..cases(300) {
        let line = generate(&mut Rng::with_seed(seed), "C", 2 + seed as usize % 2);
        let output =
            world.command("/bin/bash", false).env("PATH", world.root.join("bin")).args(["-c", &line]).output().unwrap();
        let files = world.root.join("tmp").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let ran: BTreeSet<Vec<u8>> =
            files.map(|path| (std::fs::read(&path).unwrap(), std::fs::remove_file(path)).0).collect();

        let mut env = Env::default();
        env.set("HOME", Some(world.root.join("home").into()));
        let context = Context { cwd: Some(world.project.as_path().into()), env, ..Context::default() };
        let steps = shell::read(
            &Script { text: line.as_bytes(), parameters: &[], context: &context },
            &|_| true,
            &askfirst::Machine::new(&askfirst::Caller::current()),
            &mut Budget::default(),
        )
        .unwrap();
        if steps.iter().any(|step| matches!(step, LineStep::Unread(_))) {
            if !output.err().contains("syntax error") && !output.err().contains("unexpected EOF") {
                println!("not understood, seed {seed}: {line:?}");
                unread += 1;
            }
            continue;
        }
        for call in ran {
            let words: Vec<Arg> = call[..call.len() - 1]
                .split(|&byte| byte == 0)
                .map(|word| Arg::new(if word.starts_with(b"/dev/fd/") { b"/dev/fd/63" } else { word }))
                .collect();
            // An unknown word may also have been no word at all.
            let squeezed = |words: &[Arg]| [Arg::from(Arg::joined(words).text().replace(' ', ""))];
            let is_seen = |step: &LineStep| matches!(step, LineStep::Call(seen) if seen.argv() == words || (seen.argv().iter().any(|word| word.known().is_none()) && (seen.program() == "eval" || fills(&squeezed(seen.argv()), &squeezed(&words)))));
            assert!(steps.iter().any(is_seen), "seed {seed}: bash ran {words:?} for:\n{line}");
            compared += 1;
        }
    }
    println!("{compared} calls compared; {unread} valid lines not understood");
    assert!(compared > cases(300) && unread <= cases(300) / 50, "{compared} compared, {unread} not understood");
}

#[test]
fn past_the_limits_a_line_is_refused_at_once_and_below_them_it_is_read_to_its_end() {
    let world = World::new("");
    let nested = |open: &str, close: &str, depth| format!("{}rm -rf data{}", open.repeat(depth), close.repeat(depth));
    let too_much = [
        "a".repeat((1 << 20) + 1),
        nested("$(", ")", 65),
        nested("( ", " )", 100_000),
        nested("if a; then ", "; fi", 65),
        nested("\"${a:-", "}\"", 65),
        nested("eval ", "", 65),
        nested("sudo ", "", 65),
        format!("a=aa; {}", "a=$a$a; ".repeat(60)),
        nested("for a in 1 2 3 4; do ", "; done", 30),
    ];
    for line in too_much {
        let start = Instant::now();
        assert!(
            world.check(&line)["refused_because"].as_str().is_some_and(|cause| cause.contains("the line")),
            "{}",
            &line[..30]
        );
        // Far more than a release build needs; this only tells an end from none.
        assert!(start.elapsed() < Duration::from_secs(60));
    }
    for line in
        [nested("$(", ")", 60), nested("a && ", "", 20_000), nested("a | ", "", 20_000), nested("a\n", "", 20_000)]
    {
        assert_eq!(world.check(&line)["verdict"], "ask");
    }
}

/// Each file is an input that made the fuzzer stop, or a seed for it.
#[test]
fn what_the_fuzzer_found_is_read_without_a_panic() {
    let inputs = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lines")).unwrap();
    let world = World::empty();
    for path in inputs.map(|entry| entry.unwrap().path()) {
        let output = world.askfirst(&["check", "-"], std::fs::read(&path).unwrap());
        assert!([0, 2].contains(&output.code()) && !output.out().contains("internal error"), "{}", path.display());
    }
}

#[test]
fn an_option_after_the_line_is_a_mistake_and_no_pass() {
    let output = World::new("").askfirst(&["check", "rm -r data", "--json"], "");
    assert!(output.code() == 1 && output.err().contains("put --json before the line"), "{}", output.err());
}
