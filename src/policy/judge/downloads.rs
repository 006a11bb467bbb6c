//! Which downloads on a line go to a shell. A shim asks this about the line around it, and judges nothing else there.

use std::rc::Rc;

use crate::call::{Arg, Call, Context, Input};
use crate::facts::Machine;
use crate::failure::Result;
use crate::shell::{self, Budget, Script, Step};
use crate::tools::{self, Effect};

pub fn downloads_fed_to_shell(line: &Arg, context: &Context) -> Vec<Rc<[Arg]>> {
    let (mut found, context) = (Vec::new(), Context { stdin: Input::Nothing, ..context.clone() });
    // What was found before a limit was reached still counts.
    let _ = crate::failure::contain(|| {
        in_text(&Script { text: line.bytes(), parameters: &[], context: &context }, &mut Budget::default(), &mut found)
    });
    found
}

fn in_text(script: &Script, budget: &mut Budget, found: &mut Vec<Rc<[Arg]>>) -> Result<()> {
    shell::read(script, &|_| false, budget)?
        .iter()
        .try_for_each(|step| if let Step::Call(call) = step { in_call(call, budget, found) } else { Ok(()) })
}

fn in_call(call: &Call, budget: &mut Budget, found: &mut Vec<Rc<[Arg]>>) -> Result<()> {
    if tools::CORE.contains(&call.program()) || call.program() == "find" {
        return Ok(());
    }
    budget.descend()?;
    for effect in tools::read(call, None, &Machine)?.effects {
        match effect {
            Effect::Run(inner) => in_call(&inner, budget, found)?,
            Effect::Script { source: Input::Download(argv), .. } => found.push(argv),
            Effect::Script { source: Input::Text(text), parameters, context } => {
                in_text(&Script { text: text.bytes(), parameters: &parameters, context: &context }, budget, found)?
            }
            _ => {}
        }
    }
    budget.ascend();
    Ok(())
}
