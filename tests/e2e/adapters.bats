#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# What programs that drive hutch need of its commands.
load helpers
load servers

@test "without a workspace the guest sees no folder of the host's, and a task has its user and folder" {
	echo private >file
	cd "$HOME"
	script -q --no-workspace <<<'[[ $PWD == "$HOME" && -z $(find / -xdev -name file -newer /etc/passwd 2>/dev/null) ]]; touch made'
	[[ -z $err && -z $(find "$HOME" -name made) ]]
	fails_with 'no-workspace' --no-workspace -w "$workspace" -- true

	cd "$workspace"
	mkdir sub
	create box
	succeeds exec --workdir sub box -- pwd
	[[ $out == "$workspace/sub" ]]
	succeeds exec --workdir /etc --user daemon box -- sh -c 'echo $PWD $(id -un) $HOME'
	[[ $out == '/etc daemon /usr/sbin' ]]
	succeeds exec --user 4321:8765 --workdir / box -- sh -c 'echo $(id -u) $(id -G)'
	[[ $out == '4321 8765' ]]
	refuses /absent exec --workdir /absent box -- true
	refuses absent exec --user absent box -- true
}

@test "--as-image follows the image's USER, WORKDIR and ENTRYPOINT" {
	make_root
	mkdir -p "$scratch/root/app"
	echo app:x:4321:4321::/app:/bin/sh >>"$scratch/root/etc/passwd"
	tar --owner 0 --group 0 -cf "$scratch/root.tar" -C "$scratch/root" .
	CONFIG='{"User": "app", "WorkingDir": "/app", "Entrypoint": ["sh", "-c", "echo $(id -u) $PWD $*", "sh"]}' \
		save_image "$scratch/image.tar" app:latest "$scratch/root.tar"
	succeeds image import "$scratch/image.tar" app
	task --image app --as-image -- usual </dev/null
	[[ $out == '4321 /app usual' ]]
	task --image app --as-image --user root --workdir / -- given </dev/null
	[[ $out == '0 / given' ]]
	task --image app -- pwd </dev/null
	[[ $out == "$workspace" ]]
}

@test "start --foreground stays until the VM stops, and a signal stops it cleanly" {
	create box
	succeeds stop box
	env --default-signal "$hutch" start --foreground box >"$scratch/out.task" 2>"$scratch/err.task" 3>&- &
	pid=$!
	background+=("$pid")
	await child_named hutch-vm
	succeeds exec box -- sh -c 'echo kept >~/file'
	kill "$pid"
	finish_task
	((status == 0))
	succeeds exec box -- sh -c 'cat ~/file'
	[[ $out == kept ]]
}

@test "SIGTERM ends a task with its report, and a task cannot write to the audit log's stream" {
	start_task --audit - --report "$scratch/report" -- sh -c 'echo forged >&2; touch ready; sleep inf'
	kill "$pid"
	finish_task
	((status == 143))
	jq -e '.status == 143 and (.changes.paths | length) == 1' "$scratch/report"
	jq -es 'last.event == "exit"' <<<"$err"
	grep -x forged <<<"$out"
}
