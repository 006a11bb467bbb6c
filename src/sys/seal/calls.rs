//! The system calls that a seal stops, and what each one's arguments mean.
//!
//! A descriptor that can write anywhere in a file is judged when it is opened, so write, mmap, splice and their like
//! need no row. One that was opened for appending counts as harmless, so every call that lets it do more has a row.

use nix::libc::{self, c_long};

/// unlinkat with these flags asks whether there is a supervisor.
pub const ARE_YOU_THERE: i32 = 0x6173_6b00;
/// With these it hands the supervisor a message.
pub const MESSAGE: i32 = 0x6173_6c00;
/// An open without any of these flags only reads.
const WRITING_FLAGS: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_TRUNC | libc::O_CREAT;
/// The kernel adds this flag to every open, and a 64-bit C library defines it as 0.
const O_LARGEFILE: i32 = if cfg!(target_arch = "x86_64") { 0o100_000 } else { 0o400_000 };
/// Every other mode of fallocate clears or moves bytes.
const MODES_THAT_RESERVE: i32 = libc::FALLOC_FL_KEEP_SIZE | libc::FALLOC_FL_UNSHARE_RANGE;
/// The ioctl that punches a hole. It differs by `HOLE_VARIANTS` from its 64-bit twin, and from FS_IOC_ZERO_RANGE.
const FS_IOC_UNRESVSP: i32 = 0x4030_5829;
const HOLE_VARIANTS: i32 = 0x12;
const RWF_NOAPPEND: i32 = 0x20;
/// It has this number on every architecture, and the C library's headers may lack it.
const SYS_FCHMODAT2: c_long = 452;

/// How a call names a file.
#[derive(Debug, Clone, Copy)]
pub struct NamedPath {
    /// The descriptor that the path starts from.
    pub dir: i32,
    /// Where the path is in the caller's memory. With no path, the file is the one that `dir` has open.
    pub address: Option<u64>,
    /// `dir` also stands for the root, as openat2 allows.
    pub is_dir_root: bool,
}

/// Says whether a link at the end of a path is followed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Follow {
    Yes,
    No,
}

/// A call that was stopped.
#[derive(Debug, Clone, Copy)]
pub enum Syscall {
    Open(NamedPath, Opening),
    /// openat2, which has its flags at this address.
    OpenWithHow(NamedPath, u64),
    /// It gives a file this length.
    Resize(NamedPath, u64),
    /// It clears or removes a part of a file.
    Erase(NamedPath),
    /// It lets a descriptor change what the file has already, even if it was opened for appending.
    Overwrite(NamedPath),
    /// It removes a file or an empty folder.
    Remove(NamedPath),
    Rename {
        from: NamedPath,
        to: NamedPath,
        renaming: Renaming,
    },
    /// It makes a symbolic link, or a hard link to the file `of`.
    Link {
        at: NamedPath,
        of: Option<NamedPath>,
    },
    /// It makes a folder, a pipe or an empty file.
    Make(NamedPath),
    ChangeMode(NamedPath),
    /// The same path may lead elsewhere afterwards.
    ChangeRoot,
    /// It starts a program, whose arguments and variables are listed at these addresses.
    Start {
        program: NamedPath,
        argv: u64,
        variables: u64,
    },
    /// It connects the descriptor `socket` to the `sockaddr` at this address, which has this length.
    Connect {
        socket: i32,
        address: u64,
        length: usize,
    },
    /// The same with TCP Fast Open, where a `msghdr` at this address has those two.
    ConnectWithMessage(i32, u64),
    /// It asks for the variables of the run, and has `room` bytes for them at this address.
    AreYouThere {
        address: u64,
        room: usize,
    },
    /// It has a message at this address, and `room` bytes there for the response.
    Message {
        address: u64,
        room: usize,
    },
    /// A 32-bit program makes a call.
    Foreign,
}

/// What an open may do to the file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Opening {
    Reads,
    /// It makes the file, and changes none that is there.
    OnlyCreates(Follow),
    Appends(Follow),
    Writes(Follow),
    Truncates(Follow),
}

/// What a rename does with a file that is in the way.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Renaming {
    Replaces,
    Spares,
    Exchanges,
}

