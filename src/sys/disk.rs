//! Writing files so that a kill leaves nothing half done, and a power cut loses nothing.
//!
//! A [`Draft`] gives the first, and [`sync`] the second. The rest keeps a sparse file sparse when it is copied.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::{Whence, lseek};

/// A draft's name where the system has no unnamed files. It is fixed, so that the next try takes over what a kill left.
const DRAFT_NAME: &str = ".askfirst-restoring";
/// Past this many files, syncing their whole file system is quicker than syncing each.
#[cfg(target_os = "linux")]
const MOST_SYNCED_SINGLY: usize = 64;
const BLOCK: usize = 4096;
/// A file is read in pieces of this many bytes.
const PIECE: u64 = 256 << 10;
/// Below this a copy is quicker than asking the file system to share blocks.
const LEAST_TO_CLONE: u64 = 64 << 10;
/// The unit in which the system counts a file's blocks.
const STAT_BLOCK: u64 = 512;

/// A private file that is being written, and gets its name only when it is whole.
pub struct Draft {
    pub file: File,
    /// Its name until then, if it needs one.
    name: Option<PathBuf>,
}

impl Draft {
    /// Starts a file in `dir`.
    pub fn new(dir: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.write(true).mode(0o600);
        #[cfg(target_os = "linux")]
        if Path::new("/proc/self/fd").is_dir()
            && let Ok(file) = options.clone().custom_flags(nix::libc::O_TMPFILE).open(dir)
        {
            return Ok(Self { file, name: None });
        }
        let name = dir.join(DRAFT_NAME);
        let _ = fs::remove_file(&name);
        Ok(Self { file: options.create_new(true).open(&name)?, name: Some(name) })
    }

    /// Gives the file its name, which must be free.
    pub fn finish(self, path: &Path) -> io::Result<()> {
        if let Some(name) = &self.name {
            return fs::rename(name, path);
        }
        let descriptor = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        Ok(nix::unistd::linkat(AT_FDCWD, &*descriptor, AT_FDCWD, path, AtFlags::AT_SYMLINK_FOLLOW)?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = fs::remove_file(name);
        }
    }
}

/// Opens the file at `path` to read it. If it is ours and its mode forbids that, the mode is changed for a moment.
pub fn open_even_unreadable(path: &Path) -> io::Result<File> {
    let denial = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => error,
        outcome => return outcome,
    };
    let mode = path.metadata()?.permissions();
    fs::set_permissions(path, fs::Permissions::from_mode(mode.mode() | 0o400)).map_err(|_| denial)?;
    let opened = File::open(path);
    fs::set_permissions(path, mode)?;
    opened
}

/// Whether a file takes less room than it has bytes.
pub fn has_holes(metadata: &fs::Metadata) -> bool {
    metadata.is_file() && metadata.blocks() * STAT_BLOCK + BLOCK as u64 <= metadata.len()
}

/// Returns how many bytes a file takes on the disk, apart from the rest of its last block.
pub fn room_taken(metadata: &fs::Metadata) -> u64 {
    if has_holes(metadata) { metadata.blocks() * STAT_BLOCK } else { metadata.len() }
}

/// Returns the parts of `file` that are no holes.
pub fn data_ranges(file: &File) -> io::Result<Vec<Range<u64>>> {
    let metadata = file.metadata()?;
    let whole = || Ok(Vec::from([Range { start: 0, end: metadata.len() }]));
    if !has_holes(&metadata) {
        return whole();
    }
    let mut ranges = Vec::new();
    let mut end = 0;
    loop {
        let start = match lseek(file, end, Whence::SeekData) {
            Ok(start) => start,
            Err(Errno::ENXIO) => return Ok(ranges),
            Err(_) => return whole(),
        };
        end = lseek(file, start, Whence::SeekHole)?;
        if end <= start {
            return whole();
        }
        ranges.push(start as u64..end as u64);
    }
}

/// Hands each piece of `file` that is no hole to `sink`, with its offset. Returns the file's length.
pub fn read_data(file: &File, sink: &mut dyn FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let mut buffer = vec![0; length.min(PIECE) as usize];
    for Range { start: mut offset, end } in data_ranges(file)? {
        while offset < end.min(length) {
            let wanted = buffer.len().min((end.min(length) - offset) as usize);
            let read = file.read_at(&mut buffer[..wanted], offset)?;
            if read == 0 {
                return Ok(offset);
            }
            sink(offset, &buffer[..read])?;
            offset += read as u64;
        }
    }
    Ok(length)
}

/// Copies `source`, which is open at `from`, to the new private file `to`. Holes stay holes, and blocks are shared where
/// the file system can. Returns the length.
pub fn copy(from: &Path, source: &File, to: &Path) -> io::Result<u64> {
    if source.metadata()?.len() >= LEAST_TO_CLONE && reflink_copy::reflink(from, to).is_ok() {
        fs::set_permissions(to, fs::Permissions::from_mode(0o600))?;
        return Ok(to.metadata()?.len());
    }
    let target = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    let length = read_data(source, &mut |offset, bytes| target.write_all_at(bytes, offset))?;
    // It may end in a hole.
    if target.metadata()?.len() < length {
        target.set_len(length)?;
    }
    Ok(length)
}

/// The size of a file system, and how much of it we may still use.
pub struct Space {
    pub total: u64,
    pub free: u64,
}

/// Returns the space of the file system that `path` is on.
#[allow(clippy::useless_conversion, reason = "the counts have 32 bits on macOS")]
pub fn space(path: &Path) -> io::Result<Space> {
    let found = nix::sys::statvfs::statvfs(path)?;
    let unit = u64::from(found.fragment_size());
    Ok(Space { total: u64::from(found.blocks()) * unit, free: u64::from(found.blocks_available()) * unit })
}

/// Waits until the files and directories at `paths`, which are on one file system, are on the disk.
pub fn sync(paths: BTreeSet<PathBuf>) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(first) = paths.first()
        && paths.len() > MOST_SYNCED_SINGLY
    {
        return Ok(nix::unistd::syncfs(File::open(first)?)?);
    }
    paths.iter().try_for_each(|path| File::open(path)?.sync_all())
}

/// What a process may have a file open for.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenFor {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only a seal asks"))]
    Writing,
    /// A reader can open the file again for writing through /proc, even after it has lost its name.
    Anything,
}

/// Whether some process has the file at `path` open for `purpose`. `None` if the system does not tell.
#[cfg(target_os = "linux")]
pub fn is_open(path: &Path, purpose: OpenFor) -> Option<bool> {
    use nix::libc;
    const F_SETSIG: libc::c_int = 10;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path).ok()?;
    let lease = if purpose == OpenFor::Writing { libc::F_RDLCK } else { libc::F_WRLCK };
    // SAFETY: each takes a number. The kernel gives the lease only if nobody is in its way.
    let outcome = unsafe {
        // Whoever opens the file meanwhile has us signalled. The default signal would kill us, and this one is ignored.
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
        let outcome = Errno::result(libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, lease));
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_UNLCK);
        outcome
    };
    match outcome {
        Ok(_) => Some(false),
        Err(Errno::EAGAIN) => Some(true),
        Err(_) => None,
    }
}

/// macOS has no quick way to tell.
#[cfg(not(target_os = "linux"))]
pub fn is_open(_path: &Path, _purpose: OpenFor) -> Option<bool> {
    None
}
