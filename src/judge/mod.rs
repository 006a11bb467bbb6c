//! Calls to findings: each effect is looked at with the facts that it needs, and gets the rule that fits.

pub mod case;
mod changes;
pub mod class;
mod cluster;
mod commits;
mod declared;
mod downloads;
mod earlier;
pub mod finding;
mod git;
mod network;
mod protect;
mod push;
mod removal;
mod writes;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::rc::Rc;

use crate::call::{Arg, Call, Context, Input};
use crate::caller::Caller;
use crate::facts::places::{self, Places};
use crate::facts::policy_files::{self, Committed};
use crate::facts::{Machine, disposable};
use crate::failure::{Failure, Result};
use crate::judge::finding::{Finding, Loss, Part};
use crate::policy::builtin::{self, Id};
use crate::policy::files::PolicyFiles;
use crate::policy::rule::programs;
use crate::policy::{Policy, names};
use crate::shell::{self, Budget, Script, Step};
use crate::sys::paths;
use crate::tools::{self, Effect};
pub use changes::gates;
pub use downloads::downloads_fed_to_shell;
use earlier::Earlier;
pub use writes::Edit;

const MOST_ARGUMENTS: usize = 100_000;

pub struct Judge<'a> {
    caller: &'a Caller,
    pub parts: Vec<Part>,
    /// We are the process that the caller started, so who called can be known.
    pub is_shim: bool,
    /// Spares no probe: the quick look was not enough.
    pub is_thorough: bool,
    budget: Budget,
    earlier: Earlier,
    layers: BTreeMap<(Option<Rc<Path>>, Committed), Rc<PolicyFiles>>,
    /// Calls that were judged since anything was last saved or moved.
    seen: HashMap<Call, Part, BuildHasherDefault<DefaultHasher>>,
}

/// One effect, with what is needed to judge it.
struct Scene<'a> {
    caller: &'a Caller,
    call: &'a Call,
    context: &'a Context,
    layers: &'a PolicyFiles,
    places: Places<'a>,
    earlier: &'a Earlier,
    is_shim: bool,
    is_thorough: bool,
    findings: &'a mut Vec<Finding>,
    /// What else a snapshot should hold.
    around: &'a mut Loss,
}

impl<'a> Scene<'a> {
    fn policy(&self) -> Result<&'a Policy> {
        self.layers.policy()
    }

    /// Notes a finding, with the class that the policy gives its rule.
    fn report(&mut self, finding: impl Into<Finding>) -> Result<()> {
        let mut finding = finding.into();
        let program = self.call.program();
        (finding.class, finding.layer) =
            crate::judge::class::of_rule(self.policy()?, &finding.rule, finding.layer, program);
        if self.policy()?.retired.iter().any(|(_, retire)| retire.tool.as_deref() == Some(program)) {
            finding.loss = Loss::default();
        }
        self.findings.push(finding);
        Ok(())
    }

    fn asks(&self) -> bool {
        self.findings.iter().any(Finding::asks)
    }

    /// Whether anything found so far calls for a snapshot.
    fn has_loss(&self) -> bool {
        self.findings.iter().any(|finding| !finding.loss.is_empty())
    }

    /// Reports that the call hangs on something that cannot be looked at from here.
    fn unknown(&mut self, what: impl IntoIterator<Item = String>) -> Result<()> {
        self.report(
            Finding::from(if self.context.remote { Id::ShellElsewhere } else { Id::ShellUnknownOperand }).naming(what),
        )
    }

    fn effect(&mut self, effect: &Effect) -> Result<()> {
        match effect {
            Effect::Change | Effect::Script { .. } | Effect::Run(_) => Ok(()),
            Effect::Remove(removal) => self.removal(removal),
            Effect::Write { path, truncates } => self.write(path, *truncates),
            Effect::Move { from, .. } => self.moving(from),
            Effect::Git(at, change) => self.git(at, change),
            Effect::Cluster(change) => self.cluster(change),
            Effect::Request(request) => self.request(request),
            Effect::Sql(statement, is_local) => self.sql(statement, *is_local),
            Effect::ApiWrite(request) => self.report(Finding::from(Id::GhApiWrite).naming([request.clone()])),
            Effect::Unknown(what) => self.unknown([what.display()]),
        }
    }
}

impl<'a> Judge<'a> {
    pub fn new(caller: &'a Caller, is_shim: bool, is_thorough: bool) -> Self {
        let (parts, budget, earlier, layers, seen) = Default::default();
        Self { caller, is_shim, is_thorough, parts, budget, earlier, layers, seen }
    }

    pub fn layers(&mut self, context: &Context, committed: Committed) -> Rc<PolicyFiles> {
        let find = || policy_files::find(self.caller, context.cwd.as_deref(), committed).into();
        self.layers.entry((context.cwd.clone(), committed)).or_insert_with(find).clone()
    }

    /// Adds a part for `call`, with the findings that `work` reports.
    fn part(&mut self, call: &Call, context: &Context, work: impl FnOnce(&mut Scene) -> Result<()>) -> Result<()> {
        self.part_with(Committed::IfLikely, call, context, work)
    }

