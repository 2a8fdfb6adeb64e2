#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2088 # the helpers set the variables, and hutch expands the ~
# What 'policy import' prints and 'policy show' accepts is what a run takes.
load helpers

# imports FILE: the settings on standard input, saved there, become the user's policy and $policy.
imports() {
	cat >"$1"
	succeeds policy import "$1"
	policy=$out
	write_policy <<<"$policy"
	script <<<true
}

@test "policy show fails as run does, after printing the policy" {
	mkdir "$HOME/keys"
	echo text >"$HOME/ca.pem"
	local options expected
	while read -ra options; do
		task "${options[@]}" -- true </dev/null
		((status == 125))
		expected=$(tail -n 1 <<<"$err")
		refuses "$expected" policy show "${machine[@]}" "${options[@]}"
		has "$out" "# workspace $workspace"
	done <<-END
		--read $HOME/missing
		--read /tmp
		--read $HOME/keys --deny-read $HOME/keys/one
		--dotfile .missing
		--tool $HOME/missing
		--devcontainer
		--local missing --read-only
		--ca-file $HOME/ca.pem
		--secret UNSET@site.test
		--ssh-host site.test
		--setup $HOME/missing
		--audit log
		--audit $HOME/missing/log
		--report $HOME/missing/report.json
		--worktree fix
		--copy --worktree fix
		--name alone
		--agent claude
	END
	HTTPS_PROXY=socks5://proxy.test refuses HTTPS_PROXY policy show --allow site.test
}

@test "policy show fetches, makes and runs nothing" {
	make_repository
	echo earlier >"$HOME/report.json"
	echo "touch $HOME/ran" >"$HOME/setup.sh"
	write_policy <<<$'[secret TOKEN]\ncommand = touch ~/ran; echo value\n[task]\nexpose-secret = TOKEN'
	files() {
		find "$HOME" -printf '%p %s\n' | sort
	}
	local before
	before=$(files)
	ANTHROPIC_API_KEY=a-real-value-of-some-length succeeds policy show --agent claude --worktree fix --keep-caches \
		--image "$address:1/image" --setup "$HOME/setup.sh" --audit "$HOME/log" --report "$HOME/report.json"
	succeeds policy show --copy --name fix
	diff <(files) - <<<"$before"
}

@test "an import leaves out each read that would stop a run, and says why" {
	mkdir -p "$HOME"/{keys,docs/private,reference,.ssh} "$HOME"/many/{1..16} vendor
	touch "$HOME"/{keys/hosts,reference/page}
	imports "$HOME/settings.json" <<-END
		{"permissions": {"allow": ["Read(//var/folders/**)", "Read(//tmp/**)", "Read(//usr/**)", "Read(~/docs/**)", "Read(~other/x)"]},
		 "sandbox": {"filesystem": {
			"allowRead": ["~/keys/hosts", "~/.ssh", "~/reference", "$workspace/vendor", ".", $(printf '"~/many/%s", ' {1..16}) "/dev/null"],
			"denyRead": ["~/keys", "~/docs/private", "~/", "$HOME"]}}}
	END
	has "$policy" 'Read(//var/folders/**): this host cannot share it: No such file'
	has "$policy" "Read(//usr/**): this host cannot share it: it would cover the guest's own system"
	has "$policy" "~/keys/hosts: it overlaps the denied $HOME/keys"
	has "$policy" "Read(~/docs/**): it overlaps the denied $HOME/docs/private"
	has "$policy" '~/.ssh: it would show the credentials'
	has "$policy" '~/many/16: there can be at most 16'
	script <<<"read $HOME/reference/page; refused read $HOME/keys/hosts"
}

@test "an import takes credentials as denials and secrets" {
	export TOKEN=a-real-value-of-some-length BOTH=another-value
	imports "$HOME/settings.json" <<-'END'
		{"sandbox": {"credentials": {
			"files": [{"path": "~/.aws", "mode": "deny"}, {"path": "./.env", "mode": "deny"}, {"path": "~/.netrc", "mode": "mask"}],
			"envVars": [{"name": "TOKEN", "mode": "mask", "injectHosts": ["a.test", "b.test"]},
			            {"name": "UNSET", "mode": "mask", "injectHosts": ["c.test"]}, {"name": "HOME", "mode": "mask"},
			            {"name": "BOTH", "mode": "mask", "injectHosts": ["d.test"]}, {"name": "BOTH", "mode": "deny"}]}}}
	END
	[[ $(grep '^[a-z]' <<<"$policy" | xargs) == 'secret = TOKEN@a.test secret = TOKEN@b.test deny-read = ~/.aws hide = /.env deny-read = ~/.netrc' ]]
	has "$policy" 'once it is: secret = UNSET@c.test'
	echo '{"sandbox": {"credentials": {"files": ["~/.aws"]}}}' >settings.json
	refuses 'item 1 has no "path"' policy import settings.json
}

@test "paths in the user's own settings start at their folder, and in a project's at the workspace" {
	mkdir -p "$HOME/.claude/notes" .claude
	local settings='{"permissions": {"deny": ["Read(/secrets/**)", "Read(./.env)"], "allow": ["Read(/notes)"]},
		"sandbox": {"filesystem": {"denyRead": ["keys"], "allowRead": ["."]}}}'
	imports "$HOME/.claude/settings.json" <<<"$settings"
	[[ $(grep '^[a-z]' <<<"$policy" | sort | xargs) == 'deny-read = ~/.claude/keys deny-read = ~/.claude/secrets hide = /.env read = ~/.claude/notes' ]]
	imports .claude/settings.json <<<"$settings"
	[[ $(grep '^[a-z]' <<<"$policy" | sort | xargs) == 'hide = /.env hide = /secrets hide = keys' ]]
}

@test "the default sizes follow the cgroup's limits" {
	local cpus memory expected
	while IFS=, read -r cpus memory expected; do
		# shellcheck disable=SC2016 # the inner shell expands it
		capture unshare --map-current-user --keep-caps --mount sh -ec 'mount -t tmpfs limits /sys/fs/cgroup
			echo "$1" >/sys/fs/cgroup/cpu.max; echo "$2" >/sys/fs/cgroup/memory.max
			"$0" policy show' "$hutch" "$cpus" "$memory"
		[[ $(awk '$1 == "cpus" || $1 == "memory" { print $3 }' <<<"$out" | xargs) == "$expected" ]]
	done <<-END
		50000 100000,$((512 << 20)),1 384M
		100000 100000,$((100 << 20)),1 128M
	END
}