/// A test of the lower half of one argument, of which only `bits` count.
pub enum ArgumentTest {
    Is { argument: usize, bits: i32, value: i32 },
    IsNot { argument: usize, bits: i32, value: i32 },
}

/// One row of [`STOPPED`].
pub struct FilterRow {
    pub number: c_long,
    /// The call is stopped only if all of these hold.
    pub tests: &'static [ArgumentTest],
    pub read: fn([u64; 6]) -> Syscall,
}

const fn always(number: c_long, read: fn([u64; 6]) -> Syscall) -> FilterRow {
    FilterRow { number, tests: &[], read }
}

const fn has_any(argument: usize, bits: i32) -> ArgumentTest {
    ArgumentTest::IsNot { argument, bits, value: 0 }
}

fn at(dir: u64, address: u64) -> NamedPath {
    NamedPath { dir: dir as i32, address: Some(address), is_dir_root: false }
}

fn here(address: u64) -> NamedPath {
    at(libc::AT_FDCWD as u64, address)
}

fn descriptor(number: u64) -> NamedPath {
    NamedPath { dir: number as i32, address: None, is_dir_root: false }
}

/// These calls would change files that we cannot name, so they look absent where their tests hold. A program falls back
/// to the ordinary calls.
pub const ABSENT: &[(c_long, &[ArgumentTest])] =
    &[(libc::SYS_io_uring_setup, &[]), (libc::SYS_open_by_handle_at, &[has_any(2, WRITING_FLAGS)])];

/// The calls that are stopped. Later architectures, such as aarch64, have only those that take a directory.
pub const STOPPED: &[FilterRow] = &[
    FilterRow {
        number: libc::SYS_openat,
        tests: &[has_any(2, WRITING_FLAGS)],
        read: |a| Syscall::Open(at(a[0], a[1]), Opening::of(a[2])),
    },
    always(libc::SYS_openat2, |a| Syscall::OpenWithHow(at(a[0], a[1]), a[2])),
    always(libc::SYS_truncate, |a| Syscall::Resize(here(a[0]), a[1])),
    always(libc::SYS_ftruncate, |a| Syscall::Resize(descriptor(a[0]), a[1])),
    FilterRow {
        number: libc::SYS_fallocate,
        tests: &[has_any(1, !MODES_THAT_RESERVE)],
        read: |a| Syscall::Erase(descriptor(a[0])),
    },
    FilterRow {
        number: libc::SYS_ioctl,
        tests: &[ArgumentTest::Is { argument: 1, bits: !HOLE_VARIANTS, value: FS_IOC_UNRESVSP }],
        read: |a| Syscall::Erase(descriptor(a[0])),
    },
    FilterRow {
        number: libc::SYS_pwritev2,
        tests: &[has_any(5, RWF_NOAPPEND)],
        read: |a| Syscall::Overwrite(descriptor(a[0])),
    },
    FilterRow {
        number: libc::SYS_fcntl,
        tests: &[
            ArgumentTest::Is { argument: 1, bits: !0, value: libc::F_SETFL },
            // Programs do not expect a signal to break this call off, so the usual ones for sockets and pipes pass.
            ArgumentTest::Is { argument: 2, bits: libc::O_APPEND | libc::O_NONBLOCK | libc::O_RDWR, value: 0 },
            // These are the flags of a file that is open for reading. Go sets them for each one.
            ArgumentTest::IsNot { argument: 2, bits: O_LARGEFILE | WRITING_FLAGS, value: O_LARGEFILE },
        ],
        read: |a| Syscall::Overwrite(descriptor(a[0])),
    },
    always(libc::SYS_unlinkat, |a| match a[2] as i32 {
        ARE_YOU_THERE => Syscall::AreYouThere { address: a[1], room: a[0] as usize },
        MESSAGE => Syscall::Message { address: a[1], room: a[0] as usize },
        _ => Syscall::Remove(at(a[0], a[1])),
    }),
    always(libc::SYS_renameat, |a| rename(at(a[0], a[1]), at(a[2], a[3]), 0)),
    always(libc::SYS_renameat2, |a| rename(at(a[0], a[1]), at(a[2], a[3]), a[4])),
    always(libc::SYS_linkat, |a| Syscall::Link { at: at(a[2], a[3]), of: Some(at(a[0], a[1])) }),
    always(libc::SYS_symlinkat, |a| Syscall::Link { at: at(a[1], a[2]), of: None }),
    always(libc::SYS_mkdirat, |a| Syscall::Make(at(a[0], a[1]))),
    always(libc::SYS_mknodat, |a| Syscall::Make(at(a[0], a[1]))),
    always(libc::SYS_fchmod, |a| Syscall::ChangeMode(descriptor(a[0]))),
    always(libc::SYS_fchmodat, |a| Syscall::ChangeMode(at(a[0], a[1]))),
    always(SYS_FCHMODAT2, |a| Syscall::ChangeMode(at(a[0], a[1]))),
    always(libc::SYS_chroot, |_| Syscall::ChangeRoot),
    always(libc::SYS_pivot_root, |_| Syscall::ChangeRoot),
    always(libc::SYS_setns, |_| Syscall::ChangeRoot),
    FilterRow { number: libc::SYS_unshare, tests: &[has_any(0, libc::CLONE_NEWNS)], read: |_| Syscall::ChangeRoot },
    always(libc::SYS_connect, |a| connect(a[0], a[1], a[2])),
    FilterRow {
        number: libc::SYS_sendto,
        tests: &[has_any(3, libc::MSG_FASTOPEN)],
        read: |a| connect(a[0], a[4], a[5]),
    },
    FilterRow {
        number: libc::SYS_sendmsg,
        tests: &[has_any(2, libc::MSG_FASTOPEN)],
        read: |a| Syscall::ConnectWithMessage(a[0] as i32, a[1]),
    },
    always(libc::SYS_execve, |a| Syscall::Start { program: here(a[0]), argv: a[1], variables: a[2] }),
    always(libc::SYS_execveat, |a| Syscall::Start { program: at(a[0], a[1]), argv: a[2], variables: a[3] }),
    #[cfg(target_arch = "x86_64")]
    FilterRow {
        number: libc::SYS_open,
        tests: &[has_any(1, WRITING_FLAGS)],
        read: |a| Syscall::Open(here(a[0]), Opening::of(a[1])),
    },
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_creat, |a| Syscall::Open(here(a[0]), Opening::Truncates(Follow::Yes))),
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_unlink, |a| Syscall::Remove(here(a[0]))),
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_rmdir, |a| Syscall::Remove(here(a[0]))),
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_rename, |a| rename(here(a[0]), here(a[1]), 0)),
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_link, |a| Syscall::Link { at: here(a[1]), of: Some(here(a[0])) }),
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_symlink, |a| Syscall::Link { at: here(a[1]), of: None }),
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_chmod, |a| Syscall::ChangeMode(here(a[0]))),
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_mkdir, |a| Syscall::Make(here(a[0]))),
    #[cfg(target_arch = "x86_64")]
    always(libc::SYS_mknod, |a| Syscall::Make(here(a[0]))),
];

