//! The real machine's answers to the questions of the judge, the shell reader and the tool readers.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::content::author;
use super::gather::{self, Lookup};
use super::git::{self, Repo};
use super::places::{self, Places};
use super::{
    Baseline, Cluster, ClusterObject, Committed, EditedFile, EverydayDatabases, Facts, File, Gated, GitOutcome, Going,
    KeptServer, Manifests, ProtectedFiles, Refusals, RemovalOperands, Removed, Repository, Sample, ScriptOrTool,
    Situation, SoFar, SurveyTarget, Unsaved, Written, find, glob, input, kube, policy_files,
};
use crate::call::flags::Args;
use crate::call::{Arg, Call, Context, Input, PrintedPaths, Unreadable};
use crate::caller::Caller;
use crate::database;
use crate::failure::Result;
use crate::policy::files::PolicyFiles;
use crate::policy::rule::Destroys;
use crate::shell::{self, Checkout, GlobMatches};
use crate::sys::prober::Prober;
use crate::sys::{accounts, lookup, paths};
use crate::tools::git::{At, Depth, GitChange};
use crate::tools::login::Login;
use crate::tools::rm::Removal;
use crate::tools::writers::Write;
use crate::tools::writers::copying::Copying;
use crate::tools::{self, find::Find};

/// A directory, or `None` for one that cannot be named.
type KnownDir = Option<PathBuf>;
type Answers<Question, Answer> = RefCell<Vec<(Question, Answer)>>;

/// The machine that we run on, as one caller sees it. It remembers what it has read, so each verdict needs a new one.
pub struct Machine<'a> {
    caller: &'a Caller,
    prober: Prober,
    places: RefCell<BTreeMap<KnownDir, Rc<Places<'a>>>>,
    policy_files: RefCell<BTreeMap<(KnownDir, Committed), Rc<PolicyFiles>>>,
    /// A script may have thousands of statements for one server.
    tunnels: Answers<Login, Option<String>>,
    servers: Answers<(Login, KnownDir), Option<Rc<KeptServer>>>,
}

impl<'a> Machine<'a> {
    /// A look at the machine that has read nothing yet.
    pub fn new(caller: &'a Caller) -> Self {
        let prober = Prober::remembering(&caller.env);
        Self {
            caller,
            prober,
            places: RefCell::default(),
            policy_files: RefCell::default(),
            tunnels: RefCell::default(),
            servers: RefCell::default(),
        }
    }

    fn places(&self, dir: Option<&Path>) -> Rc<Places<'a>> {
        let mut known = self.places.borrow_mut();
        known.entry(dir.map(PathBuf::from)).or_insert_with(|| Rc::new(Places::new(self.caller, dir))).clone()
    }

    fn look<'s>(&'s self, situation: &Situation<'s>) -> Lookup<'s, 'a> {
        let places = self.places(situation.context.cwd.as_deref());
        Lookup { caller: self.caller, prober: &self.prober, places, situation: *situation }
    }

    /// The same, where a call in a container belongs to the project that has entered that.
    fn look_from_outside<'s>(&'s self, situation: &Situation<'s>) -> Lookup<'s, 'a> {
        let Context { cwd, container, .. } = situation.context;
        let places = self.places(container.as_ref().map(|container| &container.dir).or(cwd.as_ref()).map(|dir| &**dir));
        Lookup { places, ..self.look(situation) }
    }

    fn repo_in(&self, context: &Context) -> Option<Repo> {
        let at = At { context: context.clone(), options: Vec::new() };
        if git::is_known(&at) { Repo::at(&self.prober, &at).ok()? } else { None }
    }
}

/// Returns the answer that `known` has for `question`, and has `find` give it the first time.
fn once<Q: PartialEq, A: Clone>(known: &Answers<Q, A>, question: Q, find: impl FnOnce() -> A) -> A {
    if let Some((_, answer)) = known.borrow().iter().find(|(earlier, _)| *earlier == question) {
        return answer.clone();
    }
    let answer = find();
    known.borrow_mut().push((question, answer.clone()));
    answer
}

