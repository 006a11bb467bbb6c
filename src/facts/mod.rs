//! Looks at the machine for the judge, and changes nothing.
//!
//! [`Facts`] lists the questions that the judge may ask, and each answer is a plain value. [`Machine`] answers for the
//! real machine, and the judge's unit tests answer with `MadeUp`.
//!
//! `gather` has one file for each kind of effect, which puts the answers together. The other modules each know one
//! part of the machine, such as files, git or the kubeconfig. A fact that cannot be found out is an error, never an
//! empty answer. The few that only add a reason to ask are best effort, and say so.

pub mod ancestry;
pub mod content;
mod earlier;
pub mod files;
mod find;
pub mod gates;
mod gather;
pub mod git;
pub mod glob;
pub mod hook_settings;
mod includes;
pub mod input;
pub mod kube;
mod machine;
#[cfg(test)]
mod made_up;
pub mod own;
mod placements;
pub mod places;
pub mod policy_files;
pub mod survey;
pub mod walk;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::call::flags::Args;
use crate::call::{Arg, Context, Input};
use crate::failure::Result;
use crate::policy::files::PolicyFiles;
use crate::policy::rule::Destroys;
use crate::tools::git::{At, Depth, GitChange};
use crate::tools::login::Login;
use crate::tools::rm::Removal;
use crate::tools::writers::Write;
use crate::tools::writers::copying::Copying;
use crate::{shell, tools};

pub use ancestry::CallingTool;
pub use earlier::{CallEffects, Earlier};
pub use files::File;
pub use gates::Gates;
pub use gather::changes::{Added, Gated};
pub use gather::cluster::Manifests;
pub use gather::consequence::{Cause, Consequence, GitOutcome, LostContent, Repository};
pub use gather::databases::{EverydayDatabases, KeptDatabase, KeptServer, Standing};
pub use gather::overwritten::Written;
pub use gather::protected::{Going, ProtectedFiles, Refusals};
pub use gather::push::{Pushed, PushedRef};
pub use gather::removal::{RemovalOperands, Removed, RemovedContents, Unsaved};
pub use gather::scripts::ScriptOrTool;
pub use gather::way_back::RepoLoss;
pub use gather::writes::{EditedFile, Sample};
pub use git::push::Force;
pub use git::refs::{Commit, Dropped};
pub use git::status::Baseline;
pub use kube::{Cluster, ClusterObject};
pub use machine::Machine;
#[cfg(test)]
pub use made_up::MadeUp;
pub use policy_files::Committed;
pub use survey::SurveyTarget;

/// How much work a look at the machine may save.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effort {
    /// A few small files that git does not track count as unsaved. Keeping them is cheaper than looking for their
    /// bytes in the history. Trees, secrets and large files get a thorough look all the same.
    Quick,
    /// No probe is spared.
    Thorough,
}

/// The call that a question is about.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    /// Where the call acts. After `git -C`, that is not where it runs.
    pub context: &'a Context,
    pub policy_files: &'a PolicyFiles,
    /// What the earlier calls of the line would have done by now.
    pub earlier: &'a Earlier,
    /// The caller itself is making this call, so its ancestors and descriptors are those of the call.
    pub is_shim: bool,
    pub effort: Effort,
}

/// Every question that the judge asks about the machine.
pub trait Facts {
    /// Answers what reading a line needs to know.
    fn for_shell(&self) -> &dyn shell::ShellWorld;
    /// Answers what reading a call needs to know.
    fn for_tools(&self) -> &dyn tools::ToolWorld;
    /// The policy files that apply in `dir`.
    fn policy_files(&self, dir: Option<&Path>, committed: Committed) -> Rc<PolicyFiles>;
    /// The workspace of a call that acts in `dir`.
    fn workspace(&self, dir: Option<&Path>) -> Option<PathBuf>;
    /// The files that there are at `paths`.
    fn files_at(&self, paths: &[PathBuf]) -> Result<Vec<File>>;
    /// How many bytes `files` count as against the snapshot limit.
    fn snapshot_size(&self, files: &[&File]) -> u64;

