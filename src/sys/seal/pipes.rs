//! Reads what is in a pipe, and leaves it there for the program that it is meant for.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, poll};
use rustix::pipe::{SpliceFlags, fcntl_getpipe_size, fcntl_setpipe_size, tee};

/// How long the writer may take. One that has more than fits, or waits for the reader to start, never ends.
const PATIENCE_MILLISECONDS: u16 = 2000;

/// Returns all that `pipe` will ever have. It fails unless the writer has finished.
pub fn peek_into_pipe(pipe: &File) -> io::Result<Box<dyn Read>> {
    // With no event asked for, only the writer's end is reported.
    if poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::empty())], PATIENCE_MILLISECONDS)? == 0 {
        return Err(io::ErrorKind::TimedOut.into());
    }
    let (reader, writer) = io::pipe()?;
    let size = fcntl_getpipe_size(pipe)?;
    fcntl_setpipe_size(&writer, size)?;
    tee(pipe, &writer, size, SpliceFlags::empty())?;
    Ok(Box::new(reader))
}
