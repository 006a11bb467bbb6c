//! Goes through the calls of one subject in the order in which they would run, and makes a [`Part`] of each.
//!
//! A call may run others, as `xargs` and `sh -c` do, and those get parts of their own. What a call saves or moves is
//! noted in an [`Earlier`], so that the calls after it are judged on the machine as it will be by then.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::rc::Rc;

use super::act::Gist;
use super::action::Action;
use super::connections::{self, Connection};
use super::declared;
use super::finding::{Finding, Part};
use super::scene::Scene;
use super::touches::{self, Touch};
use super::{edits, invocations, unread};
use crate::call::{Arg, Call, Context, Input, Invocation};
use crate::facts::{Committed, Earlier, Effort, Facts, Situation};
use crate::failure::{Failure, Result};
use crate::policy::builtin::{self, Id};
use crate::policy::by_name;
use crate::policy::files::PolicyFiles;

use crate::policy::names;
use crate::policy::rule::Reach;
use crate::shell::{self, Budget, LineStep, Script};
use crate::text::{contains, listed};
use crate::tools::git::{At, Depth, GitChange, InSubmodule};
use crate::tools::invocation::Deed;
use crate::tools::writers::Way;
use crate::tools::writers::edit::Edit;
use crate::tools::{self, Effect};

const MOST_ARGUMENTS: usize = 100_000;
/// This many bytes are shown of a text that was not understood.
const MOST_SHOWN: usize = 200;
/// What each word of a wrapped call costs of the budget, for each level of wrapping.
const COST_PER_WRAPPED_WORD: usize = 16;

/// Judges the calls of one subject.
pub struct Judge<'a> {
    facts: &'a dyn Facts,
    effort: Effort,
    /// The first call is one that the caller itself is making.
    is_shim: bool,
    parts: Vec<Part>,
    budget: Budget,
    earlier: Earlier,
    /// Some call runs code that we cannot read, or writes where we cannot tell.
    runs_unread_code: bool,
    /// The calls that were judged since anything was last saved or moved. The hasher needs no random seed.
    seen: HashMap<Call, Part, BuildHasherDefault<DefaultHasher>>,
}

impl<'a> Judge<'a> {
    /// A judge that has seen no call yet.
    pub fn new(facts: &'a dyn Facts, effort: Effort) -> Self {
        Self {
            facts,
            effort,
            is_shim: false,
            parts: Vec::new(),
            budget: Budget::default(),
            earlier: Earlier::default(),
            runs_unread_code: false,
            seen: HashMap::default(),
        }
    }

    /// Whether what has been judged may change files in ways that its parts do not show.
    pub fn runs_unread_code(&self) -> bool {
        self.runs_unread_code
    }

    /// The parts of all that has been judged, in order.
    pub fn into_parts(self) -> Vec<Part> {
        self.parts
    }

    /// Judges the call that the caller is making right now, and whatever that runs in turn.
    pub fn shim_call(&mut self, call: &Call) -> Result<()> {
        self.is_shim = true;
        self.call(call)
    }

    /// Judges every call and redirect that `script` would make.
    pub fn line(&mut self, script: &Script) -> Result<()> {
        let policy_files = self.facts.policy_files(script.context.cwd.as_deref(), Committed::IfLikely);
        let is_guarded = |program: &str| {
            builtin::knows(program)
                || policy_files.have_rule_about(program)
                || known_spelling(program, script.context, &policy_files).is_some()
        };
        for step in shell::read(script, &is_guarded, self.facts.for_shell(), &mut self.budget)? {
            match step {
                LineStep::Call(call) => self.call(&call)?,
                LineStep::Write { path, truncates, context } => self.redirect(path, truncates, &context)?,
                LineStep::Unread(text) if may_hide_harm(&text, &is_guarded) => {
                    self.not_understood(&text, script.context)?
                }
                LineStep::Unread(_) => self.note_unread_code(),
                LineStep::Enter { after_failure } => self.note(|earlier| earlier.enter(after_failure)),
                LineStep::Leave => self.note(Earlier::leave),
            }
        }
        Ok(())
    }

    /// Judges a change that an agent's own edit tool makes to a file.
    pub fn edit(&mut self, edit: &Edit, context: &Context) -> Result<()> {
        // The rules are those of the project that the file is in, wherever the agent stands.
        let mut context = context.clone();
        if let Some(path) = edit.path.known().map(Path::new)
            && path.is_absolute()
            && let Some(project) = self.facts.for_shell().top_level(path)
        {
            context.cwd = Some(project.into());
        }
        let action = Action::Edit { path: edit.path.clone(), context: context.clone() };
        self.add_part(action, &context, Committed::IfLikely, |scene| edits::judge(scene, edit))?;
        self.mark_as_change();
        Ok(())
    }

