#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers
load ../servers
# shellcheck disable=SC2034 # the helpers use it
patience=1200

@test "Java and Go, installed from the image's Debian mirror, work through interception" {
	serve_nginx api.test
	cat >Client.java <<-'END'
		import java.net.http.*;
		class Client {
			public static void main(String[] arguments) throws Exception {
				var request = HttpRequest.newBuilder(java.net.URI.create("https://api.test/java"));
				request.header("Authorization", System.getenv("TOKEN"));
				HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.discarding());
			}
		}
	END
	TOKEN=$real script --allow @apt --secret TOKEN@api.test "${site[@]}" <<-'END'
		sudo sh -c 'apt-get update && apt-get install -y --no-install-recommends default-jre-headless golang-go' >/dev/null
		java Client.java
		GOPROXY="https://user:$TOKEN@api.test" go list -m -versions example.com/module
	END
	has "$(access_log)" "GET /java HTTP/2.0 [$real]"
	has "$(access_log)" "/@v/list HTTP/2.0 [Basic $(printf 'user:%s' "$real" | base64)]"
}

@test "pnpm, Yarn, Bun and Deno are fetched from npm's registry, and then install from a mirror with a brokered token" {
	local manager
	for manager in pnpm@10.34.10 pnpm@12.31.0 yarn@1.22.22 yarn@4.19.0 bun@1.5.0 deno@2.9.6; do
		mkdir "$manager"
		printf '{"name": "shop", "packageManager": "%s", "dependencies": {"answer": "1.0.0"}}\n' "$manager" >"$manager/package.json"
	done
	printf '# yarn lockfile v1\nanswer@1.0.0:\n  version "1.0.0"\n  resolved "https://any.yarnpkg.com/answer-1.0.0.tgz"\n' >yarn@1.22.22/yarn.lock
	echo 'nodeLinker: node-modules' >yarn@4.19.0/.yarnrc.yml
	script --keep-caches --allow @npm <<<'for folder in *; do (cd "$folder" && "${folder%@*}" --version); done'

	serve_nginx registry.test
	publish answer
	echo 'registry=https://registry.test/private/' >"$HOME/.npmrc"
	NPM_TOKEN=$real script --keep-caches --allow @npm --secret NPM_TOKEN@registry.test "${site[@]}" \
		<<<'for folder in *; do (cd "$folder" && "${folder%@*}" install); done'
	for manager in *; do
		has "$(<"$manager/node_modules/answer/bin/main.js")" answer
	done
	has "$(access_log)" "GET /private/answer-1.0.0.tgz HTTP/1.1 [Bearer $real]"
	lacks "$(access_log)" '] 401'
	[[ -z $(find . -name .pnpm-store) ]]
}
