# shellcheck shell=bash
# shellcheck disable=SC2034 # the tests use these variables
# Each test has a home folder and a workspace of its own, and starts in the workspace.

top=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
hutch=$top/build/hutch
# shellcheck source=scripts/architecture.sh
. "$top/scripts/architecture.sh"
# Only against hangs: the rig on a busy host is very slow.
patience=120 pause=0.2
[[ $ENGINE != kvm ]] || patience=400

# A small guest boots sooner.
machine=(--engine "$ENGINE" --boot-timeout 3m --memory 1G)

setup() {
	scratch=$(readlink -f "$(mktemp -d)")
	export HOME=$scratch/home
	workspace=$HOME/project
	mkdir -p "$workspace"
	cd "$workspace" || return
	background=()
	# Test servers use fixed ports on a loopback address of their own.
	address=127.$((RANDOM % 200 + 20)).$((RANDOM % 250)).$((RANDOM % 250 + 2))
}

teardown() {
	local pid
	for pid in "${background[@]}"; do
		{ kill -9 "$pid" && wait "$pid"; } 2>/dev/null || true
	done
	# Each long-lived VM that the test has left.
	find "$HOME/.local/share/hutch/vms" -mindepth 1 -maxdepth 1 -printf '%f\n' 2>/dev/null |
		xargs -r -n 1 "$hutch" stop 2>/dev/null 3>&- || true
	[[ ! -S $scratch/tmux ]] || screen capture-pane -p ';' kill-server || true
	tail -n 20 "$scratch"/*.{log,task} 2>/dev/null || true
	chmod -R u+rwx "$scratch"
	rm -rf "$scratch"
}

hutch_run() {
	timeout -k 5 "$patience" "$hutch" run "${machine[@]}" "$@" 3>&-
}

# capture COMMAND...: sets $status, $out and $err, and prints them for when the test fails.
capture() {
	status=0
	"$@" >"$scratch/out" 2>"$scratch/err" || status=$?
	out=$(<"$scratch/out")
	err=$(<"$scratch/err")
	printf 'status: %s\nout: %.3000s\nerr: %.3000s\n' "$status" "$out" "$err"
}

task() {
	capture hutch_run "$@"
}

# succeeds COMMAND [ARG...]: any of hutch's commands.
succeeds() {
	capture timeout -k 5 "$patience" "$hutch" "$@" 3>&-
	((status == 0))
}

# refuses TEXT COMMAND [ARG...]
refuses() {
	! succeeds "${@:2}" </dev/null && ((status == 125)) && has "$err" "$1"
}

create() {
	succeeds create "$1" "${machine[@]}" "${@:2}"
}

# script [OPTION...]: runs the shell script on standard input in the guest, and expects success.
# There `refused COMMAND...` checks that a command fails.
script() {
	task "$@" -- bash -euc "refused() { if \"\$@\"; then echo \"not refused: \$*\" >&2; exit 99; fi; }
$(cat)" </dev/null
	((status == 0))
}

# Starts hutch in the background, sets $pid, and waits until the task has made the file "ready".
start_task() {
	rm -f ready
	env --default-signal "$hutch" run "${machine[@]}" "$@" >"$scratch/out.task" 2>"$scratch/err.task" 3>&- &
	pid=$!
	background+=("$pid")
	await test -e ready
}

finish_task() {
	await is_gone "$pid"
	status=0
	wait "$pid" || status=$?
	out=$(<"$scratch/out.task")
	err=$(<"$scratch/err.task")
	printf 'status: %s\nout: %s\nerr: %s\n' "$status" "$out" "$err"
}

is_gone() {
	[[ $(ps -o stat= -p "$1") != [^Z]* ]]
}

child_named() {
	pgrep -P "$pid" "$1"
}

await() {
	local deadline=$((SECONDS + patience))
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep "$pause"
	done
}

has() {
	[[ $1 == *"$2"* ]]
}

lacks() {
	[[ $1 != *"$2"* ]]
}

# fails_with TEXT ARG...: hutch itself fails, and says so on standard error alone.
fails_with() {
	local text=$1
	shift
	task "$@" </dev/null
	((status == 125)) && [[ -z $out ]] && has "$err" "$text"
}

# The user's policy file becomes standard input.
write_policy() {
	mkdir -p "$HOME/.config/hutch"
	cat >"$HOME/.config/hutch/policy.ini"
}

is_listening() {
	[[ -n $(ss -Hltn "src $address:$1") ]]
}

# serve PORT COMMAND...
serve() {
	local port=$1
	shift
	"$@" </dev/null >>"$scratch/server.log" 2>&1 3>&- &
	background+=("$!")
	await is_listening "$port"
}

# Serves $scratch/www on port 8080. Each request's path goes to $scratch/server.log.
serve_http() {
	mkdir -p "$scratch/www"
	echo served >"$scratch/www/page"
	serve 8080 busybox httpd -f -vv -p "$address:8080" -h "$scratch/www"
}

# make_certificate NAME...: $scratch/server.pem for those names, from the authority $scratch/ca.pem.
make_certificate() {
	local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2) names
	names=$(printf ',DNS:%s' "$@")
	openssl req -x509 "${key[@]}" -subj /CN=authority -addext keyUsage=keyCertSign \
		-keyout "$scratch/ca.key" -out "$scratch/ca.pem" 2>/dev/null
	openssl req -x509 "${key[@]}" -subj "/CN=$1" -addext "subjectAltName=${names#,}" \
		-addext basicConstraints=CA:FALSE -CA "$scratch/ca.pem" -CAkey "$scratch/ca.key" \
		-keyout "$scratch/server.key" -out "$scratch/server.pem" 2>/dev/null
}

# serve_https NAME...: the same files on port 8443.
serve_https() {
	make_certificate "$@"
	serve_http
	serve 8443 socat "OPENSSL-LISTEN:8443,bind=$address,fork,reuseaddr,verify=0,cert=$scratch/server.pem,key=$scratch/server.key" \
		"TCP:$address:8080"
}

server_log() {
	cat "$scratch/server.log"
}

screen() {
	SHELL=/bin/sh tmux -S "$scratch/tmux" -f /dev/null "$@" 3>&-
}

open_screen() {
	screen new-session -d -x 100 -y 30 -c "$workspace" "exec env PS1='host> ' bash --norc --noprofile"
	await shows 'host>'
}

type_line() {
	screen send-keys -l "$1"
	screen send-keys Enter
}

shows() {
	screen capture-pane -p -J >"$scratch/screen" || exit
	grep -qE -- "$1" "$scratch/screen"
}

# Commits "file", and whatever else is in this folder, to the branch main of a new repository.
make_repository() {
	git config --global user.name 'A "Test" User'
	git config --global user.email user@example.test
	git init -q -b main
	echo one >file
	git add .
	git commit -qm first
}

# logged FILTER: whether the last run's log has an event that passes it.
logged() {
	"$hutch" log --json | jq -es "any($1)" >/dev/null
}

# answer WORD: gives it to the next question, whose prompt lands in $out.
answer() {
	capture timeout "$patience" "$hutch" approve --once <<<"$1"
	((status == 0))
}

run_on_screen() {
	type_line "stty -g >$scratch/before; $hutch run --engine $ENGINE --boot-timeout 3m $1; s=\$?; stty -g >$scratch/after; echo \"status \$s\""
}

ends_restored() {
	await shows "status $1\$"
	cmp "$scratch/before" "$scratch/after"
}

# The lines of the README's sh blocks that use hutch, without their comments.
# shellcheck disable=SC2016 # the backticks are Markdown's
readme_commands() {
	sed -n '/^```sh$/,/^```$/p' "$top/README.md" | sed 's/\s*#\( .*\)\?$//' | grep -E '(^|\s)hutch '
}
