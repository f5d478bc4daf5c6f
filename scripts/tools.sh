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
