//! What an entrance puts to the guard.

use super::connections::Connection;
use super::touches::Touch;
use crate::call::{Arg, Call, Context, Invocation};
use crate::text::mask::mask;
use crate::text::{escape, shorten};
use crate::tools::invocation::shown;
use crate::tools::writers::edit::Edit;

/// Only this much of a subject's text is searched for secrets.
const MOST_MASKED: usize = 16_000;
/// Only this much of it is shown or recorded.
const MOST_SHOWN: usize = 4000;

/// One thing to judge.
pub enum Subject {
    /// The call that a shim has received.
    Call {
        call: Call,
        /// The line around the call pipes its output into a shell.
        feeds_shell: bool,
    },
    /// What a process of a sealed run is about to do to a file. `call` is the command that it belongs to.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only a seal makes one"))]
    Touch { call: Call, touch: Touch },
    /// The connection that a process of a sealed run is about to make. `call` is that process.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only a seal makes one"))]
    Connection { call: Call, connection: Connection },
    /// Shell text, from a hook or from `check`.
    Line { text: Arg, context: Context },
    /// One use of an agent's write or edit tool.
    Edits { edits: Vec<Edit>, context: Context },
    /// One use of any other tool.
    Invocation(Invocation),
}

impl Subject {
    /// Reads what a person has written: a tool call, or else a line. The error says what is wrong with a tool call.
    pub fn written(text: Arg, context: Context) -> Result<Self, String> {
        match Invocation::parse(&text.text(), &context) {
            Some(invocation) => invocation.map(Self::Invocation),
            None => Ok(Self::Line { text, context }),
        }
    }

    /// Where it runs.
    pub fn context(&self) -> &Context {
        match self {
            Self::Call { call, .. } | Self::Touch { call, .. } | Self::Connection { call, .. } => &call.context,
            Self::Line { context, .. } | Self::Edits { context, .. } => context,
            Self::Invocation(invocation) => &invocation.context,
        }
    }

    /// Its text for people and records: masked, escaped, and cut to a length.
    pub fn redacted(&self) -> String {
        let text = match self {
            Self::Call { call, .. } | Self::Touch { call, .. } | Self::Connection { call, .. } => call.rendered(),
            Self::Line { text, .. } => text.display().trim().into(),
            Self::Edits { edits, .. } => {
                let paths: Vec<String> = edits.iter().map(|edit| edit.path.display()).collect();
                format!("edit {}", paths.join(" "))
            }
            Self::Invocation(invocation) => shown::rendered(invocation),
        };
        shorten(&escape(&mask(&shorten(&text, MOST_MASKED))), MOST_SHOWN)
    }
}
