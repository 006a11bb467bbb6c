//! Reads and writes an agent's settings file, and keeps its comments and its layout.

use std::path::Path;
use std::{fs, io};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstNode, CstObject, CstRootNode};
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::policy::agents::Extra;
use crate::state;
use crate::sys::paths;

/// Some agents allow comments, and no agent allows the rest of JSON5.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A settings file as a tree that keeps every comment, space and spelling.
pub struct Document {
    has_byte_order_mark: bool,
    root: CstRootNode,
    /// This is the top-level object. Changes to it show in [`Document::text`].
    pub settings: CstObject,
}

impl Document {
    /// Reads `path`. A file that is missing or empty gives an empty object.
    pub fn read(path: &Path) -> Result<Self> {
        let text = paths::present(fs::read_to_string(path), path)?.unwrap_or_default();
        let root = CstRootNode::parse(text.trim_start_matches(BYTE_ORDER_MARK), &SYNTAX)
            .map_err(|error| Failure::config(path, Some(error.line_display()), error.kind()))?;
        let Some(settings) = root.object_value_or_create() else {
            return Err(Failure::config(path, None, "expected a JSON object"));
        };
        Ok(Self { has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK), root, settings })
    }

    /// Returns the settings as plain JSON.
    pub fn value(&self) -> Value {
        self.settings.to_serde_value().unwrap_or_default()
    }

    /// Lists what it has beyond plain JSON.
    pub fn extras(&self) -> Vec<Extra> {
        let mut extras = Vec::new();
        if self.root.children().iter().any(has_comment) {
            extras.push(Extra::Comments);
        }
        if self.has_byte_order_mark {
            extras.push(Extra::ByteOrderMark);
        }
        extras
    }

    /// Returns the file's text as it is now.
    pub fn text(&self) -> String {
        let mark = if self.has_byte_order_mark { BYTE_ORDER_MARK } else { "" };
        format!("{mark}{}", self.root)
    }
}

/// Replaces the file at `path` in one step, and keeps its permissions.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    // The file may be a link into somebody's dotfiles, and stays one.
    let target = paths::physical_by_steps(path);
    fs::create_dir_all(target.parent().unwrap_or(&target))?;
    let draft = state::draft(&target, text.as_bytes())?;
    if let Ok(old) = target.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&target)?;
    Ok(())
}

fn has_comment(node: &CstNode) -> bool {
    node.is_comment() || node.children().iter().any(has_comment)
}

/// Whether removing `node` would remove a comment: one inside it, or one on its line.
pub fn carries_comment(node: CstNode) -> bool {
    let mut rest_of_line =
        node.next_siblings().take_while(|next| next.is_comma() || (next.is_trivia() && !next.is_newline()));
    has_comment(&node)
        || node.leading_comments_same_line().next().is_some()
        || rest_of_line.any(|next| next.is_comment())
}
