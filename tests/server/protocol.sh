#!/usr/bin/env bash
# protocol.sh BIN_FOLDER: qrt-server's routes, refusals, reloads and stop, against qrt-run's bytes.
set -euo pipefail
bin=$1
plans=$(dirname "$0")/../plans/v1
# shellcheck source=tests/server/common.sh
source "$(dirname "$0")/common.sh"

expect() { # STATUS TEXT CURL_ARGUMENT...
    local status
    status=$(request --output "$work/reply" --write-out '%{http_code}' "${@:3}")
    if [[ $status != "$1" ]] || ! grep -qaF -- "$2" "$work/reply"; then
        fail "expected $1 with '$2', found $status with: $(head -c 300 "$work/reply")"
    fi
}

expect_refusal() { # TEXT INPUT_MEMBERS
    expect 400 "$1" "$model/infer" --data-binary "{\"inputs\":[{$2}]}"
}

ends_as() { # FILE PLAN_NAME
    tail -c "$(wc -c <"$work/$2.raw")" "$1" | cmp -s - "$work/$2.raw"
}

expect_output_of() { # PLAN_NAME
    expect 200 '"binary_data_size":40' "$model/infer" -H "$json_size" --data-binary "@$work/body"
    ends_as "$work/reply" "$1" || fail "the output is not that of $1"
}

cp "$plans/resnet.qplan" "$work/model.qplan"
start_server "$bin" --name net --contexts 2 --max-bytes 100000
make_request
for name in resnet mobilenet; do
    "$bin/qrt-run" "$plans/$name.qplan" --input "$work/input.raw" --output "$work/$name.raw"
done

echo "health and metadata"
expect 200 binary_tensor_data "$root/v2"
expect 200 '"live":true' "$root/v2/health/live"
expect 200 '"ready":true' "$root/v2/health/ready"
expect 200 '"ready":true' "$model/versions/1/ready"
expect 200 '"datatype":"FP32","shape":[-1,3,24,24]' "$model"
expect 404 /v2/models/net "${model}work"
expect 405 method "$model/infer"

echo "binary and JSON tensors"
expect_output_of resnet
elements=$(od -An -v -f -w4 "$work/input.raw" | paste -sd,)
expect 200 '"id":"a\"b"' "$model/infer" --data-binary \
    "{\"id\":\"a\\\"b\",\"inputs\":[{$input,\"data\":[[$elements]]}]}"
sed -E 's/.*"data":\[([^]]*).*/\1\n/' "$work/reply" | tr , '\n' |
    paste - <(od -An -v -f -w4 "$work/resnet.raw") |
    awk '($1 - $2) ^ 2 <= 1e-12 * $2 ^ 2 && NF == 2 { same++ } END { exit same != 10 }' ||
    fail "the JSON output differs"

echo "refusals"
named=${input%%,*}
expect 400 "not JSON" "$model/infer" --data-binary '{"inputs":'
expect 400 "is missing" "$model/infer" --data-binary '{}'
expect 400 "at most" "$model/infer" -H "$json_size" --data-binary '{}'
expect 400 "has 100 left" "$model/infer" -H "$json_size" \
    --data-binary @<(head -c $((${json_size##* } + 100)) "$work/body")
expect_refusal "no input 'other'" '"name":"other"'
expect_refusal "1728 elements, but data has 2" "$input,\"data\":[1,2]"
expect_refusal "fit in memory" "$named"',"datatype":"FP32","shape":[4294967296,4294967296]'
expect_refusal "element 1 is not a valid INT8" "$named"',"datatype":"INT8","shape":[2],"data":[1,128]'
expect_refusal "another datatype" "$named"',"datatype":"INT8","shape":[1],"data":[1]'
expect_refusal "rank 4" "$named"',"datatype":"FP32","shape":[1],"data":[1]'
head -c 100001 /dev/zero >"$work/large"
expect 413 100000 "$model/infer" -H 'Expect: 100-continue' --data-binary "@$work/large"
expect 413 100000 "$model/infer" -H 'Transfer-Encoding: chunked' --data-binary "@$work/large"
await_metric inferences_total 2
await_metric inference_failures_total 12

echo "reloads under load"
clients=()
for client in 1 2 3; do
    request --fail -H "$json_size" --data-binary "@$work/body" "$model/infer?[1-100]" \
        --output "$work/load-$client-#1" &
    clients+=($!)
done
for name in mobilenet resnet mobilenet; do
    reload "$plans/$name.qplan" reloads_total
    expect_output_of $name
done
reload "$work/input.raw" reload_failures_total
expect_output_of mobilenet
wait "${clients[@]}"
await_metric inferences_total 306
for reply in "$work"/load-*; do
    ends_as "$reply" resnet || ends_as "$reply" mobilenet || fail "$reply is neither plan's"
done

echo "data that the plan refuses"
"$bin/qrt" compile "$(dirname "$0")/../fixtures/tensorflow/indexing.pb" --outputs gather_ \
    --precision fp32 --output "$work/gather.qplan" >/dev/null
reload "$work/gather.qplan" reloads_total
table='"name":"x","datatype":"FP32","shape":[2,3,4],"data":['$(seq -s, 24)']'
expect_refusal "index 4 is out of range" \
    "$table"'},{"name":"i","datatype":"INT32","shape":[2,2],"data":[0,1,2,4]'
reload "$plans/mobilenet.qplan" reloads_total

echo "a stop waits for the request under way"
mkfifo "$work/slow"
request --fail -X POST -H "$json_size" --upload-file - "$model/infer" <"$work/slow" >"$work/last" &
client=$!
exec 3>"$work/slow"
await_metric open_requests 2
kill -TERM "$server"
while request --fail "$root/v2/health/ready" &>/dev/null; do sleep 0.05; done
cat "$work/body" >&3
exec 3>&-
wait $client
ends_as "$work/last" mobilenet || fail "the last request was dropped"
await_exit
