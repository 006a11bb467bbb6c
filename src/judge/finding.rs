//! What the judge finds. A [`Part`] is one action, a [`Finding`] is a rule that applies to it, and a [`Loss`] is what a
//! snapshot must contain to make up for that.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::act::Gist;
use super::action::Action;
pub use super::preview::Preview;
use crate::call::Call;
pub use crate::facts::RepoLoss;
use crate::facts::{Commit, File};
use crate::policy::Layer;
use crate::policy::builtin::Id;
use crate::policy::rule::{Class, Rule};
use crate::text::{Fingerprint, quote};

/// Files are named relative to a directory if the first this many lie in it.
const MOST_CHECKED_FOR_DIR: usize = 64;

/// What a snapshot must contain to make up for a call.
#[derive(Debug, Default)]
pub struct Loss {
    /// The files whose content exists nowhere else.
    pub files: Vec<File>,
    /// The files that are just as essential, but not worth naming: the insides of a `.git`.
    pub unnamed: Vec<File>,
    /// The trees and paths that change too. With them, if they fit, an undo puts back everything as it was.
    pub surroundings: Vec<PathBuf>,
    /// The folders whose mode changes.
    pub folders: Vec<PathBuf>,
    /// The index entries and refs that change.
    pub repos: Vec<RepoLoss>,
    /// The names that the history has for the databases that change.
    pub databases: Vec<String>,
    /// Some of what is lost cannot be kept.
    pub is_partial: bool,
}

impl Loss {
    /// Whether it calls for no snapshot. Surroundings alone call for none.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.unnamed.is_empty() && self.repos.is_empty() && self.databases.is_empty()
    }

    /// The files without which a snapshot is of no use.
    pub fn essential(&self) -> impl Iterator<Item = &File> {
        self.files.iter().chain(&self.unnamed)
    }

    /// The essential files of all `losses`, each once.
    pub fn essential_files<'l>(losses: &[&'l Self]) -> Vec<&'l File> {
        let mut files: Vec<&File> = losses.iter().flat_map(|loss| loss.essential()).collect();
        let may_overlap = losses.iter().filter(|loss| !loss.files.is_empty()).count() > 1;
        if may_overlap {
            let mut seen = HashSet::new();
            files.retain(|file| seen.insert(&file.path));
        }
        files
    }
}

/// A rule that applies to a call, and the things that the call would touch.
#[derive(Debug)]
pub struct Finding {
    pub rule: Arc<Rule>,
    pub class: Class,
    /// The layer that decided the class.
    pub layer: Layer,
    /// The directory that the files are named relative to.
    pub dir: Option<PathBuf>,
    /// Where the call lands, if not in `dir`, such as `on origin`. A grant is bound to it.
    pub destination: String,
    /// What else a grant is bound to.
    pub scope: String,
    /// What `{}` stands for in the rule's safer route.
    pub example: Option<String>,
    /// What `{call}` stands for in it.
    pub call: Option<String>,
    pub loss: Loss,
    /// A filter that we cannot follow may spare some of what is named.
    pub is_filtered: bool,
    /// What is shown beside some of the files, such as `+3 -1`.
    pub notes: HashMap<PathBuf, String>,
    /// The first added and removed lines of some of the files.
    pub excerpts: HashMap<PathBuf, Vec<String>>,
    /// The commits that are lost or published.
    pub commits: Vec<Commit>,
    /// Anything else that is touched, as it is shown.
    pub names: Vec<String>,
    /// The first of some things that cannot be listed beforehand. An approval is not bound to it.
    pub first_of_many: Option<String>,
    /// What an approval is bound to besides what is shown.
    pub bound: Vec<String>,
    /// The digests of the bodies and manifests that the call sends.
    pub inputs: Vec<String>,
}

impl From<Id> for Finding {
    fn from(id: Id) -> Self {
        Self::new(id.rule(), Layer::BuiltIn)
    }
}

