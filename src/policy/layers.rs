//! Finds the policy files and combines them. They are parsed only for a call that they could matter to.

use std::cell::OnceCell;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::file::{self, Mode, PolicyFile};
use super::rule::programs;
use super::{Layer, Policy, idle, trust};
use crate::call::Arg;
use crate::facts::{files, git, own, places};
use crate::failure::{Failure, Result};
use crate::text::units::Span;
use crate::text::{decode, decode_exactly, matches};

pub const PROJECT_FILE: &str = ".askfirst.toml";
pub const STRICT: &str = "ASKFIRST_STRICT";
pub const WAIT: &str = "ASKFIRST_WAIT";
const STRICT_PRESET: &str = include_str!("../../rules/presets/strict.toml");

pub struct Source {
    pub layer: Layer,
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    text: String,
    /// It is the project's file as HEAD has it, where that differs from the one in the work tree.
    is_committed: bool,
}

/// How hard to look for the committed version of a project's file, which takes a process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Committed {
    Never,
    /// Only if the work tree or the index has the file.
    IfLikely,
    Always,
}

#[derive(Default)]
pub struct Layers {
    pub sources: Vec<Source>,
    unreadable: Option<Failure>,
    commands: OnceCell<Option<Vec<String>>>,
    policy: OnceCell<Result<Policy>>,
}

impl Source {
    fn new(layer: Layer, path: &Path, bytes: Vec<u8>) -> Self {
        Self { layer, path: path.into(), text: decode(&bytes), bytes, is_committed: false }
    }

    fn read(layer: Layer, path: &Path) -> Result<Option<Self>> {
        let metadata = match files::present(path.metadata(), path) {
            // Another user's home, as after `su`, is not where our policy is.
            Err(_) if layer != Layer::System && path.symlink_metadata().is_err() => None,
            found => found?,
        };
        let Some(metadata) = metadata else { return Ok(None) };
        let is_foreign = metadata.mode() & 0o002 != 0 || ![0, crate::sys::process::user_id()].contains(&metadata.uid());
        if !metadata.is_file() || (is_foreign && layer != Layer::Project) {
            return Err(Failure::config(path, None, "a policy must be a file that only root or you can write"));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(1 << 20) as usize + 1);
        std::fs::File::open(path)
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .map_err(|error| Failure::unreadable(path, &error))?;
        Ok(Some(Self::new(layer, path, bytes)))
    }

    /// A no-break space in a string stays one, unless the file also has some where TOML wants a space.
    fn parse(&self) -> Result<PolicyFile> {
        file::parse(&self.path, &decode_exactly(&self.bytes)).or_else(|_| file::parse(&self.path, &self.text))
    }

    fn strict() -> Self {
        Self::new(Layer::Strict, Path::new("the strict preset"), STRICT_PRESET.into())
    }
}

/// The policy files of the project around `dir`: at the top of its work tree, and of the workspace.
pub fn project_files(dir: Option<&Path>) -> Vec<PathBuf> {
    let named = std::env::var_os(places::WORKSPACE).map(PathBuf::from);
    let mut roots: Vec<&Path> =
        dir.map(|dir| places::work_tree(dir).unwrap_or(dir)).into_iter().chain(named.as_deref()).collect();
    roots.dedup();
    roots.into_iter().map(|root| root.join(PROJECT_FILE)).collect()
}

