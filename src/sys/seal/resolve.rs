//! Resolves a path as the kernel will for a stopped thread, which has its own directory, descriptors, root and mounts.
//!
//! The kernel cannot do it for us, since `/proc/self` and an absolute link would then mean our own. So we go name by
//! name, from one open folder to the next. A plain path of a thread that has our own root is only looked at.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::libc::{AT_FDCWD, PATH_MAX};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags, StatxFlags};
use rustix::fs::{fstatfs, openat, openat2, readlinkat, statx};

use super::calls::{Follow, NamedPath};
use super::thread::Thread;
use crate::sys::{paths, proc};

/// As many links as the kernel follows in one path.
const MOST_LINKS: usize = 40;
/// The inode of the top folder of /proc.
const TOP_OF_PROC: u64 = 1;

/// What a path leads to.
pub struct Resolved {
    /// Its path among our own mounts, with no link in it.
    pub path: PathBuf,
    /// What is there now, if anything.
    pub metadata: Option<Metadata>,
}

/// Where a walk has ended.
enum End {
    /// At this name in an open folder.
    Entry(File, OsString),
    /// At an open folder, or at the file that a descriptor has open.
    Itself(File),
}

/// Opens `name` only to stand for its place. That needs no permission to read it, and has no effect on a device.
pub(super) fn open_place(dir: impl AsFd, name: impl AsRef<Path>, follow: Follow) -> io::Result<File> {
    let flags = if follow == Follow::Yes { OFlags::empty() } else { OFlags::NOFOLLOW };
    Ok(openat(dir, name.as_ref(), flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Returns `None` if the kernel does not say, as before Linux 5.8.
pub(super) fn mount_and_inode(dir: impl AsFd, name: &Path) -> Option<(u64, u64)> {
    let wanted = StatxFlags::MNT_ID | StatxFlags::INO;
    let found = statx(dir, name, AtFlags::EMPTY_PATH, wanted).ok()?;
    let is_answered = StatxFlags::from_bits_retain(found.stx_mask).contains(wanted);
    if is_answered { Some((found.stx_mnt_id, found.stx_ino)) } else { None }
}

fn is_same_folder(one: &File, other: &File) -> io::Result<bool> {
    let is_same_mount = mount_and_inode(one, Path::new("")) == mount_and_inode(other, Path::new(""));
    Ok(is_same_mount && paths::is_same_file(&one.metadata()?, &other.metadata()?))
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Ok(found) => Ok(Some(found)),
        Err(error) if paths::means_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Puts the names in `path` on top of `pending`, which is taken from its end.
fn push_names(pending: &mut Vec<OsString>, path: &OsStr) {
    let names = path.as_bytes().rsplit(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b"."));
    pending.extend(names.map(|name| OsStr::from_bytes(name).into()));
}

impl Thread {
    /// Reads the path that `named` has.
    pub fn path(self, named: NamedPath) -> io::Result<PathBuf> {
        named.address.map_or(Ok(PathBuf::new()), |address| Ok(self.string(address)?.into()))
    }

    /// Returns what `named` leads to. `None` means that it is no file of ours, or that the call will fail by itself.
    pub fn resolve(self, named: NamedPath, follow: Follow) -> io::Result<Option<Resolved>> {
        self.resolve_path(named, &self.path(named)?, follow)
    }

    /// Whether `word`, as a path, leads the thread to a file that it would not lead us to from the same directory.
    pub fn reads_differently(self, word: &OsStr) -> bool {
        let named = NamedPath { dir: AT_FDCWD, address: None, is_dir_root: false };
        let Ok(Some(Resolved { metadata: Some(theirs), .. })) = self.resolve_path(named, word.as_ref(), Follow::No)
        else {
            return false;
        };
        let ours = self.directory().and_then(|dir| paths::metadata(&dir.join(word)));
        !ours.is_ok_and(|ours| paths::is_same_file(&ours, &theirs))
    }

    /// Does what [`Self::resolve`] does, where the path has been read already.
    pub fn resolve_path(self, named: NamedPath, given: &Path, follow: Follow) -> io::Result<Option<Resolved>> {
        if given.as_os_str().len() >= PATH_MAX as usize {
            return Ok(None);
        }
        if let Some(resolved) = self.resolve_plain(named, given, follow) {
            return Ok(Some(resolved));
        }
        match if_present(self.walk(named, given, follow))? {
            Some(End::Entry(dir, name)) => {
                let Some(folder) = self.name_of(&dir)? else { return Ok(None) };
                let metadata = if_present(open_place(&dir, &name, Follow::No).and_then(|found| found.metadata()))?;
                Ok(Some(Resolved { path: folder.join(name), metadata }))
            }
            Some(End::Itself(file)) => {
                let metadata = Some(file.metadata()?);
                Ok(self.name_of(&file)?.map(|path| Resolved { path, metadata }))
            }
            None => Ok(None),
        }
    }

    /// The link in /proc to what the relative paths of `named` start from.
    fn start_of(self, named: NamedPath) -> PathBuf {
        if named.dir == AT_FDCWD { self.in_proc("cwd") } else { self.in_proc(&format!("fd/{}", named.dir)) }
    }

    /// Resolves the usual path, which has no link and no `..`, in a few calls. Returns `None` for any other.
    fn resolve_plain(self, named: NamedPath, given: &Path, follow: Follow) -> Option<Resolved> {
        let climbs = given.components().any(|part| part == Component::ParentDir);
        if climbs || named.is_dir_root || given.file_name().is_none() || !self.has_our_root() {
            return None;
        }
        let start = if given.is_absolute() { PathBuf::new() } else { fs::read_link(self.start_of(named)).ok()? };
        let path: PathBuf = start.join(given).components().collect();
        if !path.is_absolute() || paths::is_long(&path) {
            return None;
        }
        let open = |path: &Path| {
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).map(File::from)
        };
        let metadata = match open(&path) {
            Ok(found) => Some(found.metadata().ok()?),
            Err(rustix::io::Errno::NOENT) if open(path.parent()?).is_ok() => None,
            Err(_) => return None,
        };
        let leads_on = follow == Follow::Yes && metadata.as_ref().is_some_and(Metadata::is_symlink);
        if leads_on { None } else { Some(Resolved { path, metadata }) }
    }

    fn walk(self, named: NamedPath, given: &Path, follow: Follow) -> io::Result<End> {
        let root = if named.is_dir_root { self.start_of(named) } else { self.in_proc("root") };
        let root = open_place(CWD, root, Follow::Yes)?;
        let mut dir =
            if given.is_absolute() { root.try_clone()? } else { open_place(CWD, self.start_of(named), Follow::Yes)? };
        let mut pending = Vec::new();
        push_names(&mut pending, given.as_os_str());
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                if !is_same_folder(&dir, &root)? {
                    dir = open_place(&dir, name, Follow::No)?;
                }
                continue;
            }
            let is_last = pending.is_empty();
            let found = if_present(open_place(&dir, &name, Follow::No))?;
            let is_link = found.as_ref().map(File::metadata).transpose()?.is_some_and(|found| found.is_symlink());
            if is_last && (follow == Follow::No || !is_link) {
                return Ok(End::Entry(dir, name));
            }
            if !is_link {
                dir = found.ok_or(Errno::ENOENT)?;
                continue;
            }
            links += 1;
            if links > MOST_LINKS {
                return Err(Errno::ELOOP.into());
            }
            match self.read_link(&dir, &name)? {
                Some(target) => {
                    if target.is_absolute() {
                        dir = root.try_clone()?;
                    }
                    push_names(&mut pending, target.as_os_str());
                }
                None => dir = open_place(&dir, &name, Follow::Yes)?,
            }
        }
        Ok(End::Itself(dir))
    }

    /// Reads the link `name` in `dir` as the thread would. Returns `None` for one in a process's folder under /proc,
    /// which leads straight to an open file whatever it reads.
    fn read_link(self, dir: &File, name: &OsStr) -> io::Result<Option<PathBuf>> {
        if fstatfs(dir)?.f_type == PROC_SUPER_MAGIC {
            let folder = dir.metadata()?;
            if folder.ino() != TOP_OF_PROC {
                return Ok(None);
            }
            if name == "self" || name == "thread-self" {
                // A /proc that was mounted in a pid namespace has other numbers than ours.
                let has_our_numbers = readlinkat(dir, "self", []).is_ok();
                let (process, thread) =
                    if has_our_numbers { (self.process, self.id) } else { proc::innermost_ids(self.id)? };
                let target = if name == "self" { process.to_string() } else { format!("{process}/task/{thread}") };
                return Ok(Some(target.into()));
            }
        }
        Ok(Some(OsString::from_vec(readlinkat(dir, name, [])?.into_bytes()).into()))
    }
}