impl Facts for Machine<'_> {
    fn for_shell(&self) -> &dyn shell::ShellWorld {
        self
    }

    fn for_tools(&self) -> &dyn tools::ToolWorld {
        self
    }

    fn policy_files(&self, dir: Option<&Path>, committed: Committed) -> Rc<PolicyFiles> {
        let key = (dir.map(PathBuf::from), committed);
        if let Some(known) = self.policy_files.borrow().get(&key) {
            return known.clone();
        }
        let files = if committed == Committed::Never {
            Rc::new(policy_files::on_disk(self.caller, dir))
        } else {
            let on_disk = self.policy_files(dir, Committed::Never);
            policy_files::with_committed(self.caller, &self.prober, dir, committed, on_disk)
        };
        self.policy_files.borrow_mut().insert(key, files.clone());
        files
    }

    fn workspace(&self, dir: Option<&Path>) -> Option<PathBuf> {
        self.places(dir).workspace().map(PathBuf::from)
    }

    fn files_at(&self, paths: &[PathBuf]) -> Result<Vec<File>> {
        File::each_at(paths)
    }

    fn snapshot_size(&self, files: &[&File]) -> u64 {
        files.iter().map(|file| file.room).sum()
    }

    fn operands(&self, situation: &Situation, removal: &Removal) -> Result<RemovalOperands> {
        gather::removal::operands(&self.look(situation), removal)
    }

    fn destroyed(
        &self,
        situation: &Situation,
        destroys: Destroys,
        operands: &[Arg],
    ) -> Result<Option<Vec<SurveyTarget>>> {
        gather::declared::destroyed(situation.context, destroys, operands)
    }

    fn removed(&self, situation: &Situation, targets: Vec<SurveyTarget>) -> Result<Removed> {
        gather::removal::removed(&self.look(situation), targets)
    }

    fn script_or_tool(&self, situation: &Situation, lost: &Unsaved) -> Result<Option<ScriptOrTool>> {
        gather::scripts::script_or_tool(&self.look(situation), lost)
    }

    fn are_own_work(&self, files: &[&File]) -> Result<bool> {
        author::are_own_work(self.caller, &self.prober, files)
    }

    fn are_all_ignored(&self, paths: &[PathBuf]) -> Result<bool> {
        gather::scripts::are_all_ignored(&self.prober, paths)
    }

    fn protected(&self, situation: &Situation, going: Going, refusals: Refusals) -> Result<ProtectedFiles> {
        gather::protected::among(&self.look(situation), going, refusals)
    }

    fn written(&self, situation: &Situation, write: &Write) -> Result<Written> {
        gather::writes::written(&self.look(situation), write)
    }

    fn copied(&self, situation: &Situation, copying: &Copying) -> Result<Written> {
        gather::copies::copied(&self.look(situation), copying)
    }

    fn made(&self, situation: &Situation, paths: &[Arg]) -> Written {
        gather::writes::made(&self.look(situation), paths)
    }

    fn edited(&self, situation: &Situation, path: &Arg) -> Option<EditedFile> {
        gather::writes::edited(&self.look(situation), path)
    }

    fn sample(&self, situation: &Situation, input: &Input) -> Option<Sample> {
        let (head, digest) = input::sample(self.caller, input, situation.context)?;
        Some(Sample { head, digest })
    }

    fn git(&self, situation: &Situation, at: &At, change: &GitChange, so_far: SoFar) -> Result<Option<GitOutcome>> {
        gather::git::outcome(&self.look(situation), at, change, so_far)
    }

    fn line_counts(
        &self,
        repository: &Repository,
        baseline: Baseline,
        paths: &[&Path],
    ) -> Result<HashMap<PathBuf, String>> {
        match Repo::at(&self.prober, &repository.at)? {
            Some(repo) => repo.line_counts(baseline, paths),
            None => Ok(HashMap::new()),
        }
    }

    fn first_changed_lines(&self, repository: &Repository, baseline: Baseline, path: &Path) -> Result<Vec<String>> {
        match Repo::at(&self.prober, &repository.at)? {
            Some(repo) => repo.first_changed_lines(baseline, path),
            None => Ok(Vec::new()),
        }
    }

    fn submodule_dirs(&self, at: &At, depth: Depth) -> Result<Option<Vec<PathBuf>>> {
        gather::git::submodule_dirs(&self.prober, at, depth)
    }

    fn proposed(&self, situation: &Situation, branch: &Arg) -> Result<Option<Gated>> {
        gather::changes::proposed(&self.look(situation), branch)
    }

    fn tunnel(&self, login: &Login) -> Option<String> {
        once(&self.tunnels, login.clone(), || database::tunnel_at(&self.caller.env, &login.address))
    }

    fn kept_server(&self, situation: &Situation, login: &Login) -> Option<Rc<KeptServer>> {
        let question = (login.clone(), situation.context.cwd.as_deref().map(PathBuf::from));
        once(&self.servers, question, || {
            gather::databases::kept_server(&self.look_from_outside(situation), login).map(Rc::new)
        })
    }

    fn everyday_databases(&self, situation: &Situation) -> Option<EverydayDatabases> {
        gather::databases::everyday(&self.look_from_outside(situation))
    }

    fn cluster(&self, situation: &Situation, args: &Args) -> Result<Cluster> {
        let also_local = &situation.policy_files.policy()?.local_contexts;
        kube::cluster(self.caller, args, situation.context, situation.earlier.context.as_ref(), also_local)
    }

    fn manifests(&self, situation: &Situation, args: &Args) -> Result<Manifests> {
        gather::cluster::manifests(&self.look(situation), args)
    }

    fn selected(
        &self,
        situation: &Situation,
        args: &Args,
        kinds: Arg,
        selectors: Vec<Arg>,
    ) -> Result<Vec<ClusterObject>> {
        kube::list(&self.prober, args, situation.context, &[kinds], selectors)
    }

    fn sent_to_cluster(&self, situation: &Situation, args: &Args) -> Result<Vec<Input>> {
        gather::cluster::sent(situation.context, args)
    }
}

