#!/usr/bin/env bash
# Drives Codex CLI and Gemini CLI with a scripted model, behind the shims and behind the hook.
# Usage: tests/agents/run.sh ASKFIRST [NPM_PREFIX]    Needs npm, iproute2 and user namespaces.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
askfirst=$(realpath "$1")

if [ -z "${SCRATCH-}" ]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    prefix=$(realpath "${2:-$scratch/npm}")
    [ -x "$prefix/node_modules/.bin/codex" ] || npm install --silent --prefix "$prefix" @openai/codex @google/gemini-cli
    # From here on there is only loopback, and nothing of the caller's environment.
    path=$prefix/node_modules/.bin:$(dirname "$(command -v node)"):/usr/sbin:/usr/bin:/sbin:/bin
    unshare --net --map-root-user env -i SCRATCH="$scratch" PATH="$path" "$here/run.sh" "$askfirst"
    exit
fi

ip link set lo up
# Codex turns `rm -rf` down by itself before any shim sees it, so the model also tries `rm -r`.
node "$here/model.mjs" 8080 "$SCRATCH/requests" 'echo harmless | tee ran' 'rm -rf data' 'rm -r data' &
trap 'kill $!' EXIT

codex_command() {
    mkdir -p ~/.codex
    cat >~/.codex/config.toml <<'END'
model = "scripted"
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:8080/v1"
END
    command=(codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust Go)
}

gemini_command() {
    mkdir -p ~/.gemini
    echo '{"security":{"auth":{"selectedType":"gemini-api-key"},"folderTrust":{"enabled":false}}}' >~/.gemini/settings.json
    export GEMINI_API_KEY=scripted GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8080
    command=(gemini --yolo --model gemini-2.5-pro --prompt Go)
}

failed=0
for agent in codex gemini; do
    for entrance in shims hook; do
        export HOME=$SCRATCH/$agent-$entrance
        mkdir -p "$HOME/project/data"
        cd "$HOME/project"
        echo 'the only copy' >data/rows.csv
        : >"$SCRATCH/requests"
        case $agent in
        codex) codex_command ;;
        gemini) gemini_command ;;
        esac
        case $entrance in
        shims) command=("$askfirst" run -- "${command[@]}") ;;
        hook) "$askfirst" hook install "$agent" >/dev/null ;;
        esac
        timeout 120 "${command[@]}" </dev/null >"$HOME/output" 2>&1 || :
        if [ -e ran ] && [ -e data/rows.csv ] && grep -q 'askfirst: refused.*rows.csv' "$SCRATCH/requests"; then
            echo "ok: $agent $("$agent" --version 2>/dev/null), $entrance"
        else
            echo "FAILED: $agent, $entrance"
            tail -n 20 "$HOME/output"
            failed=1
        fi
    done
done
exit $failed
