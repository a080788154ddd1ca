# Cross-compiles the edge build for Arm64, and runs its tests under QEMU:
#
#     cmake -S . -B build-arm64 -DQRT_EDGE=ON --toolchain cmake/aarch64-linux-gnu.cmake
#     cmake --build build-arm64 && ctest --test-dir build-arm64
#
# Needs Debian's gcc-aarch64-linux-gnu and qemu-user-static. QEMU's default CPU has the dot
# products; QEMU_CPU=cortex-a53 in the environment gives one that has not.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
find_program(CMAKE_CROSSCOMPILING_EMULATOR NAMES qemu-aarch64-static qemu-aarch64)
