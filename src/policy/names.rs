//! The lists of rules/names.toml, which says what each is for. `text::listed` tells whether a list has a name.

include!(concat!(env!("OUT_DIR"), "/names.rs"));
