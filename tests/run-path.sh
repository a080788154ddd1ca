#!/bin/sh
# run-path.sh PROGRAM PATH LAUNCHER [EMULATOR...]
# Runs `PROGRAM PATH` on this CPU (through LAUNCHER, if that is not empty). Where the CPU lacks the
# path, which the program says with exit status 77, runs it under EMULATOR if there is one.
program=$1 path=$2 launcher=$3
shift 3
${launcher:+"$launcher"} "$program" "$path"
status=$?
if [ "$status" -ne 77 ] || [ $# -eq 0 ]; then
    exit "$status"
fi
echo "$path: emulated by $1"
"$@" "$program" "$path" || exit 1
