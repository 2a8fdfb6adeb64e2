# shellcheck shell=bash
# shellcheck disable=SC2154 # cache.sh sets the architecture
# Fetching from Debian's archive with mmdebstrap, on any distribution and without root.
# Source it after cache.sh.

debian_suite=trixie
debian_host_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# The host's own mirror for the archive labelled $1, if it has one, without its credentials.
debian_host_mirror() {
	local uri
	# shellcheck disable=SC2016 # apt expands it
	uri=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" 2>/dev/null | head -n 1) || true
	[[ $uri != mirror+file:* ]] || uri=$(grep -m 1 -oE '^https?://\S+' "${uri#mirror+file:}" || true)
	sed -E 's|://[^/]*@|://|' <<<"$uri"
}

# Prints nothing on other distributions, which leaves mmdebstrap to use its defaults.
debian_sources() {
	local main security
	main=${DEBIAN_MIRROR:-$(debian_host_mirror Debian)}
	security=$(debian_host_mirror Debian-Security)
	[[ -n $main ]] || return 0
	echo "deb $main $1 main"
	[[ -z $security || $1 != @(bookworm|trixie) ]] || echo "deb $security $1-security main"
	[[ -z ${debian_backports-} ]] || echo "deb $main $1-backports main"
}

# For the tests' roots, from suites whose lists expire within a week: whether the host's apt minds that.
debian_host_expiry() {
	local minds=true
	eval "$(apt-config shell minds Acquire::Check-Valid-Until/b)"
	echo "--aptopt=Acquire::Check-Valid-Until \"$minds\""
}

# debian_bootstrap_with SUITE KEYRING OPTION...
debian_bootstrap_with() {
	local suite=$1 keyring=$2 mode=unshare mirrors
	shift 2
	((EUID != 0)) || mode=root
	mapfile -t mirrors < <(debian_sources "$suite")
	# Debian signs return addresses on arm64. That makes qemu-user ten times slower, unless its CPU cannot.
	[[ $arch != arm64 ]] || local -x QEMU_CPU=neoverse-n1
	# A reader may leave before the padding at the end, and mmdebstrap would then hang up on its process group.
	mmdebstrap --verbose --mode="$mode" --keyring="$keyring" --format=tar \
		--architectures="$debian_arch" "$@" "$suite" - "${mirrors[@]}" | tee -p /dev/null
}

# debian_bootstrap OPTION...: writes a tar of $debian_suite to standard output.
debian_bootstrap() (
	keyring=$debian_host_keyring
	if ! grep -qaE '\((12/bookworm|13/trixie)\)' "$keyring"; then
		# Ubuntu 22.04 has Debian 11's keys. They sign Debian 12, whose keys sign Debian 13.
		keyring=$(mktemp --suffix=.gpg)
		trap 'rm -f "$keyring"' EXIT
		chmod 644 "$keyring"
		debian_bootstrap_with bookworm "$debian_host_keyring" --variant=extract --skip=check/qemu \
			--include=debian-archive-keyring | tar -xO ".$debian_host_keyring" >"$keyring" || exit
	fi
	debian_bootstrap_with "$debian_suite" "$keyring" "$@"
)

# debian_extract PACKAGES FOLDER PATTERN...: unpacks some files of some packages, installing nothing.
debian_extract() {
	local packages=$1 folder=$2
	shift 2
	debian_bootstrap --variant=extract --skip=check/qemu --include="$packages" |
		tar -x -C "$folder" --no-same-owner --wildcards "$@"
}

# debian_extract_root PACKAGES FOLDER [OPTION...]: all of their /usr, with links that stay within FOLDER.
debian_extract_root() {
	local link
	debian_bootstrap --variant=extract --skip=check/qemu --include="$1" "${@:3}" |
		tar -x -C "$2" --no-same-owner --exclude=./dev --exclude=./usr/share/{man,locale,info} \
			--transform='s,^\./\(s\?bin\|lib\|lib64\)/\(.\),./usr/\1/\2,S' || return
	find "$2" -mindepth 1 -maxdepth 1 ! -name usr -exec rm -r {} +
	ln -sr "$2"/usr/lib "$2"
	[[ ! -d $2/usr/lib64 ]] || ln -sr "$2"/usr/lib64 "$2"
	find "$2"/usr/lib* -type l -lname '/*lib/*' | while read -r link; do
		ln -sfnr "$2$(readlink "$link")" "$link"
	done
}
