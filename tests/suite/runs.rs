//! Runs and their checkpoints: what is kept, what is listed and shown, and what the limits leave out.

use serde_json::{Value, json};

use crate::world::{Said, World};

fn checkpoints(world: &World) -> u64 {
    world.json_lines("runs").first().map_or(0, |run| run["checkpoints"].as_u64().unwrap())
}

fn field_of_each(lines: &[Value], field: &str) -> Vec<String> {
    lines.iter().map(|line| line[field].as_str().unwrap().into()).collect()
}

#[test]
fn a_line_that_only_reads_begins_no_run() {
    let world = World::new("");
    for line in ["ls -la && git status | head", "cd src; grep -r x . | sort | uniq -c", "sh -c 'sed -n 1p notes.txt'"] {
        world.line("codex", line);
        assert_eq!(checkpoints(&world), 0, "{line}");
    }
}

#[test]
fn every_line_that_may_change_something_is_a_step() {
    let world = World::new("");
    let lines = [
        "mkdir new",
        "echo x >>notes.txt",
        "ssh host make",
        "python3 -c 'print(1)'",
        "npm run format",
        "./test",
        "bash tidy.sh",
        ". ./tidy.sh",
        "ls | xargs black",
        "find . -name '*.md' -exec prettier -w {} +",
        "echo $(make)",
        "sed -n 'w notes.txt' README.md",
        "echo x >\"$OUT\"",
        "git commit -m Hooks",
        "echo 'unclosed",
    ];
    for (earlier, line) in lines.iter().enumerate() {
        world.line("codex", line);
        assert_eq!(checkpoints(&world), 1 + earlier as u64, "{line}");
    }
    assert_eq!(world.json_lines("runs").len(), 1);
}

#[test]
fn history_lists_each_version_and_restore_brings_one_back() {
    let world = World::new("");
    for (line, text) in
        [("python3 one.py", "1"), ("python3 idle.py", "1"), ("python3 two.py", "22"), ("sed -i d README.md", "")]
    {
        world.line("codex", line);
        world.write("README.md", text);
    }
    let versions = world.json_lines("history README.md");
    assert_eq!(field_of_each(&versions, "command"), ["sed -i d README.md", "python3 two.py", "python3 one.py"]);
    world.runs("askfirst restore README.md");
    assert_eq!(world.read("README.md"), "22");
    for (version, text) in [(1, "1"), (2, "readme\n")] {
        world.runs(&format!("askfirst restore README.md --from {}", versions[version]["id"]));
        assert_eq!(world.read("README.md"), text);
    }
    world.runs("askfirst undo");
    assert_eq!(world.read("README.md"), "1");
}

#[test]
fn restore_brings_back_whole_folders_and_nothing_else() {
    let world = World::new("");
    world.line("codex", "sed -i d data/a.csv");
    world.prepare("rm -r data docs; echo later >notes.txt");
    world.runs("askfirst restore data docs");
    assert_eq!(
        [world.read("data/c.csv"), world.read("docs/guide.md"), world.read("notes.txt")],
        ["row c\n", "guide\n", "later\n"]
    );
}

#[test]
fn restore_says_why_it_has_nothing_to_bring_back() {
    let world = World::new("");
    world.line("codex", "make");
    for (line, cause) in
        [("absent", "no version"), ("app.yaml", "differs"), ("notes.txt --from 99999", "no single version")]
    {
        let output = world.shell(&format!("askfirst restore {line}"));
        assert!(output.code() == 1 && output.err().contains(cause), "{line}: {}", output.err());
    }
}

#[test]
fn a_bare_undo_leaves_checkpoints_out() {
    let world = World::new("");
    world.run("/bin/rm notes.txt");
    assert!(world.json_lines("snapshot list").is_empty());
    for line in ["askfirst undo", "askfirst undo --since 1h"] {
        assert!(world.shell(line).err().contains("nothing to undo"));
    }
}

fn after_three_runs() -> World {
    let world = World::new("mkdir ../other; echo x >../other/file");
    world.run("rm notes.txt; askfirst run -- rm -rf data");
    world.line("gemini", "git reset --hard");
    world.runs("cd ../other; askfirst run -- rm file");
    world
}

#[test]
fn runs_says_who_did_what() {
    let world = after_three_runs();
    let runs = world.json_lines("runs");
    assert_eq!(field_of_each(&runs, "agent"), ["gemini", "bash"]);
    assert_eq!(runs[1]["stopped"][0]["command"], "rm -rf data");
    let request = runs[1]["waiting"][0]["id"].as_str().unwrap();
    assert!(
        world
            .runs("cd src; askfirst runs")
            .contains(&format!("Stopped: rm -rf data  (waits: askfirst approve {request})"))
    );
    let id = runs[1]["id"].as_str().unwrap();
    assert_eq!(world.json_lines("snapshot list")[1]["run"], id);
}

