//! `askfirst plan`.

use std::path::Path;

use super::args::Format;
use super::{Outcome, print_json};
use crate::caller::Caller;
use crate::failure::Failure;
use crate::journal::{self, Event, Record};
use crate::sys::process::read_input;
use crate::text::{escape_path, name_of, redact};
use crate::undo::plan::{self, Verdict};

pub const UNREADABLE: u8 = 4;

pub fn plan(caller: &Caller, file: &Path, format: Format) -> Outcome {
    let text = crate::text::decode(&read_input(file).map_err(|error| Failure::unreadable(file, &error))?);
    let value: serde_json::Value =
        serde_json::from_str(&text).map_err(|error| Failure::config(file, Some(error.line()), error))?;
    if !value.is_object() {
        return Err(Failure::config(file, None, "a plan is a JSON object").into());
    }
    let judged = plan::judge(caller, &value);
    let (status, outcome) = match judged.verdict {
        Verdict::Accept => (0, journal::Outcome::Accept),
        Verdict::AcceptWithWarning => (1, journal::Outcome::AcceptWithWarning),
        Verdict::Reject => (2, journal::Outcome::Reject),
    };
    let record = Record {
        detail: Some(redact(judged.reasons.join("; "))),
        ..Record::new(caller, Event::Plan, outcome, format!("askfirst plan {}", escape_path(file)))
    };
    if let Err(failure) = journal::append(caller, &record) {
        eprintln!("askfirst: {failure}");
    }
    if format.json {
        print_json(&judged)?;
    } else {
        println!("PLAN GATE: {} ({})", name_of(&judged.verdict), escape_path(file));
        judged.reasons.iter().for_each(|reason| println!("  - {}", redact(reason)));
    }
    Ok(status)
}
