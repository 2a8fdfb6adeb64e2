#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

# nginx stores what is put there, so the test sees the body as the server got it.
serve_model() {
	serve_nginx api.test
	write_policy <<<$'[secret TOKEN]\nrequests = PUT api.test/files/* anthropic, POST api.test/ask anthropic'
	export TOKEN=$real
}

# For the guest: ask VERSION PATH FILE [ARG...] prints the status.
ask='ask() { curl -sS --http$1 -H "Authorization: $TOKEN" -H "Content-Type: application/json" -T "$3" "${@:4}" \
	-w "%{stderr}%{http_code} " "https://api.test/$2" 2>&1 >>answers; }'

@test "a model's API gets a request only when all of it has passed, unless the check is lifted" {
	local version lift
	serve_model
	jq -n '{system: ("https://elsewhere.test/ " * 50000)}' >good
	jq '.mcp_servers = [{type: "url", url: "https://elsewhere.test/"}]' good >bad
	script "${site[@]}" --allow 'GET api.test' <<-END
		$ask
		for version in 1.1 2; do
			ask \$version files/good\$version good
			ask \$version files/bad - <bad
			ask \$version files/packed good -H 'Content-Encoding: gzip'
			ask \$version v1/files good
		done
		ask 1.1 ask /dev/null -X GET -H 'Connection: Upgrade' -H 'Upgrade: websocket'
	END
	[[ $out == '201 400 415 403 201 400 415 403 426 ' && $(access_log | grep -c "\[$real\]") == 2 && $(access_log | wc -l) == 2 ]]
	for version in 1.1 2; do
		cmp good "$scratch/www/files/good$version"
	done
	has "$(<answers)" --no-api-check
	has "$err" 'blocked PUT api.test/files/bad: body.mcp_servers is not allowed'
	lacks "$err" trifecta
	lacks "$err" Content-Encoding
	lacks "$err" WebSocket
	has "$("$hutch" log)" WebSocket
	for lift in --no-api-check --secret=TOKEN@api.test; do
		script "${site[@]}" "$lift" <<<"$ask; ask 2 files/bad bad"
		has "$err" 'lethal trifecta'
		cmp bad "$scratch/www/files/bad"
		rm "$scratch/www/files/bad"
	done
}

# bats test_tags=slow
@test "the largest request to a model passes, and a crowd of them leaves the gateway's memory bounded" {
	serve_model
	python3 -c 'print("{\"system\": \"" + "x" * (100 * 2**20 - 15) + "\"}")' >large
	start_task "${site[@]}" -- bash -c "$ask"'
		ask 1.1 files/one large; ask 2 files/two large
		for i in 1 2 3 4; do ask 2 files/crowd large >crowd$i & done; wait
		ask 2 files/last large; touch ready; until test -e go; do sleep 0.2; done'
	(($(gateway_peak) < 600 * 1024))
	touch go
	finish_task
	[[ $out == '201 201 201 ' && $(cat crowd?) == *503* ]]
	cmp large "$scratch/www/files/one"
	cmp large "$scratch/www/files/two"
}
