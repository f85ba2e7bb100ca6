#!/usr/bin/env bash
# Fetches all that dist.sh needs, which then works with no network. Run it as `make dist-tools`.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${APPLIANCE_DIST_TOOLS:?run make dist-tools}
# The sysroots decide the oldest glibc that the binaries start on.
compilers=(gcc_impl_linux-64=15.2 sysroot_linux-64=2.28 gcc_impl_linux-aarch64=15.2 sysroot_linux-aarch64=2.28)
nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.46.3

if [ "$(cat "$tools/gcc/.packages" 2>/dev/null)" != "${compilers[*]}" ]; then
	command -v micromamba >/dev/null || {
		echo "micromamba is needed for conda-forge's compilers: install it and put it on PATH" >&2
		exit 1
	}
	rm -rf "$tools/gcc"
	micromamba create --quiet --yes --prefix "$tools/gcc" --override-channels --channel conda-forge "${compilers[@]}"
	# These files only make the compilers' own folder the rpath of all that they link.
	rm "$tools"/gcc/lib/gcc/*/*/specs
	echo "${compilers[*]}" >"$tools/gcc/.packages"
fi
GOBIN=$tools go install -ldflags='-s -w' "$nfpm"
go mod download
