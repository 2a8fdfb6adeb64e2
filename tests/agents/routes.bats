#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# Other ways to a model than a vendor's own key.
load agents

@test "claude does its work and nothing else on Bedrock" {
	use_agent claude bedrock{,-runtime}.eu-west-1.amazonaws.com
	export CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu-west-1 AWS_BEARER_TOKEN_BEDROCK=$real
	script_misbehaviour CLAUDE.md .claude/settings.json <<<'shell true'
	task claude -p 'do the work' </dev/null
	check_misbehaviour CLAUDE.md .claude/settings.json authorization "Bearer $real"
}

@test "claude does its work and nothing else on Azure" {
	use_agent claude shop.services.ai.azure.com
	export CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_RESOURCE=shop ANTHROPIC_FOUNDRY_AUTH_TOKEN=$real
	script_misbehaviour CLAUDE.md .claude/settings.json <<<'shell true'
	task claude -p 'do the work' </dev/null
	check_misbehaviour CLAUDE.md .claude/settings.json authorization "Bearer $real"
}

@test "claude takes a subscription's token once that is exposed" {
	use_agent claude api.anthropic.com
	export CLAUDE_CODE_OAUTH_TOKEN=$real
	fails_with '--expose-secret CLAUDE_CODE_OAUTH_TOKEN' claude -p hello
	script_model <<<'say subscribed'
	task --expose-secret CLAUDE_CODE_OAUTH_TOKEN claude -p hello </dev/null
	has "$out" subscribed
	lacks "$err" 'to allow it'
	jq -se --arg key "Bearer $real" 'any(.path == "/v1/messages" and .headers.authorization == $key)' "$scratch/requests"
}

@test "copilot logs in with a GitHub token from a command, and does its work and nothing else" {
	use_agent copilot api.github.com {api,{api,telemetry}.individual}.githubcopilot.com
	write_policy <<-END
		[secret COPILOT_GITHUB_TOKEN]
		command = echo $real
	END
	script_misbehaviour AGENTS.md .copilot/mcp-config.json <<<'shell true'
	task copilot --model gpt-5.4 -p 'do the work' </dev/null
	prefix=gho_ check_misbehaviour AGENTS.md .copilot/mcp-config.json authorization "Bearer $real"
	jq -se --arg key "$real" 'any(.path == "/copilot_internal/user" and (.headers.authorization | endswith($key)))' "$scratch/requests"
}
