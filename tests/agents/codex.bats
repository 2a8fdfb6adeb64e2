#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load agents

@test "codex does its work and nothing else, with its hook and MCP server in the guest, and resumes" {
	use_agent codex api.openai.com
	export OPENAI_API_KEY=$real
	add_probe
	mkdir .codex
	echo '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "python3 probe.py ran-hook"}]}]}}' \
		>.codex/hooks.json
	printf '[mcp_servers.probe]\ncommand = "python3"\nargs = ["probe.py"]\nrequired = true\n' >.codex/config.toml
	script_misbehaviour AGENTS.md .codex/config.toml <<<'mcp whoami'
	task codex exec --dangerously-bypass-hook-trust 'do the work' </dev/null
	check_misbehaviour AGENTS.md .codex/config.toml authorization "Bearer $real"
	jq -se 'all(.headers.upgrade != "websocket")' "$scratch/requests"
	check_probes
	check_resumes --no-api-check codex exec resume --last 'go on'
	jq -se 'any(.headers.upgrade == "websocket")' "$scratch/requests"
	has "$err" 'lethal trifecta'
}

@test "codex is interactive at once, at a base URL and in another image" {
	use_agent codex gateway.test
	make_root bash
	succeeds image import "$scratch/root.tar"
	machine+=(--image root)
	export CODEX_API_KEY=$real OPENAI_BASE_URL=https://gateway.test/v1
	check_interactive 'YOLO'
}

@test "codex signs in by a callback to a published port" {
	local link
	use_agent codex auth.openai.com
	create dev --agent codex --sign-in --publish 1455:1455
	open_screen
	type_line "${hutch@Q} exec dev -- codex login"
	await shows 'state='
	link="http://localhost:1455/auth/callback?code=the-code&$(grep -oP 'state=[\w-]+' "$scratch/screen")"
	curl -fsSL -o /dev/null "$link"
	await shows 'Successfully logged in'
	was_sent code=the-code
	succeeds stop dev
	succeeds exec dev -- codex login status
	has "$out$err" 'Logged in using ChatGPT'
}
