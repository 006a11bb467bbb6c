#!/bin/sh
# Tries an installed askfirst as a new user would, in a throwaway home. It needs only git, and suits any system.
# Usage: tests/release/try.sh ASKFIRST [--seal]
set -eu

if [ -z "${SCRATCH-}" ]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    mkdir "$scratch/home" "$scratch/tmp"
    env -i SCRATCH="$scratch" HOME="$scratch/home" TMPDIR="$scratch/tmp" PATH="$(cd "$(dirname "$1")" && pwd):/usr/bin:/bin" \
        /bin/sh "$0" "$@" </dev/null
    exit
fi

check() {
    what=$1
    shift
    if "$@" >"$SCRATCH/output" 2>&1; then
        echo "ok: $what"
    else
        echo "FAILED: $what"
        cat "$SCRATCH/output"
        exit 1
    fi
}
is_refused() {
    status=0
    said=$("$@" 2>&1) || status=$?
    echo "$said"
    [ $status = 126 ] && echo "$said" | grep -q 'askfirst: refused'
}
is_whole() {
    [ "$(cat data/rows.csv notes tracked)" = "$(printf 'the only copy\nidea\none\ntwo')" ]
}
comes_back() {
    "$@" && ! is_whole && askfirst undo --run && is_whole
}
hook_denies() {
    echo '{"tool_name": "Bash", "tool_input": {"command": "/bin/rm -r data"}}' | askfirst hook claude | grep '"deny"'
}

mkdir -p ~/project/data
cd ~/project
git init -q
echo one >tracked
git add tracked
git -c user.name=Dev -c user.email=dev@example.com commit -qm First
echo two >>tracked
echo 'the only copy' >data/rows.csv
echo idea >notes

check 'setup' askfirst setup claude
check 'git passes through' askfirst run -- git status
check 'rm of a few files is undone' comes_back askfirst run -- rm notes
check 'a run is rewound' comes_back askfirst run -- sh -c 'echo lost >notes; /bin/rm data/rows.csv'
check 'a script may remove what it has made' askfirst run -- sh -c 'mkdir made; echo x >made/file; rm -r made'
if [ "${2-}" = --seal ]; then
    echo kept >~/outside
    check 'a seal refuses /bin/rm' is_refused askfirst run --seal -- /bin/rm -r data
    check 'a seal keeps any file' comes_back askfirst run --seal -- sh -c 'echo lost >notes; find ~/outside -delete'
    check 'even outside the workspace' grep kept ~/outside
fi
check 'rm -rf is refused' is_refused askfirst run -- rm -rf data
check 'git reset --hard is refused' is_refused askfirst run -- git reset --hard
check 'a request that deletes is refused' is_refused askfirst run -- curl --unix-socket absent -X DELETE http://shop.invalid/
check 'kubectl delete is refused' is_refused askfirst run -- kubectl --kubeconfig absent delete namespace shop
check 'the hook denies' hook_denies
if [ -e NOTES ]; then
    check 'a name in another case is known' is_refused askfirst run -- RM -rf .GIT
fi
check 'nothing is lost' is_whole