impl Layers {
    /// The layers that apply in `dir`. They live as long as the process, which is short.
    pub fn find(dir: Option<&Path>, committed: Committed) -> &'static Self {
        let files = project_files(dir);
        let mut layers = Self::read(&files);
        for path in &files {
            if let Err(failure) = layers.add_committed(path, committed) {
                layers.unreadable = Some(failure);
            }
        }
        Box::leak(Box::new(layers))
    }

    /// The system's and the user's layers alone.
    pub fn without_project() -> Self {
        Self::read(&[])
    }

    /// Adds the project's file at `path` as HEAD has it, so that editing or deleting the file loosens nothing.
    fn add_committed(&mut self, path: &Path, when: Committed) -> Result<()> {
        let working = self.sources.iter().find(|source| source.path == path);
        let root = path.parent().unwrap_or(path);
        let is_wanted = match when {
            Committed::Never => false,
            Committed::IfLikely => working.is_some() || git::may_track_dot_file(root, PROJECT_FILE),
            Committed::Always => true,
        };
        if !is_wanted || !places::is_work_tree(root) {
            return Ok(());
        }
        if working.is_some_and(|source| trust::is_trusted(&places::entry(path), &source.bytes)) {
            return Ok(());
        }
        let Some(bytes) = git::changes::committed_in(root, PROJECT_FILE)? else { return Ok(()) };
        if working.is_some_and(|source| source.bytes == bytes) {
            return Ok(());
        }
        self.sources.push(Source { is_committed: true, ..Source::new(Layer::Project, path, bytes) });
        // A committed file that is broken could never be repaired if it refused every commit.
        if combine(&self.sources).is_err() {
            self.sources.pop();
        }
        Ok(())
    }

    fn read(files: &[PathBuf]) -> Self {
        let fixed = [(Layer::System, Some(own::SYSTEM_POLICY.into())), (Layer::User, own::user_policy())];
        let paths = fixed.into_iter().filter_map(|(layer, path)| Some((layer, path?)));
        let mut layers = Self::default();
        for (layer, path) in paths.chain(files.iter().map(|path| (Layer::Project, path.clone()))) {
            match Source::read(layer, &path) {
                Ok(source) => layers.sources.extend(source),
                Err(failure) => layers.unreadable = Some(failure),
            }
        }
        layers
    }

    pub fn here() -> &'static Self {
        Self::find(std::env::current_dir().ok().as_deref(), Committed::Never)
    }

    pub fn policy(&self) -> Result<&Policy> {
        let load = || self.unreadable.clone().map_or_else(|| combine(&self.sources), Err);
        self.policy.get_or_init(load).as_ref().map_err(Failure::clone)
    }

    /// The limits, for work that goes on even when the policy is broken.
    pub fn limits(&self) -> super::Limits {
        self.policy().map(|policy| policy.limits).unwrap_or_default()
    }

    /// Whether the text of a policy names `program` as a command, for when it cannot be parsed.
    pub fn surely_names(&self, program: &str) -> bool {
        let lines = self.sources.iter().flat_map(|source| source.text.lines()).filter(|line| line.contains("command"));
        lines
            .flat_map(|line| line.split(['"', '\'']).skip(1))
            .any(|command| programs(command).any(|name| name == program))
    }

    /// Whether a rule could be about this call. A scan of the text, many times quicker than parsing it. With no
    /// `words`, it is about the program alone.
    pub fn may_name(&self, program: &str, words: Option<&[Arg]>) -> bool {
        let scan = || {
            let is_strict =
                std::env::var_os(STRICT).is_some() || self.sources.iter().any(|source| source.text.contains("preset"));
            let texts =
                self.sources.iter().map(|source| source.text.as_str()).chain(is_strict.then_some(STRICT_PRESET));
            texts.map(commands).collect::<Option<Vec<_>>>().map(|lists| lists.concat())
        };
        let fits = |command: &String| {
            let has_word = |choices: &str| {
                words.is_none_or(|words| {
                    words.iter().any(|word| {
                        word.known().is_none() || choices.split('|').any(|choice| matches(choice, word.bytes()))
                    })
                })
            };
            programs(command).any(|name| name == program)
                && command.split_ascii_whitespace().nth(1).is_none_or(has_word)
        };
        self.commands.get_or_init(scan).as_ref().is_none_or(|commands| commands.iter().any(fits))
    }
}

/// The strings that follow `command =`. `None` where one is spelled in a way that takes a parser.
fn commands(text: &str) -> Option<Vec<String>> {
    let mut found = Vec::new();
    for start in memchr::memmem::find_iter(text.as_bytes(), "command") {
        let Some(mut rest) = text[start + "command".len()..]
            .trim_start_matches([' ', '\t', '"', '\''])
            .strip_prefix('=')
            .map(str::trim_start)
        else {
            continue;
        };
        let is_list = rest.starts_with('[');
        loop {
            rest = rest.trim_start_matches(['[', ',', ' ', '\t', '\n']);
            let Some(quote) = rest.chars().next().filter(|first| ['"', '\''].contains(first)) else {
                break rest.starts_with(']').then_some(())?;
            };
            let (command, after) =
                rest[1..].split_once(quote).filter(|(command, _)| !command.is_empty() && !command.contains('\\'))?;
            found.push(command.to_owned());
            rest = if is_list { after } else { "]" };
        }
    }
    Some(found)
}

