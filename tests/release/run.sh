#!/usr/bin/env bash
# Tries what release/build.sh has made, with no Rust on PATH. Each part that is in DIST is tried.
# Usage: tests/release/run.sh DIST [EARLIER_ASKFIRST]    With an earlier binary, it also upgrades over that.
# aarch64 needs qemu-user-static, user namespaces and Linux 6.7, from which a namespace can have its own binfmt_misc.
# shellcheck disable=SC2016 # inner shells expand what is in single quotes
set -euo pipefail
shopt -s nullglob
try=$(dirname "$(realpath "$0")")/try.sh
dist=$(realpath "$1")
earlier=${2:+$(realpath "$2")}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Runs a command as the user whose home is the folder $1.
as() {
    mkdir -p "$1"
    env -i -C "$1" HOME="$scratch/$1" TMPDIR="$scratch/tmp" PATH="$scratch/$1/.local/bin:/usr/bin:/bin" "${@:2}" </dev/null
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
    echo "== An upgrade from $("$earlier" --version)"
    install -D "$earlier" old/.local/bin/askfirst
    as old sh -ec 'for agent in claude codex gemini cursor copilot; do askfirst hook install $agent; done >/dev/null
        mkdir -p project/data; cd project; echo idea | tee notes >data/file
        askfirst run -- rm notes; ! askfirst run -- rm -r data 2>/dev/null'
    find old -name '*.json*' -exec sha256sum {} + >stored
    as old "$folder/install.sh" >/dev/null
    sha256sum --check --quiet stored
    as old sh -ec 'cd project; askfirst audit >/dev/null; askfirst pending | grep -q "rm -r data"; askfirst undo >/dev/null; grep -q idea notes
        askfirst setup >/dev/null; [ "$(grep -c "hook claude" ~/.claude/settings.json)" = 3 ]'
    echo 'ok: the hooks, the request and the snapshot are still there'
done

for package in "$dist"/*_amd64.deb; do
    echo '== The files of the .deb for x86-64'
    dpkg-deb --extract "$package" deb
    "$try" deb/usr/bin/askfirst --seal
done

for folder in "$scratch"/askfirst-*-aarch64-linux; do
    echo '== The archive for aarch64, under qemu, which has no seal'
    as arm unshare --user --map-root-user --mount sh -ec 'mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
        "$1/install.sh" >/dev/null; "$2" ~/.local/bin/askfirst' sh "$folder" "$try"
done
