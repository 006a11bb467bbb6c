#!/usr/bin/env bash
# Fetches what release/build.sh needs besides Debian's packages, and prints the directories to put first on PATH.
# It needs micromamba and Python. With rustup, `rustup target add` can take the place of the Rust that this fetches.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/askfirst-ci
rust=1.94.0
[ -x "$cache/rust-$rust/bin/cargo" ] || micromamba create -y -q -p "$cache/rust-$rust" -c conda-forge \
    "rust=$rust" "rust-std-aarch64-apple-darwin=$rust" "rust-std-aarch64-unknown-linux-gnu=$rust" >&2
if [ ! -x "$cache/zig/bin/cargo-zigbuild" ]; then
    python3 -m venv "$cache/zig"
    "$cache/zig/bin/pip" install --quiet --disable-pip-version-check cargo-zigbuild==0.24.1 ziglang==0.17.1 >&2
fi
echo "$cache/rust-$rust/bin:$cache/zig/bin"
