//! Any bytes are read as shell text without a panic, a hang or a stack overflow.
#![no_main]

use askfirst::call::Context;
use askfirst::shell::{self, Budget, EmptyWorld, Script};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let script = Script { text, parameters: &[], context: &Context::default() };
    let _ = shell::read(&script, &|_| true, &EmptyWorld, &mut Budget::default());
});
