//! Path globs in a policy.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};
use serde::Deserialize;

use crate::sys::paths;
use crate::text::{NO_BREAK_SPACE, plain_spaces};

/// Absolute, under `~/`, or relative to the project. Without a slash it matches a name at any depth.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    glob: Glob,
    /// What a file needs in its path to have a chance, which saves compiling the glob for most.
    hint: String,
    /// As the user wrote it.
    text: String,
}

impl Pattern {
    /// Why it cannot mean what it was written to mean, if it cannot.
    pub fn flaw(&self) -> Option<String> {
        let text = self.text.as_str();
        let cause = match text.as_bytes() {
            [] => "it is empty",
            [b'$', b'{' | b'A'..=b'Z', ..] => "of all variables only $HOME is expanded",
            [b'~', next, ..] if next.is_ascii_alphabetic() && text.contains('/') => "only ~/ is expanded",
            [b'!', ..] => "a pattern cannot be negated",
            _ if !text.starts_with(['/', '~']) && text.split('/').any(|name| name == "..") => {
                "a relative pattern cannot leave the project"
            }
            _ if text.split('\\').skip(1).any(|after| after.starts_with(char::is_alphanumeric)) => {
                "folders are separated by /"
            }
            _ => return None,
        };
        Some(format!("`{text}` matches nothing: {cause}"))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut text = plain_spaces(text.trim().trim_end_matches('/'));
        for variable in ["$HOME", "${HOME}"] {
            if let Some(inside) = text.strip_prefix(variable).filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                text = format!("~{inside}");
            }
        }
        let spelled = if text.contains('/') { text.trim_start_matches("./").into() } else { format!("**/{text}") };
        Self::new(&text, &spelled)
    }
}

impl Pattern {
    /// Puts the real directory in place of `~` and of links, in the part before the first wildcard.
    pub fn resolve(&mut self, home: Option<&Path>) {
        let text = self.text.as_str();
        let (fixed, rest) = match text.find(['*', '?', '[', '{', '\\']) {
            Some(wildcard) => text.split_at(text[..wildcard].rfind('/').unwrap_or(0)),
            None => (text, ""),
        };
        let base = match (fixed.strip_prefix('~'), home) {
            (Some(inside), Some(home)) => home.join(inside.trim_start_matches('/')),
            (None, _) if fixed.starts_with('/') => PathBuf::from(fixed),
            _ => return,
        };
        let spelled = globset::escape(&plain_spaces(&paths::physical(&base).to_string_lossy())) + rest;
        // The wildcards are those that were accepted when the file was parsed.
        if let Ok(resolved) = Self::new(text, &spelled) {
            *self = resolved;
        }
    }

    /// `text` is what the user wrote, and `spelled` the glob that it stands for.
    fn new(text: &str, spelled: &str) -> Result<Self, String> {
        let glob = GlobBuilder::new(spelled)
            .literal_separator(true)
            .build()
            .map_err(|error| format!("bad glob `{text}`: {}", error.kind()))?;
        let plain = spelled.split(['[', '{', '\\']).next().unwrap_or_default();
        let hint = plain.split(['*', '?', '/']).max_by_key(|piece| piece.len()).unwrap_or_default().into();
        Ok(Self { glob, hint, text: text.into() })
    }
}

#[derive(Default, Deserialize)]
#[serde(from = "Vec<Pattern>")]
pub struct PathSet {
    patterns: Vec<Pattern>,
    compiled: OnceCell<GlobSet>,
}

impl From<Vec<Pattern>> for PathSet {
    fn from(patterns: Vec<Pattern>) -> Self {
        Self { patterns, compiled: OnceCell::new() }
    }
}

impl PathSet {
    pub fn add(&mut self, patterns: Vec<Pattern>) {
        self.patterns.extend(patterns);
    }

    pub fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }

    pub fn patterns_mut(&mut self) -> impl Iterator<Item = &mut Pattern> {
        self.patterns.iter_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether `path`, or a folder that it lies in, matches. Folders above `project` have no say in relative globs.
    pub fn covers(&self, path: &Path, project: Option<&Path>) -> bool {
        let respell = |path: &Path| PathBuf::from(plain_spaces(&path.to_string_lossy()));
        if path.to_str().is_some_and(|text| text.contains(NO_BREAK_SPACE)) {
            return self.covers(&respell(path), project.map(respell).as_deref());
        }
        if !self
            .patterns
            .iter()
            .any(|pattern| crate::text::contains(path.as_os_str().as_encoded_bytes(), pattern.hint.as_bytes()))
        {
            return false;
        }
        let set = self
            .compiled
            .get_or_init(|| GlobSet::new(self.patterns.iter().map(|pattern| &pattern.glob)).unwrap_or_default());
        let by_kind = |path: &Path| {
            set.matches(path)
                .iter()
                .any(|&index| self.patterns[index].glob.glob().starts_with('/') == path.is_absolute())
        };
        let relative = project.and_then(|project| path.strip_prefix(project).ok());
        path.ancestors().chain(relative.into_iter().flat_map(Path::ancestors)).any(by_kind)
    }
}
