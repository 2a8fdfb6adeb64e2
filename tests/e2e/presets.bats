#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers
load servers

@test "@npm falls back on the image's registry, and missing clients are fetched in the project's version" {
	local registry
	registry=$(cat "$XDG_CACHE_HOME"/hutch/image-*/npm-registry)
	# This npm installs a command that prints its package.
	cat >npm <<-'END'
		#!/bin/bash
		[[ $* != *deno* ]] && mkdir "$4/bin" || exit
		for name in pnpm yarn bunx; do printf '#!/bin/sh\necho %s "$@"' "${*: -1}" >"$4/bin/$name"; done
		chmod +x "$4"/bin/*
	END
	NPM_CONFIG_GLOBALCONFIG=/nonexistent script --allow @npm -e "registry=$registry" <<-'END'
		getent hosts "$(cut -d / -f 3 <<<"$registry")" >/dev/null
		grep -qx "registry=$registry" ~/.npmrc && test -O ~/.npmrc
		install -D npm ~/.local/bin/npm
		mkdir -p /tmp/top/inner && cd /tmp/top/inner
		pnpm install; pnpm again; yarn; bunx
		echo "lockfileVersion: '6.0'" >../pnpm-lock.yaml && pnpm
		printf '# Made by Yarn.\r\n\r\n__metadata:\r\n  version: 6\r\n' >../yarn.lock && yarn
		echo '{"engines": {"pnpm": "7.x", "yarn": ">=1"}}' >package.json && pnpm && yarn
		echo '{"packageManager": "pnpm@9.1.0+sha512.0a"}' >../package.json && echo '{}' >package.json && pnpm
		echo '{"devEngines": {"packageManager": {"name": "yarn", "version": "^4.1"}}}' >package.json && yarn
		refused deno
		ln -s /bin/echo ~/.local/bin/pnpm && hash -r && pnpm own
	END
	[[ $(xargs <<<"$out") == 'pnpm@10 install pnpm@10 again yarn@1 bun@latest pnpm@8 @yarnpkg/cli-dist@3 pnpm@7.x @yarnpkg/cli-dist@3 pnpm@9.1.0 @yarnpkg/cli-dist@^4.1 own' ]]
	[[ $(grep -c 'fetching pnpm@10,' <<<"$err") == 1 ]]
	has "$err" 'could not fetch deno@latest; the guest needs the npm registry: --allow @npm'
}

# bats test_tags=slow
@test "a VM's ~/.npmrc follows the host's mirror at each start, and keeps the user's own lines" {
	echo 'registry=https://first.test/' >"$HOME/.npmrc"
	create dev --allow @npm
	succeeds exec dev -- sh -c 'echo fund=false >>~/.npmrc; rm -r ~/.config/pnpm; mkfifo ~/.config/pnpm' </dev/null
	succeeds stop dev
	echo 'registry=https://second.test/' >"$HOME/.npmrc"
	succeeds exec dev -- sh -c 'cat ~/.npmrc' </dev/null
	[[ $out == $'registry=https://second.test/\nfund=false' ]]
}

# bats test_tags=slow
@test "--keep-caches follows variables and --cache, and hides nothing that the image has there" {
	local options=(--keep-caches -e GOPATH=/opt/go:/other -e CARGO_HOME=/usr/local/cargo -e PIP_CACHE_DIR=/dev/null
		--cache "$HOME/.stack" --cache /usr/share/vim)
	script "${options[@]}" <<<'touch /opt/go/pkg/{mod/,}kept /usr/local/cargo/registry/kept ~/{.stack,.gradle/caches,.gradle}/kept /usr/share/vim/kept'
	script "${options[@]}" <<-'END'
		ls /opt/go/pkg/mod/kept /usr/local/cargo/registry/kept ~/{.stack,.gradle/caches}/kept /usr/share/vim/{kept,vim*/syntax/c.vim}
		test ! -e /opt/go/pkg/kept -a ! -e ~/.gradle/kept
	END
}

# bats test_tags=slow
@test "npm installs from a private registry with a brokered token, and cannot publish there" {
	serve_nginx registry.test
	publish @acme/answer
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
