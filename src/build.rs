//! Compiles rules/*.toml into the binary: checked, indexed by program, and with an enum of the rules that go by facts.

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt::Write;
use std::{env, fs, path::Path};

#[path = "policy/rule.rs"]
mod rule;

#[allow(clippy::disallowed_methods, reason = "every error of the listing fails the build")]
fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut paths: Vec<_> =
        fs::read_dir("rules")?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();

    let (mut files, mut variants, mut places) = (Vec::new(), String::new(), Vec::new());
    let (mut programs, mut ids, mut shell) = (BTreeSet::new(), BTreeSet::new(), None);
    for (number, path) in paths.iter().enumerate() {
        let mut file: rule::RuleFile =
            toml::from_str(&fs::read_to_string(path)?).map_err(|error| format!("{}: {error}", path.display()))?;
        shell = shell.or(file.shell.take());
        for (position, rule) in file.rule.iter().enumerate() {
            let incomplete = rule.examples.matches.is_empty()
                || rule.examples.passes.is_empty()
                || (rule.class() > rule::Class::Auto && rule.instead.is_none());
            let flaw = rule.flaw().or(incomplete.then_some("it needs a safer route and examples both ways"));
            if let Some(flaw) = flaw.or((!ids.insert(rule.id.clone())).then_some("its id is taken")) {
                return Err(format!("{}: rule {}: {flaw}", path.display(), rule.id).into());
            }
            if rule.command.is_empty() {
                write!(
                    variants,
                    "{},",
                    rule.id.split(['.', '-']).map(|word| word[..1].to_uppercase() + &word[1..]).collect::<String>()
                )?;
                places.push((number, position));
            }
        }
        let commands = (file.rule.iter().flat_map(|rule| &rule.command))
            .chain(file.tool.iter().map(|tool| &tool.name))
            .chain(file.wrapper.iter().map(|wrapper| &wrapper.command))
            .chain(file.writer.iter().map(|writer| &writer.command));
        programs
            .extend(commands.flat_map(|command| rule::programs(command)).map(|program| (program.to_owned(), number)));
        files.push(serde_json::to_string(&without_defaults(serde_json::to_value(&file)?))?);
    }

    let shell = shell.ok_or("no rules file has a [shell] table")?;
    let code = format!(
        "const FILES: [&str; {}] = {files:?};
         static PROGRAMS: &[(&str, usize)] = &{:?};
         const PLACES: &[(usize, usize)] = &{places:?};
         pub const SHELLS: &str = {:?};
         pub const DOWNLOADERS: &str = {:?};
         pub const SETUP: &str = {:?};
         /// The built-in rules that go by facts, which the judge picks by name.
         #[derive(Debug, Clone, Copy, PartialEq, Eq)]
         pub enum Id {{ {variants} }}",
        files.len(),
        Vec::from_iter(programs),
        shell.shells,
        shell.downloaders,
        shell.setup,
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("rules.rs"), code)?)
}

/// Leaves less to read at run time.
fn without_defaults(value: serde_json::Value) -> serde_json::Value {
    use serde_json::Value;
    let is_default = |value: &Value| value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty);
    match value {
        Value::Array(items) => items.into_iter().map(without_defaults).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|field| !is_default(&field.1))
            .map(|(key, value)| (key, without_defaults(value)))
            .collect(),
        other => other,
    }
}
