//! Putting the shims on a PATH: `run`, `env`, `install` and `uninstall`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::args::{Dialect, Install, Run};
use super::{Outcome, keep_from_agents};
use crate::approval::presence;
use crate::caller::Caller;
use crate::facts::{ancestry, own, places, policy_files};
use crate::policy::{builtin, files, rule};
use crate::sys::{lookup, process};
use crate::text::{escape_path, quote};
use crate::{shim, state};

const SHIMS: &str = "ASKFIRST_SHIMS";
const SCRIPT: &str = include_str!("../../shims/askfirst.sh");
const FISH_SCRIPT: &str = include_str!("../../shims/askfirst.fish");
const BASH_ENV: &str = include_str!("../../shims/bash_env.sh");
/// In the shim directory, where it is on no command's way.
const BASH_ENV_FILE: &str = ".bash_env";

fn default_dir(caller: &Caller) -> Result<PathBuf, &'static str> {
    own::data_dir(caller).map(|dir| dir.join("shims")).ok_or("there is no home directory; set HOME or XDG_DATA_HOME")
}

fn is_shim(path: &Path) -> bool {
    path.read_link().is_ok_and(|target| lookup::is_askfirst(path) || (!path.exists() && target.ends_with("askfirst")))
}

fn shims_in(dir: &Path) -> Vec<PathBuf> {
    let paths = crate::sys::paths::list(dir).unwrap_or_default().into_iter().map(|entry| entry.path());
    paths.filter(|path| is_shim(path) && !path.ends_with("askfirst")).collect()
}

fn write_if_changed(path: &Path, text: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    state::replace(path, text.as_bytes()).and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o644)))
}

/// Makes `dir` hold a shim for the four tools, and for each of `more` and of the policy's programs that exists.
fn create(caller: &Caller, dir: &Path, more: &[String]) -> io::Result<BTreeSet<String>> {
    let own = env::current_exe()?;
    let policy_files = policy_files::here(caller);
    let rules = policy_files.policy().into_iter().flat_map(|policy| &policy.rules);
    let named = rules.flat_map(|(_, rule)| &rule.command).flat_map(|command| rule::programs(command)).map(String::from);
    let earlier: Vec<String> =
        shims_in(dir).iter().filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect();
    let extra = named
        .chain(more.iter().cloned())
        .chain(earlier.iter().cloned())
        .filter(|name| !name.contains('/') && !name.starts_with("askfirst"));
    let names: BTreeSet<String> = extra
        .filter(|name| lookup::real_tool(&caller.env, name).is_some())
        .chain(builtin::CORE.map(String::from))
        .collect();
    fs::create_dir_all(dir)?;
    for path in names.iter().map(|name| dir.join(name)).filter(|path| path.read_link().ok().as_ref() != Some(&own)) {
        if path.symlink_metadata().is_ok() && !is_shim(&path) && !lookup::is_askfirst(&path) {
            return Err(io::Error::other(format!("{} is there and is no shim", escape_path(&path))));
        }
        // In one step, since an agent may be running through it.
        tempfile::Builder::new().make_in(dir, |draft| symlink(&own, draft))?.persist(&path)?;
    }
    // Without its program, a shim would make `command -v` lie.
    earlier.iter().filter(|name| !names.contains(*name)).try_for_each(|name| fs::remove_file(dir.join(name)))?;
    write_if_changed(&dir.join(BASH_ENV_FILE), &[BASH_ENV, SCRIPT].concat()).map(|()| names)
}

/// The shim directory, made if need be. Where the home directory is read-only, it is one in the state directory.
fn ready(caller: &Caller) -> Result<PathBuf, Box<dyn std::error::Error>> {
    let made = |dir: PathBuf| create(caller, &dir, &[]).map(|_| dir);
    let dir = default_dir(caller)
        .ok()
        .and_then(|dir| made(dir).ok())
        .map_or_else(|| made(caller.state.folder("shims").map_err(io::Error::other)?), Ok)?;
    if dir.as_os_str().as_encoded_bytes().contains(&b':') {
        Err(format!("{} cannot be on PATH, since it has a colon in it", escape_path(&dir)).into())
    } else {
        Ok(dir)
    }
}

/// bash expands the value of BASH_ENV before it reads the file.
fn bash_env(dir: &Path) -> OsString {
    let path = dir.join(BASH_ENV_FILE);
    let is_plain = !path.as_os_str().as_encoded_bytes().iter().any(|byte| b"$`\\\"".contains(byte));
    if is_plain { path.into() } else { format!("${{{SHIMS}}}/{BASH_ENV_FILE}").into() }
}

