//! Users' accounts, and the standard directories that follow from the home directory.
//!
//! The shipped binary is linked statically. There the C library crashes when it loads a name service such as systemd
//! or LDAP, so this process reads only /etc/passwd, and asks the `getent` program about anybody else.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::unistd::{User, geteuid};

use super::probe::Probe;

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
fn ask_getent(account: &str) -> Option<PathBuf> {
    let entry = Probe::tool("getent").ok()?.args(["passwd", "--", account]).stdout().ok()?;
    let home = entry.split(|&byte| byte == b':').nth(5)?;
    Some(OsStr::from_bytes(home).into())
}

/// The home directory of the user called `name`. `None` if there is no such user, or if that cannot be found out.
pub fn home_of(name: &str) -> Option<PathBuf> {
    load_no_name_service();
    match User::from_name(name) {
        Ok(Some(user)) => Some(user.dir),
        // getent would take a number for a user id.
        _ if name.parse::<u32>().is_ok() => None,
        _ => ask_getent(name),
    }
}

/// The home directory of our own account, whatever `HOME` says.
pub fn own_home() -> Option<PathBuf> {
    load_no_name_service();
    match User::from_uid(geteuid()) {
        Ok(Some(user)) => Some(user.dir),
        _ => ask_getent(&geteuid().to_string()),
    }
}

/// Calls a function of the `dirs` crate, which looks up our account when `HOME` is not set.
fn standard(find: fn() -> Option<PathBuf>) -> Option<PathBuf> {
    if std::env::var_os("HOME").is_none_or(|home| home.is_empty()) {
        load_no_name_service();
    }
    find()
}

/// The home directory.
pub fn home_dir() -> Option<PathBuf> {
    standard(dirs::home_dir)
}

/// Where programs keep their settings: `~/.config` on Linux.
pub fn config_dir() -> Option<PathBuf> {
    standard(dirs::config_dir)
}

/// Where programs keep their data: `~/.local/share` on Linux.
pub fn data_dir() -> Option<PathBuf> {
    standard(dirs::data_dir)
}

/// Where programs keep their state: `~/.local/state` on Linux.
pub fn state_dir() -> Option<PathBuf> {
    standard(dirs::state_dir).or_else(|| standard(dirs::data_local_dir))
}