fn connect(socket: u64, address: u64, length: u64) -> Syscall {
    Syscall::Connect { socket: socket as i32, address, length: length as u32 as usize }
}

fn rename(from: NamedPath, to: NamedPath, flags: u64) -> Syscall {
    let renaming = match flags as u32 {
        flags if flags & libc::RENAME_EXCHANGE != 0 => Renaming::Exchanges,
        flags if flags & libc::RENAME_NOREPLACE != 0 => Renaming::Spares,
        _ => Renaming::Replaces,
    };
    Syscall::Rename { from, to, renaming }
}

impl Opening {
    /// Reads the flags of an open.
    pub fn of(flags: u64) -> Self {
        let has = |flag: i32| flags as i32 & flag == flag;
        let follow = if has(libc::O_NOFOLLOW) { Follow::No } else { Follow::Yes };
        let may_write = has(libc::O_WRONLY) || has(libc::O_RDWR);
        if has(libc::O_PATH) || has(libc::O_DIRECTORY) {
            Self::Reads
        } else if has(libc::O_CREAT | libc::O_EXCL) {
            Self::OnlyCreates(Follow::No)
        } else if has(libc::O_TRUNC) {
            Self::Truncates(follow)
        } else if has(libc::O_WRONLY | libc::O_APPEND) {
            Self::Appends(follow)
        } else if may_write {
            Self::Writes(follow)
        } else if has(libc::O_CREAT) {
            Self::OnlyCreates(follow)
        } else {
            Self::Reads
        }
    }
}
