# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the tests use these variables; helpers.bash sets the others
# hutch serve, and E2B's SDK as its client.

# start_server [OPTION...]: sets $pid, and the variables that the server prints.
start_server() {
	rm -f "$scratch/exports"
	# shellcheck disable=SC2086 # it is several words
	env --default-signal ${LAUNCHER-} "$hutch" serve "${machine[@]}" --listen 127.0.0.1:0 "$@" \
		</dev/null >"$scratch/exports" 2>"$scratch/serve.log" 3>&- &
	pid=$!
	background+=("$pid")
	await has_announced
	# shellcheck source=/dev/null
	. "$scratch/exports"
	[[ -n $E2B_API_URL ]]
}

has_announced() {
	[[ -s $scratch/exports ]] || is_gone "$pid"
}

# Runs the JavaScript on standard input as the body of an async function, with e2b-prelude.js before it.
sdk() {
	NODE_PATH=$(echo "$XDG_CACHE_HOME"/hutch/e2b-sdk-*/node_modules) PATIENCE=$patience \
		timeout "$((${ROUNDS_OF_PATIENCE:-3} * patience))" node -e "$(<"$top/tests/e2e/e2b-prelude.js")
		(async () => { $(cat) })().then(() => process.exit(0))" 3>&-
}

# ask STATUS TEXT PATH [CURL-OPTION...]: the server answers with that status, and with that in the body.
ask() {
	capture curl -s --noproxy '*' -m "$patience" -w '\n%{http_code}' "${@:4}" "$E2B_API_URL$3"
	[[ $out == *$'\n'"$1" ]] && has "$out" "$2"
}

# The same, with the key.
ask_rightly() {
	ask "$@" -H "X-API-Key: $E2B_API_KEY"
}

has_no_vms() {
	[[ $("$hutch" ls --json) == '[]' ]]
}
