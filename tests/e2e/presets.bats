#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers
load servers

@test "@npm falls back on the image's registry" {
	NPM_CONFIG_GLOBALCONFIG=/nonexistent script --allow @npm <<-END
		getent hosts $(cut -d / -f 3 "$XDG_CACHE_HOME"/hutch/image-*/npm-registry)
	END
}

# bats test_tags=slow
@test "npm installs from a private registry with a brokered token, and cannot publish there" {
	serve_nginx registry.test
	mkdir "$scratch"/{package,www/private}
	echo '{"name": "@acme/answer", "version": "1.0.0"}' >"$scratch/package/package.json"
	tar -czf "$scratch/www/private/answer.tgz" -C "$scratch" package
	mkdir "$scratch/www/private/@acme"
	cat >"$scratch/www/private/@acme/answer" <<-END
		{"name": "@acme/answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "@acme/answer",
		"version": "1.0.0", "dist": {"tarball": "https://registry.test/private/answer.tgz"}}}}
	END
	echo 'registry=https://registry.test/private/' >"$HOME/.npmrc"
	echo '{}' >package.json
	NPM_TOKEN=$real script --allow @npm --secret NPM_TOKEN@registry.test "${site[@]}" <<-'END'
		npm install --no-update-notifier @acme/answer
		refused curl -fsS -H "Authorization: Bearer $NPM_TOKEN" -T package.json https://registry.test/private/by-publish
	END
	[[ -f node_modules/@acme/answer/package.json ]]
	has "$(access_log)" "GET /private/@acme%2fanswer HTTP/1.1 [Bearer $real]"
	has "$(access_log)" 'POST /private/-/npm/v1/security/'
	lacks "$(access_log)" /by-
}
