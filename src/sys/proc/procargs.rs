//! Reads what macOS answers to the sysctl `KERN_PROCARGS2`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// What a process was started with.
#[derive(Debug, PartialEq)]
pub struct Started {
    pub arguments: Vec<OsString>,
    pub variables: Vec<OsString>,
}

/// The bytes are the number of arguments, the program's path, some padding of zeros, the arguments and the variables.
pub fn parse(bytes: &[u8]) -> Option<Started> {
    let (count, rest) = bytes.split_first_chunk()?;
    let count = usize::try_from(i32::from_ne_bytes(*count)).ok()?;
    let after_path = rest.split(|&byte| byte == 0).skip(1);
    let mut words = after_path.skip_while(|word| word.is_empty()).map(|word| OsString::from_vec(word.into()));
    let arguments = Vec::from_iter(words.by_ref().take(count));
    if arguments.is_empty() {
        return None;
    }
    Some(Started { arguments, variables: words.take_while(|word| !word.is_empty()).collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(count: i32, text: &str) -> Option<Started> {
        parse(&[&count.to_ne_bytes(), text.as_bytes()].concat())
    }

    #[test]
    fn arguments_are_told_from_the_path_the_padding_and_the_variables() {
        let started = parsed(4, "/bin/sh\0\0\0\0sh\0-c\0\0a b\0HOME=/Users/dev\0A=\0\0\0ptr_munge=\0").unwrap();
        assert_eq!(started.arguments, ["sh", "-c", "", "a b"]);
        assert_eq!(started.variables, ["HOME=/Users/dev", "A="]);
    }

    #[test]
    fn an_answer_without_arguments_is_none() {
        assert_eq!(
            [parse(&[1]), parsed(0, "/bin/sh\0"), parsed(-1, "/bin/sh\0sh\0"), parsed(1, "/bin/sh\0\0")],
            [None, None, None, None]
        );
    }
}
