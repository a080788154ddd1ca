#!/bin/sh
# size.sh QRT_RUN STRIP: the edge build's program, with all its kernels, keeps within its budget.
set -eu
budget=1500000
stripped=$(mktemp)
trap 'rm -f "$stripped"' EXIT

"$2" -o "$stripped" "$1"
size=$(wc -c <"$stripped")
echo "$size of $budget bytes"
[ "$size" -le $budget ]
