#!/usr/bin/env bash
# Tries what release/build.sh has made, with no Rust on PATH. Each part that is in DIST is tried.
# Usage: tests/release/run.sh DIST [EARLIER_DIST]    With the packages of 0.2.0 or later, it also upgrades from those.
# aarch64 needs qemu-user-static, user namespaces and Linux 6.7, from which a namespace can have its own binfmt_misc.
# shellcheck disable=SC2016 # inner shells expand what is in single quotes
set -euo pipefail
shopt -s nullglob
here=$(dirname "$(realpath "$0")")
try=$here/try.sh
dist=$(realpath "$1")
earlier=${2:+$(realpath "$2")}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Runs a command as the user whose home is the folder $1.
as() {
    mkdir -p "$1"
    env -i -C "$1" HOME="$scratch/$1" TMPDIR="$scratch/tmp" PATH="$scratch/$1/.local/bin:$scratch/root/usr/bin:/usr/bin:/bin" "${@:2}" </dev/null
}
mkdir tmp
(cd "$dist" && sha256sum --check --quiet SHA256SUMS)
for archive in "$dist"/*.tar.gz; do
    tar -xzf "$archive"
done

for folder in "$scratch"/askfirst-*-x86_64-linux; do
    began=${EPOCHREALTIME/[.,]/}
    as new "$folder/install.sh" >/dev/null
    took=$(((${EPOCHREALTIME/[.,]/} - began) / 1000))
    echo "== The archive for x86-64, which has installed in $took ms"
    [ $took -lt 2000 ]
    "$try" new/.local/bin/askfirst --seal
    as new askfirst setup claude copilot opencode >/dev/null
    as new askfirst uninstall --all >/dev/null
    [ -z "$(find new ! -type d)" ]
    echo 'ok: uninstall leaves no file'

    [ -n "$earlier" ] || continue
    echo '== An upgrade by the archive'
    mkdir earlier
    tar -C earlier --strip-components 1 -xzf "$earlier"/*-x86_64-linux.tar.gz
    as old "$scratch/earlier/install.sh" >/dev/null
    as old "$here/upgrade.sh" before
    as old "$folder/install.sh" >/dev/null
    as old "$here/upgrade.sh" after
done

for package in "$dist"/*_amd64.deb; do
    echo '== The files of the .deb for x86-64'
    dpkg-deb --extract "$package" deb
    "$try" deb/usr/bin/askfirst --seal

    [ -n "$earlier" ] || continue
    echo '== An upgrade by the .deb, below a root of its own'
    mkdir -p root/var/lib/dpkg
    install_deb() { dpkg --root="$scratch/root" --log=/dev/null --force-not-root --install "$1" >/dev/null; }
    install_deb "$earlier"/*_amd64.deb
    as debian "$here/upgrade.sh" before
    install_deb "$package"
    as debian "$here/upgrade.sh" after
    rm -r root
done

for folder in "$scratch"/askfirst-*-aarch64-linux; do
    echo '== The archive for aarch64, under qemu, which has no seal'
    as arm unshare --user --map-root-user --mount sh -ec 'mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
        "$1/install.sh" >/dev/null; "$2" ~/.local/bin/askfirst' sh "$folder" "$try"
done
