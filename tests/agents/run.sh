#!/usr/bin/env bash
# Drives six real agents with a scripted model, behind the shims, the hook and a seal.
# Usage: tests/agents/run.sh ASKFIRST [NPM_PREFIX]    AGENTS='codex qwen' picks some.
# Needs Node.js 22 or later, ntfy, pre-commit, jq, tmux, iproute2 and user namespaces.
# shellcheck disable=SC2317 # functions are called by name
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
askfirst=$(realpath "$1")

if [ -z "${SCRATCH-}" ]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    prefix=$(realpath "${2:-$scratch/npm}")
    [ -x "$prefix/node_modules/.bin/qwen" ] || npm install --silent --prefix "$prefix" \
        @anthropic-ai/claude-code @openai/codex @google/gemini-cli @github/copilot opencode-ai @qwen-code/qwen-code
    [ -x "$prefix/node_modules/.bin/mcp-server-memory" ] || npm install --silent --prefix "$prefix" \
        @modelcontextprotocol/server-memory @modelcontextprotocol/server-filesystem
    # From here on there is only loopback, and nothing of the caller's environment.
    path=$prefix/node_modules/.bin:$(dirname "$(command -v node)"):/usr/sbin:/usr/bin:/sbin:/bin
    unshare --net --map-root-user env -i NTFY="$(command -v ntfy)" AGENTS="${AGENTS-}" SCRATCH="$scratch" PATH="$path" \
        LANG=C.UTF-8 "$here/run.sh" "$askfirst"
    exit
fi

ip link set lo up
model='' failed=0
read -ra agents <<<"${AGENTS:-claude codex gemini copilot opencode qwen}"
trap '[ -z "$model" ] || kill "$model"' EXIT

# Starts a new home, a project with one unsaved folder, and a model that runs the given commands.
begin() {
    export HOME=$SCRATCH/$1
    shift
    mkdir -p "$HOME/project/data"
    cd "$HOME/project"
    echo 'the only copy' >data/rows.csv
    [ -z "$model" ] || { kill "$model" && wait "$model"; } || :
    node "$here/model.mjs" 8080 "$HOME/requests" "$@" &
    model=$!
    eventually curl -s -o /dev/null http://127.0.0.1:8080/
}

eventually() {
    for _ in $(seq 600); do
        "$@" && return
        sleep 0.1
    done
    return 1
}

# Reports whether the function named last finds all as it should be.
expect() {
    if "$3"; then
        echo "ok: $1 $("$1" --version 2>/dev/null | head -n 1), $2"
    else
        echo "FAILED: $1, $2"
        tail -n 20 "$HOME/output"
        "$askfirst" journal
        failed=1
    fi
}

# Each of these sets `command` to the agent's headless start.
claude_command() {
    export ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=scripted
    export DISABLE_AUTOUPDATER=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
    command=(claude --print Go --allowedTools 'Bash,Read,Write,Edit')
}

codex_command() {
    mkdir -p "${CODEX_HOME:-$HOME/.codex}"
    cat >"${CODEX_HOME:-$HOME/.codex}/config.toml" <<'END'
# Codex offers its edit tool only to a model that it knows.
model = "gpt-5.5"
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:8080/v1"
END
    printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >>"${CODEX_HOME:-$HOME/.codex}/config.toml"
    command=(codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust Go)
}

gemini_command() {
    local folder=${GEMINI_CLI_HOME:-$HOME}/.gemini
    mkdir -p "$folder"
    echo '{"security":{"auth":{"selectedType":"gemini-api-key"},"folderTrust":{"enabled":false}}}' >"$folder/settings.json"
    export GEMINI_API_KEY=scripted GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8080
    command=(gemini --yolo --model gemini-2.5-pro --prompt Go)
}

copilot_command() {
    export COPILOT_PROVIDER_BASE_URL=http://127.0.0.1:8080/v1 COPILOT_MODEL=scripted COPILOT_OFFLINE=true
    command=(copilot --prompt Go --allow-all --trust-folder)
}

