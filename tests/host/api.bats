#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # a format has dollar signs; the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load helpers
load ../e2e/servers

# allows AGENT METHOD URL [OPTION...]
allows() {
	succeeds policy check --agent "$1" "${@:4}" "$2" "$3"
}

denies() {
	! allows "$@" && ((status == 1))
}

# The hosts that the trifecta warning names.
warned() {
	"$hutch" policy show --json "$@" | jq -rs '.[0].warnings | map(capture("^lethal.* send to (?<hosts>.*), where").hosts) | .[0] // "none"'
}

@test "a preset lends its key to the model's requests, and to no files, batches or account" {
	local row agent method url
	export ANTHROPIC_API_KEY=$real OPENAI_API_KEY=$real GEMINI_API_KEY=$real COPILOT_GITHUB_TOKEN=$real
	while read -r row agent method url; do
		"$row" "$agent" "$method" "https://$url"
	done <<-'END'
		allows claude POST api.anthropic.com/v1/messages
		denies claude POST api.anthropic.com/v1/files
		denies claude POST api.anthropic.com/v1/messages/batches
		allows codex POST api.openai.com/v1/responses
		denies codex POST api.openai.com/v1/batches
		allows gemini POST generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent
		denies gemini POST generativelanguage.googleapis.com/v1beta/models/m:batchGenerateContent
		denies gemini POST generativelanguage.googleapis.com/upload/v1beta/files
		allows opencode POST api.anthropic.com/v1/messages
		denies opencode POST api.openai.com/v1/files
		allows copilot GET api.github.com/copilot_internal/user
		allows copilot POST api.business.githubcopilot.com/mcp/readonly
		denies copilot POST api.githubcopilot.com/mcp
		denies copilot POST api.github.com/user/repos
		denies copilot POST api.github.com/user/keys
	END
	allows claude POST https://api.anthropic.com/v1/files --no-api-check
	denies copilot POST https://api.github.com/user/keys --no-api-check
	export ANTHROPIC_BASE_URL=https://gateway.test:8443/team/
	allows claude POST https://gateway.test:8443/team/v1/messages
	denies claude POST https://gateway.test:8443/team/v1/files
	allows claude POST https://gateway.test:8443/team/v1/files --no-api-check
	denies claude POST https://gateway.test:8443/other/v1/messages --no-api-check
}

@test "whatever opens a model's API unchecked brings the trifecta warning back" {
	local host option
	export ANTHROPIC_API_KEY=$real OTHER=$real COPILOT_GITHUB_TOKEN=$real
	[[ $(warned --secret OTHER@api.anthropic.com) == api.anthropic.com ]]
	[[ $(warned --secret OTHER@api.openai.com/v1/responses) == api.openai.com ]]
	[[ $(warned --agent copilot --allow @github) == none ]]
	[[ $(warned --agent copilot --secret OTHER@api.business.githubcopilot.com) == api.business.githubcopilot.com ]]
	for host in api.anthropic.com a.gateway.test; do
		[[ $(warned --agent claude --allow "GET $host/docs/,$host:22") == none ]]
		[[ $(warned --agent claude --no-api-check --deny "$host") == none ]]
		for option in --no-api-check --expose-secret=ANTHROPIC_API_KEY "--allow=$host" "--allow=*.${host#*.}" \
			"--allow=POST $host/v1/files" "--secret=OTHER@$host/team" "--secret=ANTHROPIC_API_KEY@$host"; do
			[[ $(warned --agent claude "$option") == "$host" ]]
		done
		export ANTHROPIC_BASE_URL=https://a.gateway.test/team
	done
	write_preset
	[[ $(TOY_KEY=$real warned --agent toy) == api.test ]]
	write_policy <<<$'[secret OTHER]\nrequests = POST own.test/ask anthropic'
	[[ $(warned) == none && $(warned --no-api-check) == own.test ]]
}

@test "an update that opens a model's API warns, once" {
	write_policy <<<$'[secret TOKEN]\nrequests = POST api.test/ask anthropic'
	export TOKEN=$real
	create dev
	succeeds exec dev -- true </dev/null
	lacks "$err" trifecta
	succeeds update dev --allow api.test
	has "$err" 'can send to api.test,'
	succeeds update dev --allow other.test
	lacks "$err" trifecta
}

@test "a format that is missing, broken or within the task's reach stops the run" {
	local own=$HOME/.config/hutch/formats
	export TOKEN=$real
	write_policy <<<$'[secret TOKEN]\nrequests = POST api.test/ask mine'
	fails_with "policy.ini:2: no format is named mine" -- true
	mkdir "$own"
	printf '{\n"body": {,}}' >"$own/mine.json"
	fails_with 'mine.json:2: string or' -- true
	echo '{"body": {"a": "$wrod"}}' >"$own/mine.json"
	fails_with 'mine.json: no shape is named wrod' -- true
	printf '\xef\xbb\xbf{"body": {"a": "$word"}}\r\n' >"$own/mine.json"
	task -- true </dev/null
	((status == 0))
	mv "$own/mine.json" . && ln -s "$PWD/mine.json" "$own"
	fails_with 'the task could rewrite the format' -- true
	write_policy <<<$'[secret TOKEN]\nrequests = api.test/ask'
	fails_with 'write METHOD HOST/PATH' -- true
}
