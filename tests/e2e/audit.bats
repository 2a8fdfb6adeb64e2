#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

@test "the log has every kind of event, and the rules that it suggests are enough" {
	serve_nginx api.test passed.test unlisted.test
	cat >probe <<-'END'
		curl -sS -H "Authorization: $TOKEN" 'https://api.test/allowed?signature=private'
		curl -sS -d data 'https://api.test/a,b*' https://unlisted.test/page http://passed.test/page
		touch CLAUDE.md Makefile
		exec 3<>/dev/tcp/passed.test/80
		printf 'GET /page HTTP/1.1\r\nHost: passed.test\r\n\r\n' >&3
		read -r <&3
		exit 7
	END
	set -- --secret TOKEN@api.test --allow 'GET api.test,passed.test' -e OTHER=private "${site[@]}"
	TOKEN=$real task "$@" --audit "$scratch/copy" --report report.json -- bash probe </dev/null
	cmp "$scratch/copy" "$HOME"/.local/state/hutch/logs/*
	jq -es 'all(.version == 1 and .time and .run) and first.command == ["bash", "probe"] and last.status == 7' "$scratch/copy"
	logged '.event == "policy" and any(.settings[]; .value == "GET api.test" and .origin == "--allow")'
	logged '.event == "dns" and .name == "api.test" and .answer == "198.19.0.1"'
	logged '.event == "dns" and .name == "unlisted.test" and .answer == "NXDOMAIN"'
	logged '.event == "connection" and .destination == "passed.test:80" and .sent == 41 and .received > 100'
	logged '.event == "request" and .method == "GET" and .path == "/allowed" and .rule == "GET api.test/**"'
	logged '.event == "secret" and .name == "TOKEN"'
	logged '.event == "write" and .denied and .path == "CLAUDE.md"'
	lacks "$(<"$scratch/copy")" private
	jq -e '.version == 1 and .status == 7 and [.findings[].event] == ["blocked", "request", "write", "review"]' report.json
	[[ $("$hutch" log --denied | awk '{ print $2 }' | uniq | xargs) == 'request blocked write' ]]

	"$hutch" log --suggest | write_policy
	TOKEN=$real task "$@" -- bash probe </dev/null
	[[ $("$hutch" log --denied | awk '{ print $2 }' | uniq) == write ]]
	capture "$hutch" policy check "$@" POST https://api.test/a,bc
	((status == 1))
	[[ $("$hutch" log --list | wc -l) == 2 ]]
	has "$("$hutch" log "$(jq -r .run report.json)")" 'DENIED unlisted.test'
}
