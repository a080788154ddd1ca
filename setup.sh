#!/usr/bin/env bash
# Installs what qrt needs on Debian or Ubuntu, builds it in build/, and then:
#
#   ./setup.sh example [CMAKE_OPTION...]   compiles and benchmarks the bundled model
#   ./setup.sh test [CMAKE_OPTION...]      runs the tests, of the full build and of the edge build
#   ./setup.sh install PACKAGE...          only installs those of the packages that are missing
set -euo pipefail
cd "$(dirname "$0")"

packages=(
    gcc g++ libc6-dev cmake ninja-build pkg-config protobuf-c-compiler libprotobuf-c-dev libdnnl-dev
    libhwloc-dev libjansson-dev libjpeg-dev libpng-dev libyaml-dev libzip-dev zlib1g-dev
    libexpat1-dev libhdf5-dev libcmocka-dev libmicrohttpd-dev libutf8proc-dev curl
)
if [[ $(uname -m) == x86_64 ]]; then
    packages+=(libxsmm-dev)
fi

install() {
    if ! command -v apt-get >/dev/null; then
        echo "setup.sh: there is no apt-get here, so install the equivalents of: $*" >&2
        return
    fi
    local package missing=() root=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || root=(sudo)
    "${root[@]}" apt-get update -qq
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

configure() { # PRESET [CMAKE_OPTION...]
    CMAKE_GENERATOR=Ninja cmake --log-level=WARNING --no-warn-unused-cli --preset "$@"
}

command=${1:-}
shift || true
case $command in
example)
    install "${packages[@]}"
    configure default "$@"
    cmake --build --preset default --target qrt_command qbench
    example=examples/fashion
    set -x
    build/bin/qrt compile $example/model.onnx --data $example/calibration.npz \
        --labels $example/labels.txt -o build/fashion.qplan
    build/bin/qbench build/fashion.qplan --baseline $example/model.onnx --data $example/test.npz
    ;;
test)
    install "${packages[@]}"
    for preset in default edge; do
        configure $preset "$@"
        cmake --build --preset $preset
        ctest --preset $preset --parallel "$(nproc)"
    done
    ;;
install)
    install "$@"
    ;;
*)
    sed -n '2,6s/^# \{0,1\}//p' "$(basename "$0")" >&2
    exit 2
    ;;
esac
