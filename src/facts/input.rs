//! Reads what a tool is about to read, without taking it away.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::call::{Context, Input, Unread};
use crate::caller::Caller;
use crate::failure::Failure;
use crate::sys::paths;

const MOST_BYTES: u64 = 8 << 20;
fn open(caller: &Caller, source: &Input, context: &Context) -> Result<Box<dyn Read>, Unread> {
    let inherited = |fd| match caller.descriptors.as_ref().map(|descriptors| descriptors.open(fd)) {
        Some(Ok(reader)) => Ok(reader),
        Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Err(Unread::Missing),
        Some(Err(_)) | None => Err(Unread::Unknown),
    };
    Ok(match source {
        Input::Nothing => Box::new(io::empty()),
        Input::Text(text) => Box::new(io::Cursor::new(text.bytes().to_vec())),
        Input::Ours => inherited(0)?,
        Input::File(path) => {
            let text = path.text();
            let number =
                ["/dev/fd/", "/proc/self/fd/"].iter().find_map(|prefix| text.strip_prefix(prefix)?.parse().ok());
            match number.or((text == "/dev/stdin").then_some(0)) {
                Some(fd) if context.stdin == Input::Ours => inherited(fd)?,
                Some(_) => return Err(Unread::Unknown),
                None if text == "/dev/null" => Box::new(io::empty()),
                None => Box::new(regular(&context.path(path).ok_or(Unread::Unknown)?)?),
            }
        }
        Input::Download(_) | Input::Found(_) | Input::Setup | Input::Unknown => return Err(Unread::Unknown),
    })
}

fn why_unread(error: io::Error) -> Unread {
    match error.kind() {
        _ if paths::means_absent(&error) => Unread::Missing,
        io::ErrorKind::PermissionDenied => Unread::Forbidden,
        _ => Unread::Unknown,
    }
}

/// Opening anything but a regular file could block, or have effects.
fn regular(path: &Path) -> Result<File, Unread> {
    let path = paths::short(path).map_err(why_unread)?;
    match path.metadata().map_err(why_unread)? {
        metadata if metadata.is_file() => File::open(path).map_err(why_unread),
        metadata if metadata.is_dir() => Err(Unread::Missing),
        _ => Err(Unread::Unknown),
    }
}

fn bounded(reader: impl Read) -> Result<Vec<u8>, Unread> {
    let mut bytes = Vec::new();
    reader.take(MOST_BYTES + 1).read_to_end(&mut bytes).map_err(why_unread)?;
    if bytes.len() as u64 > MOST_BYTES { Err(Unread::TooLong) } else { Ok(bytes) }
}

pub fn contents(caller: &Caller, source: &Input, context: &Context) -> Result<Vec<u8>, Unread> {
    bounded(open(caller, source, context)?)
}

pub fn small_file(path: &Path) -> Result<Vec<u8>, Unread> {
    bounded(regular(path)?)
}

/// A file that may be absent, but whose rules must not go unheeded if it is there.
pub fn settings_file(path: &Path) -> Result<Option<Vec<u8>>, Failure> {
    match small_file(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(Unread::Missing) => Ok(None),
        Err(cause) => Err(Failure::Unreadable { path: path.into(), cause: cause.to_string() }),
    }
}

/// The first bytes of an input, and the SHA-256 of all of it.
pub fn sample(caller: &Caller, source: &Input, context: &Context) -> Option<(Vec<u8>, String)> {
    let mut reader = open(caller, source, context).ok()?;
    let mut head = Vec::new();
    reader.by_ref().take(4096).read_to_end(&mut head).ok()?;
    let (digest, _) = hash(head.as_slice().chain(reader), io::sink()).ok()?;
    Some((head, digest))
}

/// Copies `reader` to `writer` in constant memory. Returns the SHA-256 and the size.
pub fn hash(mut reader: impl Read, mut writer: impl io::Write) -> io::Result<(String, u64)> {
    let (mut hasher, mut size, mut buffer) = (Sha256::new(), 0, [0; 16 << 10]);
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