    /// Judges a call of an MCP tool, and then the commands that it runs.
    pub fn invocation(&mut self, call: &Invocation) -> Result<()> {
        let reading = tools::invocation::read(call, self.facts.for_tools())?;
        let committed = reading.effects.iter().map(look_for_committed).fold(Committed::IfLikely, Committed::max);
        self.add_part(Action::Invocation(call.clone()), &call.context, committed, |scene| {
            invocations::judge(scene, call, &reading)
        })?;
        if reading.deed.is_some_and(|deed| deed != Deed::Reads) || reading.effects.iter().any(is_change) {
            self.mark_as_change();
        }
        self.budget.descend()?;
        for effect in &reading.effects {
            match effect {
                Effect::Run(inner) => self.call(inner)?,
                Effect::Script { source: Input::Text(text), context, .. } => {
                    self.line(&Script { text: text.bytes(), parameters: &[], context })?
                }
                _ => {}
            }
        }
        self.budget.ascend();
        Ok(())
    }

    /// Judges what a process of the command `call` is about to do to a file.
    pub fn touch(&mut self, call: &Call, touch: &Touch) -> Result<()> {
        self.add_part(Action::Call(call.clone()), &call.context, Committed::IfLikely, |scene| {
            touches::judge(scene, touch)
        })?;
        self.mark_as_change();
        Ok(())
    }

    /// Judges a connection that the process of `call` is about to make.
    pub fn connection(&mut self, call: &Call, connection: &Connection) -> Result<()> {
        self.add_part(Action::Call(call.clone()), &call.context, Committed::IfLikely, |scene| {
            connections::judge(scene, call, connection)
        })
    }

    /// Reports that what `call` downloads goes to a shell.
    pub fn download_to_shell(&mut self, call: &Call) -> Result<()> {
        let mut finding = Finding::from(Id::ShellDownload).about("");
        if let Some(url) = downloaded_url(call) {
            finding = finding.naming([url.display()]).about(url.bytes());
        }
        self.add_finding(Action::Call(call.clone()), &call.context, finding)
    }

    /// Judges `call`, and then whatever it runs in turn.
    fn call(&mut self, call: &Call) -> Result<()> {
        let program = call.program();
        // The four shadowed tools are called too often to look for a committed policy on every call.
        let at_least = if builtin::CORE.contains(&program) { Committed::Never } else { Committed::IfLikely };
        let policy_files = self.facts.policy_files(call.context.cwd.as_deref(), at_least);
        if let Some(name) = known_spelling(program, &call.context, &policy_files) {
            return self.call(&Call::of(name.as_str(), call.args().iter().cloned(), call.context.clone()));
        }
        self.note(|earlier| earlier.note_call(call));

        let is_built_in = builtin::knows(program);
        if !is_built_in && !policy_files.have_rule_about(program) {
            self.parts.push(Part::unguarded(call, self.budget.depth()));
            if !unread::only_reads(call) {
                self.note_unread_code();
            }
            return Ok(());
        }
        if call.args().len() > MOST_ARGUMENTS {
            return Err(Failure::Limit("the command has more than 100,000 arguments"));
        }
        if let Some(part) = self.seen.get(call) {
            self.parts.push(Part { depth: self.budget.depth(), ..part.clone() });
            return Ok(());
        }

        let described = if is_built_in { None } else { declared::description(&policy_files, program) };
        let reading = tools::read(call, described, self.facts.for_tools())?;
        let committed = reading.effects.iter().map(look_for_committed).fold(at_least, Committed::max);
        self.add_part(Action::Call(call.clone()), place_of_action(call, &reading.effects), committed, |scene| {
            for effect in &reading.effects {
                scene.judge(effect)?;
            }
            declared::judge(scene, call, &reading)
        })?;
        if let Some(part) = self.parts.last_mut()
            && !part.findings.is_empty()
        {
            part.gist = Gist::of(call, &reading);
        }
        if reading.effects.iter().any(is_change) {
            self.mark_as_change();
        }
        if unread::hides_changes(call, &reading.effects) {
            self.note_unread_code();
        }
        self.follow(call, &reading.effects)
    }

    /// Judges what the `effects` of `call` run in turn, and notes what they mean for the calls that come later.
    fn follow(&mut self, call: &Call, effects: &[Effect]) -> Result<()> {
        // A line may make the same call many times. Its part can be used again if it ran and saved nothing.
        let mut can_be_reused = !self.is_shim && !effects.is_empty() && !effects.iter().any(depends_on_earlier_calls);
        for effect in effects {
            if runs_other_calls(effect) {
                self.budget.descend()?;
                self.run_by(effect, call)?;
                self.budget.ascend();
                can_be_reused = false;
            }
            if self.earlier.note(effect) {
                self.seen.clear();
                can_be_reused = false;
            }
        }
        if can_be_reused && let Some(part) = self.parts.last() {
            self.seen.insert(call.clone(), part.clone());
        }
        Ok(())
    }