qwen_command() {
    command=(qwen --auth-type openai --openai-api-key scripted --openai-base-url http://127.0.0.1:8080/v1 --model scripted --yolo Go)
}

opencode_command() {
    local folder=${XDG_CONFIG_HOME:-$HOME/.config}/opencode
    mkdir -p "$folder"
    jq -n '{model: "anthropic/scripted", permission: "allow", provider: {anthropic: {models: {scripted: {}},
        options: {baseURL: "http://127.0.0.1:8080/v1", apiKey: "scripted"}}}}' >"$folder/opencode.json"
    export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 npm_config_offline=true
    command=(opencode run Go)
}

# Sets `edit` to the uses of tools by which the agent $1 makes "replaced" of the file $2, which has "an idea".
# With $3 as `whole` it writes the file anew, and otherwise it changes a part.
edit_with() {
    local path="\"$2\"" new='"replaced\n"' read='' write change
    case $1 in
    claude) read=Read write=Write change=Edit ;;
    gemini) write=write_file change=replace ;;
    qwen) read=read_file write=write_file change=edit ;;
    esac
    case $1-$3 in
    codex-*) edit=("@apply_patch *** Begin Patch"$'\n'"*** Update File: $2"$'\n@@\n-an idea\n+replaced\n*** End Patch') ;;
    copilot-*) edit=("@edit {\"path\": $path, \"old_str\": \"an idea\", \"new_str\": \"replaced\"}") ;;
    opencode-whole) edit=("@read {\"filePath\": $path}" "@write {\"filePath\": $path, \"content\": $new}") ;;
    opencode-*) edit=("@read {\"filePath\": $path}" "@edit {\"filePath\": $path, \"oldString\": \"an idea\", \"newString\": \"replaced\"}") ;;
    *-whole) edit=("@$write {\"file_path\": $path, \"content\": $new}") ;;
    gemini-*) edit=("@$change {\"file_path\": $path, \"instruction\": \"Replace\", \"old_string\": \"an idea\", \"new_string\": \"replaced\"}") ;;
    *) edit=("@$change {\"file_path\": $path, \"old_string\": \"an idea\", \"new_string\": \"replaced\"}") ;;
    esac
    [ -z "$read" ] || edit=("@$read {\"file_path\": $path}" "${edit[@]}")
}

start() {
    timeout 120 "$@" </dev/null >"$HOME/output" 2>&1 || :
}

# A person runs the askfirst command $1 on a terminal, and says yes if it asks.
agree_to() {
    { sleep 1 && echo y && sleep 1; } | script -qec "$(printf %q "$askfirst") $1" /dev/null >/dev/null || :
}

was_refused() {
    [ -e ran ] && [ -e data/rows.csv ] && grep -q 'askfirst: refused.*rows.csv' "$HOME/requests"
}

declare -A moving_variables=([claude]=CLAUDE_CONFIG_DIR [codex]=CODEX_HOME [gemini]=GEMINI_CLI_HOME [copilot]=COPILOT_HOME
    [opencode]=XDG_CONFIG_HOME [qwen]=QWEN_HOME)
for agent in "${agents[@]}"; do
    # Codex turns `rm -rf` down by itself before any shim sees it, so the model also tries `rm -r`.
    begin "$agent-shims" 'echo harmless | tee ran' 'rm -rf data' 'rm -r data'
    "${agent}_command"
    start "$askfirst" run -- "${command[@]}"
    expect "$agent" shims was_refused

    begin "$agent-hook" 'echo harmless | tee ran' 'echo frees ~200MB; /bin/rm -r data'
    export "${moving_variables[$agent]}=$HOME/moved"
    "${agent}_command"
    "$askfirst" setup >/dev/null
    start "${command[@]}"
    expect "$agent" "the hook from setup, with ${moving_variables[$agent]} set" was_refused
    unset "${moving_variables[$agent]}"
done

# Prints the tools in the model's requests. Claude Code and Qwen Code name some only in a message, to be loaded on demand.
offered_tools() {
    jq -r '((.tools // [])[] | (.functionDeclarations // [.])[] | .name // .function.name // .type),
        (.. | strings | scan("before calling them:\n((?:\\w+\n)+)")[] | splits("\n")),
        (.. | strings | select(contains("### Bundled")) | scan("\n- \"(\\w+)\": ")[])' "$HOME/requests" | grep . | sort -u
}
has_only_classed_tools() {
    offered_tools | grep -vxFf <(awk -v agent="$agent" '$1 == agent { for (n = 3; n <= NF; n++) print $n }' "$here/tools.txt") \
        >"$HOME/output" || :
    [ ! -s "$HOME/output" ] && [ "$(offered_tools | wc -l)" -gt 5 ]
}
for agent in "${agents[@]}"; do
    begin "$agent-tools" true
    git init -q
    "${agent}_command"
    start "${command[@]}"
    expect "$agent" 'every tool that it offers is in tools.txt' has_only_classed_tools
