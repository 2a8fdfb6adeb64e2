#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
load helpers
load ../e2e/servers

checks() {
	capture "$hutch" policy check "${@:3}"
	((status == $1)) && has "$out$err" "$2"
}

@test "a download preset allows what its client fetches, and no upload" {
	local method url preset expected
	while read -r preset method url expected; do
		checks "$expected" '' --allow "$preset" "$method" "https://$url"
	done <<-'END'
		@pypi GET pypi.org/simple/requests/ 0
		@pypi POST upload.pypi.org/legacy/ 1
		@crates GET static.crates.io/crates/serde/1.0.0/download 0
		@crates PUT crates.io/api/v1/crates/new 1
		@go GET proxy.golang.org/golang.org/x/text/@v/list 0
		@go GET storage.googleapis.com/another-bucket/x 1
		@maven HEAD repo.maven.apache.org/maven2/junit/junit/maven-metadata.xml 0
		@maven PUT repo.maven.apache.org/maven2/x 1
		@github POST github.com/acme/shop.git/git-upload-pack 0
		@github POST github.com/acme/shop.git/git-receive-pack 1
		@github POST api.github.com/gists 1
		@containers HEAD registry-1.docker.io/v2/library/debian/manifests/13 0
		@containers POST ghcr.io/v2/acme/shop/blobs/uploads/ 1
		@containers GET docker-images-prod.s3.dualstack.us-east-1.amazonaws.com/registry-v2/docker/x 0
		@containers GET another.s3.dualstack.us-east-1.amazonaws.com/x 1
		@containers GET westeurope.data.mcr.microsoft.com/x 0
		@containers GET europe-west3-docker.pkg.dev/v2/k8s-artifacts-prod/images/pause/manifests/3.10 0
		@containers GET europe-west3-docker.pkg.dev/v2/another-project/images/x/manifests/1 1
		@github POST github.com/acme/shop.git/info/lfs/objects/batch 0
		@github GET github-cloud.githubusercontent.com/alambic/media/1/ab/cd/abcd 0
		@github PUT github-cloud.s3.amazonaws.com/alambic/media/1/ab/cd/abcd 1
		@github POST github.com/acme/shop.git/info/lfs/locks 1
		@github POST api.github.com/graphql 1
		@alpine GET dl-cdn.alpinelinux.org/alpine/v3.22/main/x86_64/APKINDEX.tar.gz 0
		@node GET nodejs.org/download/release/v22.1.0/node-v22.1.0-headers.tar.gz 0
		@node GET nodejs.org/dist/index.json 0
		@jsr GET jsr.io/@std/assert/meta.json 0
		@jsr POST api.jsr.io/scopes/acme/packages/shop/versions/1.0.0 1
		@playwright GET cdn.playwright.dev/dbazure/download/playwright/builds/ffmpeg/1011/ffmpeg-linux.zip 0
		@playwright GET storage.googleapis.com/chrome-for-testing-public/143.0.7499.4/linux64/chrome-linux64.zip 0
		@playwright GET storage.googleapis.com/another-bucket/x 1
		@rustup GET static.rust-lang.org/dist/channel-rust-stable.toml 0
		@gradle GET services.gradle.org/distributions/gradle-9.0.0-bin.zip 0
		@gradle GET github.com/gradle/gradle-distributions/releases/download/v9.0.0/gradle-9.0.0-bin.zip 0
		@gradle GET github.com/acme/shop 1
		@gradle POST plugins.gradle.org/api/v1/publish/versions/new 1
		@rubygems GET index.rubygems.org/info/rake 0
		@rubygems POST rubygems.org/api/v1/gems 1
		@nuget GET api.nuget.org/v3/index.json 0
		@nuget PUT www.nuget.org/api/v2/package 1
		@composer GET api.github.com/repos/acme/shop/zipball/0123abc 0
		@composer POST packagist.org/api/security-advisories/ 0
		@composer POST packagist.org/api/create-package 1
	END
	checks 1 'deny = @github' --allow github.com:22 --deny @github github.com:22
}

@test "the error for an unknown preset names every one that the manual has" {
	local preset count=0
	fails_with 'the presets are' --allow @pip -- true
	while read -r preset; do
		has "$err" "$preset"
		count=$((count + 1))
	done < <(grep '^| `@' "$top/docs/network.md" | cut -d '|' -f 2 | grep -o '@[a-z]*' | sort -u)
	((count == $(grep -o '@[a-z]' <<<"${err#*the presets are}" | wc -l)))
}

@test "@npm has Yarn's hosts with the public registry, and not with a mirror" {
	export NPM_CONFIG_GLOBALCONFIG=/nonexistent
	checks 0 '' --allow @npm GET https://any.yarnpkg.com/ms/-/ms-2.1.3.tgz
	checks 1 '' --allow @npm PUT https://any.yarnpkg.com/ms
	echo 'registry=https://registry.test' >"$HOME/.npmrc"
	checks 0 '' --allow @npm GET https://any.yarnpkg.com/ms/-/ms-2.1.3.tgz
	echo 'registry=https://mirror.test' >"$HOME/.npmrc"
	checks 1 '' --allow @npm GET https://any.yarnpkg.com/ms/-/ms-2.1.3.tgz
}

