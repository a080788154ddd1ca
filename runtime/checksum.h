#ifndef QRT_RUNTIME_CHECKSUM_H
#define QRT_RUNTIME_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* CRC-32C (Castagnoli), by the fastest kernel that the CPU has. */
uint32_t qrt_crc32c(const void *bytes, size_t size);

#endif
