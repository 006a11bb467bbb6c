//! The patch format of Codex's `apply_patch` tool.

use crate::policy::judge::Edit;

/// For each file that the patch touches, the lines that go and the lines that come.
pub fn edits(patch: &str) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for line in patch.lines() {
        let header = line.trim().strip_prefix("*** ").and_then(|header| header.split_once(": "));
        match (header, line.split_at_checked(1), edits.last_mut()) {
            (Some((kind, path)), ..) => edits.push(Edit {
                path: path.into(),
                old: matches!(kind, "Update File" | "Move to").then(String::new),
                new: String::new(),
            }),
            (None, Some(("+", text)), Some(edit)) => edit.new.extend([text, "\n"]),
            (None, Some(("-", text)), Some(Edit { old: Some(old), .. })) => old.extend([text, "\n"]),
            _ => {}
        }
    }
    edits
}
