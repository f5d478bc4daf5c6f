# shellcheck shell=bash
# Sourced by the other scripts: installs missing tools into the user's cache folder and puts them on PATH.

# One version everywhere, whichever way it is installed, so that every machine reports the same findings.
golangci_lint_version=2.12.2

tools=${XDG_CACHE_HOME:-$HOME/.cache}/readback/tools

have() { command -v "$1" >/dev/null; }

fail() {
	echo "$*" >&2
	exit 1
}

# provide NAME COMMAND...: runs COMMAND with a folder to fill as its last argument, unless an earlier run finished.
provide() {
	local folder=$tools/$1
	if [[ ! -e $folder/.complete ]]; then
		echo "Installing $1 into $folder" >&2
		rm -rf "$folder"
		mkdir -p "$tools"
		"${@:2}" "$folder"
		touch "$folder/.complete"
	fi
	PATH=$folder/bin:$PATH
}

from_conda_forge() {
	micromamba create --quiet --yes --root-prefix "$tools/micromamba" --override-channels --channel conda-forge --prefix "$2" "$1"
}

# A ready-made build takes seconds; compiling one takes minutes.
install_golangci_lint() {
	if have micromamba && from_conda_forge "golangci-lint=$golangci_lint_version" "$1"; then
		return
	fi
	GOBIN=$1/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint_version"
}

need_golangci_lint() {
	have go || fail "Go is not on PATH."
	provide "golangci-lint-$golangci_lint_version" install_golangci_lint
}

need_cosign() {
	have cosign && return
	[[ -e $tools/cosign/.complete ]] || have micromamba ||
		fail "The tests check receipts with cosign. Put cosign 3 on PATH, or micromamba, which then installs it."
	provide cosign from_conda_forge 'cosign>=3'
}

need_release_checkers() {
	local name
	for name in goreleaser actionlint; do
		have "$name" && continue
		[[ -e $tools/$name/.complete ]] || have micromamba ||
			fail "The release is checked with $name. Put it on PATH, or micromamba, which then installs it."
		provide "$name" from_conda_forge "$name"
	done
}

# Only Compose's reader is used, which needs no Docker engine.
need_compose() {
	have docker-compose && return
	[[ -e $tools/docker-compose/.complete ]] || have micromamba || return 0
	provide docker-compose from_conda_forge docker-compose
}

# Its Python stays off PATH. The tests find it by this variable.
need_prov() {
	[[ -n ${PROV_PYTHON:-} ]] && return
	[[ -e $tools/prov/.complete ]] || have micromamba || return 0
	(provide prov from_conda_forge prov)
	export PROV_PYTHON=$tools/prov/bin/python
}

# Real servers to read from. They stay off PATH, where their own copies of git and openssl would come first.
need_servers() {
	local name
	for name in nginx mailpit gitea minio; do
		have "$name" && continue
		[[ -e $tools/$name/.complete ]] || have micromamba ||
			fail "The tests read from $name. Put it on PATH, or micromamba, which then installs it."
		(provide "$name" from_conda_forge "${name/minio/minio-server}")
	done
}

can_apt() { [[ $EUID == 0 ]] && have apt-get; }

from_apt() {
	echo "Installing $* with apt" >&2
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq install --yes --no-install-recommends "$@" >/dev/null
}

# need_package NAME APT_PACKAGES CONDA_PACKAGE WHY
need_package() {
	if [[ ! -e $tools/$1/.complete ]] && can_apt; then
		# shellcheck disable=SC2086 # a list of names
		from_apt $2
		return
	fi
	[[ -e $tools/$1/.complete ]] || have micromamba || fail "$4 Put it on PATH, or micromamba, which then installs it."
	provide "$1" from_conda_forge "$3"
}

need_postgres() {
	have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
		need_package postgresql postgresql postgresql "The tests read from PostgreSQL."
}

need_node() {
	{ have node && have npm; } || need_package nodejs "nodejs npm" nodejs "Node.js fetches ClickHouse and runs Playwright."
}

# macOS has a sandbox of its own.
need_sandbox() {
	[[ $OSTYPE == darwin* ]] || have bwrap || need_package bubblewrap bubblewrap bubblewrap "The tests run commands in bubblewrap."
}

