#!/usr/bin/env bash
# check.sh BUILD_FOLDER [CHECK...]
#
# Packages a finished build, and uses the packages from outside the checkout as a user would.
# The FetchContent check builds the last commit again, without optimisation.
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix
export CMAKE_GENERATOR=Ninja

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

quietly() { # COMMAND...
    "$@" >"$work/log" 2>&1 || fail "$*: $(cat "$work/log")"
}

# The main job: compile examples/fashion, and recognise its sample.png, which boot.pgm repeats.
run_job() { # CALIBRATE CLASSIFY
    rm -f "$work/fashion.qplan"
    (cd "$source/examples/fashion" && "$1" "$work/fashion.qplan")
    local class
    class=$(tail -c 784 "$source/tests/package/boot.pgm" | "$2" "$work/fashion.qplan")
    [[ ${class,,} == "ankle boot" ]] || fail "$2 takes the boot for: $class"
}

build_consumer() { # FOLDER CMAKE_OPTION...
    quietly cmake -S "$work/consumer" -B "$@"
    quietly cmake --build "$1" --target calibrate classify calibrate_static classify_static
    run_job "$1/calibrate" "$1/classify"
    run_job "$1/calibrate_static" "$1/classify_static"
    [[ $(readelf -d "$1/classify") == *libqrt.so.[0-9]* ]] || fail "qrt::qrt is not versioned"
    [[ $(readelf -d "$1/calibrate_static") != *libqrt* ]] || fail "qrt::compile_static is shared"
}

symbols() { # READELF_OPTION FILE VISIBILITY: the names that it defines for others.
    readelf -W "$1" "$2" | awk -v visibility="$3" '$5 ~ /GLOBAL|WEAK/ && $6 ~ visibility &&
        $7 !~ /UND|ABS/ { sub(/@.*/, "", $8); print $8 }' | sort -u
}

check_exports() {
    local pair library header
    for pair in qrt:qrt qrt_compile:compile; do
        library=$prefix/lib/lib${pair%:*} header=$prefix/include/qrt/${pair#*:}.h
        sed -nE 's/^QRT_API [^(]*\b(qrt_\w+)\(.*/\1/p' "$header" | sort >"$work/declared"
        symbols --dyn-syms "$library.so" . | diff "$work/declared" - || fail "$library.so differs"
        symbols --syms "$library.a" DEFAULT | diff "$work/declared" - || fail "$library.a differs"
        ! symbols --syms "$library.a" . | grep -v '^qrt_' || fail "those in $library.a may clash"
    done
}

check_cmake() {
    build_consumer "$work/installed" -DCMAKE_PREFIX_PATH="$prefix"
    local example
    for example in embed sentence server; do
        cp -r "$source/examples/$example" "$work/$example"
        quietly cmake -S "$work/$example" -B "$work/$example/build" -DCMAKE_PREFIX_PATH="$prefix" \
            -DPLAN="$source/tests/plans/v1/resnet.qplan"
        quietly cmake --build "$work/$example/build"
    done
    sh "$source/tests/edge/embedded.sh" "$work/embed/build/embedded" "$prefix/bin/qrt-run" \
        "$source/tests/plans/v1/resnet.qplan"
}

check_pkgconfig() {
    local kind flags strict=(-Wall -Wextra -Wpedantic -Werror "-Wl,-rpath,$prefix/lib")
    for kind in "" --static; do
        read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig \
            pkg-config --cflags --libs $kind qrt_compile)
        if [[ $kind == --static ]]; then
            flags=("${flags[@]/%-lqrt/-l:libqrt.a}")
            flags=("${flags[@]/%-lqrt_compile/-l:libqrt_compile.a}")
            flags=("-Wl,--start-group" "${flags[@]}" "-Wl,--end-group")
        fi
        cc -std=c99 "${strict[@]}" "$work/consumer/calibrate.c" "${flags[@]}" -o "$work/calibrate"
        c++ -std=c++11 "${strict[@]}" "$work/consumer/classify.cpp" "${flags[@]}" -o "$work/classify"
        run_job "$work/calibrate" "$work/classify"
    done
}

completes() { # EXPECTED WORD...
    local COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2)) COMPREPLY
    # shellcheck source=/dev/null
    source "$prefix/share/bash-completion/completions/$2"
    "_${2//-/_}"
    [[ ${COMPREPLY[*]} == "$1" ]] || fail "'${*:2}' completes to '${COMPREPLY[*]}', not '$1'"
}

check_manuals() {
    local page
    for page in qrt.1 qrt-compile.1 qrt-run.1qrt qrt-run.1 qbench.1; do
        groff -man -Tascii -P-cbou -ww "$prefix/share/man/man1/$page" >"$work/$page" 2>"$work/log"
        [[ ! -s $work/log ]] || fail "$page: $(cat "$work/log")"
    done
    diff <("$prefix/bin/qrt" compile --help | grep -oe '--[a-z-]*' | sort -u) \
        <(grep -oe '--[a-z-]*' "$work/qrt-compile.1" | sort -u) || fail "qrt-compile.1 differs"
    completes compile qrt co
    completes --precision qrt compile model.onnx --prec
    completes "int8 fp32" qrt compile model.onnx --precision ""
    completes --threads qrt-run --th
    completes --baseline qbench model.qplan --basel
    for page in qrt qrt-run qbench; do
        zsh -n "$prefix/share/zsh/vendor-completions/_$page"
    done
}

check_cpack() {
    quietly cpack --config "$build/CPackConfig.cmake" -B "$work/packages"
    mkdir "$work/tar"
    tar -xzf "$work"/packages/qrt-*.tar.gz -C "$work/tar" --strip-components=1
    dpkg-deb --extract "$work"/packages/qrt_*.deb "$work/deb"
    local tree
    for tree in "$work/tar" "$work/deb/usr"; do
        diff <(cd "$prefix" && find . | sort) <(cd "$tree" && find . | sort) || fail "$tree differs"
        quietly "$tree/bin/qrt" compile "$source/examples/fashion/model.onnx" \
            --data "$source/examples/fashion/calibration.npz" -o "$work/packaged.qplan"
    done
    [[ $(dpkg-deb --field "$work"/packages/qrt_*.deb Depends) == *libhwloc* ]] ||
        fail "the .deb does not list its dependencies"
}

check_fetchcontent() {
    build_consumer "$work/fetched" -DGIT_URL="file://$source" \
        -DGIT_TAG="$(git -C "$source" rev-parse HEAD)"
}

# Installed in one place and used in another, as a tarball is.
quietly cmake --install "$build" --prefix "$work/staged"
mv "$work/staged" "$prefix"
cp -r "$source/tests/package/consumer" "$work/consumer"

checks=("${@:2}")
((${#checks[@]})) || checks=(exports cmake pkgconfig manuals cpack fetchcontent)
for check in "${checks[@]}"; do
    echo "$check, at $SECONDS s"
    "check_$check"
done
