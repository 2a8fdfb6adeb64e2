#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers

# bats test_tags=arm64
@test "arm64: dtc finds nothing wrong with the device tree, and the guest has all that it describes" {
	script --no-snapshot --cpus 3 --memory 3500M <<-'END'
		sudo cat /sys/firmware/fdt >tree
		uname -m; nproc; getconf PAGESIZE
		awk '/^MemTotal/ { print int($2 / 2^20) }' /proc/meminfo
		ls /sys/bus/virtio/devices | wc -l
	END
	[[ $out == $'aarch64\n3\n4096\n3\n8' ]]
	capture dtc -I dtb -O dts tree
	[[ $status == 0 && -z $err ]]
	has "$out" 'cpu@2'
}

# bats test_tags=arm64
@test "arm64: the emulated engine runs a task, with the workspace and the network" {
	serve_http
	patience=1200 script --engine emulated --boot-timeout 15m --cpus 1 --allow site.test \
		--resolve "site.test:80=$address:8080" <<<'curl -sS site.test/page >fetched'
	[[ $(<fetched) == served ]]
	has "$err" 'emulated engine'
}
