#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

# answer WORD: gives it to the next question, whose prompt lands in $out.
answer() {
	capture timeout "$patience" "$hutch" approve --once <<<"$1"
	((status == 0))
}

@test "one yes in another terminal covers one connection, and nothing typed at the task's counts" {
	serve_http
	mkdir "$scratch/bin"
	printf '#!/bin/sh\necho "$@" >>%s/desktop\n' "$scratch" >"$scratch/bin/notify-send"
	chmod +x "$scratch/bin/notify-send"
	cat >probe <<-'END'
		for try in 1 2 3; do curl -s "http://site.test/page?$try" || echo "refused $try"; done
	END
	PATH=$scratch/bin:$PATH open_screen
	type_line "$hutch run --engine $ENGINE --boot-timeout 3m --ask --ask-timeout 1h --resolve site.test:80=$address:8080 -- sh probe"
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
	shows 'refused 2'
	[[ $(server_log | grep -c url:) == 2 ]]
	[[ $("$hutch" log --json | jq -r 'select(.event == "approval") | .answer' | xargs) == 'yes no yes' ]]
	[[ $(find "$HOME" ! -type d ! -name '*.jsonl') == "$workspace/probe" ]]
}

@test "no answer is a no, and a denial is never asked about" {
	serve_http
	script --ask --ask-timeout 1s --deny denied.test --resolve "site.test:80=$address:8080,denied.test:80=$address:8080" <<-'END'
		refused curl -s http://site.test/by-silence
		refused curl -s http://denied.test/by-deny
	END
	[[ -z $(server_log) ]]
	has "$err" 'not approved: site.test:80 (no answer in time)'
	lacks "$err" 'connect to denied.test'
}

# bats test_tags=rig
@test "one yes lends one outside file, and protected files and writes never prompt" {
	mkdir -p "$HOME"/{.claude,private}
	echo lent | tee "$HOME"/{notes,.claude/.credentials.json,private/file,key.pem} .env >/dev/null
	ln -s "$HOME/notes" harmless
	ln -s "$HOME/private/file" sly
	start_task --ask --ask-timeout 1h --hide '.env,*.pem' --deny-read "$HOME/private" -- sh -c '
		for path in ../.claude/.credentials.json sly .env ../key.pem /proc/self/environ; do hutch-read $path; done
		sudo touch ../written CLAUDE.md; touch ready
		hutch-read harmless; hutch-read ~/notes; hutch-read "$(printf "/a\033[2J\nAllow it")"; echo $?'
	answer y
	has "$out" "read        $HOME/notes"
	answer n
	has "$out" "read        $HOME/notes"
	answer y
	has "$out" "read        '/a\\x1b[2J\\x0aAllow it'"
	finish_task
	[[ $out == $'lent\n1' && ! -e $HOME/written && ! -e CLAUDE.md ]]
	[[ $(grep -c 'hutch: refused to read' <<<"$err") == 5 ]]
	[[ $("$hutch" log --json | grep -c '"event":"approval"') == 3 ]]
}

@test "a flood of questions comes after the first, and is bounded" {
	serve_http
	start_task --ask --ask-timeout 1h --resolve "first.test:80=$address:8080"  -- sh -c '
		curl -s http://first.test/page & first=$!; touch ready; until test -e go; do sleep 0.2; done
		curl -s --parallel --parallel-immediate "http://flood[1-60].test/" >/dev/null 2>&1 & wait $first'
	await grep -q first.test "$scratch/err.task"
	touch go
	refusals() {
		(($("$hutch" log | grep -c 'too many questions') == 45))
	}
	await refusals
	answer y
	[[ $out == *'connect to  first.test:80'*'15 more wait'* && $out != *flood* ]]
	finish_task
	[[ $out == served ]]
}
