#include "kernels/checksum/checksum.h"
#include "tests/kernels/harness.h"

#include <inttypes.h>

bool check_checksum(struct trial *trial) {
    int64_t size = random_between(&trial->random, 0, trial->index % 2 ? 40 : 50000);
    const uint8_t *bytes = trial_allocate(trial, size, 1);
    uint32_t expected = (uint32_t)random_bits(&trial->random);
    uint32_t found = trial->machine.kernels.checksum->update(expected, bytes, (size_t)size);
    for (int64_t i = 0; i < size; i++) {
        expected ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            expected = crc_times_x(expected);
    }
    return found == expected ||
           qrt_fail(&trial->error, "%" PRId64 " bytes should give %08" PRIx32 ", not %08" PRIx32,
                    size, expected, found);
}
