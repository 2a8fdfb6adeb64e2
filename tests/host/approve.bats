#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load helpers

@test "one yes in another terminal covers one connection, and nothing typed at the task's counts" {
	serve_http
	mkdir "$scratch/bin"
	printf '#!/bin/sh\necho "$@" >>%s/desktop\n' "$scratch" >"$scratch/bin/notify-send"
	chmod +x "$scratch/bin/notify-send"
	PATH=$scratch/bin:$PATH open_screen
	type_line "$hutch run --engine $ENGINE --boot-timeout 3m --ask --ask-timeout 1h --resolve site.test:80=$address:8080 -- 'get site.test/page; refused get site.test/by-refusal; get site.test/page; echo all three'"
	await shows "the task asks to connect to site.test:80; answer with 'hutch approve'"
	await grep -q 'hutch approve' "$scratch/desktop"
	type_line y
	capture "$hutch" approve <"$(screen display -p '#{pane_tty}')"
	has "$err" 'the task can draw on this terminal'
	[[ -z $(server_log) ]]

	screen new-window "$hutch approve"
	prompts() {
		shows . && (($(grep -c 'connect to  site.test:80' "$scratch/screen") == $1))
	}
	await prompts 1
	type_line y
	await prompts 2
	type_line ''
	await prompts 3
	type_line YES
	screen select-window -t 0
	await shows 'not approved: site.test:80 \(no\)'
	shows 'all three *$'
	[[ $(server_log | grep -c url:) == 2 ]]
	lacks "$(server_log)" /by-
	[[ $("$hutch" log --json | jq -r 'select(.event == "approval") | .answer' | xargs) == 'yes no yes' ]]
	[[ -z $(find "$HOME" ! -type d ! -name '*.jsonl') ]]
}

@test "no answer is a no, and a denial is never asked about" {
	serve_http
	script --ask --ask-timeout 200ms --deny denied.test --resolve "site.test:80=$address:8080,denied.test:80=$address:8080" <<-'END'
		refused get site.test/by-silence
		refused get denied.test/by-deny
	END
	[[ -z $(server_log) ]]
	has "$err" 'not approved: site.test:80 (no answer in time)'
	lacks "$err" 'connect to denied.test'
}
