#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
load helpers
# The tests keep up with the docs, and are chosen as their tags say.

@test "README: each of its commands has a test" {
	local command commands
	mapfile -t commands < <(readme_commands)
	((${#commands[@]} > 0))
	for command in "${commands[@]}"; do
		echo "looking for a test of: $command"
		grep -qF -- "documented \"$command\"" "$top/tests/e2e/readme.bats" || grep -qwF -- "$command" "$top"/tests/agents/*.bats
	done
}

@test "each promise of the threat model has a test in make test, and each test that it names is run" {
	local rows row name names by_test by_any has_one
	by_test=$("$top/tests/run" --list)
	by_any=$("$top/tests/run" --list kvm kvm-slow emulated slow unit host long agents soak)
	# is_run LIST NAME: a fuzzer is run on its corpus.
	is_run() {
		[[ -e $top/tests/$2 ]] || return
		[[ $2 != fuzz/* ]] || set -- "$1" fuzz/replay.c
		has $'\n'"$1" $'\n'"tests/$2"
	}
	mapfile -t rows < <(sed -n '/^## Promises/,/^## /p' "$top/docs/threat-model.md" | grep '^|' | tail -n +3)
	((${#rows[@]} > 0))
	for row in "${rows[@]}"; do
		echo "$row"
		mapfile -t names < <(awk -F '|' '{ print $(NF - 1) }' <<<"$row" | grep -o '`[^`]*`' | tr -d '`')
		has_one=false
		for name in "${names[@]}"; do
			is_run "$by_any" "$name"
			! is_run "$by_test" "$name" || has_one=true
		done
		$has_one
	done
}

@test "tests are chosen by tags, and a tag that is unknown, misplaced or selects nothing is an error" {
	local select=$top/tests/select
	write_tests() {
		printf '%s\n' "$@" | sed 's/^[a-z]*$/@test "&" {/' >some.bats
	}
	is_error() {
		capture "$select" "$2" some.bats
		((status == 1)) && has "$err" "$1"
	}
	write_tests plain '# bats test_tags=core, slow' both '# bats file_tags=core' later
	[[ $("$select" core some.bats | xargs) == 'some.bats both some.bats later' ]]
	[[ $("$select" 'core,!slow' some.bats | xargs) == 'some.bats later' ]]
	[[ $("$select" '' some.bats | wc -l) == 3 ]]
	is_error '"cor" is not a tag' cor
	is_error 'no test in these files has the tags "pages"' pages
	write_tests '# bats test_tags=slwo' one
	is_error 'some.bats:1: "slwo" is not a tag' ''
	write_tests '#bats test_tag=slow' one
	is_error 'some.bats:1: write "# bats test_tags="' ''
	write_tests one '# bats test_tags=slow'
	is_error 'some.bats:2: no test follows' ''
}

@test "lint refuses an include that points the wrong way, however it is written" {
	local include
	mkdir policy vmm other
	touch vmm/machine.h other/file.c
	printf '#include %s\n' '<net/if.h>' '"base/io.h"' '"policy/glob.h"' >policy/file.c
	"$top/scripts/check-includes" policy/file.c
	for include in '#include "vmm/machine.h"' '#  include<vmm/machine.h>' '#include "../vmm/machine.h"'; do
		echo "$include" >policy/file.c
		capture "$top/scripts/check-includes" policy/file.c
		[[ $status == 1 && $err == policy/file.c:1:* ]]
	done
	echo 'int number;' >other/file.c
	capture "$top/scripts/check-includes" other/file.c
	[[ $status == 1 && $err == *'other/ has no place'* ]]
}
