#!/usr/bin/env bash
# Builds a release on x86-64 Linux: an archive for each system, a .deb for each Linux, and their checksums.
# Usage: release/build.sh [SYSTEM...]    By default x86_64-linux aarch64-linux aarch64-macos. It writes to target/dist.
# It needs jq and dpkg-deb; for aarch64-linux also gcc-aarch64-linux-gnu, and for both aarch64 what release/tools.sh has.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

die() {
    echo "release/build.sh: $1" >&2
    exit 1
}
[ "$(uname -sm)" = 'Linux x86_64' ] || die 'a release is built on x86-64 Linux'
[ $# -gt 0 ] || set -- x86_64-linux aarch64-linux aarch64-macos
declare -A triples=(
    [x86_64-linux]=x86_64-unknown-linux-gnu
    [aarch64-linux]=aarch64-unknown-linux-gnu
    [aarch64-macos]=aarch64-apple-darwin
)
declare -A debian_names=([x86_64-linux]=amd64 [aarch64-linux]=arm64)
for system; do
    [ -n "${triples[$system]-}" ] || die "there is no system $system; there are ${!triples[*]}"
done

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
dist=$target/dist
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# This one also writes the manual page and the completions for the others.
native=$(release/native.sh)
version=$("$native" --version | cut -d ' ' -f 2)

# Builds the binary for the system $1, and prints its path.
build() {
    local triple=${triples[$1]}
    local options=(--locked --release --target-dir "$target" --target "$triple" --bin askfirst)
    case $1 in
    x86_64-linux) echo "$native" && return ;;
    # zig cannot link glibc statically.
    aarch64-linux)
        cargo rustc "${options[@]}" --config "target.$triple.linker='aarch64-linux-gnu-gcc'" -- \
            -C target-feature=+crt-static -C relocation-model=static >&2 || return
        ;;
    # 11 is the first macOS for Apple silicon. zig would ask for a recent one.
    aarch64-macos) MACOSX_DEPLOYMENT_TARGET=11.0 cargo-zigbuild zigbuild "${options[@]}" >&2 || return ;;
    esac
    echo "$target/$triple/release/askfirst"
}

# Prints the licences of the crates that the binary for the system $1 may contain.
notices() {
    cargo metadata --locked --format-version 1 --filter-platform "${triples[$1]}" |
        jq -r '.packages[] | select(.source) | [.name, .version, .license, .manifest_path] | @tsv' |
        while IFS=$'\t' read -r name number licence manifest; do
            printf '\n==== %s %s (%s)\n\n' "$name" "$number" "$licence"
            find "$(dirname "$manifest")" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' \) -exec cat {} +
        done
}

pack_archive() {
    local name=askfirst-$version-$1
    mkdir "$scratch/$name"
    cp -r "$2" install.sh README.md CHANGELOG.md LICENSE docs examples rules "$scratch/NOTICES" "$scratch/$name"
    tar -C "$scratch" --owner 0 --group 0 --numeric-owner --sort name -czf "$dist/$name.tar.gz" "$name"
}

pack_deb() {
    local root=$scratch/deb-$1 architecture=${debian_names[$1]}
    local share=$root/usr/share
    install -D "$2" "$root/usr/bin/askfirst"
    mkdir -p "$root/DEBIAN" "$share"/{man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d,doc/askfirst}
    "$native" man | gzip -9n >"$share/man/man1/askfirst.1.gz"
    "$native" completions bash >"$share/bash-completion/completions/askfirst"
    "$native" completions zsh >"$share/zsh/vendor-completions/_askfirst"
    "$native" completions fish >"$share/fish/vendor_completions.d/askfirst.fish"
    cp -r README.md CHANGELOG.md docs examples rules "$scratch/NOTICES" "$share/doc/askfirst"
    cp LICENSE "$share/doc/askfirst/copyright"
    cat >"$root/DEBIAN/control" <<END
Package: askfirst
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The askfirst project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Recommends: git
Section: utils
Priority: optional
Description: guard between an AI agent and what cannot be undone
 askfirst judges what a command would destroy, asks a person before what
 cannot come back, and keeps a way back for the rest.
 .
 Each user starts with "askfirst setup".
END
    dpkg-deb --root-owner-group -Zxz --build "$root" "$dist/askfirst_${version}_$architecture.deb" >/dev/null
}

rm -rf "$dist"
mkdir -p "$dist"
for system; do
    binary=$(build "$system")
    # Without this mark a shim would take another copy of askfirst for the real tool.
    grep -qa askfirst-shim-1 <(head -c 2048 "$binary") || die "the binary for $system lacks its mark"
    notices "$system" >"$scratch/NOTICES"
    pack_archive "$system" "$binary"
    [ -z "${debian_names[$system]-}" ] || pack_deb "$system" "$binary"
done
(cd "$dist" && sha256sum askfirst* | tee SHA256SUMS)
