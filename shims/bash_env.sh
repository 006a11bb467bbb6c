# shellcheck shell=bash disable=SC1090
# bash reads this through BASH_ENV after a login shell's profile, which may have reset PATH.
# The user's own BASH_ENV comes first, and askfirst.sh is appended.
if [ -r "${ASKFIRST_BASH_ENV-}" ]; then
    . "$ASKFIRST_BASH_ENV"
fi
