#!/bin/bash
# Links askfirst so that the functions of everyday calls lie together. native.sh gives it to rustc as the linker.
#
# Most of a shim's time goes to page faults, one for each stretch of the binary that it touches. So this links once,
# watches which functions that binary runs, and links again with those first. No list is stored, so none can go stale.
set -euo pipefail

cc=${CC:-cc}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

link_with_symbols() {
    local argument kept=()
    for argument in "$@"; do
        [ "$argument" = -Wl,--strip-all ] || kept+=("$argument")
    done
    "$cc" "${kept[@]}" -o "$scratch/askfirst"
}

# The calls are made in a project of their own, and the tools behind the shims are empty scripts.
prepare_project() {
    "$cc" -O2 "$(dirname "$0")/trace.c" -o "$scratch/trace" || return
    mkdir -p "$scratch/project/.git" "$scratch/tools"
    touch "$scratch/project/.git/HEAD" "$scratch/project/conftest.c"
    echo unsaved >"$scratch/project/notes.txt"
    for tool in git rm; do
        echo '#!/bin/sh' >"$scratch/tools/$tool"
        chmod +x "$scratch/tools/$tool"
    done
}

# Sorts the addresses on stdin in among the symbols, and prints the symbol before each.
functions_at() {
    { nm "$scratch/askfirst" | grep -i ' [tw] ' && sed 's/$/ ~/'; } | LC_ALL=C sort -u |
        awk '$2 == "~" { print name; next } { name = $3 }'
}

# Prints the functions that one call runs.
functions_of() {
    (cd "$scratch/project" &&
        timeout 120 env -i HOME="$scratch" PATH="$scratch/tools" "$scratch/trace" "$scratch/askfirst" "$@") | functions_at
}

# The commonest call comes first, so that it touches the fewest pages.
functions_of_everyday_calls() {
    local for_hook='{"session_id":"s","cwd":".","tool_name":"Bash","tool_input":{"command":"ls -l && git status | head"}}'
    functions_of git --version &&
        functions_of git rev-parse HEAD &&
        functions_of rm -f absent.o &&
        functions_of rm -f conftest.c &&
        functions_of askfirst hook claude <<<"$for_hook" &&
        functions_of rm notes.txt
}

link_in_order() {
    link_with_symbols "$@" &&
        prepare_project &&
        functions_of_everyday_calls | awk '!seen[$0]++' >"$scratch/order" &&
        "$cc" "$@" "-Wl,--symbol-ordering-file=$scratch/order" -Wl,--no-warn-symbol-ordering
}

if ! link_in_order "$@"; then
    echo "The functions are left unordered, which takes ptrace and lld. askfirst works, and starts a little slower." >&2
    "$cc" "$@"
fi
