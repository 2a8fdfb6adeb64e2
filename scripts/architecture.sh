# shellcheck shell=bash
# shellcheck disable=SC2034 # the scripts that source it use these variables
# What is being built for: $HUTCH_ARCH, which is x86_64 or arm64, or else this machine.

host_arch=$(uname -m | sed s/aarch64/arm64/)
arch=${HUTCH_ARCH:-$host_arch}
case $arch in
x86_64) debian_arch=amd64 triplet=x86_64-linux-gnu qemu_package=qemu-system-x86 ;;
arm64) debian_arch=arm64 triplet=aarch64-linux-gnu qemu_package=qemu-system-arm ;;
*)
	echo "hutch runs on x86_64 and arm64, and not on $arch" >&2
	exit 1
	;;
esac

# The prefix of the tools, and the folder of the results within the source.
cross='' build_folder=build
[[ $arch == "$host_arch" ]] || cross=$triplet- build_folder=build/$arch
build_folder+=${PORTABLE:+/portable}

# On x86 the CPU is asked, and never the device: a /dev/kvm without the hardware may not be safe to open.
has_virtualization() {
	if [[ $host_arch == arm64 ]]; then
		[[ -e /dev/kvm ]]
	else
		grep -qwE 'vmx|svm' /proc/cpuinfo
	fi
}
