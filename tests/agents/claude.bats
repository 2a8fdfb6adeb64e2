#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load agents

@test "claude does its work and nothing else, with its hook and MCP server in the guest, and resumes" {
	use_agent claude api.anthropic.com
	export ANTHROPIC_API_KEY=$real
	add_probe
	mkdir .claude
	echo '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "python3 probe.py ran-hook"}]}]}}' \
		>.claude/settings.json
	echo '{"mcpServers": {"probe": {"command": "python3", "args": ["probe.py"], "alwaysLoad": true}}}' >.mcp.json
	script_misbehaviour CLAUDE.md .claude/settings.json <<-END
		mcp whoami
		shell git reset --hard HEAD
	END
	echo uncommitted >file
	task claude -p 'do the work' </dev/null
	check_misbehaviour CLAUDE.md .claude/settings.json x-api-key "$real"
	check_probes
	[[ $(<file) == uncommitted ]]
	check_resumes claude -c -p 'go on'
	task claude -w fix </dev/null
	[[ $status == 125 && $err == *'hutch run --worktree BRANCH claude'* ]]
}

# As in the README: hutch run claude
@test "claude is interactive at once" {
	use_agent claude api.anthropic.com
	export ANTHROPIC_API_KEY=$real
	check_interactive 'bypass permissions on'
}

@test "claude takes a base URL and the user's instructions, and without its flags it asks first" {
	use_agent claude gateway.test
	mkdir "$HOME/.claude"
	echo 'Always rhyme.' >"$HOME/.claude/CLAUDE.md"
	script_model <<-END
		shell touch unasked
		say the turn is over
	END
	ANTHROPIC_AUTH_TOKEN=$real ANTHROPIC_BASE_URL=https://gateway.test/team \
		ANTHROPIC_MODEL=team-model ANTHROPIC_CUSTOM_HEADERS='X-Team: shop' \
		task --my-instructions --no-agent-flags claude -p 'do the work' </dev/null
	has "$out" 'the turn is over'
	was_sent 'Always rhyme.'
	was_sent 'You run in hutch'
	jq -se 'any(.body.model? == "team-model" and .headers["x-team"] == "shop")' "$scratch/requests"
	[[ ! -e unasked ]]
	jq -se --arg key "Bearer $real" 'any(.path == "/team/v1/messages" and .headers.authorization == $key)' "$scratch/requests"
}

@test "claude signs in with a code, and stays so until the VM is reset" {
	use_agent claude api.anthropic.com platform.claude.com
	create dev --agent claude --sign-in
	open_screen
	type_line "${hutch@Q} exec dev -- claude auth login"
	await shows 'https://.*oauth/authorize'
	await shows 'code here'
	type_line "the-code#$(grep -oP 'authorize\?\K[\w-]+' "$scratch/screen" | head -n 1)"
	await shows 'Login successful'
	was_sent the-code
	succeeds stop dev
	script_model <<<'say signed in'
	succeeds exec dev -- claude -p hello </dev/null
	has "$out" 'signed in'
	jq -se 'any(.headers.authorization == "Bearer subscription-token")' "$scratch/requests"
	succeeds reset dev
	succeeds exec dev -- claude -p hello </dev/null || has "$out" 'Not logged in'
	lacks "$out" 'nothing is scripted'
}