#[test]
fn the_journal_is_filtered_by_run_and_by_workspace() {
    let world = after_three_runs();
    let runs = world.json_lines("runs");
    let id = runs[1]["id"].as_str().unwrap();
    let commands = |options: &str| field_of_each(&world.json_lines(&format!("journal {options}")), "command");
    assert_eq!(commands(&format!("--run {}", &id[16..])), ["rm notes.txt", "rm -rf data"]);
    assert_eq!(commands("--run"), ["git reset --hard"]);
    assert_eq!((commands("--here").len(), commands("").len()), (3, 4));
    assert!(world.runs("askfirst journal").contains(&format!("{} bash", &id[16..])));
}

#[test]
fn hooks_of_one_conversation_that_race_begin_one_run() {
    let world = World::new("");
    world.write(
        "../call",
        json!({ "session_id": "s", "tool_name": "Bash", "tool_input": { "command": "make" } }).to_string(),
    );
    world.runs("for n in $(seq 8); do askfirst hook codex <../call & done; wait");
    assert_eq!((world.json_lines("runs").len(), checkpoints(&world)), (1, 8));
}

#[test]
fn diff_shows_text_and_only_names_the_rest() {
    let world = World::new(r"printf 'a\r\nb\r\n' >dos.txt; printf '\0\1' >image.bin");
    world.run(
        r"cp .env copied; echo KEY=2 >.env; printf 'a\r\nc\r\n' >dos.txt; printf '\0\2' >image.bin; chmod +x app.yaml
        /bin/rm data/a.csv; printf 'x\033[2J\n' >made.txt; echo more >>README.md; git commit -qm More README.md; git tag v2",
    );
    let shown = world.runs("askfirst diff");
    for expected in [
        "--- a/README.md\n+++ b/README.md\n@@ -1 +1,2 @@\n readme\n+more\n",
        "--- a/data/a.csv\n+++ /dev/null\n@@ -1 +0,0 @@\n-row a\n",
        " a\n-b\n+c\n",
        "+x\\u{1b}[2J\n",
        "File .env changed: secret, not shown",
        "File copied added: secret, not shown",
        "File image.bin changed: binary",
        "File app.yaml changed: mode 644 to 755",
        "8 files changed, 3 lines added, 2 removed",
        "refs/heads/topic moved from",
        "refs/tags/v2 is new",
    ] {
        assert!(shown.contains(expected), "{expected}\n{shown}");
    }
    assert!(
        !shown.contains("KEY=") && !shown.contains("lib.rs") && !world.runs("askfirst diff --json").contains("KEY=")
    );
    let id = &world.json_lines("runs")[0]["id"];
    assert!(
        world
            .runs(&format!("cd data; askfirst diff {id} --stat a.csv"))
            .ends_with("removed  data/a.csv  -1\n1 file changed, 0 lines added, 1 removed\n")
    );
    let report = &world.json_lines("diff")[0];
    assert_eq!((report["files"].as_array().unwrap().len(), report["refs"].as_array().unwrap().len()), (8, 2));
    assert!(world.shell("askfirst diff 123456").err().contains("no single run"));
}

#[test]
fn what_does_not_fit_is_left_out_named_and_left_alone() {
    let world = World::new(
        "head -c 20000 /dev/urandom >huge.bin; mkdir logs; for n in 1 2 3; do head -c 4000 /dev/urandom >logs/$n; done",
    );
    world.policy("limits.checkpoint_size = '10KB'");
    let started = world.run("mv huge.bin moved.bin; /bin/rm -r logs notes.txt");
    assert!(started.code() == 0 && started.err().contains("will not cover huge.bin (larger"), "{}", started.err());
    let left_out = world.json_lines("runs")[0]["left_out"].as_array().unwrap().clone();
    assert_eq!(field_of_each(&left_out, "why"), ["too-large", "over-size", "too-large"]);
    let shown = world.undoes_in_part("askfirst undo --run");
    assert!(shown.contains("has changed or gone, and was not kept"), "{shown}");
    assert_eq!(["huge.bin", "moved.bin", "notes.txt", "logs/1"].map(|name| world.has(name)), [true, false, true, true]);
}

