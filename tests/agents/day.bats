#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the backticks are Markdown's; helpers.bash sets the variables
load agents
load ../e2e/detached

# The commands of the guide, in order. Each is taken once.
read_guide() {
	mapfile -t guide < <(sed -n '/^```sh$/,/^```$/p' "$top/docs/day.md" | sed '/^```/d; s/\s*# .*//')
}

# next_is START: sets $next to the guide's next command, which starts so.
next_is() {
	next=${guide[0]}
	guide=("${guide[@]:1}")
	[[ $next == "$1"* ]]
}

follow_guide() {
	next_is "$1"
	capture timeout -k 5 "$patience" sh -c "$next" 3>&-
	((status == 0))
}

@test "a day with hutch, as the guide has it: claude works on after its terminal is closed, and is reviewed and undone" {
	use_agent claude api.anthropic.com
	export ANTHROPIC_API_KEY=$real PATH=${hutch%/*}:$PATH
	printf '%s\n' "${machine[@]#--}" | paste -d = - - | sed '1i [vm]
		/^ca-file=/i [network]' | write_policy
	echo '{"dependencies": {"answer": "1"}}' >package.json
	echo uncommitted >file
	read_guide
	follow_guide 'hutch doctor' </dev/null
	follow_guide 'hutch init' <<<y
	grep @npm "$HOME/.config/hutch/policy.ini"

	script_model <<-END
		shell until test -e $workspace/closed; do sleep 1; done; rm file
		write $workspace/main.c int main(void) { return 0; }
		say the tests pass
	END
	open_screen
	next_is 'hutch run -d --name night'
	type_line "$next; echo status \$?"
	await shows '^status [0-9]'
	end_with_test
	shows '^status 0'
	screen kill-server
	touch closed
	follow_guide 'hutch output night --follow' </dev/null
	has "$out" 'the tests pass'
	follow_guide 'hutch wait night' </dev/null
	has "$err" '1 added, 1 deleted'
	follow_guide 'hutch output night' </dev/null
	has "$out" 'the tests pass'
	follow_guide 'hutch diff night' </dev/null
	[[ $out == *-uncommitted* && $out == *'+int main(void)'* && -e main.c && ! -e file ]]
	follow_guide 'hutch undo night' </dev/null
	[[ ! -e main.c && $(<file) == uncommitted ]]

	script_model <<-END
		write $workspace/parser.c faster
		say it is faster
	END
	follow_guide 'hutch run -d --copy' </dev/null
	end_with_test
	follow_guide 'hutch wait idea' </dev/null
	[[ $out == *+faster* && ! -e parser.c ]]
	follow_guide 'hutch apply idea' </dev/null
	follow_guide 'hutch discard idea' </dev/null
	[[ $(<parser.c) == faster && ${#guide[@]} == 0 ]]
}
