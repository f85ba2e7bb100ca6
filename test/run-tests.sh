#!/usr/bin/env bash
# Runs every test that this machine can, then names the tiers that it could not.
# usage: run-tests.sh [quick]
set -euo pipefail
cd "$(dirname "$0")/.."

if [ "${1:-}" = quick ]; then
	# These folders drive the real binary. Go's cache answers for a package that has not changed.
	go list ./... | grep -vE '/test/(browser|cluster|dist|e2e|server|store|toy)$' | xargs go test -short -vet=off
	exit
fi

APPLIANCE_TEST_SKIPPED=$(mktemp)
export APPLIANCE_TEST_SKIPPED
trap 'rm -f "$APPLIANCE_TEST_SKIPPED"' EXIT

status=0
go test -count=1 -vet=off -timeout 60m ./... || status=$?

if [ -s "$APPLIANCE_TEST_SKIPPED" ]; then
	echo
	echo "Skipped tiers, and how to get them:"
	sort -u "$APPLIANCE_TEST_SKIPPED" | sed 's/^/  /'
else
	echo "No tier was skipped."
fi
exit "$status"
