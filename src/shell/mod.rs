//! Bash text to the calls that it would make.
//!
//! `lex` and `word` cut the text into words and operators, `tree` has tree-sitter-bash find the structure, and `walk`
//! follows it with variables and the working directory. Whether a call is harmful is not decided here.

mod builtins;
mod expand;
mod head;
mod lex;
pub mod output;
mod state;
mod syntax;
mod tree;
mod walk;
mod word;
mod world;

pub use world::{Checkout, EmptyWorld, Matches, World};

use crate::call::{Arg, Call, Context};
use crate::failure::{Failure, Result};

pub const MOST_BYTES: usize = 1 << 20;
pub const MOST_DEPTH: usize = 64;

pub const TOO_LONG: Failure = Failure::Limit("the line is longer than 1 MiB");
pub const TOO_DEEP: Failure = Failure::Limit("the line nests deeper than 64 levels");
const TOO_MUCH: Failure = Failure::Limit("the line expands to more than can be judged");

#[derive(Debug)]
pub enum Step {
    Call(Call),
    /// A redirect into a file.
    Write {
        path: Arg,
        truncates: bool,
        context: Context,
    },
    /// Text that is not valid bash, as far as we can tell.
    Unread(Arg),
    /// The steps up to the matching `Leave` may not run. `after_failure`: they run only if what came before failed.
    Enter {
        after_failure: bool,
    },
    Leave,
}

/// Bounds the work on one line by counts, across all the shell text nested in it.
pub struct Budget {
    fuel: usize,
    depth: usize,
    /// Where the text that has been read so far leaves HEAD.
    head: head::Head,
}

impl Default for Budget {
    fn default() -> Self {
        Self { fuel: 8 * MOST_BYTES, depth: 0, head: head::Head::Unmoved }
    }
}

impl Budget {
    pub fn spend(&mut self, amount: usize) -> Result<()> {
        self.fuel = self.fuel.checked_sub(amount).ok_or(TOO_MUCH)?;
        Ok(())
    }

    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MOST_DEPTH { Err(TOO_DEEP) } else { Ok(()) }
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}

/// Shell text, with `$0`, `$1` and so on.
pub struct Script<'a> {
    pub text: &'a [u8],
    pub parameters: &'a [Arg],
    pub context: &'a Context,
}

/// The steps of `script`. Globs are expanded only for programs that are `wanted`.
pub fn read(
    script: &Script,
    wanted: &dyn Fn(&str) -> bool,
    world: &dyn World,
    budget: &mut Budget,
) -> Result<Vec<Step>> {
    // A long line earns more work, but the text nested in it does not.
    budget.fuel += if budget.depth == 0 { 80 * script.text.len().min(MOST_BYTES) } else { 0 };
    // Nested text is read after all of the line around it, so we cannot tell which of its commands came first.
    budget.head.merge(&head::Head::Unmoved);
    walk::Walker::new(script, wanted, world, budget).finish(script.text)
}
