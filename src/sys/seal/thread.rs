//! A thread of a sealed run that waits in a call: its memory and its descriptors.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::offset_of;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::calls::{NamedPath, Opening, STOPPED};
use crate::sys::proc;

/// No read of memory crosses a multiple of this, since the next page may not be there.
const PAGE: u64 = 4096;
/// Most strings end within this many bytes.
const FIRST_READ: u64 = 256;
/// The kernel starts no program with more bytes of arguments, or of variables, than this.
const MOST_BYTES: usize = 6 << 20;

/// One thread of a process.
#[derive(Clone, Copy)]
pub struct Thread {
    pub id: u32,
    pub process: u32,
}

/// What a thread is doing.
pub enum Activity {
    /// It sleeps in a call of the kind that a seal stops.
    InStoppedCall,
    /// It runs or is about to, in the kernel or outside. `user_time` grows only outside.
    Running { user_time: u64 },
    /// It sleeps in some other call, is gone, or keeps that secret.
    Elsewhere,
}

impl Thread {
    /// Returns the path of `name` in its folder under /proc.
    pub(super) fn in_proc(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.id).into()
    }

    pub(super) fn read(self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let remote = RemoteIoVec { base: address as usize, len: buffer.len() };
        match process_vm_readv(Pid::from_raw(self.id as i32), &mut [IoSliceMut::new(buffer)], &[remote])? {
            length if length == remote.len => Ok(()),
            _ => Err(Errno::EFAULT.into()),
        }
    }

    /// Writes `bytes` at `address`, and returns how many that was.
    pub fn write(self, address: u64, bytes: &[u8]) -> usize {
        let remote = RemoteIoVec { base: address as usize, len: bytes.len() };
        process_vm_writev(Pid::from_raw(self.id as i32), &[IoSlice::new(bytes)], &[remote]).unwrap_or(0)
    }

    /// Reads the `open_how` at `address`, by which openat2 opens `named`.
    pub fn read_how(self, named: NamedPath, address: u64) -> io::Result<(NamedPath, Opening)> {
        let field = |offset: usize| self.number(address.wrapping_add(offset as u64));
        let is_dir_root = field(offset_of!(libc::open_how, resolve))? & libc::RESOLVE_IN_ROOT != 0;
        Ok((NamedPath { is_dir_root, ..named }, Opening::of(field(offset_of!(libc::open_how, flags))?)))
    }

    /// Reads the 64-bit number at `address`.
    pub fn number(self, address: u64) -> io::Result<u64> {
        Ok(self.numbers(address)?[0])
    }

    /// Reads at least one number at `address`, and those after it that are near and on the same page.
    fn numbers(self, address: u64) -> io::Result<Vec<u64>> {
        let mut bytes = vec![0; (PAGE - address % PAGE).clamp(8, FIRST_READ) as usize];
        self.read(address, &mut bytes)?;
        Ok(bytes.as_chunks().0.iter().map(|number| u64::from_ne_bytes(*number)).collect())
    }

    /// Reads the C string at `address`.
    pub fn string(self, mut address: u64) -> io::Result<OsString> {
        let mut bytes = Vec::new();
        while bytes.len() < MOST_BYTES {
            let known = bytes.len();
            let length = (PAGE - address % PAGE).min(if known == 0 { FIRST_READ } else { PAGE });
            bytes.resize(known + length as usize, 0);
            self.read(address, &mut bytes[known..])?;
            if let Some(end) = memchr::memchr(0, &bytes[known..]) {
                bytes.truncate(known + end);
                return Ok(OsString::from_vec(bytes));
            }
            address += length;
        }
        Err(Errno::E2BIG.into())
    }

    /// Reads the first `most` strings of the list at `address`, which ends in a null pointer.
    pub fn strings(self, address: u64, most: usize) -> io::Result<Vec<OsString>> {
        let mut strings = Vec::new();
        let mut total = 0;
        let mut pointers = Vec::new().into_iter();
        while address != 0 && strings.len() < most {
            if pointers.len() == 0 {
                pointers = self.numbers(address.wrapping_add(8 * strings.len() as u64))?.into_iter();
            }
            let pointer = pointers.next().unwrap_or(0);
            if pointer == 0 {
                break;
            }
            let string = self.string(pointer)?;
            total += string.len() + 1;
            if total > MOST_BYTES {
                return Err(Errno::E2BIG.into());
            }
            strings.push(string);
        }
        Ok(strings)
    }

    /// Finds out what it is doing.
    pub fn activity(self) -> Activity {
        let text = fs::read_to_string(self.in_proc("syscall")).unwrap_or_default();
        let first_word = text.split_ascii_whitespace().next().unwrap_or_default();
        if first_word == "running"
            && let Some(user_time) = proc::user_time_of_thread(self.id)
        {
            return Activity::Running { user_time };
        }
        // No call about a file can be under way behind one about a socket.
        let is_about_socket = [libc::SYS_connect, libc::SYS_sendto, libc::SYS_sendmsg]
            .iter()
            .any(|number| first_word.parse() == Ok(*number));
        if !is_about_socket && STOPPED.iter().any(|row| first_word.parse() == Ok(row.number)) {
            Activity::InStoppedCall
        } else {
            Activity::Elsewhere
        }
    }

    /// Whether its descriptor `number` is open for writing. The link to it in /proc has that as its mode.
    pub fn can_write_to(self, number: i32) -> bool {
        self.in_proc(&format!("fd/{number}")).symlink_metadata().is_ok_and(|link| !link.permissions().readonly())
    }

    /// Returns a path that leads to the program which it runs.
    pub fn program(self) -> PathBuf {
        self.in_proc("exe")
    }

    /// Returns a second handle on its descriptor `number`.
    pub fn descriptor(self, number: i32) -> io::Result<File> {
        self.share_descriptor(number).or_else(|_| {
            // A container may forbid sharing. Opening anew works for all but a socket.
            let mut options = File::options();
            options.read(number == 0).append(number != 0).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK);
            options.open(self.in_proc(&format!("fd/{number}")))
        })
    }

    fn share_descriptor(self, number: i32) -> io::Result<File> {
        // SAFETY: both calls take only numbers, and each returns a new descriptor that nothing else owns.
        unsafe {
            let process = Errno::result(libc::syscall(libc::SYS_pidfd_open, self.process, 0))?;
            let process = OwnedFd::from_raw_fd(process as i32);
            let shared = Errno::result(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0))?;
            Ok(File::from_raw_fd(shared as i32))
        }
    }

    /// Writes `text` to its stderr. That may wait for a reader.
    pub fn tell(self, text: &str) {
        if let Ok(mut stderr) = self.descriptor(libc::STDERR_FILENO) {
            let _ = stderr.write_all(text.as_bytes());
        }
    }

    /// Kills its process.
    pub fn kill(self) {
        let _ = kill(Pid::from_raw(self.process as i32), Signal::SIGKILL);
    }
}
