//! Patterns for one name or path, as the shell and find read them.

use globset::{GlobBuilder, GlobMatcher};

/// A pattern for one name or path as the shell and find read it: no `**`, no braces, and `*` spans slashes.
pub fn matcher(pattern: &[u8], ignore_case: bool) -> Option<GlobMatcher> {
    let mut pattern =
        str::from_utf8(pattern).ok().filter(|text| !text.contains("[:") && !text.contains('\0'))?.to_owned();
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    let mut builder = GlobBuilder::new(&pattern);
    Some(
        builder
            .backslash_escape(true)
            .allow_unclosed_class(true)
            .case_insensitive(ignore_case)
            .build()
            .ok()?
            .compile_matcher(),
    )
}
