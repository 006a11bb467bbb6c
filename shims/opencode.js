// Has `askfirst hook opencode` judge each use of OpenCode's shell and edit tools. `askfirst hook install` writes this file.
import { execFile } from "node:child_process";
import { homedir } from "node:os";

const PROGRAMS = ["askfirst"];
const MISSING = "askfirst is not installed.";
const TOOLS = ["bash", "write", "edit", "multiedit", "apply_patch"];

function start(program, cwd, call) {
  return new Promise((resolve) => {
    const path = program.replace(/^~/, homedir);
    const child = execFile(path, ["hook", "opencode"], { cwd }, (error, stdout, stderr) => resolve({ error, stdout, stderr }));
    // A program that has ended early is reported above.
    child.stdin?.on("error", () => {});
    child.stdin?.end(JSON.stringify(call));
  });
}

// Returns what the hook says. It throws if the hook fails, and OpenCode then blocks the tool.
async function ask(event, cwd, use, args) {
  if (!TOOLS.includes(use.tool)) return {};
  const call = { hook_event_name: event, session_id: use.sessionID, cwd, tool_use_id: use.callID, tool_name: use.tool, tool_input: args };
  for (const program of PROGRAMS) {
    const { error, stdout, stderr } = await start(program, cwd, call);
    if (error?.code === "ENOENT") continue;
    if (error) throw new Error(stderr || `askfirst: refused: the hook has failed: ${error.message}`);
    return stdout ? JSON.parse(stdout).hookSpecificOutput : {};
  }
  throw new Error(MISSING);
}

export const Askfirst = async ({ directory }) => ({
  "tool.execute.before": async (use, { args }) => {
    const answer = await ask("PreToolUse", directory, use, args);
    if (answer.permissionDecision) throw new Error(answer.permissionDecisionReason);
  },
  "tool.execute.after": async (use, result) => {
    // The tool has run, so there is nothing left to block.
    const answer = await ask("PostToolUse", directory, use, use.args).catch(() => ({}));
    if (answer.additionalContext) result.output += `\n${answer.additionalContext}`;
  },
});
