#!/bin/sh
# Installs askfirst, with its shims, completions and manual page. It edits no profile.
# In a release's archive it takes the binary that is there. In a checkout it builds one.
set -eu

usage="usage: install.sh [--prefix DIR] [--setup]
  --prefix DIR    install under DIR instead of ~/.local
  --setup         go on to 'askfirst setup', which adds the hook to your agents"
die() {
    printf 'install.sh: %s\n' "$1" >&2
    exit 1
}

prefix=${HOME:+$HOME/.local}
setup=no
while [ $# -gt 0 ]; do
    case $1 in
    --prefix)
        case ${2--} in -*) die "$usage" ;; esac
        prefix=$2
        shift
        ;;
    --prefix=*) prefix=${1#*=} ;;
    --setup) setup=yes ;;
    -h | --help)
        echo "$usage"
        exit 0
        ;;
    *) die "$usage" ;;
    esac
    shift
done
[ -n "$prefix" ] || die "there is no folder to install in; give --prefix DIR"
case $prefix in
/*) ;;
\~/*) prefix=$HOME/${prefix#??} ;;
*) prefix=$PWD/$prefix ;;
esac
prefix=${prefix%/}
mkdir -p "$prefix/bin" || die "cannot write to $prefix; choose another with --prefix DIR"

here=$(CDPATH='' cd "$(dirname "$0")" && pwd)
if [ -e "$here/Cargo.toml" ]; then
    binary=$("$here/release/native.sh")
else
    binary=$here/askfirst
    [ -f "$binary" ] || die "run this in an unpacked archive, or in a checkout"
fi

# Takes stdin, then takes the name in one step, so that a program that is running keeps its old file.
place() {
    mkdir -p "$(dirname "$2")"
    cat >"$2.new$$"
    chmod "$1" "$2.new$$"
    # A binary for another machine must not replace one that works.
    if [ "$1" = 755 ] && ! "$2.new$$" --version >/dev/null 2>&1; then
        rm "$2.new$$"
        die "this askfirst does not run here; take the archive for $(uname -sm)"
    fi
    mv -f "$2.new$$" "$2"
}
askfirst=$prefix/bin/askfirst
place 755 "$askfirst" <"$binary"
"$askfirst" man | place 644 "$prefix/share/man/man1/askfirst.1"
"$askfirst" completions bash | place 644 "$prefix/share/bash-completion/completions/askfirst"
"$askfirst" completions zsh | place 644 "$prefix/share/zsh/site-functions/_askfirst"
"$askfirst" completions fish | place 644 "$prefix/share/fish/vendor_completions.d/askfirst.fish"
printf 'Installed %s\n' "$askfirst"
"$askfirst" install || echo "The shims will be made by the first 'askfirst run'."

# In a scratch directory, with a state of its own, so that it leaves no request behind.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/demo/notes"
echo 'the only copy' >"$scratch/demo/notes/idea.txt"
printf '\nThis is what an agent gets for "rm -rf notes", in a scratch directory:\n\n'
(cd "$scratch/demo" && XDG_STATE_HOME=$scratch XDG_DATA_HOME=$scratch XDG_CONFIG_HOME=$scratch \
    "$askfirst" run --wait 0s -- rm -rf notes </dev/null 2>&1) || :
echo

status=0
if [ $setup = yes ]; then
    "$askfirst" setup || status=$?
else
    echo "Next, add the hook to your agents: askfirst setup"
fi
if [ "$(command -v askfirst)" != "$askfirst" ]; then
    printf 'Your PATH does not find this askfirst yet. Add to your profile: export PATH="%s:%s"\n' "$prefix/bin" "\$PATH"
fi
exit $status