impl Finding {
    /// A finding that names nothing yet, under a rule that `layer` defines.
    pub fn new(rule: &Arc<Rule>, layer: Layer) -> Self {
        Self {
            rule: rule.clone(),
            class: rule.class(),
            layer,
            dir: None,
            destination: String::new(),
            scope: String::new(),
            example: None,
            call: None,
            loss: Loss::default(),
            is_filtered: false,
            notes: HashMap::new(),
            excerpts: HashMap::new(),
            commits: Vec::new(),
            names: Vec::new(),
            first_of_many: None,
            bound: Vec::new(),
            inputs: Vec::new(),
        }
    }

    /// Adds `names` to the things that are shown.
    pub fn naming(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.names.extend(names);
        self
    }

    /// Sets the files that are lost. They are named relative to `dir` if they lie in it.
    pub fn losing(mut self, files: Vec<File>, dir: Option<&Path>) -> Self {
        let contains_files =
            |dir: &&Path| files.iter().take(MOST_CHECKED_FOR_DIR).all(|file| file.path.starts_with(dir));
        self.dir = dir.filter(contains_files).map(PathBuf::from);
        self.loss.files = files;
        self
    }

    /// Sets what `{}` stands for in the rule's safer route.
    pub fn about(self, example: impl AsRef<[u8]>) -> Self {
        Self { example: Some(quote(example.as_ref())), ..self }
    }

    /// Whether it stops the call, by a question or by a denial.
    pub fn stops(&self) -> bool {
        self.class > Class::Auto
    }

    /// Adds to `print` all that an approval of this finding is bound to.
    pub fn bind(&self, print: &mut Fingerprint) {
        print.add(&self.rule.id).add(&self.destination).add(&self.scope);
        for text in self.names.iter().chain(&self.bound).chain(&self.inputs) {
            print.add(text);
        }
        for commit in &self.commits {
            print.add(&commit.id);
        }
        for tip in self.loss.repos.iter().flat_map(|repo| &repo.tips) {
            print.add(&tip.id);
        }
        for file in &self.loss.files {
            file.add_to(print);
        }
    }
}

/// One action of a subject, or of what a call runs in turn, and what was found about it.
#[derive(Debug, Clone)]
pub struct Part {
    pub action: Action,
    /// The directory that it acts in.
    pub dir: Option<Rc<Path>>,
    pub findings: Vec<Rc<Finding>>,
    /// What else a snapshot should contain, if a finding calls for one.
    pub way_back: Rc<Loss>,
    /// What it does, in a form that does not depend on how it is spelled. It is worked out only if there are findings.
    pub gist: Gist,
    /// It is more than a read.
    pub changes: bool,
    /// askfirst has rules about its program.
    pub is_guarded: bool,
    /// This many earlier parts run it, one through the other, as `xargs` runs `rm`.
    pub depth: usize,
}

/// Returns the parts that run the one at `index`, from the nearest on.
pub fn runners(parts: &[Part], index: usize) -> impl Iterator<Item = &Part> {
    let mut depth = parts[index].depth;
    parts[..index].iter().rev().filter(move |earlier| {
        let is_runner = earlier.depth < depth;
        depth = depth.min(earlier.depth);
        is_runner
    })
}

impl Part {
    /// The part for a call of a program that no rule is about.
    pub(super) fn unguarded(call: &Call, depth: usize) -> Self {
        Self {
            action: Action::Call(call.clone()),
            dir: None,
            findings: Vec::new(),
            way_back: Rc::default(),
            gist: Gist::AsSpelled,
            changes: false,
            is_guarded: false,
            depth,
        }
    }

    /// Whether an earlier part runs it.
    pub fn is_nested(&self) -> bool {
        self.depth > 0
    }

    /// Whether one of its findings calls for a snapshot.
    pub fn has_loss(&self) -> bool {
        self.findings.iter().any(|finding| !finding.loss.is_empty())
    }

    /// What its findings lose and, if they lose anything, its way back.
    pub fn losses(&self) -> impl Iterator<Item = &Loss> {
        let own = self.findings.iter().map(|finding| &finding.loss).filter(|loss| !loss.is_empty());
        let way_back = if self.has_loss() { Some(&*self.way_back) } else { None };
        own.chain(way_back)
    }
}
