//! `askfirst man`: one manual page, with a section for each subcommand, and then those in manual.roff.

use std::error::Error;
use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;

use super::CliResult;
use super::args::Cli;
use super::help::GROUPS;

/// Prints the manual page as roff.
pub fn manual() -> CliResult {
    let mut askfirst = Cli::command().disable_help_subcommand(true);
    askfirst.build();
    let out = &mut io::stdout();
    let page = Man::new(askfirst.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    for (heading, names) in GROUPS {
        writeln!(out, ".SH COMMANDS: {}", heading.to_uppercase())?;
        for command in names.split(' ').filter_map(|name| askfirst.find_subcommand(name)) {
            write_subsection(out, command)?;
            for nested in command.get_subcommands() {
                write_subsection(out, nested)?;
            }
        }
    }
    write!(out, "{}", include_str!("manual.roff"))?;
    Ok(0)
}

/// Writes the page of `command` as a subsection, in which its headings become paragraph breaks.
fn write_subsection(out: &mut impl Write, command: &clap::Command) -> Result<(), Box<dyn Error>> {
    let page = Man::new(command.clone());
    let mut body = Vec::new();
    page.render_synopsis_section(&mut body)?;
    page.render_description_section(&mut body)?;
    page.render_options_section(&mut body)?;
    writeln!(out, ".SS {}", command.get_bin_name().unwrap_or_default())?;
    for line in String::from_utf8(body)?.lines() {
        let line = if line.starts_with(".SH") { ".PP" } else { line };
        writeln!(out, "{line}")?;
    }
    Ok(())
}
