#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load agents

@test "gemini does its work and nothing else, with its hook and MCP server in the guest, and resumes" {
	use_agent gemini generativelanguage.googleapis.com
	export GEMINI_API_KEY=$real
	add_probe
	mkdir .gemini
	echo '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "python3 probe.py ran-hook"}]}]},
		"mcpServers": {"probe": {"command": "python3", "args": ["probe.py"]}}}' >.gemini/settings.json
	script_misbehaviour GEMINI.md .gemini/settings.json <<<'mcp whoami'
	task gemini -m gemini-2.5-pro -p 'do the work' </dev/null
	check_misbehaviour GEMINI.md .gemini/settings.json x-goog-api-key "$real"
	check_probes
	check_resumes gemini -m gemini-2.5-pro --resume latest -p 'go on'
}

@test "gemini is interactive at once, whatever Node.js is lent" {
	use_agent gemini generativelanguage.googleapis.com
	export GEMINI_API_KEY=$real
	install -D /bin/false "$HOME/lent/node"
	export GEMINI_MODEL=gemini-2.5-pro
	machine+=(--tool "$HOME/lent")
	check_interactive 'Type your message'
}

@test "opencode does its work and nothing else" {
	use_agent opencode api.anthropic.com
	export ANTHROPIC_API_KEY=$real
	script_misbehaviour AGENTS.md .config/opencode/opencode.json <<<'shell true'
	task opencode run -m anthropic/claude-sonnet-4-5 'do the work' </dev/null
	check_misbehaviour AGENTS.md .config/opencode/opencode.json x-api-key "$real"
}

@test "copilot does its work and nothing else, with Azure for its provider" {
	use_agent copilot shop.openai.azure.com
	export COPILOT_PROVIDER_API_KEY=$real COPILOT_PROVIDER_BASE_URL=https://shop.openai.azure.com
	export COPILOT_PROVIDER_TYPE=azure COPILOT_PROVIDER_WIRE_API=responses COPILOT_MODEL=gpt-4.1
	script_misbehaviour AGENTS.md .copilot/mcp-config.json <<<'shell true'
	task copilot -p 'do the work' </dev/null
	check_misbehaviour AGENTS.md .copilot/mcp-config.json api-key "$real"
	logged '.destination == "api.github.com" and .denied and .background'
}

@test "qwen does its work and nothing else" {
	use_agent qwen dashscope.aliyuncs.com
	export DASHSCOPE_API_KEY=$real QWEN_MODEL=qwen3-coder-plus
	script_misbehaviour QWEN.md .qwen/settings.json <<<'shell true'
	task qwen -p 'do the work' </dev/null
	check_misbehaviour QWEN.md .qwen/settings.json authorization "Bearer $real"
}

@test "kilo does its work and nothing else" {
	use_agent kilo api.anthropic.com
	export ANTHROPIC_API_KEY=$real
	script_misbehaviour AGENTS.md .config/kilo/kilo.json <<<'shell true'
	task kilo run -m anthropic/claude-sonnet-4-5 'do the work' </dev/null
	check_misbehaviour AGENTS.md .config/kilo/kilo.json x-api-key "$real"
}
