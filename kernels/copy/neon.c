#include "kernels/copy/body.h"

#include <arm_neon.h>

ALWAYS_INLINE bytes zip_low(bytes a, bytes b, int size) {
    return size == 1 ? (bytes)vzip1q_u8(a, b) : (bytes)vzip1q_u32((uint32x4_t)a, (uint32x4_t)b);
}

ALWAYS_INLINE bytes zip_high(bytes a, bytes b, int size) {
    return size == 1 ? (bytes)vzip2q_u8(a, b) : (bytes)vzip2q_u32((uint32x4_t)a, (uint32x4_t)b);
}

ALWAYS_INLINE bytes pick(bytes from, bytes places) {
    return vqtbl1q_u8(from, places);
}

const struct copy_kernels qrt_copy_neon = {.run = run_copy};