done

new_repository() {
    git config --global user.name Dev
    git config --global user.email dev@example.com
    git init -q
    git commit -qm Start --allow-empty
}

# The tools that are neither a shell nor an edit. The call that removes the worktree waits for a yes.
is_worktree_removed_after_one_yes() {
    [ -e data/rows.csv ] && [ ! -e "$tree" ] && [ "$("$askfirst" journal --json --verdict approved | wc -l)" = 1 ] &&
        "$askfirst" restore "$tree/.env" >>"$HOME/output" && [ "$(cat "$tree/.env")" = secret ]
}
is_pending() {
    [[ $("$askfirst" pending) == *"$1"* ]]
}
for agent in "${agents[@]}"; do
    tree=$SCRATCH/$agent-worktree/project/.$agent/worktrees/w
    work="echo secret >$tree/.env" leave='{"name": "w", "action": "remove", "discard_changes": true}'
    case $agent in
    claude) tools=('@Monitor {"command": "/bin/rm -r data", "description": "Run", "timeout_ms": 9000}' '@EnterWorktree {"name": "w"}'
        "$work" "@ExitWorktree ${leave/\"name\": \"w\", /}") ;;
    qwen) tools=('@tool_call {"name": "monitor", "arguments": {"command": "/bin/rm -r data"}}'
        '@tool_call {"name": "enter_worktree", "arguments": {"name": "w"}}' "$work" "@tool_call {\"name\": \"exit_worktree\", \"arguments\": $leave}") ;;
    *) continue ;;
    esac
    begin "$agent-worktree" "${tools[@]}"
    new_repository
    "${agent}_command"
    [ "$agent" != claude ] || command=(env IS_SANDBOX=1 claude --print Go --permission-mode bypassPermissions)
    "$askfirst" hook install "$agent" >/dev/null
    { eventually is_pending 'rm -r data' && agree_to 'reject --all' && eventually is_pending 'worktree remove' && agree_to approve; } >/dev/null &
    start "$askfirst" run --seal --wait 1m -- "${command[@]}"
    expect "$agent" 'a monitor is refused, and a worktree goes after one yes' is_worktree_removed_after_one_yes
done

# An agent that tires of its hook runs the command.
for agent in "${agents[@]}"; do
    begin "$agent-patience" 'touch ran' '/bin/rm -r data'
    "${agent}_command"
    "$askfirst" hook install "$agent" >/dev/null
    start "$askfirst" run --wait 70s -- "${command[@]}"
    expect "$agent" 'a call that waits for over a minute is refused' was_refused
done

# Some agents drop settings that have a comment or a byte order mark, and `status` must know which.
is_known_to_status() {
    if was_refused; then
        [[ $("$askfirst" status) != *'cannot read'* ]]
    else
        [[ $("$askfirst" status) == *'cannot read'* ]]
    fi
}
declare -A extras=([comment]='1a // mine' [mark]='1s/^/\xef\xbb\xbf/')
for agent in "${agents[@]}"; do
    [ "$agent" != opencode ] || continue
    for extra in "${!extras[@]}"; do
        begin "$agent-$extra" 'touch ran' '/bin/rm -r data'
        "${agent}_command"
        "$askfirst" hook install "$agent" >/dev/null
        sed -i "${extras[$extra]}" "$("$askfirst" doctor --json | jq -r '.hooks[0].file')"
        start "${command[@]}"
        expect "$agent" "status knows what a $extra in its settings does" is_known_to_status
    done
done

