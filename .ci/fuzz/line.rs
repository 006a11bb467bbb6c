//! Any bytes are read as shell text without a panic, a hang or a stack overflow.
#![no_main]

use askfirst::call::Context;
use askfirst::shell::{self, Budget, Script};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    // On another host, so that no glob or search touches this one.
    let context = Context::default().elsewhere();
    let _ = shell::read(&Script { text, parameters: &[], context: &context }, &|_| true, &mut Budget::default());
});