impl tools::ToolWorld for Machine<'_> {
    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn read(&self, source: &Input, context: &Context) -> Result<Vec<u8>, Unreadable> {
        input::contents(self.caller, source, context)
    }

    fn git_expansion(&self, at: &At, name: &str) -> Result<Option<String>> {
        git::expansion(&self.prober, at, name)
    }

    fn work_tree(&self, dir: &Path) -> Option<PathBuf> {
        places::work_tree(dir).map(PathBuf::from)
    }

    fn account_home(&self) -> Option<PathBuf> {
        accounts::own_home(&self.caller.env)
    }

    fn glob(&self, pattern: &str, dir: &Path) -> Option<Vec<Arg>> {
        Some(glob::expand(pattern.as_bytes(), Some(dir), shell::DotFiles::Skipped)?.paths)
    }

    fn search(&self, find: &Find, context: &Context) -> Option<tools::find::FindMatches> {
        find::search(find, context)
    }
}

impl shell::ShellWorld for Machine<'_> {
    fn glob(&self, pattern: &[u8], dir: Option<&Path>, hidden: shell::DotFiles) -> Option<GlobMatches> {
        glob::expand(pattern, dir, hidden)
    }

    fn home_of(&self, user: &str) -> Option<PathBuf> {
        accounts::home_of(&self.caller.env, user)
    }

    fn listed_by(&self, call: &Call) -> Option<PrintedPaths> {
        tools::listing::paths(call, tools::listing::Precision::Exact, self)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok()
    }

    fn is_directory(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn is_program(&self, path: &Path) -> bool {
        lookup::is_program(path)
    }

    fn variables_in(&self, path: &Path) -> Option<database::Variables> {
        database::variables_in_file(&self.caller.env, path)
    }

    fn top_level(&self, dir: &Path) -> Option<PathBuf> {
        places::work_tree(&paths::physical(dir)).map(PathBuf::from)
    }

    fn checkout(&self, context: &Context) -> Option<Checkout> {
        match self.repo_in(context)?.symbolic("HEAD").ok()? {
            Some(name) => Some(Checkout::Branch(name.strip_prefix("refs/heads/")?.into())),
            None => Some(Checkout::Detached),
        }
    }

    fn resolve(&self, context: &Context, name: &str) -> Option<String> {
        self.repo_in(context)?.resolve(name).ok()?
    }
}
