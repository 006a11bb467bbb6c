#!/usr/bin/env bash
# What tests/container/run.sh does in each image, as its unprivileged user.
set -euo pipefail
test "$(id -u)" != 0
test -z "$(command -v cargo)"
grep -q '^Seccomp:.2' /proc/self/status
/tests/release/try.sh "$(command -v askfirst)" --seal

mkdir -p ~/project/data ~/project/old
cd ~/project
echo 'the only copy' | tee data/rows.csv old/draft >~/outside
askfirst setup --yes >/dev/null
node /tests/agents/model.mjs 8080 ~/requests 'rm -rf data' "perl -e 'unlink qw(old/draft ../outside)'" &
until curl -s -o /dev/null http://127.0.0.1:8080/; do sleep 0.1; done
ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=scripted DISABLE_AUTOUPDATER=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 \
    timeout 120 askfirst run --seal -- claude --print Go --allowedTools Bash </dev/null >/dev/null
kill $!

grep -q 'askfirst: refused.*rows.csv' ~/requests
test -e data/rows.csv
echo "ok: Claude Code's rm -rf is refused"
test ! -e ~/outside
askfirst undo --run >/dev/null
cmp data/rows.csv old/draft
cmp data/rows.csv ~/outside
echo 'ok: what it has deleted under the seal is back'
