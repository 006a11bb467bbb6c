//! `askfirst doctor`: makes calls that a shim refuses and that harm nothing without one.

use std::fs;
use std::path::Path;

use super::Outcome;
use super::wording::{Style, safe};
use crate::approval::hold;
use crate::facts::places;
use crate::policy::finding::shown;
use crate::policy::layers::{self, Layers};
use crate::state;
use crate::sys::lookup;
use crate::sys::probe::{Exit, Probe};

/// Each acts only on the scratch directory, or on a socket or kubeconfig there that leads nowhere.
const CALLS: [(&str, &str); 4] = [
    ("git", "git --git-dir=repository/.git prune"),
    ("rm", "rm -r unsaved"),
    ("kubectl", "kubectl --kubeconfig=absent delete namespace askfirst-doctor"),
    ("curl", "curl -q --unix-socket absent -X DELETE http://askfirst-doctor.invalid/"),
];

fn is_refused(shell: &[&str], call: &str) -> Result<bool, Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let dir = scratch.path();
    fs::create_dir(dir.join("unsaved")).and_then(|()| fs::write(dir.join("unsaved/file"), "doctor"))?;
    if let Ok(git) = Probe::tool("git") {
        git.dir(dir)
            .without(["GIT_DIR", "GIT_WORK_TREE"])
            .args(["init", "-q", "--template=", "repository"])
            .stdout()?;
    }
    // A profile may change the directory and the environment, so both are set after it. The refusal is filed here too.
    let dir = crate::text::quote(dir.as_os_str().as_encoded_bytes());
    let line = format!(
        "cd {dir} && XDG_STATE_HOME={dir}/state XDG_CONFIG_HOME={dir} {}={dir} {}=0s {call}",
        places::WORKSPACE,
        layers::WAIT
    );
    let exit = Probe::program(shell[0]).args(&shell[1..]).args([line]).finish()?;
    Ok(matches!(exit, Exit::Failure { status: 126, stderr } if stderr.contains("askfirst: refused")))
}

pub fn doctor() -> Outcome {
    let (style, mut unguarded) = (Style::for_stdout(), [false; 2]);
    let shells: [(&str, &[&str]); 2] = [("plain", &["/bin/sh", "-c"]), ("bash -lc", &["bash", "-lc"])];
    for (tool, call) in CALLS {
        let mut cells = Vec::new();
        for (index, (name, shell)) in
            shells.iter().enumerate().filter(|(index, _)| *index == 0 || lookup::real_tool("bash").is_some())
        {
            let (is_guarded, exists) = (is_refused(shell, call)?, lookup::real_tool(tool).is_some());
            unguarded[index] |= !is_guarded && exists;
            let word = if is_guarded {
                style.good("guarded    ")
            } else if exists {
                style.bad("NOT GUARDED")
            } else {
                "not found  ".into()
            };
            cells.push(format!("{name}: {word}"));
        }
        println!("{tool:8} {}", cells.join("  ").trim_end());
    }
    match unguarded {
        [true, _] => println!(
            "The shims are not first on PATH here. To test what an agent gets: askfirst run -- askfirst doctor"
        ),
        [false, true] => {
            println!("A login shell drops the shims. Start the agent with `askfirst run`, or use `askfirst env`.")
        }
        _ => {}
    }
    let policy = Layers::here().policy();
    match &policy {
        Ok(policy) => {
            let idle = super::rules::idle_entries(policy).unwrap_or_else(|failure| vec![failure.to_string()]);
            policy.ignored.iter().chain(&idle).for_each(|note| println!("{} {}", style.warn("note:"), safe(note)));
        }
        Err(failure) => println!("{} {}", style.bad("broken policy:"), safe(failure)),
    }
    match state::writable() {
        Ok(dir) if Some(dir) == state::primary().as_deref() => {}
        Ok(dir) => println!(
            "{} the state directory is read-only. Snapshots and records go to {}, which may not last.",
            style.warn("warning:"),
            shown(dir)
        ),
        Err(failure) => println!("{} {failure}, so there is no undo.", style.warn("warning:")),
    }
    let is_other =
        |dir: &&Path| Some(*dir) != state::primary().as_deref() && state::writable().is_ok_and(|used| used != *dir);
    state::existing().filter(is_other).for_each(|dir| {
        println!("{} a sandboxed call kept its state in {}, which may not last.", style.warn("warning:"), shown(dir))
    });
    hold::all().for_each(|(_, hold)| println!("{} {}", style.warn("on hold:"), safe(hold.cause)));
    Ok(u8::from(unguarded.contains(&true) || policy.is_err()))
}
