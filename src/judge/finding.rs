//! What the judge found: a rule, and the things that a call would touch.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::facts::files::File;
use crate::facts::git::refs::{Commit, Tip};
use crate::policy::Layer;
use crate::policy::builtin::Id;
use crate::policy::rule::{Class, Rule};
use crate::text::mask::mask;
use crate::text::{Fingerprint, escape, escape_path, quote};

/// What a snapshot must hold to make up for a call.
#[derive(Debug, Default)]
pub struct Loss {
    /// Content that exists nowhere else.
    pub files: Vec<File>,
    /// As essential, but not worth naming: the insides of a `.git`.
    pub unnamed: Vec<File>,
    /// Trees and paths that change too. With them, if they fit, an undo puts back everything as it was.
    pub surroundings: Vec<PathBuf>,
    pub repos: Vec<RepoLoss>,
    /// Some of what is lost cannot be kept.
    pub is_partial: bool,
}

#[derive(Debug, Default, Clone)]
pub struct RepoLoss {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Paths whose index entries change.
    pub index: Vec<PathBuf>,
    pub tips: Vec<Tip>,
    /// The commit that HEAD is about to be at.
    pub destination: Option<String>,
    /// HEAD may go to another branch, or off its branch.
    pub moves_head: bool,
    /// Refs that are about to be made.
    pub created: Vec<Tip>,
    /// The sections of the configuration that may change, such as `branch.topic`.
    pub sections: Vec<String>,
}

impl RepoLoss {
    /// Whether it names nothing to keep.
    pub fn is_empty(&self) -> bool {
        self.index.is_empty() && self.tips.is_empty() && self.sections.is_empty() && !self.moves_head
    }
}

impl Loss {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.unnamed.is_empty() && self.repos.is_empty()
    }

    /// The bytes that a snapshot of `losses` needs. A file may be in several.
    pub fn size(losses: &[&Self]) -> u64 {
        let (mut seen, overlap) =
            (std::collections::HashSet::new(), losses.iter().filter(|loss| !loss.files.is_empty()).count() > 1);
        losses
            .iter()
            .flat_map(|loss| loss.essential())
            .filter(|file| !overlap || seen.insert(&file.path))
            .map(File::snapshot_size)
            .sum()
    }

    pub fn essential(&self) -> impl Iterator<Item = &File> {
        self.files.iter().chain(&self.unnamed)
    }
}

#[derive(Debug)]
pub struct Finding {
    pub rule: Arc<Rule>,
    pub class: Class,
    /// The layer that decided the class.
    pub layer: Layer,
    /// Files are named relative to this.
    pub dir: Option<PathBuf>,
    /// Where it lands, if not in `dir`: `on origin`. A standing approval is bound to it.
    pub target: String,
    /// What else a standing approval is bound to.
    pub standing: String,
    /// What `{}` stands for in the safer route.
    pub subject: Option<String>,
    pub loss: Loss,
    pub notes: HashMap<PathBuf, String>,
    pub commits: Vec<Commit>,
    /// Anything else that is touched.
    pub names: Vec<String>,
    /// What a yes is bound to besides what is shown.
    pub bound: Vec<String>,
    /// The digests of the bodies and manifests that the call sends.
    pub inputs: Vec<String>,
}

/// A finding as it is shown and recorded: masked, escaped, and cut to a length.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub rule: String,
    pub class: Class,
    pub layer: Layer,
    pub says: String,
    pub names: Vec<String>,
    /// How many names there are in all.
    pub total: usize,
    pub instead: Option<String>,
}

impl From<Id> for Finding {
    fn from(id: Id) -> Self {
        Self::new(id.rule(), Layer::BuiltIn)
    }
}

impl Finding {
    pub fn new(rule: &Arc<Rule>, layer: Layer) -> Self {
        let (loss, notes) = (Loss::default(), HashMap::new());
        Self {
            rule: rule.clone(),
            class: rule.class(),
            layer,
            dir: None,
            target: String::new(),
            standing: String::new(),
            subject: None,
            loss,
            notes,
            commits: Vec::new(),
            names: Vec::new(),
            bound: Vec::new(),
            inputs: Vec::new(),
        }
    }

