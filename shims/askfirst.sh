# shellcheck shell=sh
# Puts askfirst's shims first on PATH, once. For sh, bash and zsh, and for /etc/profile.d.
# It does nothing outside `askfirst run` and `askfirst env`, which set ASKFIRST_SHIMS.
if [ -n "${ASKFIRST_SHIMS-}" ]; then
    case ${PATH-} in
    "$ASKFIRST_SHIMS" | "$ASKFIRST_SHIMS":*) ;;
    *) export PATH="$ASKFIRST_SHIMS${PATH:+:$PATH}" ;;
    esac
fi
