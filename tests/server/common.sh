# shellcheck shell=bash
# A server on a free loopback port, in a folder of its own. Both end with the script.

work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; wait; rm -rf "$work"' EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Serves $work/model.qplan. Sets `server` to the process, and `model` and `root` to its URLs.
start_server() { # BIN_FOLDER OPTION...
    mkfifo "$work/url"
    "$1/qrt-server" "$work/model.qplan" --port 0 "${@:2}" >"$work/url" &
    server=$!
    read -r model <"$work/url" || fail "the server did not start"
    root=${model%%/v2/*}
    [[ $root == http://127.0.0.1:* ]] || fail "the server is at $root, not on loopback"
}

await_exit() {
    wait "$server" || fail "the server ended with status $?"
    server=
}

request() { # CURL_ARGUMENT...
    curl --silent --show-error --noproxy '*' --max-time 60 "$@"
}

metric() { # NAME
    request "$root/metrics" | sed -n "s/^qrt_$1{.*} //p"
}

await_metric() { # NAME VALUE
    for _ in {1..600}; do
        [[ $(metric "$1") != "$2" ]] || return 0
        sleep 0.05
    done
    fail "$1 did not become $2"
}

reload() { # PLAN COUNTER
    local before
    before=$(metric "$2")
    cp "$1" "$work/next.qplan"
    mv "$work/next.qplan" "$work/model.qplan"
    kill -HUP "$server"
    await_metric "$2" $((before + 1))
}

# Writes $work/input.raw, and $work/body with it as the model's one FP32 input, of a batch of one.
# Sets `input` to that input's JSON members, and `json_size` to the header that the body needs.
make_request() {
    input=$(request "$model" | sed -E 's/.*"inputs":\[\{([^}]*)\}.*/\1/; s/-1/1/g')
    local shape=${input##*[} bytes
    shape=${shape%]}
    bytes=$((4 * ${shape//,/*}))
    head -c $bytes <(yes '?>=<?>') >"$work/input.raw"
    local json="{\"inputs\":[{$input,\"parameters\":{\"binary_data_size\":$bytes}}],"
    json+='"parameters":{"binary_data_output":true}}'
    # shellcheck disable=SC2034
    json_size="Inference-Header-Content-Length: ${#json}"
    printf %s "$json" | cat - "$work/input.raw" >"$work/body"
}