#[test]
fn a_run_in_home_or_in_a_system_directory_says_what_it_does_not_cover() {
    let world = World::new("");
    let output =
        world.shell("cd; askfirst run -- sh -c '/bin/rm Documents/essay.txt project/notes.txt; echo x >.kube/new'");
    assert!(
        output.err().contains("will not cover .kube, ") && output.err().contains("hidden folders"),
        "{}",
        output.err()
    );
    world.runs("cd; askfirst undo --run");
    assert!(world.has("../Documents/essay.txt") && world.has("notes.txt") && world.has("../.kube/new"));
    assert!(world.json_lines("runs").is_empty());
    assert!(world.shell("cd /usr; askfirst run -- true").err().contains("will not cover /usr (a system directory"));
}

#[test]
fn a_checkpoint_never_stops_a_call() {
    let world = World::new("mkdir private; echo x >private/file; chmod 0 private notes.txt");
    let output = world.shell(&format!("{} askfirst run -- echo ran", world.without_privilege()));
    assert!(
        output.out() == "ran\n" && output.err().contains("notes.txt, private (could not be read)"),
        "{}",
        output.err()
    );
    world.prepare("chmod 700 private");
    world.program("git", "exit 3");
    assert_eq!(world.shell("askfirst run -- echo ran").out(), "ran\n");
    assert_eq!(world.line("codex", "make"), "");
    world.prepare("rm -r $XDG_STATE_HOME/askfirst/history; touch $XDG_STATE_HOME/askfirst/history");
    assert!(world.shell("askfirst run -- true").err().contains("cannot be rewound"));
    assert_eq!(world.line("codex", "make"), "");
}

#[test]
fn a_thousand_checkpoints_push_out_neither_a_snapshot_nor_the_start() {
    let world = World::new("");
    world.policy("limits.keep_size = '200KB'");
    world.runs("rm data/a.csv");
    world.write(
        "../call",
        json!({ "session_id": "s", "tool_name": "Bash", "tool_input": { "command": "make" } }).to_string(),
    );
    world.runs("for n in $(seq 1000); do askfirst hook codex <../call; printf '%2000s' $n >notes.txt; done; askfirst snapshot prune");
    assert_eq!(checkpoints(&world), 1000);
    let stored: u64 = world.prepare("cat $XDG_STATE_HOME/askfirst/store/small/* | wc -c").trim().parse().unwrap();
    assert!((100_000..=200_000).contains(&stored), "{stored}");
    world.runs("askfirst undo; askfirst restore notes.txt");
    assert_eq!([world.read("data/a.csv").trim(), world.read("notes.txt").trim()], ["row a", "999"]);
    world.runs("askfirst undo --run");
    assert_eq!(world.read("notes.txt"), "idea\n");
}

#[test]
fn checkpoints_are_private_and_can_be_purged() {
    let world = World::new("");
    world.run("true");
    assert_eq!(world.prepare("find $XDG_STATE_HOME/askfirst -perm /077"), "");
    let copies = || world.bare("grep -rl KEY=1 $XDG_STATE_HOME").out().lines().count();
    world.runs("askfirst snapshot prune");
    assert_eq!(copies(), 1);
    world.runs(&format!("askfirst snapshot prune {}", world.json_lines("runs")[0]["id"]));
    assert_eq!((copies(), world.json_lines("runs").len()), (0, 0));
    world.run("true");
    world.policy("limits.keep_for = '1s'");
    world.runs("sleep 1.1; askfirst snapshot prune");
    assert_eq!(copies(), 0);
}

#[test]
fn bash_completes_ids() {
    let world = World::new("");
    world.run("rm notes.txt; rm -rf data");
    for (words, list) in [("undo --run", "runs"), ("diff", "runs"), ("undo", "snapshot list"), ("approve", "pending")] {
        let offered = world.runs(&format!(
            r#"eval "$(askfirst completions bash)"; COMP_WORDS=(askfirst {words} ''); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _askfirst_with_ids askfirst ''; echo "${{COMPREPLY[@]}}""#
        ));
        assert_eq!(offered.split_whitespace().next().unwrap(), world.json_lines(list)[0]["id"], "{words}");
    }
}

#[test]
fn a_diff_that_only_counts_has_no_lines_in_its_json() {
    let world = World::new("");
    world.run("echo more >>notes.txt");
    let file = &world.json_lines("diff --stat")[0]["files"][0];
    assert_eq!((file["added"].as_u64(), file["hunks"].as_str()), (Some(1), Some("")));
}

#[test]
fn askfirst_itself_begins_no_run() {
    let world = World::new("");
    world.run("echo more >>notes.txt");
    world.runs("askfirst run -- askfirst doctor");
    assert!(world.runs("askfirst diff").contains("+more"));
}
