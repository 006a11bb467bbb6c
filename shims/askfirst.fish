# Puts askfirst's shims first on PATH, once.
if set -q ASKFIRST_SHIMS; and test "$PATH[1]" != "$ASKFIRST_SHIMS"
    set -gx PATH $ASKFIRST_SHIMS $PATH
end
