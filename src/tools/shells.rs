//! sh, bash and their kin: where their commands come from.

use super::{Effect, Reading, World};
use crate::call::{Arg, Call, Input};
use crate::failure::Result;

#[derive(Debug, PartialEq)]
pub enum Source<'a> {
    /// `-c`, with `$0` and the parameters after it.
    Text(&'a Arg, &'a [Arg]),
    File(&'a Arg),
    Stdin(&'a [Arg]),
    Nowhere,
}

/// Shells read options in a way of their own: `+x`, and `-o` takes the next word even from inside a cluster.
pub fn source(mut args: &[Arg]) -> Source<'_> {
    let mut letters = Vec::new();
    while let [option, rest @ ..] = args {
        let values = match option.bytes() {
            b"--" | b"-" => {
                args = rest;
                break;
            }
            b"--help" | b"--version" => return Source::Nowhere,
            b"--rcfile" | b"--init-file" => 1,
            [b'-', b'-', ..] => 0,
            [sign @ (b'-' | b'+'), cluster @ ..] => {
                letters.extend(cluster.iter().filter(|_| *sign == b'-'));
                cluster.iter().filter(|letter| b"oO".contains(letter)).count()
            }
            _ => break,
        };
        args = rest.get(values..).unwrap_or_default();
    }
    match args {
        _ if letters.contains(&b'n') => Source::Nowhere,
        [text, parameters @ ..] if letters.contains(&b'c') => Source::Text(text, parameters),
        [] if letters.contains(&b'c') => Source::Nowhere,
        [file, ..] if !letters.contains(&b's') => Source::File(file),
        parameters => Source::Stdin(parameters),
    }
}

pub fn read(call: &Call, _: &dyn World) -> Result<Reading> {
    let mut context = call.context.clone();
    let named = |parameters: &[Arg]| [&call.argv()[..1], parameters].concat();
    let (source, parameters) = match source(call.args()) {
        Source::Text(text, []) => (Input::of_script(text, &context.substituted), named(&[])),
        Source::Text(text, parameters) => (Input::of_script(text, &context.substituted), parameters.into()),
        Source::File(path) => (Input::of_file(path, &context), Vec::new()),
        Source::Stdin(parameters) => (std::mem::take(&mut context.stdin), named(parameters)),
        Source::Nowhere => (Input::Nothing, Vec::new()),
    };
    Ok(Reading { effects: vec![Effect::Script { source, parameters, context }], commands: Vec::new() })
}
