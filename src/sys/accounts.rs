//! Users' accounts, and the standard directories that follow from the home directory.
//!
//! The shipped binary is linked statically. There the C library crashes when it loads a name service such as systemd
//! or LDAP, so this process reads only /etc/passwd, and asks the `getent` program about anybody else.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use nix::unistd::{User, geteuid};

use super::environment::Environment;
use super::prober::Prober;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn load_no_name_service() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        /// Declared in glibc's <nss.h>.
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: both arguments are C strings that live as long as the process.
    ONCE.call_once(|| _ = unsafe { __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr()) });
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn load_no_name_service() {}

/// The home directory of the account that has this name or number, as `getent` reports it.
fn ask_getent(env: &Environment, account: &str) -> Option<PathBuf> {
    let entry = Prober::new(env).tool("getent").ok()?.args(["passwd", "--", account]).stdout().ok()?;
    // It reads NAME:PASSWORD:UID:GID:COMMENT:HOME:SHELL.
    let home = entry.split(|&byte| byte == b':').nth(5)?;
    Some(OsStr::from_bytes(home).into())
}

/// Returns the home directory of the user called `name`, or `None` if no such user can be found.
pub fn home_of(env: &Environment, name: &str) -> Option<PathBuf> {
    load_no_name_service();
    match User::from_name(name) {
        Ok(Some(user)) => Some(user.dir),
        // getent would take a number for a user id.
        _ if name.parse::<u32>().is_ok() => None,
        _ => ask_getent(env, name),
    }
}

/// Returns the home directory of our own account, whatever `HOME` says.
pub fn own_home(env: &Environment) -> Option<PathBuf> {
    load_no_name_service();
    match User::from_uid(geteuid()) {
        Ok(Some(user)) => Some(user.dir),
        _ => ask_getent(env, &geteuid().to_string()),
    }
}

/// The files that list this machine's own users and groups, each as `NAME:PASSWORD:ID:…`.
pub const USERS: &str = "/etc/passwd";
pub const GROUPS: &str = "/etc/group";

/// The names and ids in [`USERS`] or [`GROUPS`]. find asks about every file, so each is read only once.
fn entries(file: &str) -> &'static [(String, u32)] {
    static READ: [OnceLock<Vec<(String, u32)>>; 2] = [const { OnceLock::new() }; 2];
    let entry = |line: &str| {
        let mut fields = line.split(':');
        Some((fields.next()?.into(), fields.nth(1)?.parse().ok()?))
    };
    READ[usize::from(file == GROUPS)]
        .get_or_init(|| std::fs::read_to_string(file).unwrap_or_default().lines().filter_map(entry).collect())
}

/// Returns the id for `name`, if `file` has that or it is a number.
pub fn local_id(file: &str, name: &str) -> Option<u32> {
    entries(file).iter().find(|(known, _)| known == name).map(|(_, id)| *id).or(name.parse().ok())
}

/// Whether `file` has `id`.
pub fn is_local(file: &str, id: u32) -> bool {
    entries(file).iter().any(|(_, known)| *known == id)
}

/// A user's home directory, and the standard directories below it. Each is `None` where it cannot be found.
#[derive(Debug, Default)]
pub struct Directories {
    pub home: Option<PathBuf>,
    /// Where programs keep their settings: `~/.config` on Linux.
    pub config: Option<PathBuf>,
    /// Where programs keep their data: `~/.local/share` on Linux.
    pub data: Option<PathBuf>,
    /// Where programs keep their state: `~/.local/state` on Linux.
    pub state: Option<PathBuf>,
}

impl Directories {
    /// Finds the directories of this process.
    pub fn current() -> Self {
        // Without HOME, the `dirs` crate looks up our account.
        if std::env::var_os("HOME").is_none_or(|home| home.is_empty()) {
            load_no_name_service();
        }
        // `dirs` reads these variables only on Linux. A trial's scratch directory needs them everywhere.
        let named = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
        Self {
            home: dirs::home_dir(),
            config: named("XDG_CONFIG_HOME").or_else(dirs::config_dir),
            data: named("XDG_DATA_HOME").or_else(dirs::data_dir),
            state: named("XDG_STATE_HOME").or_else(dirs::state_dir).or_else(dirs::data_local_dir),
        }
    }
}