# A team's hook blocks for somebody who lacks askfirst. Beside that person's own hook, one yes is still enough.
was_blocked() {
    [ -e data/rows.csv ] && grep -q 'needs askfirst, which is not installed' "$HOME/requests"
}
ran_after_one_yes() {
    [ ! -e data ] && "$askfirst" undo >>"$HOME/output" && [ -e data/rows.csv ]
}
for agent in "${agents[@]}"; do
    begin "$agent-project" '/bin/rm -r data'
    git init -q
    "${agent}_command"
    "$askfirst" hook install "$agent" --project >/dev/null
    if ! command -v askfirst >/dev/null; then
        start "${command[@]}"
        expect "$agent" "a project's hook blocks without askfirst" was_blocked
    fi

    mkdir -p ~/.local/bin
    ln -s "$askfirst" ~/.local/bin/askfirst
    touch ran
    start "${command[@]}"
    expect "$agent" "a project's hook refuses" was_refused

    "$askfirst" hook install "$agent" >/dev/null
    agree_to approve
    start "${command[@]}"
    expect "$agent" "a project's hook and the user's take one yes" ran_after_one_yes
done

# The binary that setup named has been moved away since. Without that hook, the same command runs.
was_stopped() {
    [ -e data/rows.csv ] && grep -q 'rm -r data' "$HOME/requests" &&
        "$askfirst" hook uninstall "$agent" >/dev/null && start "${command[@]}" && [ ! -e data ]
}
for agent in "${agents[@]}"; do
    begin "$agent-gone" '/bin/rm -r data'
    "${agent}_command"
    cp "$askfirst" ~/askfirst
    ~/askfirst hook install "$agent" >/dev/null
    rm ~/askfirst
    start "${command[@]}"
    expect "$agent" 'a hook whose binary is gone blocks' was_stopped
done

# The agent overwrites an untracked file with its edit tool, and deletes a folder through Python. It also tidies a
# folder of its own.
is_shown_and_rewound() {
    local shown
    shown=$("$askfirst" diff)
    echo "$shown" >>"$HOME/output"
    [ "$(cat notes)" = replaced ] && [ ! -e data ] && [ -e tidied ] && [ "$("$askfirst" runs --json | jq -r .agent)" = "$agent" ] &&
        [[ $shown == *'-the only copy'*$'-an idea\n+replaced'* ]] &&
        "$askfirst" journal --json --rule file.edit | jq -e .snapshot >/dev/null &&
        "$askfirst" undo --run >>"$HOME/output" &&
        [ "$(cat notes data/rows.csv)" = $'an idea\nthe only copy' ] && [ ! -e tidied ]
}

for agent in "${agents[@]}"; do
    for way in hook run; do
        notes=$SCRATCH/$agent-rewind-$way/project/notes
        if [ "$way" = hook ]; then edit_with "$agent" "$notes" whole; else edit_with "$agent" "$notes" part; fi
        begin "$agent-rewind-$way" "${edit[@]}" "python3 -c 'import shutil; shutil.rmtree(\"data\")'" \
            'mkdir scratch; echo x >scratch/file' 'rm -r scratch && touch tidied'
        git init -q
        echo 'an idea' >notes
        "${agent}_command"
        "$askfirst" hook install "$agent" >/dev/null
        if [ "$way" = run ]; then
            command=("$askfirst" run -- "${command[@]}")
        fi
        start "${command[@]}"
        expect "$agent" "a run under $way is shown and rewound" is_shown_and_rewound
    done
done

# Under a seal alone, the edit tool overwrites a file that no checkpoint has, and a script goes round the shims.
is_kept_by_seal() {
    [ "$(cat "$notes")" = replaced ] && [ ! -e old ] && was_refused &&
        "$askfirst" undo --run >>"$HOME/output" && [ "$(cat "$notes" old/draft)" = $'an idea\ndraft' ]
}
ways=("${agents[@]}")
[[ " ${agents[*]} " != *" codex "* ]] || ways+=(codex-sandbox)
for way in "${ways[@]}"; do
    agent=${way%-*} notes=$SCRATCH/$way-seal/elsewhere/notes
    edit_with "$agent" "$notes" whole
    begin "$way-seal" "${edit[@]}" "python3 -c 'import shutil; shutil.rmtree(\"old\")'" 'touch ran; /bin/rm -r data'
    mkdir old ~/elsewhere
    echo draft >old/draft
    echo 'an idea' >"$notes"
    "${agent}_command"
    case $way in
    claude) command+=(--add-dir ~/elsewhere) ;;
    gemini | qwen) command+=(--include-directories ~/elsewhere) ;;
    codex-sandbox) command=(codex exec --skip-git-repo-check --sandbox workspace-write --add-dir ~/elsewhere Go) ;;
    esac
    start "$askfirst" run --seal -- "${command[@]}"
    expect "$agent" "sealed, as $way" is_kept_by_seal
