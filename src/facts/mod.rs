//! Everything that looks at the world. Each fact is fetched when it is needed, bounded by counts, and read-only.

pub mod caller;
pub mod disposable;
pub mod files;
mod find;
pub mod git;
pub mod glob;
pub mod input;
pub mod kube;
pub mod own;
pub mod places;
pub mod survey;

use std::path::{Path, PathBuf};

use crate::call::{Arg, Context, Input, Unread};
use crate::failure::Result;
use crate::tools::{self, World};

/// The machine that we run on.
pub struct Machine;

impl World for Machine {
    fn read(&self, source: &Input, context: &Context) -> Result<Vec<u8>, Unread> {
        input::contents(source, context)
    }

    fn git_expansion(&self, at: &tools::git::At, name: &str) -> Result<Option<String>> {
        git::expansion(at, name)
    }

    fn work_tree(&self, dir: &Path) -> Option<PathBuf> {
        places::work_tree(dir).map(Into::into)
    }

    fn account_home(&self) -> Option<PathBuf> {
        crate::sys::accounts::own_home()
    }

    fn search(&self, find: &tools::find::Find, context: &Context) -> Option<Vec<Vec<Arg>>> {
        find::search(find, context)
    }
}
