//! Generates the manual's tables of rules and tools from rules/, so that they cannot drift.

use std::collections::{BTreeMap, BTreeSet};

use crate::transcript::{assert_or_update, in_repository};
use crate::world::World;

const RULES: &str = "# Rules

This page is generated from `rules/`. `askfirst rules show ID` says why a rule exists, and [a policy](policy.md) can raise or
retire it. An example may need a certain state, such as an unsaved `data` folder.

| Rule | Verdict | The call | For example |
|---|---|---|---|
";
const TOOLS: &str = "# Tools

This page is generated from `rules/`. Besides git, rm, kubectl, curl, find and the shells, a hook, a seal and `check` know
these programs. Most of those with rules of their own get a shim if they are on PATH, and `askfirst install --tools NAME` adds one.
";

/// Writes `text` as code in a cell of a table.
fn code(text: &str) -> String {
    let text = text.replace('|', "\\|").replace('\n', " ");
    if text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") }
}

fn assert_page(name: &str, text: &str) {
    let path = in_repository(name);
    assert_or_update(&path, std::fs::read_to_string(&path).is_ok_and(|old| old == text), text);
}

#[test]
fn the_manual_has_every_rule() {
    let mut rules = World::empty().json_lines("rules list");
    rules.sort_by_key(|rule| rule["id"].to_string());
    let mut page = RULES.to_owned();
    for rule in rules {
        let verdict = match rule["class"].as_str().unwrap() {
            "auto" if rule["snapshot"] == true => "Runs, with a snapshot",
            "auto" => "Runs",
            "deny" => "Is denied",
            _ => "Asks",
        };
        let says = rule["says"].as_str().unwrap_or_default().trim_start_matches("This ");
        let example = rule["examples"]["matches"][0].as_str().map(code).unwrap_or_default();
        page += &format!("| `{}` | {verdict} | {says} | {example} |\n", rule["id"].as_str().unwrap());
    }
    assert_page("docs/rules.md", &page);
}

#[test]
fn the_manual_has_every_tool() {
    let mut page = TOOLS.to_owned();
    for (table, heading) in [
        ("rule", "With rules of their own"),
        ("client", "Whose statements are read"),
        ("writer", "Whose overwrites are kept"),
        ("wrapper", "That start another, which is judged in its turn"),
    ] {
        let mut by_file: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for file in std::fs::read_dir(in_repository("rules")).unwrap().map(|entry| entry.unwrap()) {
            let Ok(text) = std::fs::read_to_string(file.path()) else { continue };
            let document: serde_json::Value = toml::from_str(&text).unwrap();
            for entry in document[table].as_array().into_iter().flatten() {
                let commands = entry["command"].as_array().cloned().unwrap_or(vec![entry["command"].clone()]);
                let programs = commands.iter().filter_map(|command| command.as_str()?.split(' ').next());
                for program in programs.flat_map(|names| names.split('|')) {
                    by_file.entry(file.file_name().into_string().unwrap()).or_default().insert(code(program));
                }
            }
        }
        page += &format!("\n## {heading}\n\n| In `rules/` | Programs |\n|---|---|\n");
        for (file, programs) in by_file {
            page += &format!("| {file} | {} |\n", Vec::from_iter(programs).join(", "));
        }
    }
    assert_page("docs/tools.md", &page);
}
