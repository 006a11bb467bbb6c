//! The hashes that tie a request, an approval and a grant to one case. They are stored, so they must never change.

use super::case::{Case, Subject};
use super::finding::Part;
use crate::call::{Arg, Context};
use crate::text::{Fingerprint, name_of};

/// The subject, and the bodies and manifests that it sends.
pub fn of_request(case: &Case) -> String {
    let mut print = of_subject(case);
    for finding in case.findings() {
        for digest in &finding.inputs {
            print.add(digest);
        }
    }
    print.finish()[..16].into()
}

/// The subject, and everything about each finding that decides its verdict.
pub fn of_approval(case: &Case) -> String {
    let mut print = of_subject(case);
    for finding in case.findings() {
        finding.bind(&mut print);
    }
    print.finish()
}

/// The stopped calls, or else the first one, and where each lands.
pub fn of_grant(case: &Case) -> String {
    let mut parts: Vec<&Part> = case.stopped_parts().collect();
    // The commands of a tool do not show all its arguments.
    if parts.is_empty() || matches!(case.subject, Subject::Invocation(_)) {
        parts.extend(case.parts.first());
    }
    let mut print = Fingerprint::default();
    for part in parts {
        add_words(&mut print, case, &part.action.words(), part.action.context());
        for text in part.findings.iter().flat_map(|finding| [&finding.destination, &finding.scope]) {
            if !text.is_empty() {
                print.add(text);
            }
        }
    }
    print.finish()
}

/// A line of one command counts as the same call that a shim would see.
fn of_subject(case: &Case) -> Fingerprint {
    let mut print = Fingerprint::default();
    match (case.subject, &case.parts[..]) {
        (Subject::Call { call, .. }, _) => add_words(&mut print, case, &call.words(), &call.context),
        (Subject::Touch { call, touch }, _) => {
            add_words(&mut print, case, &call.words(), &call.context);
            print.add(name_of(&touch.concern));
        }
        (Subject::Connection { connection, .. }, _) => {
            print.add(connection.server()).add(case.workspace().as_os_str().as_encoded_bytes());
        }
        (Subject::Line { .. }, [only]) if only.action.is_known() => {
            add_words(&mut print, case, &only.action.words(), only.action.context())
        }
        (Subject::Line { text, .. }, _) => {
            print.add(text.bytes()).add(case.dir().as_os_str().as_encoded_bytes());
        }
        (Subject::Invocation(invocation), _) => {
            let words = [invocation.name().into(), invocation.arguments.to_string().into()];
            add_words(&mut print, case, &words, &invocation.context)
        }
        (Subject::Edits { edits, .. }, _) => {
            for edit in edits {
                print.add(edit.path.bytes()).add(edit.changes.len().to_string());
                for (old, new) in &edit.changes {
                    print.add_optional(old.as_ref()).add(new);
                }
            }
        }
    }
    print
}

/// Adds `words`, and their directory with links resolved.
fn add_words(print: &mut Fingerprint, case: &Case, words: &[Arg], context: &Context) {
    for word in words {
        print.add(word.bytes());
    }
    let dir = context.cwd.as_deref().map(|dir| case.facts.for_shell().real_path(dir).unwrap_or(dir.into()));
    print.add(dir.unwrap_or_default().as_os_str().as_encoded_bytes());
}
