#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
load helpers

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
