//! A line on the terminal for work that takes long enough to wonder about.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

pub struct Progress {
    what: &'static str,
    done: usize,
    total: usize,
    next: Instant,
    is_shown: bool,
}

impl Progress {
    pub fn new(what: &'static str, total: usize) -> Self {
        Self { what, done: 0, total, next: Instant::now() + Duration::from_millis(700), is_shown: false }
    }

    pub fn step(&mut self) {
        self.done += 1;
        if Instant::now() >= self.next && stderr().is_terminal() {
            let _ = write!(stderr(), "\raskfirst: {} {} of {}", self.what, self.done, self.total);
            (self.next, self.is_shown) = (Instant::now() + Duration::from_millis(100), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = write!(stderr(), "\r\x1b[K");
        }
    }
}
