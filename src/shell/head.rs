//! What git says about HEAD in a substitution such as `$(git branch --show-current)`.
//!
//! The repository gives the answer, unless an earlier command of the line moves HEAD. Then the answer is known only if
//! that command names the branch that it switches to.

use std::path::Path;
use std::rc::Rc;

use super::{Checkout, World};
use crate::call::{Arg, Call, Context, Input};
use crate::text::{contains, listed};

/// Subcommands that leave HEAD at its commit.
const KEEP_COMMIT: &str =
    "add status diff log show fetch push tag rev-parse ls-files remote config restore rm mv clean";
/// Subcommands that may move HEAD to another commit, but leave it on its branch.
const KEEP_BRANCH: &str = "commit pull merge reset revert cherry-pick";

/// Where the commands so far have left HEAD.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Head {
    #[default]
    Unmoved,
    /// On the same branch, perhaps at another commit.
    SameBranch,
    /// On this branch, for commands that run in this directory.
    Switched {
        branch: Arg,
        dir: Option<Rc<Path>>,
    },
    /// Checked out to this name, which may be a branch, a commit or a file.
    Sent {
        name: String,
        dir: Option<Rc<Path>>,
    },
    Unknown,
}

enum Question {
    /// The current branch. On no branch, git prints this text.
    Branch(&'static str),
    Commit,
}

fn words(call: &Call) -> Vec<String> {
    let is_quiet = |word: &Arg| word.is("-q") || word.is("--quiet");
    call.args().iter().filter(|word| !is_quiet(word)).take(5).map(|word| word.text().into_owned()).collect()
}

fn question(call: &Call) -> Option<Question> {
    if call.program() != "git" {
        return None;
    }
    match words(call).join(" ").as_str() {
        "branch --show-current" | "symbolic-ref --short HEAD" => Some(Question::Branch("")),
        "rev-parse --abbrev-ref HEAD" => Some(Question::Branch("HEAD")),
        "rev-parse HEAD" => Some(Question::Commit),
        _ => None,
    }
}

impl Head {
    /// Takes note of a command that runs.
    pub fn follow(&mut self, call: &Call) {
        if call.program() != "git" {
            // It may run git in turn, or be another tool that switches branches.
            let may_switch =
                |word: &Arg| word.basename() == b"git" || contains(word.bytes(), b"git ") || word.is("checkout");
            if !listed("echo printf", call.program()) && call.args().iter().any(may_switch) {
                *self = Self::Unknown;
            }
            return;
        }
        let words = words(call);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let switched = |branch: &str| Self::Switched { branch: branch.into(), dir: call.context.cwd.clone() };
        *self = match words[..] {
            _ if question(call).is_some() => return,
            [name, ..] if listed(KEEP_COMMIT, name) => return,
            ["stash"] | ["stash", "push" | "pop" | "apply" | "list" | "-u", ..] => return,
            [name, ..] if listed(KEEP_BRANCH, name) && *self == Self::Unmoved => Self::SameBranch,
            [name, ..] if listed(KEEP_BRANCH, name) => return,
            ["checkout", "-b" | "-B", branch] | ["checkout", "-b" | "-B", branch, _] => switched(branch),
            ["switch", "-c" | "-C", branch] | ["switch", "-c" | "-C", branch, _] => switched(branch),
            ["checkout" | "switch", branch] => Self::Sent { name: branch.into(), dir: call.context.cwd.clone() },
            _ => Self::Unknown,
        };
    }

    /// Becomes what is true whether or not the commands since `before` ran.
    pub fn merge(&mut self, before: &Self) {
        match (&*self, before) {
            (Self::SameBranch, Self::Unmoved) => {}
            (after, _) if after == before => {}
            _ => *self = Self::Unknown,
        }
    }

    /// What `call` prints, if it asks about HEAD.
    pub fn answer(&self, call: &Call, world: &dyn World) -> Option<Input> {
        match self.look_up(&question(call)?, &call.context, world) {
            Some(text) => Some(Input::Text(format!("{text}\n").into())),
            None => Some(Input::Unknown),
        }
    }

    fn look_up(&self, question: &Question, context: &Context, world: &dyn World) -> Option<String> {
        let checkout = world.checkout(context)?;
        match (self, question) {
            (Self::Unmoved, Question::Commit) => world.resolve(context, "HEAD"),
            (Self::Unmoved | Self::SameBranch, Question::Branch(if_detached)) => match checkout {
                Checkout::Branch(name) => Some(name),
                Checkout::Detached => Some(if_detached.to_string()),
            },
            (Self::Switched { branch, dir }, Question::Branch(_)) if *dir == context.cwd => {
                Some(branch.text().into_owned())
            }
            (Self::Sent { name, dir }, Question::Branch(_)) if *dir == context.cwd => {
                world.resolve(context, &format!("refs/heads/{name}")).and(Some(name.clone()))
            }
            _ => None,
        }
    }
}
