#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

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
