//! The aliases and default options of ~/.kube/kuberc.

use std::path::PathBuf;

use serde::Deserialize;

use super::SYNTAX;
use crate::call::flags::Args;
use crate::call::{Arg, Context, Input, Unread};
use crate::failure::{Failure, Result};
use crate::tools::World;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preferences {
    aliases: Vec<Preference>,
    #[serde(alias = "overrides")]
    defaults: Vec<Preference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preference {
    name: String,
    command: String,
    prepend_args: Vec<String>,
    append_args: Vec<String>,
    #[serde(alias = "flags")]
    options: Vec<Setting>,
}

#[derive(Deserialize)]
struct Setting {
    name: String,
    default: String,
}

fn load(args: &Args, context: &Context, world: &dyn World) -> Result<Preferences> {
    let is = |name, value| context.env.get(name).is_some_and(|found| found.is(value));
    let usual = context.env.filled("HOME").map(|home| Arg::new([home.bytes(), b"/.kube/kuberc"].concat()));
    let path =
        args.value("--kuberc").cloned().or(usual).filter(|_| !is("KUBERC", "off") && !is("KUBECTL_KUBERC", "false"));
    let Some(path) = path else { return Ok(Preferences::default()) };
    let name = PathBuf::from(path.display());
    match world.read(&Input::File(path.clone()), context) {
        Ok(text) => Ok(crate::text::yaml::parse::<Option<Preferences>>(&name, &text)?.unwrap_or_default()),
        // kubectl cannot read it either.
        Err(Unread::Missing | Unread::Forbidden) => Ok(Preferences::default()),
        // Every change asks anyway where it is not known which cluster this home directory leads to.
        Err(_) if context.path(&path).is_none() => Ok(Preferences::default()),
        Err(cause) => Err(Failure::Unreadable { path: name, cause: cause.to_string() }),
    }
}

/// Reads `words`, which start with the verb, as kubectl does once the preferences apply.
pub fn apply(mut words: Vec<Arg>, is_builtin: bool, context: &Context, world: &dyn World) -> Result<Args> {
    let preferences = load(&SYNTAX.read(&words), context, world)?;
    let spelled = |entry: &Preference| {
        entry
            .options
            .iter()
            .map(|option| Arg::from(format!("--{}={}", option.name, option.default)))
            .collect::<Vec<_>>()
    };
    let mut defaults = Vec::new();
    if let Some(alias) = preferences
        .aliases
        .iter()
        .find(|alias| !is_builtin && words[0].is(&alias.name) && !alias.command.trim().is_empty())
    {
        words.splice(
            ..1,
            alias.command.split_whitespace().chain(alias.prepend_args.iter().map(String::as_str)).map(Arg::from),
        );
        words.extend(alias.append_args.iter().map(Arg::from));
        defaults = spelled(alias);
    }
    let mut args = SYNTAX.read(&words);
    let applies = |entry: &&Preference| {
        args.operands.starts_with(&entry.command.split_whitespace().map(Arg::from).collect::<Vec<_>>())
    };
    defaults.splice(..0, preferences.defaults.iter().filter(|_| is_builtin).filter(applies).flat_map(spelled));
    let mut flags = SYNTAX.read(&defaults).flags;
    flags.retain(|flag| args.switch(&flag.name).is_none());
    args.flags.splice(..0, flags);
    if args.operands.is_empty() {
        args.operands.push(Arg::unknown());
    }
    Ok(args)
}
