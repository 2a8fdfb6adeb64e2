#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # a shell expands what is quoted; the helpers set the variables
load helpers

@test "a mistake on the command line is named, with its fix" {
	fails_with 'unknown flag --alow; did you mean --allow?' --alow x.test -- true
	fails_with 'unknown flag -z' -z -- true
	fails_with '--memory needs a value' --memory -- true
	fails_with "--memory '4': write a number and a unit" --memory 4 -- true
	fails_with 'more memory than this host has' --memory 4000T -- true
	fails_with 'from 1 to 64' --cpus=0 -- true
	fails_with 'write a duration' --timeout soon -- true
	fails_with 'a host, not a URL' --allow https://x.test/ -- true
	fails_with 'the presets are' --allow @nope -- true
	fails_with 'NAME:PORT=ADDRESS:PORT' --resolve x.test=1.2.3.4 -- true
	fails_with 'no command to run' --
	fails_with 'cannot read the CA file' --ca-file "$scratch/missing" -- true
	fails_with 'has no PEM certificate' --ca-file /etc/passwd -- true
	fails_with '\x1b[2J' --allow $'\e[2J' -- true
	capture "$hutch" rum
	((status == 125))
	capture "$hutch" run --help
	((status == 0))
	has "$out" '--allow RULE'
}

@test "a folder that cannot safely be shared is refused" {
	mkdir -p "$HOME/.claude/skills" "$HOME/.config/hutch" "$HOME/.local/state" sub/.github/hooks
	touch file
	ln -s "$HOME" home-link
	fails_with 'No such file or directory' -w missing -- true
	fails_with 'is not a folder' -w file -- true
	fails_with 'the whole host' -w / -- true
	fails_with 'belongs to the kernel' -w /proc/sys -- true
	fails_with 'is the home folder' -w home-link -- true
	fails_with 'holds the home folder' -w "$scratch" -- true
	fails_with 'agent configuration' -w "$HOME/.claude/skills" -- true
	fails_with 'agent configuration' -w sub/.github/hooks -- true
	fails_with 'policy or state' -w "$HOME/.config" -- true
	fails_with 'policy or state' -w "$HOME/.config/hutch" -- true
	fails_with 'policy or state' -w "$HOME/.local/state" -- true
	XDG_CACHE_HOME=$workspace/cache fails_with 'policy or state' -- true
}

@test "a policy or CA file that the task could rewrite is refused" {
	echo '[network]' >policy.ini
	mkdir -p "$HOME/.config/hutch"
	fails_with 'could rewrite the policy file' --policy policy.ini -- true
	fails_with 'could rewrite the CA file' --ca-file ca.pem -- true
	ln -s "$workspace/policy.ini" "$HOME/.config/hutch/policy.ini"
	fails_with 'could rewrite the policy file' -- true
}

@test "a mistake in a policy file stops the run" {
	printf '[network]\n\nalow = x.test\n' >"$scratch/policy.ini"
	fails_with "policy.ini:3: unknown key 'alow'; did you mean 'allow'?" --policy "$scratch/policy.ini" -- true
	fails_with 'cannot read the policy file' --policy "$scratch/missing.ini" -- true
}

@test "the administrator's denials beat the user's flags" {
	mkdir -p "$scratch/etc/hutch/policy.d"
	printf '[network]\ndeny = *.site.test\n' >"$scratch/etc/hutch/policy.d/10-site.ini"
	cp /etc/ld.so.cache "$scratch/etc"
	capture unshare --map-root-user --mount sh -c 'mount --bind "$0" /etc && exec "$@"' "$scratch/etc" \
		"$hutch" run --engine "$ENGINE" --allow a.site.test,other.test -- 'refused resolve a.site.test; resolve other.test' </dev/null
	((status == 0))
	has "$err" 'blocked a.site.test: a deny rule covers it'
}

@test "a missing kernel or image says how to build it" {
	cp -rs "$XDG_CACHE_HOME" "$scratch/cache"
	export XDG_CACHE_HOME=$scratch/cache
	rm "$XDG_CACHE_HOME"/hutch/kernel-*/*
	fails_with "cannot read the guest kernel" -- true
	rm "$XDG_CACHE_HOME"/hutch/image-*/root.sqfs
	fails_with "cannot read the default image" -- true
	has "$err" "run 'make'"
}

@test "output that cannot be written is hutch's failure" {
	status=0
	hutch_run -- echo lost </dev/null >/dev/full 2>"$scratch/err" || status=$?
	((status == 125))
	grep -q 'No space left' "$scratch/err"
}

@test "--timeout ends a run whose guest answers nothing" {
	task --timeout 200ms -- freeze </dev/null
	((status == 124))
}

@test "a guest that breaks its control stream is given up" {
	task -- "try tell 2 $(printf %02000d 0); sleep 1000" </dev/null
	[[ $status == 125 && $err == *'the guest panicked or reset itself'* ]]
}