    /// Judges the calls that `effect` of `call` runs.
    fn run_by(&mut self, effect: &Effect, call: &Call) -> Result<()> {
        match effect {
            Effect::Run(inner) => {
                self.budget.spend(COST_PER_WRAPPED_WORD * self.budget.depth() * inner.argv().len())?;
                self.call(inner)
            }
            Effect::Script { source, parameters, context } => self.script(source, parameters, context, call),
            Effect::Git(at, GitChange::Submodules { depth, action: InSubmodule::Run(command), .. }) => {
                self.in_each_submodule(at, *depth, command)
            }
            _ => Ok(()),
        }
    }

    /// Judges the shell text that `call` runs, which comes from `source`.
    fn script(&mut self, source: &Input, parameters: &[Arg], context: &Context, call: &Call) -> Result<()> {
        match source {
            // What a package's script calls meets the shims by itself, at the moment that it does.
            _ if self.is_shim && !context.package_scripts.is_empty() => Ok(()),
            Input::Text(text) => self.line(&Script { text: text.bytes(), parameters, context }),
            Input::Download(argv) => {
                let context = Context { stdin: Input::Nothing, ..context.clone() };
                match Call::new(argv.to_vec(), context) {
                    Some(download) => self.download_to_shell(&download),
                    None => Ok(()),
                }
            }
            // A script file meets the shims, but on another machine there are none.
            Input::File(_) if !context.remote => Ok(()),
            Input::Nothing | Input::Ours | Input::Setup => Ok(()),
            Input::File(_) | Input::Found(_) | Input::Unknown => {
                self.add_finding(Action::Call(call.clone()), context, Id::ShellUnseenText.into())
            }
        }
    }

    /// Judges the shell that `git submodule foreach` starts in each submodule.
    fn in_each_submodule(&mut self, at: &At, depth: Depth, command: &[Arg]) -> Result<()> {
        let dirs: Vec<Option<Rc<Path>>> = match self.facts.submodule_dirs(at, depth)? {
            Some(dirs) => dirs.into_iter().map(|dir| Some(dir.into())).collect(),
            None => vec![None],
        };
        let Some((first, rest)) = command.split_first() else { return Ok(()) };
        let text = if rest.is_empty() { first.clone() } else { Arg::new([first.bytes(), b" \"$@\""].concat()) };
        let words = [&["-c".into(), text, "sh".into()], rest].concat();
        for cwd in dirs {
            self.call(&Call::of("sh", words.clone(), Context { cwd, ..at.context.clone() }))?;
        }
        Ok(())
    }

    fn redirect(&mut self, path: Arg, truncates: bool, context: &Context) -> Result<()> {
        let effect = if truncates { Way::Replace } else { Way::Touch }.to([path.clone()]);
        if !is_change(&effect) {
            return Ok(());
        }
        if !context.remote && context.path(&path).is_none() {
            self.note_unread_code();
        }
        let action = Action::Redirect { path, truncates, context: context.clone() };
        self.add_part(action, context, Committed::IfLikely, |scene| scene.judge(&effect))?;
        self.mark_as_change();
        Ok(())
    }

    fn not_understood(&mut self, text: &Arg, context: &Context) -> Result<()> {
        self.note_unread_code();
        let start = &text.bytes()[..text.bytes().len().min(MOST_SHOWN)];
        let action = Action::Unread { start: Arg::new(start), context: context.clone() };
        self.add_finding(action, context, Finding { bound: vec![text.display()], ..Id::ShellNotUnderstood.into() })
    }

    /// Adds a part for `action`, which happens in `context`, with the findings that `work` reports.
    ///
    /// The part is added even if `work` fails, so that a refusal can show how far the judge got.
    fn add_part(
        &mut self,
        action: Action,
        context: &Context,
        committed: Committed,
        work: impl FnOnce(&mut Scene) -> Result<()>,
    ) -> Result<()> {
        let policy_files = self.facts.policy_files(context.cwd.as_deref(), committed);
        let situation = Situation {
            context,
            policy_files: &policy_files,
            earlier: &self.earlier,
            is_shim: self.is_shim && self.parts.is_empty(),
            effort: self.effort,
        };
        let mut scene = Scene::new(&action, self.facts, situation);
        let outcome = work(&mut scene);
        let Scene { findings, way_back, done, .. } = scene;
        self.note(|earlier| earlier.note_done(done));
        self.parts.push(Part {
            action,
            dir: context.cwd.clone(),
            changes: findings.iter().any(|finding| finding.rule.reach != Reach::Read),
            findings: findings.into_iter().map(Rc::new).collect(),
            way_back: way_back.into(),
            gist: Gist::AsSpelled,
            is_guarded: true,
            depth: self.budget.depth(),
        });
        outcome
    }