@test "every client of npm's registry is told of the mirror, and gets a placeholder for its token" {
	printf '%s\n' 'registry=https://me:word@mirror.test/npm' '@acme:registry=http://plain.test:81/' \
		"//mirror.test/npm/:_authToken=$real" >"$HOME/.npmrc"
	TOKEN=$real script --allow @npm --secret TOKEN@mirror.test <<-'END'
		env TOKEN; env COREPACK_NPM_TOKEN; env COREPACK_NPM_REGISTRY; read /etc/npmrc; read /.yarnrc.yml
	END
	local token=${out%%$'\n'*}
	[[ $out == "$token"$'\n'"$token"$'\nhttps://mirror.test/npm\n'* && $token == hutch_* ]]
	has "$out" $'\n'"//mirror.test/npm/:_authToken=$token"$'\n'
	lacks "$out" "$real"
	lacks "$out" word
	sed -n '/^{/,$p' <<<"$out" | jq -e --arg token "$token" '.npmRegistryServer == "https://mirror.test/npm" and
		.npmRegistries["//mirror.test/npm"].npmAuthToken == $token and
		.npmScopes.acme.npmRegistryServer == "http://plain.test:81" and .unsafeHttpWhitelist == ["plain.test"]'
}

# A conda whose server is named in ~/.condarc.
mock_conda() {
	mkdir -p "$1"
	cat >"$1/micromamba" <<-'END'
		#!/bin/sh
		echo "{\"channels\": [\"$(cat ~/.condarc || echo https://conda.test)/$CONDA_CHANNELS/noarch\", \"https://own.test/t/***/x\"]}"
	END
	chmod +x "$1/micromamba"
	PATH=$1:$PATH
}

@test "@conda has the channels of the host's client, unless the task could steer that" {
	mock_conda "$scratch/bin"
	echo https://me:word@mirror.test/conda >"$HOME/.condarc"
	script --allow @conda <<<'resolve mirror.test; resolve own.test; refused resolve conda.test; env CONDA_CHANNEL_ALIAS'
	[[ $out == *$'\nhttps://mirror.test/conda' ]]
	checks 1 '' --allow @conda POST https://mirror.test/conda/x
	mv "$HOME/.condarc" condarc
	ln -s "$PWD/condarc" "$HOME/.condarc"
	checks 1 '' --allow @conda GET https://mirror.test/conda/x
	checks 0 '' --allow @conda GET https://conda.test/x
	echo $'#!/bin/sh\nexit 1' >"$scratch/bin/micromamba"
	fails_with "micromamba info --json' shows why" --allow @conda -- true
}

@test "a hint names the preset that covers what was blocked" {
	mock_conda "$scratch/bin"
	echo 'registry=https://mirror-of-npm.test' >"$HOME/.npmrc"
	script <<-'END'
		refused resolve pypi.org; refused resolve mirror-of-npm.test; refused resolve mirror.test; refused resolve conda.test
		refused resolve github.com; refused resolve storage.googleapis.com; refused resolve other.test
	END
	local said=$err$'\n'
	has "$said" $'--allow pypi.org, or for downloads only: --allow @pypi\n'
	has "$said" $'--allow mirror-of-npm.test, or for downloads only: --allow @npm\n'
	has "$said" $'--allow mirror.test, or for downloads only: --allow @apt\n'
	has "$said" $'--allow conda.test, or for downloads only: --allow @conda\n'
	has "$said" $'--allow github.com, or for downloads only: --allow @github\n'
	has "$said" $'only: --allow @playwright or @go\n'
	has "$said" $'--allow other.test\n'

	# A client that fails costs its hint, and nothing else.
	rm "$HOME/.npmrc" && mkdir "$HOME/.npmrc"
	script <<<'refused resolve pypi.org'
	has "$err" '--allow @pypi'
}

@test "a preset's name without its @ stays a host, and hutch asks what was meant" {
	script --allow npm <<<'resolve npm; refused resolve registry.test'
	has "$err" 'did you mean the preset @npm?'
	script --allow npm. <<<'resolve npm'
	lacks "$err" 'did you mean'
}

@test "--cache takes a folder of the guest's, and says what to use for any other" {
	fails_with 'use --local' --keep-caches --cache target -- true
	fails_with 'use --local' --keep-caches --cache "$PWD/target" -- true
	fails_with 'name a folder within it' --keep-caches --cache "$HOME/" -- true
	fails_with 'made anew at each boot' --keep-caches --cache /var/../run/x -- true
	script --cache "$HOME/.stack" <<<'true'
	has "$err" 'keeps nothing without --keep-caches'
}
