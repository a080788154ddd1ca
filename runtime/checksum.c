#include "runtime/checksum.h"

#include "kernels/checksum/checksum.h"
#include "runtime/cpu.h"
#include "runtime/format.h"

uint32_t qrt_crc32c(const void *bytes, size_t size) {
    return ~qrt_kernels_select(qrt_cpu_features()).checksum->update(UINT32_MAX, bytes, size);
}

uint32_t qrt_plan_checksum(const void *bytes, size_t size) {
    const size_t start = offsetof(struct plan_header, size);
    return qrt_crc32c((const char *)bytes + start, size - start);
}