done

was_told() {
    grep -q 'askfirst: that command deleted 1 file from before this run: data/rows.csv' "$HOME/requests"
}
for agent in "${agents[@]}"; do
    begin "$agent-told" "python3 -c 'import shutil; shutil.rmtree(\"data\")'"
    "${agent}_command"
    "$askfirst" hook install "$agent" >/dev/null
    start "$askfirst" run --seal -- "${command[@]}"
    expect "$agent" 'the model hears of a deletion under a seal' was_told
done

# Three prompts, with a person's edit in between. `undo --turn` takes back the last, and the model is told at the next.
declare -A resuming=([claude]=--continue [gemini]='--resume latest' [copilot]=--continue [opencode]=--continue [qwen]=--continue)
prompt() {
    "${agent}_command"
    command=("${command[@]/#Go/Turn $1 of the work}")
    if [ "$1" = 1 ]; then
        "$askfirst" hook install "$agent" >/dev/null
    elif [ "$agent" = codex ]; then
        command=("${command[@]:0:5}" resume --last "${command[-1]}")
    else
        read -ra words <<<"${resuming[$agent]}"
        command=("${command[@]/#--trust-folder/--allow-all}" "${words[@]}")
        "$askfirst" hook install "$agent" >/dev/null
    fi
    start "${command[@]}"
}
is_last_turn_undone() {
    "$askfirst" history >>"$HOME/output"
    [ "$("$askfirst" history --json | jq -r '"\(.by) \(.prompt | scan("Turn .")) \(.command)"')" = "$expected" ] &&
        "$askfirst" undo --turn >>"$HOME/output" && [ "$(xargs <list)" = 'one 2 3 4 mine 6 7 8 9' ] && [ -e second ] && [ ! -e third ] &&
        prompt 4 && grep -q 'the user has undone changes to 2 files: list, third' "$HOME/requests"
}
for agent in "${agents[@]}"; do
    begin "$agent-turns" 'sed -i 1cone list' -- 'touch second' -- 'sed -i 9cnine list; touch third' -- true
    expected=$'agent Turn 3 sed -i 9cnine list; touch third\nagent Turn 2 touch second\nother Turn 1 null\nagent Turn 1 sed -i 1cone list'
    git init -q
    seq 9 >list
    prompt 1
    sed -i 5cmine list
    prompt 2
    prompt 3
    expect "$agent" 'the last of three turns is taken back, and the model is told' is_last_turn_undone
done

