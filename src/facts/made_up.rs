//! Facts that a unit test makes up, so that the judge can be tried without files, git or a cluster.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{
    Baseline, Cluster, ClusterObject, Committed, Consequence, EditedFile, EverydayDatabases, Facts, File, Gated,
    GitOutcome, Going, KeptServer, Manifests, ProtectedFiles, Refusals, RemovalOperands, Removed, RemovedContents,
    Repository, Sample, ScriptOrTool, Situation, SoFar, SurveyTarget, Unsaved, Written,
};
use crate::call::flags::Args;
use crate::call::{Arg, Context, Input, Unreadable};
use crate::failure::{Failure, Result};
use crate::policy::files::PolicyFiles;
use crate::policy::rule::Destroys;
use crate::shell::{self, EmptyWorld};
use crate::tools;
use crate::tools::find::{Find, FindMatches};
use crate::tools::git::{At, Depth, GitChange};
use crate::tools::login::Login;
use crate::tools::rm::Removal;
use crate::tools::writers::Write;
use crate::tools::writers::copying::Copying;

/// One answer for each question. An answer in a `Cell` is given once, and after that there is nothing to tell.
///
/// The default is a machine on which nothing is lost. Its home directory is `/data/me`. A path that ends in a slash is a
/// directory, and any other is a file.
#[derive(Default)]
pub struct MadeUp {
    /// The text of the user's policy.
    pub policy: &'static str,
    /// Every probe fails.
    pub is_failing: bool,

    /// The path that askfirst is installed at.
    pub part_of_askfirst: Option<PathBuf>,
    pub mounts: Vec<PathBuf>,
    pub contents: Cell<RemovedContents>,
    pub script_or_tool: Cell<Option<ScriptOrTool>>,
    pub are_all_ignored: bool,
    pub are_own_work: bool,
    pub protected: Cell<ProtectedFiles>,

    /// One answer for each write or copy, in order.
    pub written: RefCell<VecDeque<Written>>,
    pub edited: Cell<Option<EditedFile>>,

    pub consequences: Cell<Vec<Consequence>>,
    pub proposed: Cell<Option<Gated>>,

    pub tunnel: Option<String>,
    pub kept_server: Option<Rc<KeptServer>>,
    pub everyday_databases: Cell<Option<EverydayDatabases>>,

    pub is_cluster_local: bool,
    pub manifests: Cell<Manifests>,
    pub selected: Vec<ClusterObject>,
}

impl MadeUp {
    /// A file at each of the `paths`, which are separated by spaces.
    pub fn files(paths: &str) -> Vec<File> {
        paths.split_whitespace().map(|path| File { path: path.into(), ..File::default() }).collect()
    }

    fn probe(&self) -> Result<()> {
        if self.is_failing { Err(Failure::Limit("a made-up failure")) } else { Ok(()) }
    }
}

fn target(context: &Context, operand: &Arg) -> Option<SurveyTarget> {
    Some(SurveyTarget { path: context.path(operand)?.components().collect(), is_dir: operand.bytes().ends_with(b"/") })
}

impl Facts for MadeUp {
    fn for_shell(&self) -> &dyn shell::ShellWorld {
        &EmptyWorld
    }

    fn for_tools(&self) -> &dyn tools::ToolWorld {
        self
    }

    fn policy_files(&self, _: Option<&Path>, _: Committed) -> Rc<PolicyFiles> {
        Rc::new(PolicyFiles::of_user(self.policy))
    }

    fn workspace(&self, dir: Option<&Path>) -> Option<PathBuf> {
        dir.map(PathBuf::from)
    }

    fn files_at(&self, _: &[PathBuf]) -> Result<Vec<File>> {
        Ok(Vec::new())
    }

    fn snapshot_size(&self, files: &[&File]) -> u64 {
        files.iter().map(|file| file.size).sum()
    }

    fn operands(&self, situation: &Situation, removal: &Removal) -> Result<RemovalOperands> {
        let mut operands = RemovalOperands { home: Some("/data/me".into()), ..RemovalOperands::default() };
        operands.parts_of_askfirst.extend(self.part_of_askfirst.clone());
        for operand in &removal.targets {
            match target(situation.context, operand) {
                Some(target) => operands.targets.push(target),
                None => operands.unknown.push(operand.display()),
            }
        }
        Ok(operands)
    }

    fn destroyed(&self, situation: &Situation, _: Destroys, operands: &[Arg]) -> Result<Option<Vec<SurveyTarget>>> {
        Ok(operands.iter().map(|operand| target(situation.context, operand)).collect())
    }

    fn removed(&self, _: &Situation, targets: Vec<SurveyTarget>) -> Result<Removed> {
        self.probe()?;
        if !self.mounts.is_empty() {
            return Ok(Removed::Mounts(self.mounts.clone()));
        }
        let mut contents = self.contents.take();
        contents.unsaved.roots = targets.iter().map(|target| target.path.clone()).collect();
        Ok(Removed::Contents(Box::new(RemovedContents { targets, ..contents })))
    }

