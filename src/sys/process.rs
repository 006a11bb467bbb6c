//! This process: its descriptors, its directory and its user, and the `exec` that replaces it by the real tool.
//!
//! The real tool inherits whatever is changed here, so nothing of ours may stay open or moved after [`exec`].

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

const MOST_INPUT: u64 = 64 << 20;

/// Fills closed standard descriptors until exec, so that no file of ours is mistaken for one.
pub fn reserve_standard_descriptors() {
    let mut polled = [0, 1, 2].map(|fd| libc::pollfd { fd, events: 0, revents: 0 });
    // SAFETY: the pointer and the length describe `polled`.
    unsafe { libc::poll(polled.as_mut_ptr(), 3, 0) };
    let closed = polled.iter().filter(|fd| fd.revents & libc::POLLNVAL != 0);
    for _ in closed {
        // The file gets the lowest free number, and is closed on exec.
        let _ = File::options().read(true).write(true).open("/dev/null").map(File::into_raw_fd);
    }
}

/// Sets variables for all that this process starts or becomes. Call it only while there is no other thread.
pub fn set_variables(env: &[(&str, OsString)]) {
    for (name, value) in env {
        // SAFETY: only a seal's supervisor and `watch` have threads that are not scoped, and they set no variable.
        unsafe { std::env::set_var(name, value) };
    }
}

/// Removes variables, on the same terms as [`set_variables`].
pub fn unset_variables<'a>(names: impl Iterator<Item = &'a str>) {
    for name in names {
        // SAFETY: as in `set_variables`.
        unsafe { std::env::remove_var(name) };
    }
}

/// Replaces this process. Unlike `Command::exec` it leaves signals alone. Returns only on failure.
pub fn exec(program: &OsStr, argv: &[OsString], env: &[(&str, OsString)]) -> io::Error {
    set_variables(env);
    let c_string = |text: &OsStr| CString::new(text.as_bytes()).unwrap_or_default();
    let argv: Vec<CString> = argv.iter().map(|arg| c_string(arg)).collect();
    let Err(errno) = nix::unistd::execvp(&c_string(program), &argv);
    errno.into()
}

/// Returns a second handle on a descriptor that we inherited.
pub fn inherited(fd: RawFd) -> io::Result<File> {
    // SAFETY: F_GETFD only reads a flag, and fails on a closed descriptor.
    if unsafe { libc::fcntl(fd, libc::F_GETFD) } != 0 {
        return Err(io::ErrorKind::NotFound.into());
    }
    // SAFETY: the descriptor is open, and it is not close-on-exec, so nothing in this process owns it.
    Ok(unsafe { BorrowedFd::borrow_raw(fd) }.try_clone_to_owned()?.into())
}

/// Whether stdin has anything to read, or may get it yet. This does not wait, and takes nothing away.
pub fn may_have_input() -> io::Result<bool> {
    let mut stdin = inherited(libc::STDIN_FILENO)?;
    let metadata = stdin.metadata()?;
    if metadata.is_file() {
        return Ok(stdin.stream_position()? < metadata.len());
    }
    // It is a terminal, or /dev/null.
    if metadata.file_type().is_char_device() {
        return Ok(false);
    }
    let mut polled = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    poll(&mut polled, PollTimeout::ZERO)?;
    let is_ended_and_empty = polled[0].revents() == Some(PollFlags::POLLHUP);
    Ok(!is_ended_and_empty)
}

/// Copies a pipe to its end. Fails if it stays silent for longer than `patience`.
pub fn drain(pipe: &mut File, to: &mut File, patience: Duration) -> io::Result<()> {
    let timeout = PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX);
    let mut buffer = vec![0; 1 << 16];
    loop {
        if poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], timeout)? == 0 {
            return Err(io::Error::other(format!("it stayed open and silent for {} s", patience.as_secs())));
        }
        match pipe.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length])?,
        }
    }
}

/// Makes the inherited descriptor `fd` read from `file`, for us and for the real tool.
pub fn replace_inherited(fd: RawFd, file: &File) -> io::Result<()> {
    // SAFETY: both are plain numbers to dup2, and no Rust value owns an inherited descriptor.
    if unsafe { libc::dup2(file.as_raw_fd(), fd) } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Gives up the caller's session and every descriptor, so that its pipes and locks end when it does.
///
/// Each then leads to /dev/null, so that whatever owns one here stays valid.
pub fn leave_caller() {
    let _ = nix::unistd::setsid();
    let Ok(entries) = std::fs::read_dir("/dev/fd") else { return };
    let open: Vec<RawFd> = entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return };
    for fd in open {
        let _ = replace_inherited(fd, &null);
    }
}

/// Keeps other processes of the same user from reading our memory and our descriptors.
pub fn keep_memory_secret() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_dumpable(false);
}

/// Lowers our priority.
pub fn lower_priority() {
    // SAFETY: takes a number and touches no memory.
    unsafe { libc::nice(10) };
}

/// Returns our own directory, or `None` if it is gone.
pub fn current_dir() -> Option<PathBuf> {
    std::env::current_dir().ok()
}

/// Returns the path of this program. Started as a shim, macOS gives that of the link.
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    if cfg!(target_os = "linux") { Ok(path) } else { path.canonicalize() }
}

/// Returns `path` from the root, without `.` and doubled slashes.
pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    std::path::absolute(path)
}

/// Returns the effective user id.
pub fn user_id() -> u32 {
    nix::unistd::geteuid().as_raw()
}

/// Reads a whole file, or stdin if `path` is `-`.
pub fn read_input(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MOST_INPUT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MOST_INPUT {
        return Err(io::Error::other("it is longer than 64 MiB"));
    }
    Ok(bytes)
}