    fn part_with(
        &mut self,
        committed: Committed,
        call: &Call,
        context: &Context,
        work: impl FnOnce(&mut Scene) -> Result<()>,
    ) -> Result<()> {
        let (mut findings, mut around) = (Vec::new(), Loss::default());
        let (layers, places) = (self.layers(context, committed), Places::new(self.caller, context.cwd.as_deref()));
        let (is_shim, is_thorough) = (self.is_shim && self.parts.is_empty(), self.is_thorough);
        let outcome = work(&mut Scene {
            call,
            context,
            caller: self.caller,
            layers: &layers,
            places,
            earlier: &self.earlier,
            is_shim,
            is_thorough,
            findings: &mut findings,
            around: &mut around,
        });
        let changes = findings.iter().any(|finding| finding.rule.reach != crate::policy::rule::Reach::Read);
        self.parts.push(Part {
            call: call.clone(),
            dir: context.cwd.clone(),
            findings: findings.into_iter().map(Rc::new).collect(),
            context: around.into(),
            changes,
            is_guarded: true,
            is_nested: self.budget.depth() > 0,
        });
        outcome
    }

    fn mark_change(&mut self, changes: bool) {
        self.parts.last_mut().into_iter().for_each(|part| part.changes |= changes);
    }

    pub fn call(&mut self, call: &Call) -> Result<()> {
        let (program, is_core) = (call.program(), builtin::CORE.contains(&call.program()));
        let layers = self.layers(&call.context, if is_core { Committed::Never } else { Committed::IfLikely });
        let is_named = !builtin::knows(program) && layers.have_rule_about(program);
        self.forget_if(|earlier| earlier.note_context(call));
        if !is_named && !builtin::knows(program) {
            self.parts.push(Part {
                call: call.clone(),
                dir: None,
                findings: Vec::new(),
                context: Rc::default(),
                changes: false,
                is_guarded: false,
                is_nested: self.budget.depth() > 0,
            });
            return Ok(());
        }
        if call.args().len() > MOST_ARGUMENTS {
            return Err(Failure::Limit("the command has more than 100,000 arguments"));
        }
        if let Some(part) = self.seen.get(call) {
            self.parts.push(Part { is_nested: self.budget.depth() > 0, ..part.clone() });
            return Ok(());
        }
        let described =
            || layers.policy().ok()?.tools.iter().find(|tool| programs(&tool.name).any(|name| name == program));
        let reading =
            tools::read(call, (is_named && !builtin::knows(program)).then(described).flatten(), &Machine(self.caller))?;
        let context = reading
            .effects
            .iter()
            .find_map(|effect| if let Effect::Git(at, _) = effect { Some(&at.context) } else { None });
        let least = if is_core { Committed::Never } else { Committed::IfLikely };
        let committed = reading.effects.iter().map(look_for_committed).fold(least, Committed::max);
        self.part_with(committed, call, context.unwrap_or(&call.context), |scene| {
            reading.effects.iter().try_for_each(|effect| scene.effect(effect))?;
            scene.declared(&reading)
        })?;
        self.mark_change(reading.effects.iter().any(|effect| is_change(effect, &call.context)));

        let mut stands_alone = true;
        for effect in &reading.effects {
            let nested = self.nested(effect, call)?;
            if self.earlier.note(effect, &call.context) {
                self.seen.clear();
                stands_alone = false;
            }
            stands_alone &= !nested;
        }
        if stands_alone && !self.is_shim && !reading.effects.is_empty() {
            self.seen.extend(self.parts.last().map(|part| (call.clone(), part.clone())));
        }
        Ok(())
    }

    /// Judges what `effect` runs in turn, and tells whether there was anything.
    fn nested(&mut self, effect: &Effect, call: &Call) -> Result<bool> {
        let runs = match effect {
            Effect::Git(
                at,
                tools::git::Change::Submodules { recursive, action: tools::git::InSubmodule::Run(command), .. },
            ) => git::in_each_submodule(self.caller, at, *recursive, command)?,
            Effect::Run(_) | Effect::Script { .. } => Vec::new(),
            _ => return Ok(false),
        };
        self.budget.descend()?;
        match effect {
            Effect::Run(inner) => {
                self.budget.spend(16 * self.budget.depth() * inner.argv().len()).and_then(|()| self.call(inner))?
            }
            Effect::Script { source, parameters, context } => self.script(source, parameters, context, call)?,
            _ => runs.iter().try_for_each(|inner| self.call(inner))?,
        }
        self.budget.ascend();
        Ok(true)
    }

    fn script(&mut self, source: &Input, parameters: &[Arg], context: &Context, call: &Call) -> Result<()> {
        let finding = match source {
            Input::Text(text) => return self.line(&Script { text: text.bytes(), parameters, context }),
            // A script file meets the shims, but on another machine there are none.
            Input::File(_) if !context.remote => return Ok(()),
            Input::Nothing | Input::Ours | Input::Setup => return Ok(()),
            Input::Download(argv) => {
                return self.download(&Call::of(
                    argv[0].clone(),
                    argv[1..].to_vec(),
                    Context { stdin: Input::Nothing, ..context.clone() },
                ));
            }
            Input::File(_) | Input::Found(_) | Input::Unknown => Finding::from(Id::ShellUnseenText),
        };
        self.part(call, context, |scene| scene.report(finding))
    }