    fn script_or_tool(&self, _: &Situation, _: &Unsaved) -> Result<Option<ScriptOrTool>> {
        Ok(self.script_or_tool.take())
    }

    fn are_own_work(&self, _: &[&File]) -> Result<bool> {
        Ok(self.are_own_work)
    }

    fn are_all_ignored(&self, _: &[PathBuf]) -> Result<bool> {
        Ok(self.are_all_ignored)
    }

    fn protected(&self, _: &Situation, _: Going, refusals: Refusals) -> Result<ProtectedFiles> {
        let mut protected = self.protected.take();
        if refusals == Refusals::Skip {
            protected.by_refusal.clear();
        }
        Ok(protected)
    }

    fn written(&self, _: &Situation, _: &Write) -> Result<Written> {
        self.probe()?;
        Ok(self.written.borrow_mut().pop_front().unwrap_or_default())
    }

    fn copied(&self, _: &Situation, _: &Copying) -> Result<Written> {
        self.probe()?;
        Ok(self.written.borrow_mut().pop_front().unwrap_or_default())
    }

    fn made(&self, _: &Situation, _: &[Arg]) -> Written {
        Written::default()
    }

    fn edited(&self, _: &Situation, _: &Arg) -> Option<EditedFile> {
        self.edited.take()
    }

    fn sample(&self, _: &Situation, input: &Input) -> Option<Sample> {
        match input {
            Input::Text(text) => Some(Sample { head: text.bytes().into(), digest: text.display() }),
            Input::File(path) => Some(Sample { head: "from a file".into(), digest: path.display() }),
            _ => None,
        }
    }

    fn git(&self, _: &Situation, at: &At, _: &GitChange, _: SoFar) -> Result<Option<GitOutcome>> {
        self.probe()?;
        if at.context.cwd.is_none() {
            return Ok(None);
        }
        Ok(Some(GitOutcome { consequences: self.consequences.take(), ..GitOutcome::default() }))
    }

    fn line_counts(&self, _: &Repository, _: Baseline, paths: &[&Path]) -> Result<HashMap<PathBuf, String>> {
        Ok(paths.iter().map(|path| (path.into(), "+1".into())).collect())
    }

    fn first_changed_lines(&self, _: &Repository, _: Baseline, _: &Path) -> Result<Vec<String>> {
        Ok(vec!["+new".into()])
    }

    fn submodule_dirs(&self, _: &At, _: Depth) -> Result<Option<Vec<PathBuf>>> {
        Ok(Some(vec!["/p/sub".into()]))
    }

    fn proposed(&self, _: &Situation, _: &Arg) -> Result<Option<Gated>> {
        Ok(self.proposed.take())
    }

    fn tunnel(&self, _: &Login) -> Option<String> {
        self.tunnel.clone()
    }

    fn kept_server(&self, _: &Situation, _: &Login) -> Option<Rc<KeptServer>> {
        self.kept_server.clone()
    }

    fn everyday_databases(&self, _: &Situation) -> Option<EverydayDatabases> {
        self.everyday_databases.take()
    }

    fn cluster(&self, _: &Situation, _: &Args) -> Result<Cluster> {
        let (context, namespace) = ("one".into(), "shop".into());
        Ok(Cluster { context, namespace, server: String::new(), is_local: self.is_cluster_local })
    }

    fn manifests(&self, _: &Situation, _: &Args) -> Result<Manifests> {
        Ok(self.manifests.take())
    }

    fn selected(&self, _: &Situation, _: &Args, _: Arg, _: Vec<Arg>) -> Result<Vec<ClusterObject>> {
        self.probe()?;
        Ok(self.selected.clone())
    }

    fn sent_to_cluster(&self, _: &Situation, _: &Args) -> Result<Vec<Input>> {
        Ok(Vec::new())
    }
}

/// No tool has a file of settings, git has no aliases, and every search finds the file `a`.
impl tools::ToolWorld for MadeUp {
    fn exists(&self, _: &Path) -> bool {
        false
    }

    fn read(&self, input: &Input, _: &Context) -> Result<Vec<u8>, Unreadable> {
        match input {
            Input::Text(text) => Ok(text.bytes().into()),
            Input::Nothing => Ok(Vec::new()),
            _ => Err(Unreadable::Missing),
        }
    }

    fn git_expansion(&self, _: &At, _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn work_tree(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn account_home(&self) -> Option<PathBuf> {
        None
    }

    fn glob(&self, _: &str, _: &Path) -> Option<Vec<Arg>> {
        None
    }

    fn search(&self, _: &Find, _: &Context) -> Option<FindMatches> {
        Some(FindMatches { by_action: vec![vec!["a".into()]], is_filtered: false })
    }
}
