//! The system calls that can destroy a file's content, and the ways in which a call can name a file.
//!
//! The list covers the table of Linux 7.3 on x86-64. Left out are the calls that need a descriptor which can write
//! anywhere, since that is judged when it is opened, and those that only root has for mounts, swap and accounting.
//! io_submit can get past O_APPEND as pwritev2 does, but only by a flag that the kernel's filter cannot see.

use crate::world::{Said, World, lacks_seal};

/// Each script finds the file `f`, and `a()` opens that for appending. `call` makes a system call by its name.
const PRELUDE: &str = r#"
import ctypes, errno, fcntl, mmap, os, platform, struct, sys
numbers = dict(open=(2, 0), creat=(85, 0), unlink=(87, 0), rename=(82, 0), openat=(257, 56), unlinkat=(263, 35),
    renameat=(264, 38), renameat2=(316, 276), fallocate=(285, 47), openat2=(437, 437), io_uring_setup=(425, 425),
    open_by_handle_at=(304, 265))
libc = ctypes.CDLL(None, use_errno=True)
def call(name, *args):
    number = numbers[name][platform.machine() != "x86_64"] if name in numbers else name
    if number == 0: sys.exit(77)
    result = libc.syscall(number, *[ctypes.c_long(arg) if type(arg) is int else arg for arg in args])
    if result < 0: raise OSError(ctypes.get_errno(), name)
    return result
def a(): return os.open(f, os.O_WRONLY | os.O_APPEND)
def how(resolve): return struct.pack("QQQ", os.O_WRONLY | os.O_TRUNC, 0, resolve), 24
def other(): open("other", "w").close(); return b"other"
f, HERE = b"notes.txt", -100
"#;
/// A script ends with this status if the architecture lacks its call.
const NO_SUCH_CALL: i32 = 77;

const DESTROYING: &[&str] = &[
    "call('open', f, os.O_WRONLY | os.O_TRUNC)",
    "call('creat', f, 0o644)",
    "call('openat', HERE, f, os.O_RDONLY | os.O_TRUNC)",
    "call('openat2', HERE, f, *how(0))",
    "os.write(os.open(f, os.O_WRONLY), b'x')",
    "mmap.mmap(os.open(f, os.O_RDWR | os.O_APPEND), 0)[0] = 120",
    "os.truncate(f, 0)",
    "os.truncate(f, 2)",
    "os.ftruncate(a(), 0)",
    "os.ftruncate(a(), 2)",
    "call('fallocate', a(), 3, 0, 4096)",
    "fcntl.ioctl(a(), 0x40305829, struct.pack('hhqq24x', 0, 0, 0, 4096))",
    "fcntl.ioctl(a(), 0x4030582b, struct.pack('hhqq24x', 0, 0, 0, 4096))",
    "d = a(); fcntl.fcntl(d, fcntl.F_SETFL, 0); os.pwrite(d, b'x', 0)",
    "d = a(); fcntl.fcntl(d, fcntl.F_SETFL, fcntl.fcntl(d, fcntl.F_GETFL) & ~os.O_APPEND); os.pwrite(d, b'x', 0)",
    "try: os.pwritev(a(), [b'x'], 0, 0x20)\nexcept NotImplementedError: sys.exit(77)\n\
     except OSError as error: sys.exit(77 if error.errno == errno.EOPNOTSUPP else 1)",
    "call('unlink', f)",
    "call('unlinkat', HERE, f, 0)",
    "call('rename', other(), f)",
    "call('renameat', HERE, other(), HERE, f)",
    "call('renameat2', HERE, other(), HERE, f, 0)",
];

/// Returns the line that runs `script`.
fn python(world: &World, script: &str) -> String {
    world.write("../script.py", format!("{PRELUDE}{script}\n"));
    "python3 ~/script.py".into()
}

#[test]
fn each_call_that_destroys_keeps_what_an_earlier_command_wrote() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    for script in DESTROYING {
        let output = world.sealed(&format!("seq 100 | tee notes.txt; {}; exit", python(&world, script)));
        if output.code() == NO_SUCH_CALL {
            continue;
        }
        assert_eq!(output.code(), 0, "{script}: {}", output.err());
        assert_ne!(world.bare("cat notes.txt").out(), output.out(), "{script} has destroyed nothing");
        world.runs("askfirst undo");
        assert_eq!(world.read("notes.txt"), output.out(), "{script}");
    }
}

#[test]
fn no_call_destroys_a_protected_file() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.policy("[facts]\nprotected = ['notes.txt']");
    for script in DESTROYING {
        let output = world.sealed(&python(&world, script));
        assert_eq!(world.read("notes.txt"), "idea\n", "{script}");
        assert_ne!(output.code(), 0, "{script}");
    }
}

#[test]
fn a_refusal_protects_a_file_from_losing_a_part() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.refuses("git clean -fd");
    for script in ["os.truncate(f, 2)", "os.ftruncate(os.open(f, os.O_RDWR), 2)", "call('fallocate', a(), 3, 0, 2)"] {
        world.sealed(&python(&world, script));
        assert_eq!(world.read("notes.txt"), "idea\n", "{script}");
    }
}

#[test]
fn a_protected_file_may_grow_and_be_read_without_blocking() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.policy("[facts]\nprotected = ['notes.txt']");
    let script = "os.ftruncate(a(), 6); call('fallocate', a(), 1, 0, 99); os.write(a(), b'x')\n\
                  fcntl.fcntl(os.open(f, os.O_RDONLY), fcntl.F_SETFL, os.O_NONBLOCK)";
    assert_eq!(world.sealed(&python(&world, script)).err(), "");
    assert_eq!(world.read("notes.txt"), "idea\n\0x");
}

