# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the tests use these variables; helpers.bash sets the others
# Loopback mirrors of PyPI, crates.io and Go's proxy, each with one package.

# serve_mirror NAME...: $scratch/www under those names. Sets `mirror` to the options that lead there.
serve_mirror() {
	local name
	serve_https "$@"
	mirror=(--ca-file "$scratch/ca.pem")
	for name; do
		mirror+=(--resolve "$name:443=$address:8443")
	done
}

mirror_pypi() {
	local wheel folder=$scratch/www/simple/setuptools
	wheel=$(basename "$toolchains"/setuptools-*.whl)
	install -Dt "$folder" "$toolchains/$wheel"
	echo "<a href=\"https://files.pythonhosted.org/simple/setuptools/$wheel\">$wheel</a>" >"$folder/index.html"
	serve_mirror pypi.org files.pythonhosted.org
}

mirror_crates() {
	local crate=$scratch/www/crates/greeting/1.0.0/download
	mkdir -p "${crate%/*}" "$scratch/www/gr/ee"
	tar -czf "$crate" -C "$top/tests/projects/packages" --xform 's/^crate/greeting-1.0.0/' crate
	echo '{"dl": "https://static.crates.io/crates"}' >"$scratch/www/config.json"
	jq -cn --arg sum "$(sha256sum <"$crate" | cut -c -64)" \
		'{name: "greeting", vers: "1.0.0", deps: [], features: {}, cksum: $sum}' >"$scratch/www/gr/ee/greeting"
	serve_mirror index.crates.io static.crates.io
}

mirror_go() {
	local folder=$scratch/www/example.test/greeting/@v source=$top/tests/projects/packages/go
	mkdir -p "$folder"
	echo '{"Version": "v1.0.0"}' >"$folder/v1.0.0.info"
	cp "$source/go.mod" "$folder/v1.0.0.mod"
	git init -q "$scratch/module"
	git -C "$scratch/module" --work-tree "$source" add .
	git -C "$scratch/module" archive --prefix example.test/greeting@v1.0.0/ -o "$folder/v1.0.0.zip" \
		"$(git -C "$scratch/module" write-tree)"
	serve_mirror proxy.golang.org
}

# Docker Hub, with the root in $scratch/root.tar as acme/base.
mirror_docker_hub() {
	make_certificate registry-1.docker.io
	serve_images REGISTRY_LOG_LEVEL=error
	skopeo --tmpdir "$scratch" copy -q --dest-tls-verify=false "docker-archive:$scratch/base.tar" "docker://$address:5000/acme/base"
	serve 5443 socat "OPENSSL-LISTEN:5443,bind=$address,fork,reuseaddr,verify=0,cert=$scratch/server.pem,key=$scratch/server.key" \
		"TCP:$address:5000"
	mirror=(--ca-file "$scratch/ca.pem" --resolve "registry-1.docker.io:443=$address:5443")
}