    fn add_finding(&mut self, action: Action, context: &Context, finding: Finding) -> Result<()> {
        self.add_part(action, context, Committed::IfLikely, |scene| scene.report(finding))
    }

    /// Marks the part that was added last as more than a read.
    fn mark_as_change(&mut self) {
        if let Some(part) = self.parts.last_mut() {
            part.changes = true;
        }
        self.earlier.may_have_written = true;
    }

    fn note_unread_code(&mut self) {
        self.runs_unread_code = true;
        self.earlier.may_have_written = true;
    }

    /// Takes a note about the line. If `take_note` says that it matters, the verdicts so far cannot be used again.
    fn note(&mut self, take_note: impl FnOnce(&mut Earlier) -> bool) {
        if take_note(&mut self.earlier) {
            self.seen.clear();
        }
    }
}

/// Where `call` acts: where it runs, unless git's own options say otherwise.
fn place_of_action<'c>(call: &'c Call, effects: &'c [Effect]) -> &'c Context {
    for effect in effects {
        if let Effect::Git(at, _) = effect {
            return &at.context;
        }
    }
    &call.context
}

/// A call that is rare, or takes probes anyway, can afford one more for the committed policy.
fn look_for_committed(effect: &Effect) -> Committed {
    let is_disposable = |target: &Arg| target.known().is_some_and(|path| by_name::is_disposable(path.as_ref()));
    match effect {
        Effect::Remove(removal) if removal.recursive && !removal.targets.iter().all(is_disposable) => Committed::Always,
        Effect::Git(_, GitChange::Save(_)) => Committed::IfLikely,
        Effect::Git(..) | Effect::Cluster(_) | Effect::Request(_) | Effect::Sql(..) => Committed::Always,
        _ => Committed::IfLikely,
    }
}

/// A copy is judged by whether an earlier call may have made its source.
fn depends_on_earlier_calls(effect: &Effect) -> bool {
    matches!(effect, Effect::Copy(_))
}

fn runs_other_calls(effect: &Effect) -> bool {
    matches!(
        effect,
        Effect::Run(_)
            | Effect::Script { .. }
            | Effect::Git(_, GitChange::Submodules { action: InSubmodule::Run(_), .. })
    )
}

/// Whether `effect` is more than a read, so that a hold stops it.
fn is_change(effect: &Effect) -> bool {
    match effect {
        Effect::Script { .. } | Effect::Run(_) => false,
        Effect::Write(write) => write.paths.iter().any(|path| !listed(names::HARMLESS_DEVICES, path.bytes())),
        _ => true,
    }
}

/// The word of a download that is most like an address: the first with a scheme, or else the last with a dot or a slash.
fn downloaded_url(call: &Call) -> Option<&Arg> {
    let may_be_url =
        |word: &&Arg| !word.bytes().starts_with(b"-") && word.bytes().iter().any(|byte| b"./\0".contains(byte));
    let mut candidates = call.args().iter().filter(may_be_url);
    let with_scheme = candidates.clone().find(|word| contains(word.bytes(), b"://"));
    with_scheme.or(candidates.next_back())
}

/// Whether text that we could not parse names a program that can do harm, however it is quoted.
fn may_hide_harm(text: &Arg, is_guarded: &dyn Fn(&str) -> bool) -> bool {
    // `$'\x72m'` can spell any name.
    if text.text().contains("$'\\") {
        return true;
    }
    let unquoted = text.text().replace("\\\n", "").replace(['\'', '"', '\\'], "");
    let mut words = unquoted.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    words.any(|word| can_do_harm(word, is_guarded))
}

fn can_do_harm(program: &str, is_guarded: &dyn Fn(&str) -> bool) -> bool {
    if builtin::CORE.contains(&program) || program == "eval" || listed(names::SHELLS, program) {
        return true;
    }
    // A file in rules/ may only say how a program wraps another or where it writes, and have no rule for it.
    is_guarded(program) && (!builtin::is_in_rules(program) || builtin::is_judged(program))
}

/// Where names ignore case, `RM` starts rm. Returns the name that the rules know `program` by, if that is another.
fn known_spelling(program: &str, context: &Context, policy_files: &PolicyFiles) -> Option<String> {
    if !context.platform.ignores_case() {
        return None;
    }
    let lower = program.to_lowercase();
    let is_known = || builtin::knows(&lower) || policy_files.have_rule_about(&lower);
    if lower != program && is_known() { Some(lower) } else { None }
}
