#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load helpers
load ../e2e/servers

@test "a real value enters the guest only by --expose-secret, which is announced and logged" {
	write_policy <<-END
		[secret ID]
		command = echo "{\"Id\": \"\$\$\", \"Key\": \"$real-\$\$\"}"
		field = Id
		[secret KEY]
		command = echo "{\"Id\": \"\$\$\", \"Key\": \"$real-\$\$\"}"
		field = Key
	END
	task --expose-secret ID,KEY -- 'env ID; env KEY' </dev/null
	[[ $out == "${out%%$'\n'*}"$'\n'"$real-${out%%$'\n'*}" ]]
	has "$err" 'the task can read the real value of KEY'
	has "$("$hutch" log --json)" '"event":"secret-exposed","name":"KEY"'
	lacks "$("$hutch" log --json)" "$real"
}

@test "a secret that is missing, or within the task's reach, stops the run" {
	export TOKEN=$real
	fails_with 'the variable MISSING is not set' --secret MISSING@api.test -- true
	fails_with 'never sent over plain HTTP' --secret TOKEN@api.test:80 -- true
	fails_with 'write NAME@HOST' --secret "TOKEN=$real@api.test" -- true
	lacks "$err" "$real"
	fails_with '--env cannot set it too' --secret TOKEN@api.test -e TOKEN -- true
	fails_with 'is in another variable' --secret TOKEN@api.test -e "COPY=$real" -- true
	fails_with "is in the task's command" --secret TOKEN@api.test -- curl -H "Authorization: $real"
	TOKEN=$'a\r\nHost: b' fails_with 'fits in no header' --secret TOKEN@api.test -- true
	mkdir "$HOME/keys"
	echo "$real" | tee token >"$HOME/keys/token"
	write_policy <<<$'[secret A]\nfile = ~/project/token\n[secret B]\nfile = ~/keys/token\n[secret C]\ncommand = sh ~/project/get'
	fails_with 'is in the workspace' --secret A@api.test -- true
	fails_with "would show the secret's file" --secret B@api.test --read "$HOME/keys" -- true
	fails_with 'uses ~/project/get, which is in the workspace' --secret C@api.test -- true
}

@test "a placeholder starts with the secret's prefix, whatever its source" {
	write_policy <<<$'[secret A]\nprefix = gho_\n[secret B]\nprefix = sk-ant.\ncommand = echo value'
	A=gho_$(printf %036d 0) task --secret A@api.test,B@api.test -- 'env A; env B' </dev/null
	[[ $(xargs <<<"$out") =~ ^gho_hutch_[0-9a-f]{30}\ sk-ant\.hutch_[0-9a-f]{32}$ ]]
	write_policy <<<$'[secret A]\nprefix = Bearer gho_'
	fails_with 'write how such tokens start' -- true
}
