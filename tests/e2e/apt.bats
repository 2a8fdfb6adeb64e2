#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load helpers
load servers
load takeover

# checks STATUS URL [OPTION...]
checks() {
	capture "$hutch" policy check --allow @apt "${@:3}" GET "$2"
	((status == $1))
}

@test "@apt has the archives that the chosen image names, from its first run on, and no address" {
	local apt=$scratch/root/etc/apt url
	mkdir -p "$apt/sources.list.d"
	printf '# deb http://off.test/x a b\ndeb [arch=amd64] http://one.test/distro stable main\n' >"$apt/sources.list"
	printf 'Types: deb\r\nURIs: https://two.test:8443/a/b/ http://10.1.2.3/x http://*.test/ http://three.test/**\r\n' \
		>"$apt/sources.list.d/more.sources"
	echo 'deb http://off.test/x a b' >"$apt/sources.list.d/old.list.save"
	make_root
	serve_images REGISTRY_LOG_LEVEL=error
	serve_http
	install -D "$scratch/www/page" "$scratch/www/distro/page"
	task --image "$address:5000/base" --allow @apt --resolve "one.test:80=$address:8080" -- \
		sh -c 'wget -qO - one.test/distro/page && ! wget -qO - one.test/page' </dev/null
	[[ $status == 0 && $out == served && $(server_log | grep -c url:) == 1 ]]
	checks 0 https://two.test:8443/a/b/pool/x.deb --image "$address:5000/base"
	checks 1 https://two.test:8443/a/b/pool/x.deb
	for url in off.test/x/y 10.1.2.3/x/y any.test/y three.test/y; do
		checks 1 "http://$url" --image "$address:5000/base"
	done
	checks 0 http://any.ubuntu.com/ubuntu-ports/dists/noble/InRelease
	checks 1 http://any.ubuntu.com/~someone/x
	take_over brief policy check --allow @apt --image "$address:5000/base" one.test
	grep -qx hutch-sources <<<"$out"
}