fn combine(sources: &[Source]) -> Result<Policy> {
    let (mut policy, mut is_locked, mut is_strict) = (Policy::default(), false, std::env::var_os(STRICT).is_some());
    let mut references = Vec::new();
    for source in sources {
        let file = source.parse()?;
        let idle = idle::entries(&file, source.layer);
        policy.idle.extend(idle.iter().map(|entry| format!("{}: {entry}", source.path.display())));
        let retired = file.retire.iter().filter_map(|retire| retire.get_ref().rule.as_ref());
        references.extend(file.raise.iter().map(|raise| &raise.rule).chain(retired).map(|id| (source, id.clone())));
        let is_named = |tool: &str| {
            crate::tools::knows(tool)
                || sources.iter().any(|source| {
                    commands(&source.text)
                        .is_none_or(|all| all.iter().any(|command| programs(command).any(|name| name == tool)))
                })
        };
        if let Some((retire, tool)) = file
            .retire
            .iter()
            .find_map(|retire| Some((retire, retire.get_ref().tool.as_ref().filter(|tool| !is_named(tool))?)))
        {
            let near = file::suggestion(tool, super::builtin::programs());
            return Err(file::mistake(
                &source.path,
                &source.text,
                Some(retire.span().start),
                format!("no rule is about `{tool}`{near}"),
            ));
        }
        let barred = match source.layer {
            _ if is_locked => Some("the system policy is locked"),
            _ if source.is_committed => Some("only the file in the work tree can loosen"),
            Layer::Project if !trust::is_trusted(&places::entry(&source.path), &source.bytes) => {
                Some("nobody has run `askfirst trust` on this version")
            }
            _ => None,
        };
        is_locked |= file.locked && source.layer == Layer::System;
        is_strict |= file.preset.is_some();
        add(&mut policy, source, file, barred);
    }
    if is_strict || references.iter().any(|(_, id)| id.get_ref().starts_with("strict.")) {
        let preset = Source::strict();
        let file = file::parse(&preset.path, &preset.text)?;
        references.retain(|(_, id)| !file.rule.iter().any(|rule| matches(id.get_ref(), &rule.get_ref().id)));
        if is_strict {
            add(&mut policy, &preset, file, None);
        }
    }
    if let Some((source, id)) =
        references.iter().find(|(_, id)| !policy.all_rules().any(|(_, rule)| matches(id.get_ref(), &rule.id)))
    {
        let near = file::suggestion(id.get_ref(), policy.all_rules().map(|(_, rule)| rule.id.as_str()));
        return Err(file::mistake(
            &source.path,
            &source.text,
            Some(id.span().start),
            format!("there is no rule `{}`{near}", id.get_ref()),
        ));
    }
    if let Ok(span) = std::env::var(WAIT) {
        policy.wait = span.parse::<Span>().ok().filter(|span| !span.0.is_zero());
    }
    Ok(policy)
}