    /// Reports that what `call` downloads goes to a shell.
    pub fn download(&mut self, call: &Call) -> Result<()> {
        let is_address =
            |word: &&Arg| !word.bytes().starts_with(b"-") && word.bytes().iter().any(|byte| b"./\0".contains(byte));
        let urls: Vec<&Arg> = call.args().iter().filter(is_address).collect();
        let url = urls.iter().find(|url| crate::text::contains(url.bytes(), b"://")).or(urls.last());
        let finding = Finding::from(Id::ShellDownload).naming(url.map(|url| url.display()));
        self.part(call, &call.context, |scene| scene.report(finding.about(url.map_or(&[][..], |url| url.bytes()))))
    }

    pub fn line(&mut self, script: &Script) -> Result<()> {
        let layers = self.layers(script.context, Committed::IfLikely);
        let wanted = |program: &str| builtin::knows(program) || layers.have_rule_about(program);
        for step in shell::read(script, &wanted, &Machine(self.caller), &mut self.budget)? {
            match step {
                Step::Call(call) => self.call(&call)?,
                Step::Write { path, truncates, context } => {
                    let effect = Effect::Write { path: path.clone(), truncates };
                    if is_change(&effect, &context) {
                        self.part(
                            &Call::of(if truncates { ">" } else { ">>" }, [path], context.clone()),
                            &context,
                            |scene| scene.effect(&effect),
                        )?;
                        self.mark_change(true);
                    }
                }
                Step::Unread(text) if could_hide(&text, &wanted) => {
                    let call = Call::of(
                        "eval",
                        [Arg::new(&text.bytes()[..text.bytes().len().min(200)])],
                        script.context.clone(),
                    );
                    self.part(&call, script.context, |scene| {
                        scene.report(Finding { bound: vec![text.display()], ..Id::ShellNotUnderstood.into() })
                    })?;
                }
                Step::Unread(_) => {}
                Step::Enter { after_failure } => self.forget_if(|earlier| earlier.enter(after_failure)),
                Step::Leave => self.forget_if(Earlier::leave),
            }
        }
        Ok(())
    }

    /// Where `changes` says that the line's state has changed, earlier verdicts no longer count.
    fn forget_if(&mut self, changes: impl FnOnce(&mut Earlier) -> bool) {
        if changes(&mut self.earlier) {
            self.seen.clear();
        }
    }

    pub fn edit(&mut self, edit: &Edit, context: &Context) -> Result<()> {
        // The rules are those of the project that the file is in, wherever the agent stands.
        let path = edit.path.known().map(Path::new).filter(|path| path.is_absolute()).map(paths::physical);
        let cwd = path.as_deref().and_then(places::work_tree).map(Rc::from).or(context.cwd.clone());
        let context = Context { cwd, ..context.clone() };
        self.part(&Call::of("edit", [edit.path.clone()], context.clone()), &context, |scene| scene.edit(edit))?;
        self.mark_change(true);
        Ok(())
    }
}

/// A call that is rare, or takes probes anyway, can afford one more for the committed policy.
fn look_for_committed(effect: &Effect) -> Committed {
    let is_disposable = |target: &Arg| target.known().is_some_and(|path| disposable::is_by_name(path.as_ref()));
    match effect {
        Effect::Remove(removal) if removal.recursive && !removal.targets.iter().all(is_disposable) => Committed::Always,
        Effect::Git(_, tools::git::Change::Save(_)) => Committed::IfLikely,
        Effect::Git(..) | Effect::Cluster(_) | Effect::Request(_) | Effect::Sql(..) => Committed::Always,
        _ => Committed::IfLikely,
    }
}

fn is_change(effect: &Effect, context: &Context) -> bool {
    match effect {
        Effect::Script { .. } | Effect::Run(_) => false,
        Effect::Write { path, .. } => {
            !crate::text::listed(names::HARMLESS_DEVICES, path.bytes())
                && (!context.remote || path.bytes().starts_with(b"/dev/"))
        }
        _ => true,
    }
}

/// Whether text that we could not parse names a program that we guard, however it is quoted.
fn could_hide(text: &Arg, wanted: &dyn Fn(&str) -> bool) -> bool {
    let unquoted = text.text().replace("\\\n", "").replace(['\'', '"', '\\'], "");
    let is_harmful = |word: &str| {
        builtin::CORE.contains(&word)
            || word == "eval"
            || crate::text::listed(names::SHELLS, word)
            || (wanted(word) && (!builtin::is_in_rules(word) || builtin::about(word).any(|file| !file.rule.is_empty())))
    };
    text.text().contains("$'\\") || unquoted.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).any(is_harmful)
}