pub fn run(caller: &Caller, run: &Run) -> Outcome {
    let dir = ready(caller)?;
    let path = env::join_paths(
        [dir.clone()].into_iter().chain(lookup::search_path(&caller.env).into_iter().filter(|other| *other != dir)),
    )?;
    let mut variables = vec![("PATH", path), (SHIMS, dir.clone().into()), ("BASH_ENV", bash_env(&dir))];
    let theirs =
        caller.env.get("BASH_ENV").filter(|file| !file.is_empty() && !Path::new(file).ends_with(BASH_ENV_FILE));
    variables.extend(theirs.map(|file| ("ASKFIRST_BASH_ENV", file.into())));
    variables.push((ancestry::RUN, caller.pid.to_string().into()));
    // A run inside a run keeps the outer one's terminal and workspace.
    if caller.env.get(presence::TERMINAL).is_none() {
        variables.push((presence::TERMINAL, caller.terminal_identity().unwrap_or("none".into()).into()));
    }
    variables.extend(places::Places::here(caller).workspace().map(|workspace| (places::WORKSPACE, workspace.into())));
    variables.extend(run.strict.then(|| (files::STRICT, "1".into())));
    variables.extend(run.wait.map(|span| (files::WAIT, format!("{}ms", span.0.as_millis()).into())));
    let error = process::exec(&run.command[0], &run.command, &variables);
    eprintln!("askfirst: {}: {error}", escape_path(Path::new(&run.command[0])));
    Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { shim::REFUSED })
}

pub fn env(caller: &Caller, dialect: Dialect) -> Outcome {
    let dir = ready(caller)?;
    let [dir, file] = [dir.as_os_str(), &bash_env(&dir)].map(|path| quote(path.as_encoded_bytes()));
    match dialect {
        Dialect::Sh => {
            println!(
                "case ${{BASH_ENV-}} in '' | */{BASH_ENV_FILE}) ;; *) export ASKFIRST_BASH_ENV=\"$BASH_ENV\" ;; esac"
            );
            print!("export {SHIMS}={dir} BASH_ENV={file}\n{SCRIPT}");
        }
        Dialect::Fish => print!("set -gx {SHIMS} {dir}\nset -gx BASH_ENV {file}\n{FISH_SCRIPT}"),
    }
    Ok(0)
}

/// The programs that `--tools all` stands for: those with rules of their own, and what starts them.
fn all_tools() -> Vec<String> {
    let files =
        builtin::files().filter(|file| file.rule.iter().any(|rule| !rule.command.is_empty()) || !file.tool.is_empty());
    let commands = files.flat_map(|file| {
        file.rule
            .iter()
            .flat_map(|rule| &rule.command)
            .chain(file.tool.iter().map(|tool| &tool.name))
            .chain(file.wrapper.iter().map(|wrapper| &wrapper.command))
    });
    commands.flat_map(|command| rule::programs(command)).map(String::from).collect()
}

pub fn install(caller: &Caller, install: &Install) -> Outcome {
    let dir = install.dir.as_deref().map_or_else(
        || Ok(default_dir(caller)?),
        |dir| caller.absolute(dir).map_err(Box::<dyn std::error::Error>::from),
    )?;
    let named = install.tools.iter().filter(|name| *name != "all");
    if let Some(name) =
        named.clone().find(|name| !builtin::knows(name) && !policy_files::here(caller).have_rule_about(name))
    {
        return Err(format!("no rule is about `{name}`; `askfirst rules list` shows what there is").into());
    }
    let all = install.tools.iter().any(|name| name == "all").then(all_tools).unwrap_or_default();
    let names = create(caller, &dir, &[&install.tools[..], &all].concat())
        .map_err(|error| format!("cannot create the shims in {}: {error}", escape_path(&dir)))?;
    println!("Shims in {}: {}", escape_path(&dir), Vec::from_iter(names.iter().cloned()).join(", "));
    named.filter(|name| !names.contains(*name)).for_each(|name| println!("No shim for {name}: it is not installed."));
    if let Some(file) = &install.profile_d {
        write_if_changed(file, SCRIPT).map_err(|error| format!("cannot write {}: {error}", escape_path(file)))?;
        println!("Wrote {}.", escape_path(file));
    }
    Ok(0)
}

pub fn uninstall(caller: &Caller, dir: Option<PathBuf>) -> Outcome {
    keep_from_agents(caller, "remove the shims")?;
    let (is_default, dir) = (dir.is_none(), dir.map_or_else(|| default_dir(caller), Ok)?);
    let shims = shims_in(&dir);
    shims.iter().try_for_each(fs::remove_file)?;
    let _ = fs::remove_file(dir.join(BASH_ENV_FILE));
    dir.ancestors().take(1 + usize::from(is_default)).for_each(|dir| _ = fs::remove_dir(dir));
    println!("Removed {} from {}.", crate::text::count(shims.len(), "shim"), escape_path(&dir));
    println!(
        "The binary, snapshots, journal, policy, profile.d snippet and agents' hooks stay.\nTo remove the hooks: askfirst hook uninstall"
    );
    Ok(0)
}
