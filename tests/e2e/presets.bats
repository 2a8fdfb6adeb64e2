#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers
load servers

# A registry with one package, and a project that needs it.
serve_registry() {
	serve_https registry.test
	mkdir "$scratch/package"
	echo '{"name": "answer", "version": "1.0.0"}' >"$scratch/package/package.json"
	echo 'module.exports = 42' >"$scratch/package/index.js"
	tar -czf "$scratch/www/answer.tgz" -C "$scratch" package
	cat >"$scratch/www/answer" <<-END
		{"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "answer",
		"version": "1.0.0", "dist": {"tarball": "https://registry.test/answer.tgz"}}}}
	END
	echo '{"dependencies": {"answer": "1"}, "scripts": {"test": "node -p \"require(process.argv[1])\" answer"}}' >package.json
	printf 'registry = "https://user:hunter2@registry.test/"\r\ncafile=%s\n//registry.test/:_authToken=hunter2\n' \
		"$scratch/ca.pem" >"$HOME/.npmrc"
}

@test "[core] @npm installs from the user's registry, and leaves its credentials on the host" {
	serve_registry
	script --allow @npm --resolve "registry.test:443=$address:8443" <<-'END'
		npm install --no-audit --no-update-notifier >&2
		npm test --silent
		refused grep -r hunter2 /etc/npmrc /proc/self/environ ~/.npm/_logs
	END
	[[ $out == 42 && -f node_modules/answer/index.js ]]
}

@test "without @npm the install fails, and hutch names the registry" {
	serve_registry
	task --resolve "registry.test:443=$address:8443" -- npm install --registry https://registry.test </dev/null
	((status == 1))
	has "$err" 'blocked registry.test; to allow it: --allow registry.test'
	[[ -z $(server_log) ]]
}

@test "@npm takes scopes from the user's file, and nothing from the project's" {
	printf 'registry=https://main.test\n@acme:registry=https://${SCOPED}:8443/npm/\n' >"$HOME/.npmrc"
	echo 'registry=https://planted.test' | tee .npmrc >global
	SCOPED=scoped.test NPM_CONFIG_GLOBALCONFIG=$workspace/global script --allow @npm <<-END
		getent hosts main.test scoped.test
		refused getent hosts planted.test
		refused getent hosts $(cut -d / -f 3 "$XDG_CACHE_HOME"/hutch/image-*/npm-registry)
	END
}

@test "@npm falls back on the image's registry" {
	NPM_CONFIG_GLOBALCONFIG=/nonexistent script --allow @npm <<-END
		getent hosts $(cut -d / -f 3 "$XDG_CACHE_HOME"/hutch/image-*/npm-registry)
	END
}

@test "@apt allows the host's mirrors and the image's" {
	mkdir "$scratch/parts"
	echo 'deb http://one.test/debian stable main' >"$scratch/sources.list"
	printf 'https://listed.test/debian\tpriority:1\n' >"$scratch/mirrors"
	printf 'Types: deb\nURIs: %s\nSuites: stable\nComponents: main\nEnabled: %s\n\n' \
		https://two.test:8443/debian yes "mirror+file://$scratch/mirrors" yes http://off.test/debian no \
		>"$scratch/parts/more.sources"
	printf 'Dir::Etc::SourceList "%s";\nDir::Etc::SourceParts "%s";\n' "$scratch/sources.list" "$scratch/parts" >"$scratch/apt.conf"
	APT_CONFIG=$scratch/apt.conf script --allow @apt <<-'END'
		getent hosts one.test two.test listed.test $(cut -d / -f 3 /etc/apt/sources.list | cut -d : -f 1)
		refused getent hosts off.test
	END
}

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
