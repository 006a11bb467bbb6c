//! Has a constant for each list in rules/names.toml, which says what the list is for.
//!
//! A list is one string with spaces between its entries. `text::listed` tells whether it has a name.

include!(concat!(env!("OUT_DIR"), "/names.rs"));

// Only a seal asks which programs are agents, and where a connection goes.
#[cfg(not(target_os = "linux"))]
const _: [&str; 6] = [AGENT_PROGRAMS, AGENT_PACKAGES, FOLDERS_OF_PROGRAMS, DATABASE_PORTS, MAIL_PORTS, DATABASE_PROBES];