#[test]
fn one_undo_takes_back_a_write_and_the_truncation_after_it() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    world.sealed(&python(&world, "d = os.open(f, os.O_RDWR); os.write(d, b'x'); os.ftruncate(d, 0)"));
    world.runs("askfirst undo");
    assert_eq!(world.read("notes.txt"), "idea\n");
}

#[test]
fn calls_that_name_no_file_look_absent_and_so_does_one_that_does_not_exist() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    for arguments in ["'io_uring_setup', 1, bytes(120)", "'open_by_handle_at', HERE, bytes(16), 1", "-1", "0x40000057"]
    {
        let script = format!("try: call({arguments})\nexcept OSError as error: print(errno.errorcode[error.errno])");
        assert_eq!(world.sealed(&python(&world, &script)).out(), "ENOSYS\n", "{arguments}");
    }
}

#[test]
fn a_folder_that_is_swapped_into_temp_comes_back_from_there() {
    if lacks_seal() {
        return;
    }
    for pair in ["new, HERE, b'data'", "b'data', HERE, new"] {
        let world = World::new("");
        let script = format!("new = os.environb[b'TMPDIR'] + b'/job'; call('renameat2', HERE, {pair}, 2)");
        let line = python(&world, &format!("{script}\nimport shutil; shutil.rmtree(new)"));
        assert_eq!(world.sealed(&line).code(), 0);
        assert!(!world.has("data/a.csv"));
        world.runs("askfirst undo");
        assert_eq!(world.bare("cat data/a.csv || cat $TMPDIR/job/a.csv").out(), "row a\n", "{pair}");
    }
}

/// Each empties ~/Documents/essay.txt, after the words before it have given the script a world of its own.
const SPELLINGS: &[(&str, &str)] = &[
    ("", "call('openat2', os.open('../Documents', 0), b'/essay.txt', *how(16))"),
    ("", "call('openat2', os.open('../Documents', 0), b'../../essay.txt', *how(16))"),
    ("", "call('openat2', os.open('../Documents', 0), b'absolute', *how(16))"),
    ("unshare -r", "open('/dev/null', 'w'); os.chroot('../Documents'); open('/essay.txt', 'w')"),
    ("unshare -r", "os.chroot('../Documents'); open('/../absolute', 'w')"),
    ("unshare -rm", "os.chdir('../Documents'); os.chroot('..'); open('essay.txt', 'w')"),
    ("unshare -rm", "os.system('mount --bind ../Documents data'); os.chroot('.'); open('data/essay.txt', 'w')"),
    ("unshare -rpf --mount-proc", "open(f'/proc/1/fd/{os.open(\"../Documents\", 0)}/essay.txt', 'w')"),
    ("unshare -rpf --mount-proc", "open('/proc/self/task/1/cwd/../Documents/essay.txt', 'w')"),
    ("unshare -rpf --mount-proc", "open(f'/dev/fd/{os.open(\"../Documents/essay.txt\", 0)}', 'w')"),
    ("unshare -rpf", "open('/proc/thread-self/cwd/../Documents/essay.txt', 'w')"),
];

#[test]
fn a_path_means_what_it_means_to_the_caller() {
    if lacks_seal() {
        return;
    }
    let world = World::new("ln -s /essay.txt ~/Documents/absolute");
    for (words, script) in SPELLINGS {
        // Some machines give no user namespace, or no /proc inside one.
        if world.bare(&format!("{words} true")).code() != 0 {
            continue;
        }
        let output = world.sealed(&format!("{words} {}", python(&world, script)));
        assert_eq!(world.read("../Documents/essay.txt"), "", "{script}: {}", output.err());
        world.runs("askfirst undo --run");
        assert_eq!(world.read("../Documents/essay.txt"), "essay\n", "{script}");
    }
}

#[test]
fn a_file_that_is_deeper_than_a_path_can_be_long_is_kept() {
    if lacks_seal() {
        return;
    }
    let world = World::new("");
    let descend =
        "os.chdir('../Documents')\nfor _ in range(50): os.makedirs('a' * 99, exist_ok=True); os.chdir('a' * 99)";
    world.prepare(&python(&world, &format!("{descend}\nopen(f, 'w').write('deep')")));
    let script = format!("{descend}\nos.remove(f); open('new', 'w').truncate(9); assert os.system('true') == 0");
    let output = world.sealed(&python(&world, &script));
    assert_eq!((output.code(), output.err()), (0, String::new()));
    world.runs("askfirst undo");
    assert_eq!(world.prepare(&python(&world, &format!("{descend}\nprint(open(f).read())"))), "deep\n");
}

#[test]
fn a_folder_is_the_agents_however_it_comes_to_be_made() {
    if lacks_seal() {
        return;
    }
    for line in [
        "(echo x >$PWD/src/new/file) 2>/dev/null; mkdir src/new; echo x >$PWD/src/new/file",
        "mkdir $PWD/node_modules/linked/new; echo x >$PWD/node_modules/linked/new/file",
    ] {
        let world = World::new("ln -s ../src node_modules/linked");
        assert_eq!(world.sealed(line).code(), 0);
        assert!(world.steps().iter().all(|step| step["by"] == "agent"), "{line}");
        world.runs("askfirst undo --run");
        assert!(!world.has("src/new"), "{line}");
    }
}
