#!/usr/bin/env bash
# Builds shims/Dockerfile and the devcontainer's on a base made by debootstrap, and tries a real agent in each.
# Usage: tests/container/run.sh ASKFIRST.deb CLAUDE_CODE    The second is Claude Code's own binary.
# It runs as root, and needs podman, runc, debootstrap, Rust and Node.js. BASE names a root file system to use again.
set -euo pipefail
package=$(realpath "$1") claude=$(realpath "$2")
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
podman=(podman --root "$scratch/storage" --runroot "$scratch/run" --runtime runc)
trap '"${podman[@]}" rmi --all --force >/dev/null; umount "$scratch/storage/overlay" 2>/dev/null || :; rm -rf "$scratch"' EXIT
# podman's own limits are higher than some hosts may give.
limits=(--ulimit "nofile=$(ulimit -Hn)" --ulimit nproc=4096)
build=("${podman[@]}" build --quiet --network host "${limits[@]}")

base=${BASE:-$scratch/base}
[ -d "$base" ] || debootstrap --variant=minbase bookworm "$base" >/dev/null
tar -C "$base" -c . | "${podman[@]}" import --quiet - localhost/base

# In the place of the official image, this one uses the host's compiler and crates.
cargo fetch --locked --quiet
"${build[@]}" --tag localhost/rust --file - "$(mktemp -d -p "$scratch")" <<'END'
FROM localhost/base
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
ENV PATH=/rust/bin:$PATH CARGO_HOME=/cargo CARGO_NET_OFFLINE=true
END
"${build[@]}" --tag localhost/sandbox --file shims/Dockerfile --build-arg RUST=localhost/rust --build-arg BASE=localhost/base \
    --volume "$(rustc --print sysroot):/rust:ro" --volume "${CARGO_HOME:-$HOME/.cargo}/registry:/cargo/registry:O" .

cp -r examples/devcontainer "$scratch"
cp "$package" "$scratch/devcontainer"
"${build[@]}" --tag localhost/devcontainer --build-arg BASE=localhost/base "$scratch/devcontainer"

# Each container has podman's default profile, and no network but its own loopback.
for image in sandbox devcontainer; do
    echo "== $image"
    "${podman[@]}" run --rm --network none "${limits[@]}" --volume "$PWD/tests:/tests:ro" --volume "$claude:/usr/local/bin/claude:ro" \
        --volume "$(realpath "$(command -v node)"):/usr/local/bin/node:ro" "localhost/$image" /tests/container/inside.sh
done
