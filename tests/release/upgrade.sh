#!/bin/sh
# Has the askfirst on PATH store some of everything, and after an upgrade tries all of it. run.sh gives it a throwaway home.
# Usage: upgrade.sh before|after
set -eu

# Starts a project in the folder $1, with an edit and some files that git does not have.
begin() {
    mkdir -p "$HOME/$1/data"
    cd "$HOME/$1"
    git init -q
    echo one >tracked
    git add tracked
    git -c user.name=Dev -c user.email=dev@example.com commit -qm First
    echo two >>tracked
    echo idea >notes
    echo rows >data/file
}
is_whole() {
    [ "$(cat tracked notes data/file)" = "$(printf 'one\ntwo\nidea\nrows')" ] && [ ! -e added ]
}
wreck='echo lost >tracked; find notes data -delete; echo new >added'

before() {
    askfirst --version >~/version
    for agent in claude codex gemini cursor copilot qwen opencode; do askfirst hook install $agent; done
    mkdir -p ~/.config/askfirst
    echo 'facts.protected = ["tracked"]' >~/policy.toml

    begin snapshot
    askfirst run -- rm notes
    askfirst run -- rm -r data 2>/dev/null && exit 1
    begin run
    askfirst run -- sh -c "$wreck"
    begin sealed
    echo essay >~/outside
    askfirst run --seal -- sh -c "$wreck; find ~/outside -delete"
    begin conversation
    echo '{"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "sh wreck.sh"}}' | askfirst hook claude
    sh -c "$wreck"
    mv ~/policy.toml ~/.config/askfirst
    askfirst journal --json >~/journal
}

after() {
    [ "$(askfirst --version)" != "$(cat ~/version)" ]
    [ "$(askfirst journal --json | wc -l)" = "$(wc -l <~/journal)" ]
    cd ~/snapshot
    askfirst check 'rm tracked' | grep policy.protected-path
    askfirst pending | grep 'rm -r data'
    askfirst undo
    is_whole
    for project in run sealed conversation; do
        cd "$HOME/$project"
        askfirst diff --stat | grep 'removed *notes'
        askfirst undo --run
        is_whole
    done
    grep essay ~/outside

    # The old hooks answer until `setup` renews them, and it leaves one of each.
    askfirst run -- askfirst doctor | grep 'To renew it'
    askfirst setup --yes
    askfirst run -- askfirst doctor | grep 'To renew it' && exit 1
    [ "$(jq '.hooks.PreToolUse | length' ~/.claude/settings.json ~/.codex/hooks.json ~/.qwen/settings.json | sort -u)" = 1 ]
    askfirst audit
}

# What the commands have printed is shown only if one fails.
trap 'cat ~/output >&3' EXIT
exec 3>&2 >~/output 2>&1
set -x
case $1 in
before) before ;;
after)
    after
    echo 'ok: the runs, the snapshot, the request, the journal, the policy and the hooks all work' >&3
    ;;
esac
trap - EXIT
