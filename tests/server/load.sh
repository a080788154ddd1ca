#!/usr/bin/env bash
# load.sh BIN_FOLDER PLAN SECONDS [SERVER_OPTION...]
#
# Loads qrt-server on loopback with wrk, and reloads the plan ten times. Fails if a request does, or
# if the last reloads leave over 10% more memory in use than the first. The plan has one f32 input.
set -euo pipefail
bin=$1 plan=$2 seconds=$3
# shellcheck source=tests/server/common.sh
source "$(dirname "$0")/common.sh"

cp "$plan" "$work/model.qplan"
[[ ! -e $plan.tuning ]] || cp "$plan.tuning" "$work/model.qplan.tuning"
start_server "$bin" "${@:4}"
make_request
cat >"$work/request.lua" <<END
wrk.method = "POST"
wrk.body = io.open("$work/body", "rb"):read("*a")
wrk.headers["${json_size%%:*}"] = "${json_size##* }"
END
wrk --threads 1 --connections $((4 * $(nproc))) --duration "${seconds}s" --timeout 30s --latency \
    --script "$work/request.lua" "$model/infer" >"$work/wrk" &
load=$!

resident=()
for _ in {1..10}; do
    reload "$plan" reloads_total
    sleep "$(awk -v seconds="$seconds" 'BEGIN { print seconds / 12 }')"
    resident+=("$(awk '/^VmRSS/ { print $2 }' "/proc/$server/status")")
done
wait $load
cat "$work/wrk"
echo "Resident KiB after each reload: ${resident[*]}"

! grep -q -e 'Socket errors' -e Non-2xx "$work/wrk" || fail "requests failed"
[[ $(metric inferences_total) != 0 ]] || fail "no request was answered"
((10 * (resident[8] + resident[9]) <= 11 * (resident[1] + resident[2]))) || fail "memory grew"
kill -TERM "$server"
await_exit
