//! Finds the calls that bash text would make, without running it. Whether a call is harmful is not decided here.
//!
//! [`read`] works in two stages, which meet in the types of `syntax`:
//!
//! 1. The `Lexer` in `lex` parses the text. `token`, `word` and `redirect` cut it up, and `tree` has tree-sitter-bash
//!    find the structure.
//! 2. The `Walker` in `walk` follows that structure, and keeps variables and directories in a `state`. `command`,
//!    `assign` and `builtins` follow single commands, and `expand` turns their words into arguments. `output` and `head`
//!    tell what a command prints. Whatever depends on the machine is asked of a [`ShellWorld`].
//!
//! For example, `d=web; cd $d && rm "$x".log` makes a call of `rm` in `web`, whose argument is a hole and then `.log`.

mod assign;
mod builtins;
mod command;
mod expand;
mod field;
mod head;
mod lex;
pub mod output;
mod redirect;
mod state;
mod syntax;
mod token;
mod tree;
mod variable_files;
mod walk;
mod word;
mod world;

pub use world::{Checkout, DotFiles, EmptyWorld, GlobMatches, ShellWorld};

use crate::call::{Arg, Call, Context};
use crate::failure::{Failure, Result};

/// Longer shell text is refused.
pub const MOST_BYTES: usize = 1 << 20;
/// Text that nests deeper is refused. Compound commands, substitutions, functions and wrappers all count.
pub const MOST_DEPTH: usize = 64;

/// This is the failure for text that is longer than [`MOST_BYTES`].
pub const TOO_LONG: Failure = Failure::Limit("the line is longer than 1 MiB");
/// This is the failure for text that nests deeper than [`MOST_DEPTH`].
pub const TOO_DEEP: Failure = Failure::Limit("the line nests deeper than 64 levels");
const TOO_MUCH: Failure = Failure::Limit("the line expands to more than can be judged");

/// Each byte of a line adds this much to its budget.
const FUEL_PER_BYTE: usize = 80;

/// One thing that a line does, or the start or end of a branch. Steps come in the order that they would run.
#[derive(Debug)]
pub enum LineStep {
    Call(Call),
    /// A redirect writes to a file.
    Write {
        path: Arg,
        truncates: bool,
        context: Context,
    },
    /// This text is not valid bash, as far as we can tell.
    Unread(Arg),
    /// The steps up to the matching `Leave` may not run. With `after_failure`, they run only if what came before
    /// failed.
    Enter {
        after_failure: bool,
    },
    /// This ends the branch of the latest `Enter`.
    Leave,
}

/// Bounds the work on one line by counts, across all the shell text nested in it.
pub struct Budget {
    /// This much work is left. One unit is about the work of copying a byte.
    fuel: usize,
    depth: usize,
    /// Where the text that has been read so far leaves HEAD.
    head: head::LineHead,
}

impl Default for Budget {
    fn default() -> Self {
        Self { fuel: 8 * MOST_BYTES, depth: 0, head: head::LineHead::Unmoved }
    }
}

impl Budget {
    /// Takes `amount` from the work that is left, and fails if there is not enough.
    pub fn spend(&mut self, amount: usize) -> Result<()> {
        self.fuel = self.fuel.checked_sub(amount).ok_or(TOO_MUCH)?;
        Ok(())
    }

    /// Goes one level deeper, and fails past [`MOST_DEPTH`].
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MOST_DEPTH { Err(TOO_DEEP) } else { Ok(()) }
    }

    /// Returns how many levels are open. It is 0 for the commands of the line itself.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Comes back up from [`Self::descend`].
    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}

/// Shell text, with the context that it runs in.
pub struct Script<'a> {
    pub text: &'a [u8],
    /// These are `$0`, `$1` and so on. If there are none, they count as unknown.
    pub parameters: &'a [Arg],
    pub context: &'a Context,
}

/// Returns the steps of `script`. The globs in a call's arguments are expanded only if its program is `wanted`.
pub fn read(
    script: &Script,
    wanted: &dyn Fn(&str) -> bool,
    world: &dyn ShellWorld,
    budget: &mut Budget,
) -> Result<Vec<LineStep>> {
    // A long line earns more work, but the text nested in it does not.
    if budget.depth == 0 {
        budget.fuel += FUEL_PER_BYTE * script.text.len().min(MOST_BYTES);
    }
    // Nested text is read after all of the line around it, so we cannot tell which of its commands came first.
    budget.head.merge(&head::LineHead::Unmoved);
    walk::Walker::new(script, wanted, world, budget).run_script(script.text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(line: &str) -> Vec<Call> {
        let script = Script { text: line.as_bytes(), parameters: &[], context: &Context::default() };
        let mut calls = Vec::new();
        for step in read(&script, &|_| true, &EmptyWorld, &mut Budget::default()).unwrap() {
            if let LineStep::Call(call) = step {
                calls.push(call);
            }
        }
        calls
    }

    #[test]
    fn the_bodies_of_a_function_are_followed_in_the_order_of_their_definitions() {
        let definitions: String = (0..40).map(|number| format!("if ((x)); then f() {{ p{number}; }}; fi; ")).collect();
        let calls = calls(&format!("{definitions} f"));
        let programs: Vec<_> = calls.iter().map(Call::program).filter(|program| *program != "test").collect();
        let mut expected = vec!["f".to_owned()];
        expected.extend((0..40).map(|number| format!("p{number}")));
        assert_eq!(programs, expected);
    }

    #[test]
    fn a_function_prints_a_download_if_any_of_its_bodies_does() {
        for line in ["f() { curl u; }; if x; then f() { :; }; fi", "f() { :; }; if x; then f() { curl u; }; fi"] {
            let shell = calls(&format!("{line}; f | sh")).pop().unwrap();
            assert!(matches!(shell.context.stdin, crate::call::Input::Download(_)), "{line}");
        }
    }
}
