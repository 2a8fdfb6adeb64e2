#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load helpers
load ../e2e/servers

@test "a missing key, a wrong base URL and a broken preset each name their fix" {
	local name
	write_preset
	fails_with 'set TOY_KEY or TOY_OTHER_KEY. Or sign in, in a VM that lasts: hutch create dev --agent toy --sign-in && hutch exec dev -- toy login' toy
	fails_with "use 'hutch create dev --agent toy --sign-in'" --sign-in toy
	fails_with "'hutch agent ls' lists them" --agent missing -- true
	TOY_OTHER_KEY=$real TOY_URL=http://api.test fails_with 'plain HTTP' toy
	TOY_OTHER_KEY=$real succeeds policy check --agent toy https://api.test/
	for name in claude codex gemini copilot opencode kiro; do
		fails_with "$name needs a key: set" "$name"
	done
	succeeds agent ls
	[[ $(awk 'NR > 1 { print $1 }' <<<"$out" | xargs) == 'claude codex copilot gemini kiro opencode toy' ]]
	echo 'hots = api.test' >>"$preset/agent.ini"
	fails_with "agent.ini:14: unknown key 'hots'; did you mean 'hosts'?" toy
	mv "$preset" . && ln -s "$PWD/toy" "$preset"
	fails_with 'the task could rewrite the preset' toy
}
