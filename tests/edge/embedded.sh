#!/bin/sh
# embedded.sh EXAMPLE QRT_RUN PLAN [EMULATOR...]: a built-in plan gives the bytes that its file does.
set -eu
example=$1 run=$2 plan=$3
shift 3
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

yes '?>=<?>' | head -c $((3 * 24 * 24 * 4)) >"$folder/input.raw"
"$@" "$run" "$plan" --input "$folder/input.raw" --output "$folder/output.raw" --threads 2
cat "$folder/input.raw" "$folder/input.raw" | "$@" "$example" >"$folder/twice.raw"
cat "$folder/output.raw" "$folder/output.raw" | cmp - "$folder/twice.raw"
