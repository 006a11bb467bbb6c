//! The rules that are compiled in. A file is unpacked only when a call needs it.

use std::sync::OnceLock;

use super::rule::{Rule, RuleFile};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

fn file(number: usize) -> &'static RuleFile {
    static UNPACKED: [OnceLock<RuleFile>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];
    UNPACKED[number].get_or_init(|| serde_json::from_str(FILES[number]).expect("the build script wrote this"))
}

pub fn files() -> impl Iterator<Item = &'static RuleFile> {
    (0..FILES.len()).map(file)
}

fn entries(program: &str) -> &'static [(&'static str, usize)] {
    &PROGRAMS[PROGRAMS.partition_point(|entry| entry.0 < program)..PROGRAMS.partition_point(|entry| entry.0 <= program)]
}

pub fn names(program: &str) -> bool {
    !entries(program).is_empty()
}

/// The files that say something about `program`.
pub fn about(program: &str) -> impl Iterator<Item = &'static RuleFile> + use<> {
    entries(program).iter().map(|entry| file(entry.1))
}

impl Id {
    pub fn rule(self) -> &'static Rule {
        let (number, position) = PLACES[self as usize];
        &file(number).rule[position]
    }
}

pub fn programs<'a>() -> impl Iterator<Item = &'a str> {
    PROGRAMS.iter().map(|entry| entry.0).chain(crate::tools::CORE)
}
