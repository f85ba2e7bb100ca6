#!/usr/bin/env bash
# Turns a Go module's version into one that deb and rpm accept, and sort in the same order.
# Neither allows a hyphen, and in both a tilde sorts before the release.
set -euo pipefail

if [[ ! ${1-} =~ ^v([0-9]+\.[0-9]+\.[0-9]+)(-([0-9A-Za-z.-]+))?(\+[0-9A-Za-z.]+)?$ ]]; then
	echo "Go gave the build no version, but \"${1-}\": build in a git clone, not in a worktree or an unpacked archive" >&2
	exit 1
fi
release=${BASH_REMATCH[1]} before=${BASH_REMATCH[3]//-/.} dirty=${BASH_REMATCH[4]}
echo "$release${before:+~$before}$dirty"
