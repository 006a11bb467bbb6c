//! The top of `askfirst --help`, which lists the subcommands in groups. clap can only list them in one block.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use super::args::Cli;

/// Each heading, with its subcommands.
pub const GROUPS: [(&str, &str); 6] = [
    ("Every day", "setup run status watch history diff undo"),
    ("Answering an agent", "pending approve reject grant revoke hold release"),
    ("Looking back", "runs restore snapshot journal"),
    ("Rules", "check rules trust"),
    ("For CI and scripts", "audit changes plan"),
    ("Installing", "doctor hook env install uninstall completions man"),
];

/// Returns the whole command line, with that list as its help.
pub fn command() -> Command {
    let askfirst = Cli::command();
    let styles = askfirst.get_styles();
    let (bold_underlined, bold) = (styles.get_header(), styles.get_literal());
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        let _ = writeln!(template, "\n{bold_underlined}{heading}:{bold_underlined:#}");
        for subcommand in names.split(' ').filter_map(|name| askfirst.find_subcommand(name)) {
            let (name, about) = (subcommand.get_name(), subcommand.get_about().unwrap_or_default());
            let _ = writeln!(template, "  {bold}{name:12}{bold:#} {about}");
        }
    }
    template += "\n`askfirst help COMMAND` lists a command's options, and `askfirst --version` the release.";
    askfirst.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_subcommand_is_in_one_group_and_fits_a_line() {
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.split(' ')));
        let mut askfirst = command();
        let help = askfirst.clone().render_long_help().to_string();
        assert_eq!(help.lines().find(|line| line.starts_with("  ") && line.len() > 80), None);
        let shown = askfirst.get_subcommands_mut().filter(|subcommand| !subcommand.is_hide_set());
        let mut all = Vec::from_iter(shown.map(|subcommand| subcommand.get_name().to_owned()));
        grouped.sort();
        all.sort();
        assert_eq!(grouped, all);
    }
}