    pub fn naming(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.names.extend(names);
        self
    }

    pub fn losing(mut self, files: Vec<File>, dir: Option<&Path>) -> Self {
        self.dir = dir.filter(|dir| files.iter().take(64).all(|file| file.path.starts_with(dir))).map(Into::into);
        self.loss.files = files;
        self
    }

    pub fn about(self, subject: impl AsRef<[u8]>) -> Self {
        Self { subject: Some(quote(subject.as_ref())), ..self }
    }

    pub fn asks(&self) -> bool {
        self.class > Class::Auto
    }

    pub fn preview(&self, most: usize) -> Preview {
        let files: Vec<(String, Option<&String>)> = (self.loss.files.iter().take(most))
            .map(|file| {
                (
                    escape_path(
                        self.dir.as_ref().and_then(|dir| file.path.strip_prefix(dir).ok()).unwrap_or(&file.path),
                    ),
                    self.notes.get(&file.path),
                )
            })
            .collect();
        let width =
            files.iter().filter(|file| file.1.is_some()).map(|file| file.0.chars().count()).max().unwrap_or(0).min(50);
        let files = files
            .into_iter()
            .map(|(name, note)| note.map_or(name.clone(), |note| format!("{name:width$}   {note}").trim_end().into()));
        let commits = self
            .commits
            .iter()
            .map(|commit| format!("{} {} ({})", &commit.id[..commit.id.len().min(7)], commit.subject, commit.author));
        let others = self.names.iter().cloned().chain(commits).map(|name| escape(&mask(&name)));
        let place = match &self.dir {
            _ if !self.target.is_empty() => format!(", {}", escape(&mask(&self.target))),
            Some(dir) => format!(", in {}", escape_path(dir)),
            None => String::new(),
        };
        let says = escape(self.rule.says.as_ref().unwrap_or(&self.rule.why).trim().trim_end_matches('.'));
        let instead = self.rule.instead.as_ref().filter(|route| self.subject.is_some() || !route.contains("{}"));
        Preview {
            rule: escape(&self.rule.id),
            class: self.class,
            layer: self.layer,
            says: says + &place,
            names: others.chain(files).take(most).collect(),
            total: self.names.len() + self.commits.len() + self.loss.files.len(),
            instead: instead
                .map(|route| escape(&mask(&route.replace("{}", self.subject.as_deref().unwrap_or_default())))),
        }
    }

    /// Adds to `print` all that an approval of this finding is bound to.
    pub fn bind(&self, print: &mut Fingerprint) {
        print.add(&self.rule.id).add(&self.target).add(&self.standing);
        let tips = self.loss.repos.iter().flat_map(|repo| &repo.tips).map(|tip| &tip.id);
        for text in self
            .names
            .iter()
            .chain(&self.bound)
            .chain(&self.inputs)
            .chain(self.commits.iter().map(|commit| &commit.id))
            .chain(tips)
        {
            print.add(text);
        }
        for file in &self.loss.files {
            print
                .add(file.path.as_os_str().as_encoded_bytes())
                .add([file.size, file.modified, file.identity.inode].map(u64::to_le_bytes).as_flattened());
        }
    }
}

/// One call of a line, or of what a call runs in turn.
#[derive(Debug, Clone)]
pub struct Part {
    pub call: Call,
    /// Where it acts.
    pub dir: Option<Rc<Path>>,
    pub findings: Vec<Rc<Finding>>,
    /// What else a snapshot should hold, if a finding calls for one.
    pub way_back: Rc<Loss>,
    /// It is more than a read.
    pub changes: bool,
    /// askfirst has rules about its program.
    pub is_guarded: bool,
    /// An earlier part runs it, as `xargs` runs `rm`.
    pub is_nested: bool,
}

impl Part {
    pub fn losses(&self) -> impl Iterator<Item = &Loss> {
        let own = self.findings.iter().map(|finding| &finding.loss).filter(|loss| !loss.is_empty());
        own.clone().chain(own.take(1).map(|_| &*self.way_back))
    }
}
