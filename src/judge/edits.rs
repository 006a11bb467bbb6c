//! Judges a change that an agent's own write or edit tool makes to a file.

use std::collections::HashMap;

use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

use super::finding::Finding;
use super::scene::Scene;
use super::{content, writes};
use crate::facts::{Added, Refusals};
use crate::failure::Result;
use crate::policy::agents;
use crate::policy::builtin::Id;
use crate::text::escape_path;
use crate::tools::writers::edit::Edit;
use crate::tools::writers::{Way, Write};

/// Calls for a snapshot of the file, and reports an edit that would weaken askfirst or that a policy forbids.
pub fn judge(scene: &mut Scene, edit: &Edit) -> Result<()> {
    let Some(file) = scene.facts.edited(&scene.situation, &edit.path) else {
        return scene.report_unknown([edit.path.display()]);
    };
    let texts = Texts::of(edit, file.text);
    let weakens_hook = file.is_hook_settings && (file.path.ends_with("askfirst.js") || changes_our_hook(&texts));
    if file.is_part_of_askfirst || weakens_hook || (file.is_agent_settings && disables_all_hooks(&texts)) {
        return scene.report(Finding::from(Id::AskfirstEditTool).naming([escape_path(&file.path)]));
    }
    // Repairing the policy is an edit too.
    if scene.policy().is_err() && scene.situation.policy_files.is_of_project(&file.path) {
        return Ok(());
    }
    // To empty a file is another way to remove it.
    let refusals = if texts.after.trim().is_empty() { Refusals::Count } else { Refusals::Skip };
    let written = scene.facts.written(&scene.situation, &Write { paths: vec![edit.path.clone()], way: Way::Patch })?;
    writes::report_edited(scene, written, refusals)?;
    content::judge(scene, &[Added { path: file.path, project: file.project, text: added_lines(&texts) }])
}

/// A file's text before and after an edit.
struct Texts {
    before: String,
    after: String,
}

impl Texts {
    /// Makes the edit in `current`, so that a change to part of a line counts as the whole line that results.
    fn of(edit: &Edit, current: String) -> Self {
        let mut before = current.clone();
        let mut after = current;
        for (old, new) in &edit.changes {
            match old {
                None => after = new.clone(),
                Some(old) if !old.is_empty() && after.contains(old) => after = after.replace(old, new),
                // The agent's tool may match more loosely than we do, so both texts count as they are given.
                Some(old) => {
                    before = format!("{before}\n{old}");
                    after = format!("{after}\n{new}");
                }
            }
        }
        Self { before, after }
    }
}

/// Agents have settings that switch every hook off.
fn disables_all_hooks(texts: &Texts) -> bool {
    // An edit that we could not make exactly leaves no JSON to read.
    let adds_switch = texts.after.contains("disableAllHooks") && !texts.before.contains("disableAllHooks");
    adds_switch
        || (agents::switches_hooks_off(&json(&texts.after)) && !agents::switches_hooks_off(&json(&texts.before)))
}

/// The settings in `text`, or null.
fn json(text: &str) -> Value {
    let tree = CstRootNode::parse(text.trim_start_matches('\u{feff}'), &Default::default());
    tree.ok().and_then(|tree| tree.to_serde_value()).unwrap_or_default()
}

/// Whether the edit of a settings file takes a call of our hook away, or changes the tools that it is called for.
fn changes_our_hook(texts: &Texts) -> bool {
    let calls = |text: &str| text.matches(" hook ").count().min(text.matches("askfirst").count());
    if calls(&texts.after) < calls(&texts.before) {
        return true;
    }
    texts.before.contains("\"matcher\"") && hook_entries(&texts.before) != hook_entries(&texts.after)
}

/// The entries of a settings file that call our hook, with their matchers.
fn hook_entries(text: &str) -> Vec<Value> {
    let settings = json(text);
    let Some(events) = settings["hooks"].as_object() else { return Vec::new() };
    let entries = events.values().filter_map(Value::as_array).flatten();
    entries.filter(|entry| entry.to_string().contains("askfirst")).cloned().collect()
}

/// The lines that are there more often after the edit than before it.
fn added_lines(texts: &Texts) -> String {
    let mut unmatched: HashMap<&str, usize> = HashMap::new();
    for line in texts.before.lines() {
        *unmatched.entry(line).or_default() += 1;
    }
    let mut added = String::new();
    for line in texts.after.lines() {
        match unmatched.get_mut(line) {
            Some(count) if *count > 0 => *count -= 1,
            _ => added.extend([line, "\n"]),
        }
    }
    added
}
