//! git: its own options, aliases, and the subcommand to hand the rest to.

mod change;
mod commands;
mod files;
mod history;
mod options;
mod refs;

pub use change::*;

use super::{Effect, Reading, World};
use crate::call::flags::{Args, Habit, Syntax};
use crate::call::{Arg, Call, Context};
use crate::failure::{Failure, Result};
use crate::text::listed;

/// The repository that a call is about, and how git was told to find and configure it.
#[derive(Debug, Clone)]
pub struct At {
    /// With every `-C` applied.
    pub context: Context,
    pub options: Vec<Arg>,
}

impl At {
    fn take(&mut self, globals: &Args) {
        for flag in &globals.flags {
            match (&*flag.name, &flag.value) {
                ("-C", Some(dir)) => self.context = self.context.within(dir),
                ("-c", Some(setting)) => self.options.extend(["-c".into(), setting.clone()]),
                ("--config-env", Some(setting)) => {
                    let setting = setting.text();
                    let (key, variable) = setting.rsplit_once('=').unwrap_or_default();
                    let value = self.context.env.get(variable).unwrap_or_else(Arg::unknown);
                    self.options.extend(["-c".into(), Arg::new([key.as_bytes(), b"=", value.bytes()].concat())]);
                }
                _ => {}
            }
        }
        self.options.extend(globals.respell("--git-dir --work-tree --namespace --bare --*-pathspecs"));
    }

    /// Where git runs shell text: at the top of the work tree, with its own options passed down.
    fn for_scripts(&self, world: &dyn World) -> Context {
        let top = self.context.cwd.as_deref().and_then(|dir| world.work_tree(dir));
        let mut context = Context { cwd: top.map(Into::into).or(self.context.cwd.clone()), ..self.context.clone() };
        for (option, variable) in [("--git-dir=", "GIT_DIR"), ("--work-tree=", "GIT_WORK_TREE")] {
            if let Some(path) =
                self.options.iter().rev().find_map(|given| given.bytes().strip_prefix(option.as_bytes()))
            {
                context
                    .env
                    .set(variable, Some(self.context.path(&Arg::new(path)).map_or_else(Arg::unknown, Arg::from)));
            }
        }
        let settings = self.options.windows(2).filter(|pair| pair[0].is("-c"));
        let quoted: Vec<Arg> =
            settings.map(|pair| format!("'{}'", pair[1].text().replace('\'', r"'\''")).into()).collect();
        if !quoted.is_empty() {
            context.env.set("GIT_CONFIG_PARAMETERS", Some(Arg::joined(&quoted)));
        }
        context
    }
}

pub fn read(call: &Call, world: &dyn World) -> Result<Reading> {
    let mut at = At { context: call.context.clone(), options: Vec::new() };
    let mut words: Vec<Arg> =
        call.program().strip_prefix("git-").map(Arg::from).into_iter().chain(call.args().to_vec()).collect();
    let mut expanded: Vec<String> = Vec::new();
    loop {
        let mut globals = Syntax { options: &[options::GLOBAL], habits: &[Habit::StopsAtOperand] }.read(&words);
        at.take(&globals);
        let Some((name, rest)) = globals.operands.split_first().filter(|_| !globals.has_any("--help --version")) else {
            return Ok(Reading::default());
        };
        if name.known().is_none() {
            return Ok(Reading::new(vec![Effect::Unknown(name.clone())], globals));
        }
        let name = name.text().into_owned();
        let may_be_alias = listed(options::MAY_BE_ALIASES, &name);
        if !may_be_alias && let Some(reading) = commands::read(&name, rest, &at, world) {
            return Ok(reading);
        }
        // git itself ends a loop of aliases with an error.
        let is_new = !listed(options::OTHERS, &name) && !expanded.contains(&name);
        let Some(expansion) = is_new.then(|| world.git_expansion(&at, &name)).transpose()?.flatten() else {
            if let Some(reading) = commands::read(&name, rest, &at, world) {
                return Ok(reading);
            }
            if globals.has_unknown && is_new {
                // The word may be the value of an option that a later git has added.
                words = rest.to_vec();
                continue;
            }
            return Ok(Reading::new(vec![Effect::Change], commands::arguments(&name, rest, &[])));
        };
        if let Some(text) = expansion.strip_prefix('!') {
            let text = if rest.is_empty() { text.into() } else { format!("{text} \"$@\"") };
            let parameters = std::mem::take(&mut globals.operands);
            let script = Effect::Script {
                source: crate::call::Input::Text(text.into()),
                parameters,
                context: at.for_scripts(world),
            };
            return Ok(Reading { effects: vec![Effect::Change, script], commands: Vec::new() });
        }
        // Unlike a shell, git knows no comments.
        let split = shell_words::split(&expansion.replace(" #", " \\#")).unwrap_or_default();
        words = split.into_iter().map(Arg::from).chain(rest.iter().cloned()).collect();
        expanded.push(name);
        if expanded.len() > 64 {
            return Err(Failure::Limit("git aliases chain more than 64 deep"));
        }
    }
}