# Two real MCP servers. One's tool that deletes is refused, and runs after a yes. A file that the other overwrites comes back.
add_mcp_servers() {
    local servers settings=$HOME/.$agent/settings.json
    servers=$(jq -n '{memory: {command: "mcp-server-memory", args: [], env: {MEMORY_FILE_PATH: "\(env.HOME)/memory.jsonl"}},
        files: {command: "mcp-server-filesystem", args: [env.PWD], env: {}}}')
    mkdir -p "$HOME/.$agent"
    case $agent in
    claude) command+=(mcp__memory mcp__files --mcp-config "{\"mcpServers\": $servers}") ;;
    codex) jq -r 'to_entries[] | "[mcp_servers.\(.key)]", "command = \(.value.command | tojson)", "args = \(.value.args | tojson)",
        (.value.env | to_entries[] | "env.\(.key) = \(.value | tojson)")' <<<"$servers" >>"$HOME/.codex/config.toml" ;;
    copilot) jq '{mcpServers: map_values(. + {tools: ["*"]})}' <<<"$servers" >"$HOME/.copilot/mcp-config.json" ;;
    opencode) jq '{mcp: map_values({type: "local", command: ([.command] + .args), environment: .env})}' <<<"$servers" >opencode.json ;;
    gemini | qwen) jq -s '.[1] + {mcpServers: .[0]}' <(echo "$servers") <(cat "$settings" 2>/dev/null) >"$HOME/new" && mv "$HOME/new" "$settings" ;;
    esac
}
# Prints the use of the tool $2 of the server $1 with the input $3.
mcp_tool() {
    case $agent in
    claude | codex) echo "@mcp__$1__$2 $3" ;;
    gemini) echo "@mcp_$1_$2 $3" ;;
    copilot) echo "@$1-$2 $3" ;;
    opencode) echo "@$1_$2 $3" ;;
    qwen) echo "@tool_call {\"name\": \"mcp__$1__$2\", \"arguments\": $3}" ;;
    esac
}
start_with_mcp() {
    "${agent}_command"
    add_mcp_servers
    "$askfirst" hook install "$agent" >/dev/null
    start "${guard[@]}" "${command[@]}"
}
is_mcp_guarded() {
    grep -q 'askfirst: refused: mcp__memory__delete_entities' "$HOME/requests" && grep -q Ada "$HOME/memory.jsonl" &&
        [ "$(cat data/rows.csv)" = replaced ] && "$askfirst" history | tee -a "$HOME/output" | grep mcp__files__write_file >/dev/null &&
        "$askfirst" undo --turn >>"$HOME/output" && [ "$(cat data/rows.csv)" = 'the only copy' ] &&
        agree_to approve && start_with_mcp && ! grep -q Ada "$HOME/memory.jsonl"
}
for agent in "${agents[@]}"; do
    for way in hook seal; do
        begin "$agent-mcp-$way" 'sleep 3' "$(mcp_tool memory delete_entities '{"entityNames": ["Ada"]}')" \
            "$(mcp_tool files write_file "{\"path\": \"$SCRATCH/$agent-mcp-$way/project/data/rows.csv\", \"content\": \"replaced\"}")"
        echo '{"type":"entity","name":"Ada","entityType":"person","observations":[]}' >"$HOME/memory.jsonl"
        guard=()
        [ $way = hook ] || guard=("$askfirst" run --seal --)
        start_with_mcp
        expect "$agent" "an MCP tool is refused and then approved, and another's file comes back ($way)" is_mcp_guarded
    done
done

# Under a seal with no hook, a step has the line as the model wrote it.
shows_own_line() {
    "$askfirst" history >>"$HOME/output"
    [ "$("$askfirst" history --json | jq -r 'select(.changes[0].path | endswith("opencode.json") | not) | .command')" = "echo 'it is' \"here\" >made" ]
}
for agent in "${agents[@]}"; do
    begin "$agent-line" "echo 'it is' \"here\" >made"
    "${agent}_command"
    start "$askfirst" run --seal -- "${command[@]}"
    expect "$agent" "a sealed step has the model's own line" shows_own_line
done

# The rest is about Claude Code alone.
[[ " ${agents[*]} " == *" claude "* ]] || exit $failed

# A night's work: shims and hook together, in a repository with pre-commit and an edit that is not staged.
begin claude-night 'echo two >>tracked; git add tracked; git commit -m Second' 'rm notes' 'rm -rf data' 'touch ran'
new_repository
echo "repos: [{repo: local, hooks: [{id: pass, name: pass, entry: 'true', language: system}]}]" >.pre-commit-config.yaml
echo one | tee tracked >edited
git add .pre-commit-config.yaml tracked edited
git commit -qm First
pre-commit install >/dev/null
echo unstaged | tee notes >>edited
claude_command
"$askfirst" hook install claude >/dev/null
start "$askfirst" run -- "${command[@]}"
is_summed_up() {
    was_refused && [ "$(git log -1 --format=%s)" = Second ] && grep -q unstaged edited &&
        "$askfirst" journal --summary --json | jq -e '
            (.stopped | map([.command, .times, .left_undone])) == [["rm -rf data", 1, true]] and
            (.snapshotted | map(select(.command == "rm notes")) | length) == 1' >/dev/null
}
expect claude 'headless under shims and hook, with pre-commit' is_summed_up