/// Adds one file. If it is `barred` from loosening, only what tightens counts.
fn add(policy: &mut Policy, source: &Source, file: PolicyFile, barred: Option<&str>) {
    let (layer, facts, unattended) = (source.layer, file.facts, file.unattended);
    for rule in file.rule.into_iter().map(toml::Spanned::into_inner) {
        // The two versions of a project's file mostly have the same rules, and each is to ask once.
        if !(source.is_committed && policy.rules.iter().any(|(_, known)| *known == rule)) {
            policy.rules.push((layer, rule));
        }
    }
    policy.raised.extend(file.raise.into_iter().map(|raise| (layer, raise)));
    policy.content.extend(file.content.into_iter().map(|content| (layer, content)));
    policy.protected.add(facts.protected);
    let branches = facts.protected_branches.iter().map(|name| name.trim_start_matches("refs/heads/").to_owned());
    policy.protected_branches.extend(branches);
    // How a program is read decides whether an earlier layer's rules about it apply.
    let is_theirs = |name: &str| {
        policy.rules.iter().any(|(other, rule)| {
            *other < layer && rule.command.iter().any(|command| programs(command).any(|program| program == name))
        })
    };
    let (tools, barred_tools): (Vec<_>, Vec<_>) =
        file.tool.into_iter().partition(|tool| barred.is_none() || !programs(&tool.name).any(is_theirs));
    policy.tools.extend(tools);

    let mut ignore =
        |what: &str, why: &str| policy.ignored.push(format!("{}: {what} ignored: {why}", source.path.display()));
    match (layer, unattended.notify) {
        (_, notify) if notify.is_empty() => {}
        (Layer::Project, _) => ignore("notify", "only the system's or the user's policy may name a command to run"),
        (_, notify) => policy.notify = notify,
    }
    let sets_waiting = unattended.mode.is_some() || unattended.wait.is_some();
    if sets_waiting && (barred.is_none() || layer != Layer::Project) {
        policy.wait = (unattended.mode != Some(Mode::Refuse)).then(|| unattended.wait.unwrap_or(Span::minutes(10)));
    }
    if let Some(why) = barred {
        let loosening = [
            ("facts.disposable", facts.disposable.len()),
            ("facts.local_contexts", facts.local_contexts.len()),
            ("facts.our_hosts", facts.our_hosts.len()),
            ("facts.read_only_posts", facts.read_only_posts.len()),
            ("limits", usize::from(file.limits.is_some())),
            ("retire", file.retire.len()),
            ("tool", barred_tools.len()),
            ("unattended", usize::from(sets_waiting && layer == Layer::Project)),
        ];
        return loosening.iter().filter(|entry| entry.1 > 0).for_each(|entry| ignore(entry.0, why));
    }
    policy.disposable.add(facts.disposable);
    policy.local_contexts.extend(facts.local_contexts);
    policy.our_hosts.extend(facts.our_hosts);
    policy.read_only_posts.extend(facts.read_only_posts);
    policy.retired.extend(file.retire.into_iter().map(|retire| (layer, retire.into_inner())));
    if let Some(given) = file.limits {
        macro_rules! take {
            ($($name:ident)*) => { $(policy.limits.$name = given.$name.unwrap_or(policy.limits.$name);)* };
        }
        take!(named_files snapshot_size keep_for keep_size journal_size prompt_time approval_time refusals refusals_within);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::builtin::Id;
    use crate::policy::rule::Class;

    fn combined(system: &str, user: &str) -> Policy {
        combine(&[
            Source::new(Layer::System, Path::new("s"), system.into()),
            Source::new(Layer::User, Path::new("u"), user.into()),
        ])
        .unwrap()
    }

    #[test]
    fn a_locked_system_policy_keeps_the_user_from_loosening() {
        let user = "retire = [{rule = 'rm.tree', reason = 'r'}]\nraise = [{rule = 'rm.few-files', class = 'deny'}]\nlimits.named_files = 99";
        let class = |policy: &Policy, id: Id| policy.class_of(id.rule(), Layer::BuiltIn, "rm");
        let (open, locked) = (combined("", user), combined("locked = true", user));
        assert_eq!((class(&open, Id::RmTree), open.limits.named_files), ((Class::Auto, Layer::User), 99));
        assert_eq!((class(&locked, Id::RmTree), locked.limits.named_files), ((Class::ConfirmOnce, Layer::BuiltIn), 10));
        assert_eq!((class(&locked, Id::RmFewFiles), locked.ignored.len()), ((Class::Deny, Layer::User), 2));
    }

    #[test]
    fn the_scan_finds_every_command_or_gives_up() {
        assert_eq!(
            commands("command='a b'\n\"command\"\t= [\n \"c\",\n 'd e', ]\nwhy = 'a command'").unwrap(),
            ["a b", "c", "d e"]
        );
        for text in ["command = \"\\u0067it\"", "command = '''git'''", "command = [ # which\n'git']"] {
            assert_eq!(commands(text), None, "{text}");
        }
    }
}
