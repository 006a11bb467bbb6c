#!/bin/sh
# Builds the binary that ships, for this machine, and prints its path.
set -eu

die() {
    printf 'cannot build askfirst: %s\n' "$1" >&2
    exit 1
}
command -v cargo >/dev/null || PATH=$PATH:${CARGO_HOME:-${HOME-}/.cargo}/bin
command -v cargo >/dev/null || die "cargo is missing. Get Rust from https://rustup.rs, or install from a release's archive"
command -v "${CC:-cc}" >/dev/null || die "a C compiler is missing (on Debian: apt install build-essential)"

cd "$(dirname "$0")/.."
set --
if [ "$(uname -s)" = Linux ]; then
    # A shim starts on every git and rm, and loading libraries would cost more than judging does.
    set -- -C target-feature=+crt-static -C relocation-model=static
    if command -v bash >/dev/null; then
        set -- "$@" -C "linker=$PWD/release/ordered.sh" -W linker-messages
    fi
fi
target=${CARGO_TARGET_DIR:-target}
cargo rustc --locked --release --target-dir "$target" --bin askfirst -- "$@" >&2
cd "$target/release"
echo "$PWD/askfirst"
