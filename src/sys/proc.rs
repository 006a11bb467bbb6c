//! What Linux's /proc tells about other processes and about mounts. Elsewhere it tells nothing.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

pub struct Process {
    pub pid: u32,
    pub argv: Vec<OsString>,
    parent: u32,
    start_ticks: u64,
}

impl Process {
    fn read(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name in parentheses may hold anything, so count from its end.
        let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let field = |index: usize| fields.split_ascii_whitespace().nth(index);
        let line = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let argv = line
            .strip_suffix(&[0])
            .unwrap_or(&line)
            .split(|&byte| byte == 0)
            .map(|word| OsString::from_vec(word.into()))
            .collect();
        Some(Self { pid, argv, parent: field(1)?.parse().ok()?, start_ticks: field(19)?.parse().ok()? })
    }

    /// The earliest time that a file made by this process can carry.
    #[cfg(target_os = "linux")]
    pub fn started(&self) -> Option<SystemTime> {
        use nix::time::ClockId;
        let per_second = u64::try_from(nix::unistd::sysconf(nix::unistd::SysconfVar::CLK_TCK).ok()??).ok()?;
        let boot = SystemTime::now() - Duration::from(ClockId::CLOCK_BOOTTIME.now().ok()?);
        // File times come from a clock that lags by up to one step.
        let lag = Duration::from(ClockId::CLOCK_REALTIME_COARSE.res().ok()?);
        Some(boot + Duration::from_millis(self.start_ticks * 1000 / per_second) - lag)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn started(&self) -> Option<SystemTime> {
        None
    }
}

/// The process `first`, its parent, and so on.
pub fn ancestors(first: u32) -> impl Iterator<Item = Process> {
    let mut next = first;
    std::iter::from_fn(move || Process::read(next).inspect(|process| next = process.parent)).take(64)
}

/// Every mount point, bind mounts on the same device included.
pub fn mount_points() -> Vec<PathBuf> {
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let fields = table.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b' ').nth(4));
    fields.map(|field| OsString::from_vec(crate::text::unescape(field)).into()).collect()
}