# Its Python stays off PATH. The tests find it by this variable.
need_pytest() {
	[[ -n ${PYTEST_PYTHON:-} ]] && return
	if /usr/bin/python3 -c 'import pytest' 2>/dev/null; then
		export PYTEST_PYTHON=/usr/bin/python3
	elif [[ ! -e $tools/pytest/.complete ]] && can_apt; then
		from_apt python3-pytest
		export PYTEST_PYTHON=/usr/bin/python3
	else
		[[ -e $tools/pytest/.complete ]] || have micromamba || fail "The tests run pytest. Set PYTEST_PYTHON to a Python that has it."
		(provide pytest from_conda_forge pytest)
		export PYTEST_PYTHON=$tools/pytest/bin/python
	fi
}

# The first browser to start fetches Playwright's driver. It should come from wherever npm's packages do.
need_playwright() {
	need_node
	local registry=${PLAYWRIGHT_GO_NPM_REGISTRY:-$(npm config get registry)}
	export PLAYWRIGHT_GO_NPM_REGISTRY=${registry%/}
}

# unpack_debian PACKAGES FOLDER: the packages and the libraries that this machine lacks, under FOLDER/root.
# It needs no root, and runs no package's scripts, so no service is set up or started.
unpack_debian() {
	local folder=$2 work=$2/apt deb
	mkdir -p "$work"/{lists,archives}/partial "$folder/bin"
	local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=true)
	"${apt[@]}" update
	# shellcheck disable=SC2086 # a list of names
	"${apt[@]}" install --yes --download-only --reinstall --no-install-recommends $1 >/dev/null ||
		fail "The tests need $1, and apt could not download that. Install it, and put it on PATH."
	for deb in "$work"/archives/*.deb; do
		dpkg-deb --extract "$deb" "$folder/root"
	done
	rm -rf "$work"
}

# The tests run these from where they are unpacked. Without apt, they skip.
need_mail_and_mysql() {
	have apt-get || return 0
	(provide dovecot unpack_debian "dovecot-core dovecot-imapd")
	(provide mariadb unpack_debian mariadb-server-core)
}

unpack_iproute() {
	unpack_debian iproute2 "$1"
	cat >"$1/bin/ip" <<-'END'
		#!/bin/sh
		root=$(dirname "$(dirname "$(readlink -f "$0")")")/root
		for libraries in "$root"/lib/*-linux-gnu "$root"/usr/lib/*-linux-gnu; do
		  export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
		done
		[ -x "$root/bin/ip" ] || root=$root/usr
		exec "$root/bin/ip" "$@"
	END
	chmod +x "$1/bin/ip"
}

# The fault harness splits networks with it. Without apt, it skips those faults and says so.
need_iproute() {
	have ip || ! have apt-get || provide iproute2 unpack_iproute
}

unpack_chromium() {
	local folder=$1
	unpack_debian "chromium fonts-liberation" "$folder"
	cat >"$folder/fonts.conf" <<-'END'
		<fontconfig>
		  <dir prefix="relative">root/usr/share/fonts</dir>
		  <dir>/usr/share/fonts</dir>
		  <cachedir prefix="relative">font-cache</cachedir>
		</fontconfig>
	END
	cat >"$folder/bin/chromium" <<-'END'
		#!/bin/sh
		folder=$(dirname "$(dirname "$(readlink -f "$0")")")
		for libraries in "$folder"/root/lib/*-linux-gnu "$folder"/root/usr/lib/*-linux-gnu "$folder"/root/usr/lib/*-linux-gnu/pulseaudio; do
		  LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
		done
		export LD_LIBRARY_PATH FONTCONFIG_FILE="$folder/fonts.conf"
		exec "$folder/root/usr/lib/chromium/chromium" "$@"
	END
	chmod +x "$folder/bin/chromium"
	"$folder/bin/chromium" --version >&2 || fail "The tests need Chromium, and the one unpacked from apt does not start. Install it, and put it on PATH."
}

need_chromium() {
	have chromium || have chromium-browser || have google-chrome || have google-chrome-stable && return
	if [[ ! -e $tools/chromium/.complete ]] && can_apt; then
		from_apt chromium fonts-liberation
		return
	fi
	have apt-get || fail "The tests read pages with Chromium. Install it, and put it on PATH as chromium."
	provide chromium unpack_chromium
}

# Only the test of the sign-in window needs a display, and it says so when it skips.
want_xvfb() {
	if ! have Xvfb && can_apt; then
		from_apt xvfb
	fi
}