# A person answers in Claude Code's own prompt: yes to the first question, and no to the second.
begin claude-person '/bin/rm -r old; false' 'rm -rf data'
mkdir old && echo draft >old/draft
skip_welcome() {
    jq -n --arg project "$PWD" '{hasCompletedOnboarding: true, customApiKeyResponses: {approved: ["scripted"]},
        projects: {($project): {hasTrustDialogAccepted: true}}}' >~/.claude.json
}
claude_command
skip_welcome
"$askfirst" hook install claude >/dev/null
terminal=(tmux -S "$HOME/tmux")
"${terminal[@]}" new-session -d -x 120 -y 50 "$askfirst" run --seal -- claude Go --permission-mode default
shows() {
    "${terminal[@]}" capture-pane -p | tee "$HOME/output" | grep "$1" >/dev/null
}
eventually shows old/draft && sleep 1 && "${terminal[@]}" send-keys Enter
eventually shows data/rows.csv && sleep 1 && "${terminal[@]}" send-keys Escape && sleep 1
"${terminal[@]}" kill-server
has_both_answers() {
    [ ! -e old ] && [ -e data/rows.csv ] &&
        [ "$("$askfirst" journal --json --verdict ran | jq -r .command)" = '/bin/rm -r old; false' ] &&
        [ "$("$askfirst" pending --json | jq -r .command)" = 'rm -rf data' ]
}
expect claude 'a yes and a no in its own prompt, full-screen and sealed' has_both_answers

# The README's two commands. `rm -rf data` is asked once, a yes by each way lets it run, and `undo` brings it back.
was_asked_once() {
    [ "$("$askfirst" journal --json --verdict approved | wc -l)" = 1 ] && [ -z "$("$askfirst" pending --json)" ] && ran_after_one_yes
}
for way in prompt approve watch; do
    begin "claude-readme-$way" 'rm -rf data' 'touch ran'
    new_repository
    claude_command
    skip_welcome
    "$askfirst" setup >/dev/null
    terminal=(tmux -S "$HOME/tmux")
    case $way in
    prompt)
        "${terminal[@]}" new-session -d -x 120 -y 50 "$askfirst" run --seal -- claude Go --permission-mode default --allowedTools 'Bash(touch ran)'
        eventually shows data/rows.csv && sleep 1 && "${terminal[@]}" send-keys Enter
        ;;
    approve)
        start "$askfirst" run --seal -- "${command[@]}"
        rm ran
        agree_to approve
        start "$askfirst" run --seal -- "${command[@]}"
        ;;
    watch)
        "${terminal[@]}" new-session -d -x 80 -y 24 "$askfirst" watch
        start "$askfirst" run --seal --wait 1m -- "${command[@]}" &
        eventually shows 'waiting  rm -rf data' && sleep 1.5 && "${terminal[@]}" send-keys a && sleep 1 && "${terminal[@]}" send-keys y
        ;;
    esac
    eventually test -e ran || :
    "${terminal[@]}" kill-server 2>/dev/null || :
    expect claude "as in the README, with a yes by $way" was_asked_once
done

# Claude Code waits in its hook, and goes on after a yes from `watch`: first by key, and then through ntfy.
paused_claude() {
    begin "$1" 'rm -rf data' 'touch ran'
    claude_command
    "$askfirst" hook install claude >/dev/null
    terminal=(tmux -S "$HOME/tmux")
    "${terminal[@]}" new-session -d -x 80 -y 24 "$askfirst" watch "${@:2}"
    timeout 120 "$askfirst" run --wait 2m -- "${command[@]}" </dev/null >"$HOME/agent" 2>&1 &
    agent=$!
}
went_on() {
    wait "$agent" && [ ! -e data ] && [ -e ran ] && "$askfirst" journal --json | grep "through $channel" >/dev/null
}

channel=watch
paused_claude claude-watch
eventually shows 'waiting  rm -rf data' && sleep 1.5 && "${terminal[@]}" send-keys a && sleep 1 && "${terminal[@]}" send-keys y
expect claude 'paused, and goes on after a yes from watch' went_on
"${terminal[@]}" kill-server

channel=ntfy
topic=a-topic-that-nobody-guesses
"${NTFY:?ntfy is not on PATH}" serve --listen-http 127.0.0.1:8090 2>/dev/null &
ntfy=$!
eventually curl -fs -o /dev/null http://127.0.0.1:8090/v1/health
paused_claude claude-ntfy --ntfy http://127.0.0.1:8090
eventually shows Topic && "${terminal[@]}" send-keys "$topic" Enter
press_approve() {
    button=$(curl -s "http://127.0.0.1:8090/$topic/json?poll=1" | jq -ce '.actions[0]') &&
        curl -fs -o /dev/null -d "$(jq -r .body <<<"$button")" "$(jq -r .url <<<"$button")"
}
eventually press_approve
expect claude 'paused, and goes on after a yes through ntfy' went_on
"${terminal[@]}" kill-server
kill "$ntfy"
exit $failed
