//! Lets the judge read what the real tool is about to read, without taking it away from the tool.
//!
//! A regular file is read in place. A pipe is first emptied into a file, which the tool then gets instead.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use crate::call::Unreadable;
use crate::caller::Descriptors;
use crate::failure::Failure;
use crate::sys::{probe, process};

/// How long a pipe may stay open and silent.
const PATIENCE: Duration = Duration::from_secs(20);

/// The descriptors that this process inherited, and that the real tool will inherit in turn.
#[derive(Default)]
pub struct Inherited {
    /// Why a pipe could not be copied whole.
    failure: RefCell<Option<Failure>>,
    had_input: Cell<bool>,
}

/// Reads by position, so that the offset which we share with the real tool stays where it is.
struct Peek {
    file: File,
    position: u64,
}

impl Read for Peek {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.position)?;
        self.position += length as u64;
        Ok(length)
    }
}

/// Reads the rest of a regular file, and leaves its offset where it is.
pub fn peek(mut file: File) -> io::Result<Box<dyn Read>> {
    let position = file.stream_position()?;
    Ok(Box::new(Peek { file, position }))
}

/// Opens the inherited descriptor `number`, unless it is closed or a terminal.
pub fn open_inherited(number: i32) -> Result<File, Unreadable> {
    match process::inherited(number) {
        Ok(file) if file.is_terminal() => Err(Unreadable::Terminal),
        Ok(file) => Ok(file),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Unreadable::Missing),
        Err(_) => Err(Unreadable::Unknown),
    }
}

impl Inherited {
    fn read(&self, number: i32, mut file: File) -> io::Result<Box<dyn Read>> {
        if !file.metadata()?.is_file() {
            file = self.replace_by_file(number, file)?;
        }
        self.had_input.set(self.had_input.get() || file.metadata()?.len() > 0);
        peek(file)
    }

    /// A pipe can be read only once, so it is emptied into a file, which takes its place as descriptor `number`.
    fn replace_by_file(&self, number: i32, mut pipe: File) -> io::Result<File> {
        let mut copy = tempfile::tempfile().or_else(|_| probe::scratch_file())?;
        if let Err(error) = copy_and_replace(number, &mut pipe, &mut copy) {
            // Part of the input is gone for good, so the tool must not run on the rest.
            self.failure.replace(Some(Failure::Pipe(error.to_string())));
            return Err(error);
        }
        Ok(copy)
    }
}

fn copy_and_replace(number: i32, pipe: &mut File, copy: &mut File) -> io::Result<()> {
    process::drain(pipe, copy, PATIENCE)?;
    copy.rewind()?;
    process::replace_inherited(number, copy)
}

impl Descriptors for Inherited {
    fn open(&self, number: i32) -> Result<Box<dyn Read>, Unreadable> {
        let file = open_inherited(number)?;
        if self.failure.borrow().is_some() {
            return Err(Unreadable::Unknown);
        }
        self.read(number, file).map_err(|_| Unreadable::Unknown)
    }

    fn had_input(&self) -> bool {
        self.had_input.get()
    }

    fn failure(&self) -> Option<Failure> {
        self.failure.borrow().clone()
    }
}