    /// What the operands of `removal` stand for.
    fn operands(&self, situation: &Situation, removal: &Removal) -> Result<RemovalOperands>;
    /// The local paths that a rule's `destroys` stands for. `None` where they are elsewhere or unknown.
    fn destroyed(
        &self,
        situation: &Situation,
        destroys: Destroys,
        operands: &[Arg],
    ) -> Result<Option<Vec<SurveyTarget>>>;
    /// What removing `targets` would take.
    fn removed(&self, situation: &Situation, targets: Vec<SurveyTarget>) -> Result<Removed>;
    /// The script or the known tool that called the shim to lose `lost`, if it was one.
    fn script_or_tool(&self, situation: &Situation, lost: &Unsaved) -> Result<Option<ScriptOrTool>>;
    /// Whether the caller is in a run, and each of `files` is that run's own work.
    fn are_own_work(&self, files: &[&File]) -> Result<bool>;
    /// Whether git ignores each of `paths`.
    fn are_all_ignored(&self, paths: &[PathBuf]) -> Result<bool>;
    /// The files among `going` that a policy or a recent refusal protects.
    fn protected(&self, situation: &Situation, going: Going, refusals: Refusals) -> Result<ProtectedFiles>;

    /// What `write` would change.
    fn written(&self, situation: &Situation, write: &Write) -> Result<Written>;
    /// What `copying` would change.
    fn copied(&self, situation: &Situation, copying: &Copying) -> Result<Written>;
    /// What making the folders `paths` would change.
    fn made(&self, situation: &Situation, paths: &[Arg]) -> Written;
    /// The file that an edit tool is about to change. `None` if its path cannot be known.
    fn edited(&self, situation: &Situation, path: &Arg) -> Option<EditedFile>;
    /// The start and the digest of `input`, if it can be read beforehand.
    fn sample(&self, situation: &Situation, input: &Input) -> Option<Sample>;

    /// What `change` would do in the repository `at`. `None` if we cannot tell which repository that is.
    fn git(&self, situation: &Situation, at: &At, change: &GitChange, so_far: SoFar) -> Result<Option<GitOutcome>>;
    /// `+3 -1` for each of `paths` that differs from `baseline`.
    fn line_counts(
        &self,
        repository: &Repository,
        baseline: Baseline,
        paths: &[&Path],
    ) -> Result<HashMap<PathBuf, String>>;
    /// The first lines that the file at `path` has and `baseline` has not, or the other way round, each with its sign.
    fn first_changed_lines(&self, repository: &Repository, baseline: Baseline, path: &Path) -> Result<Vec<String>>;
    /// The directories of the submodules that are checked out `at`. `None` if we cannot tell.
    fn submodule_dirs(&self, at: &At, depth: Depth) -> Result<Option<Vec<PathBuf>>>;
    /// What a pull request from `branch` changes, if it is a local branch and a gate.yaml applies.
    fn proposed(&self, situation: &Situation, branch: &Arg) -> Result<Option<Gated>>;

    /// The program that passes `login` on to another machine, if its address is that of a tunnel.
    fn tunnel(&self, login: &Login) -> Option<String>;
    /// The databases on the server of `login`, if that is a local one of the project's.
    fn kept_server(&self, situation: &Situation, login: &Login) -> Option<Rc<KeptServer>>;
    /// The databases that a framework's command may go to, if each is of a kind that can be kept.
    fn everyday_databases(&self, situation: &Situation) -> Option<EverydayDatabases>;

    /// The cluster that a call with `args` reaches.
    fn cluster(&self, situation: &Situation, args: &Args) -> Result<Cluster>;
    /// The objects in the files that `args` name.
    fn manifests(&self, situation: &Situation, args: &Args) -> Result<Manifests>;
    /// The objects of `kinds` that `selectors` choose now.
    fn selected(
        &self,
        situation: &Situation,
        args: &Args,
        kinds: Arg,
        selectors: Vec<Arg>,
    ) -> Result<Vec<ClusterObject>>;
    /// The files that `args` send to the cluster.
    fn sent_to_cluster(&self, situation: &Situation, args: &Args) -> Result<Vec<Input>>;
}

/// What the earlier effects of a call have turned out to do. A way back is gathered only for a call that loses something.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SoFar {
    NothingLost,
    SomethingLost,
}
