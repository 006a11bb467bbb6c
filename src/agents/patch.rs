//! The patch format of Codex's `apply_patch` tool.

use crate::judge::Edit;

/// For each file that the patch touches, the lines that go and the lines that come.
pub fn edits(patch: &str) -> Vec<Edit> {
    let mut files: Vec<(&str, Option<String>, String)> = Vec::new();
    for line in patch.lines() {
        let header = line.trim().strip_prefix("*** ").and_then(|header| header.split_once(": "));
        match (header, line.split_at_checked(1), files.last_mut()) {
            (Some((kind, path)), ..) => {
                files.push((path, matches!(kind, "Update File" | "Move to").then(String::new), String::new()))
            }
            (None, Some(("+", text)), Some((_, _, new))) => new.extend([text, "\n"]),
            (None, Some(("-", text)), Some((_, Some(old), _))) => old.extend([text, "\n"]),
            _ => {}
        }
    }
    files.into_iter().map(|(path, old, new)| Edit { path: path.into(), changes: vec![(old, new)] }).collect()
}
