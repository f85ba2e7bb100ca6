#!/usr/bin/env bash
# Runs every test that this machine can, then names the tiers that it could not.
set -euo pipefail
cd "$(dirname "$0")/.."

APPLIANCE_TEST_SKIPPED=$(mktemp)
export APPLIANCE_TEST_SKIPPED
trap 'rm -f "$APPLIANCE_TEST_SKIPPED"' EXIT

status=0
go test -count=1 -timeout 40m ./... || status=$?

if [ -s "$APPLIANCE_TEST_SKIPPED" ]; then
	echo
	echo "Skipped tiers, and how to get them:"
	sort -u "$APPLIANCE_TEST_SKIPPED" | sed 's/^/  /'
else
	echo "No tier was skipped."
fi
exit "$status"
