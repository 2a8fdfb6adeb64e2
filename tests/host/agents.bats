#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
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
	for name in claude codex gemini copilot opencode kiro kilo qwen; do
		fails_with "$name needs a key: set" "$name"
	done
	succeeds agent ls
	[[ $(awk 'NR > 1 { print $1 }' <<<"$out" | xargs) == 'claude codex copilot gemini kilo kiro opencode qwen toy' ]]
	echo 'hots = api.test' >>"$preset/agent.ini"
	fails_with "agent.ini:14: unknown key 'hots'; did you mean 'hosts'?" toy
	mv "$preset" . && ln -s "$PWD/toy" "$preset"
	fails_with 'the task could rewrite the preset' toy
}

# reaches URL: of the three routes, claude can post to that one alone.
reaches() {
	local url
	for url in $usual $bedrock $azure; do
		capture "$hutch" policy check --agent claude POST "$url"
		[[ $url == "$1" && $status == 0 || $url != "$1" && $status == 1 ]] || return
	done
}

@test "a cloud's key goes to that cloud's host alone, and only when it is chosen" {
	local bedrock=https://bedrock-runtime.eu-west-1.amazonaws.com/model/arn:aws:bedrock:::profile%2Fone/invoke
	local azure=https://shop.services.ai.azure.com/anthropic/v1/messages usual=https://api.anthropic.com/v1/messages
	export ANTHROPIC_API_KEY=$real AWS_BEARER_TOKEN_BEDROCK=$real-aws CLAUDE_CODE_OAUTH_TOKEN=$real-own
	CLAUDE_CODE_USE_BEDROCK=1 fails_with 'so set AWS_REGION' claude
	CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=evil.test/ fails_with 'so set AWS_REGION' claude
	export AWS_REGION=eu-west-1 ANTHROPIC_FOUNDRY_RESOURCE=shop
	reaches $usual
	CLAUDE_CODE_USE_BEDROCK=0 reaches $usual
	CLAUDE_CODE_USE_BEDROCK=1 reaches $bedrock
	CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_API_KEY=$real-azure reaches $azure
	CLAUDE_CODE_USE_FOUNDRY=1 succeeds policy show --agent claude
	has "$out$err" 'CLAUDE_CODE_USE_FOUNDRY is set, but its key is not'
	lacks "$out" CLAUDE_CODE_OAUTH_TOKEN
	succeeds policy show --agent claude --expose-secret CLAUDE_CODE_OAUTH_TOKEN
	[[ $out == *api.anthropic.com* && $out != *ANTHROPIC_API_KEY* ]]
	ANTHROPIC_API_KEY='' fails_with 'use --expose-secret CLAUDE_CODE_OAUTH_TOKEN' claude
}

@test "a preset passes on a model's and a gateway's variables, unless they may hold a secret" {
	local value
	export ANTHROPIC_API_KEY=$real ANTHROPIC_AUTH_TOKEN=plain-value
	ANTHROPIC_MODEL=eu.anthropic.claude-sonnet-4-5-20250929-v1:0 ANTHROPIC_CUSTOM_HEADERS='X-Team: shop' \
		succeeds policy show --agent claude
	[[ $out == *'env = ANTHROPIC_MODEL'*'env = ANTHROPIC_CUSTOM_HEADERS'* ]]
	for value in 'Authorization: Basic abc' $'X-Team: shop\nX-Portkey-Api-KEY: abc' 'X-Pass: plain-value' \
		'X-Id: 0123456789abcdef0123' 'X-Via: https://me:word@gateway.test'; do
		ANTHROPIC_CUSTOM_HEADERS=$value succeeds policy show --agent claude
		lacks "$out" 'env = ANTHROPIC_CUSTOM_HEADERS'
		has "$out$err" 'ANTHROPIC_CUSTOM_HEADERS may hold a secret'
	done
	ANTHROPIC_CUSTOM_HEADERS='X-Key: abc' succeeds policy show --agent claude --env ANTHROPIC_CUSTOM_HEADERS
	[[ $out == *'env = ANTHROPIC_CUSTOM_HEADERS'* && $out$err != *'may hold'* ]]
}

@test "the guest is told its latest refusals, each once and twenty at most" {
	script <<<'service 102'
	[[ $out == 'nothing has been refused' ]]
	task -- 'repeat 300 try resolve host{}.test; try resolve host290.test; service 102' </dev/null
	[[ $(grep -c ' ago: refused ' <<<"$out") == 20 && $(grep -c 'to host290' <<<"$out") == 1 ]]
	[[ $out == *'to host281.test'*'to host300.test'*'--allow host290.test' ]]
}
