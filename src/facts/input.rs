//! Reads what a tool is about to read, without taking it away.
//!
//! An [`Input`] is a file, a descriptor of the caller's, or text from the line. Only regular files are opened, and no
//! more than 8 MiB is kept in memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::call::{Arg, Context, Input, Unreadable};
use crate::caller::Caller;
use crate::failure::Failure;
use crate::sys::paths;

const MOST_BYTES: u64 = 8 << 20;
const SAMPLE_BYTES: u64 = 4096;
const STDIN: i32 = 0;

fn open(caller: &Caller, source: &Input, context: &Context) -> Result<Box<dyn Read>, Unreadable> {
    match source {
        Input::Nothing => Ok(Box::new(io::empty())),
        Input::Text(text) => Ok(Box::new(io::Cursor::new(text.bytes().to_vec()))),
        Input::Ours => open_descriptor(caller, STDIN),
        Input::File(path) => open_path(caller, path, context),
        Input::Download(_) | Input::Found(_) | Input::Setup | Input::Unknown => Err(Unreadable::Unknown),
    }
}

fn open_path(caller: &Caller, path: &Arg, context: &Context) -> Result<Box<dyn Read>, Unreadable> {
    if let Some(number) = descriptor_number(&path.text()) {
        // Only a shim has the descriptors that the tool will have.
        if context.stdin != Input::Ours {
            return Err(Unreadable::Unknown);
        }
        return open_descriptor(caller, number);
    }
    if path.is("/dev/null") {
        return Ok(Box::new(io::empty()));
    }
    let path = context.path(path).ok_or(Unreadable::Unknown)?;
    Ok(Box::new(open_regular(&path)?))
}

/// The descriptor that a path such as `/dev/fd/3` stands for.
fn descriptor_number(path: &str) -> Option<i32> {
    if path == "/dev/stdin" {
        return Some(STDIN);
    }
    let number = path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"))?;
    number.parse().ok()
}

fn open_descriptor(caller: &Caller, number: i32) -> Result<Box<dyn Read>, Unreadable> {
    caller.descriptors.as_ref().ok_or(Unreadable::Unknown)?.open(number)
}

fn why_unread(error: io::Error) -> Unreadable {
    if paths::means_absent(&error) {
        Unreadable::Missing
    } else if error.kind() == io::ErrorKind::PermissionDenied {
        Unreadable::Forbidden
    } else {
        Unreadable::Unknown
    }
}

/// Opening anything but a regular file could block, or have effects.
fn open_regular(path: &Path) -> Result<File, Unreadable> {
    let path = paths::short(path).map_err(why_unread)?;
    match path.metadata().map_err(why_unread)? {
        metadata if metadata.is_file() => File::open(path).map_err(why_unread),
        metadata if metadata.is_dir() => Err(Unreadable::Missing),
        _ => Err(Unreadable::Unknown),
    }
}

fn read_bounded(reader: impl Read) -> Result<Vec<u8>, Unreadable> {
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES + 1).read_to_end(&mut bytes).map_err(why_unread)?;
    if bytes.len() as u64 > MOST_BYTES { Err(Unreadable::TooLong) } else { Ok(bytes) }
}

/// Returns all the bytes of `source`, for a call that runs in `context`.
pub fn contents(caller: &Caller, source: &Input, context: &Context) -> Result<Vec<u8>, Unreadable> {
    read_bounded(open(caller, source, context)?)
}

/// Returns all the bytes of the regular file at `path`.
pub fn small_file(path: &Path) -> Result<Vec<u8>, Unreadable> {
    read_bounded(open_regular(path)?)
}

/// Reads a file that may be absent. One that is there and cannot be read is a failure, since its rules would be lost.
pub fn settings_file(path: &Path) -> Result<Option<Vec<u8>>, Failure> {
    match small_file(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(Unreadable::Missing) => Ok(None),
        Err(cause) => Err(Failure::Unreadable { path: path.into(), cause: cause.to_string() }),
    }
}

/// Returns the first bytes of an input, and the SHA-256 of all of it.
pub fn sample(caller: &Caller, source: &Input, context: &Context) -> Option<(Vec<u8>, String)> {
    let mut reader = open(caller, source, context).ok()?;
    let mut head = Vec::new();
    reader.by_ref().take(SAMPLE_BYTES).read_to_end(&mut head).ok()?;
    let (digest, _) = hash(head.as_slice().chain(reader), io::sink()).ok()?;
    Some((head, digest))
}

/// Whether two regular files can both be read, and have the same bytes.
pub fn are_equal(first: &Path, second: &Path) -> bool {
    let digest = |path| hash(open_regular(path).ok()?, io::sink()).ok();
    digest(first).is_some_and(|found| Some(found) == digest(second))
}

/// Copies `reader` to `writer` in constant memory. Returns the SHA-256 and the size.
pub fn hash(mut reader: impl Read, mut writer: impl io::Write) -> io::Result<(String, u64)> {
    let mut hasher = Sha256::new();
    let mut size = 0;
    let mut buffer = [0; 16 << 10];
    loop {
        let length = reader.read(&mut buffer)?;
        if length == 0 {
            return Ok((crate::text::hex(&hasher.finalize()), size));
        }
        hasher.update(&buffer[..length]);
        writer.write_all(&buffer[..length])?;
        size += length as u64;
    }
}
