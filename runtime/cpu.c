#include "runtime/cpu.h"

#include "runtime/error.h"
#include "runtime/system.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)

#include <cpuid.h>

struct leaf {
    unsigned eax, ebx, ecx, edx;
};

/* Zeros for a leaf that the CPU lacks. */
static struct leaf cpuid(unsigned number, unsigned subleaf) {
    struct leaf leaf = {0};
    (void)__get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* The registers that the operating system saves, as bits of XCR0. */
enum { SAVES_YMM = 0x6, SAVES_ZMM = 0xE6, SAVES_TILES = 0x60000 };

static unsigned saved_registers(void) {
    unsigned low = 0;
    unsigned high = 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

/* Some virtual machines announce AMX, but describe no palette of 8 tiles of 16 rows of 64 bytes. */
static bool has_tiles(struct leaf extended) {
    const unsigned tile_and_int8 = 3U << 24;
    if (!has_all(extended.edx, tile_and_int8) || cpuid(0x1D, 0).eax < 1)
        return false;
    struct leaf palette = cpuid(0x1D, 1);
    return (palette.ebx & 0xFFFF) >= 64 && palette.ebx >> 16 >= 8 && (palette.ecx & 0xFFFF) >= 16;
}

static unsigned detect(void) {
    if (!has_all(cpuid(1, 0).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_SSE4_2))
        return 0;
    unsigned saved = saved_registers();
    struct leaf extended = cpuid(7, 0);
    if (!has_all(saved, SAVES_YMM) || !has_all(extended.ebx, bit_AVX2 | bit_BMI2))
        return 0;
    unsigned features = CPU_AVX2;
    if (extended.eax >= 1 && has_all(cpuid(7, 1).eax, bit_AVXVNNI))
        features |= CPU_AVXVNNI;
    if (!has_all(saved, SAVES_ZMM) || !has_all(extended.ecx, bit_AVX512VNNI) ||
        !has_all(extended.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return features;
    features |= CPU_AVX512VNNI;
    if (!has_all(extended.ecx, bit_AVX512VBMI))
        return features;
    features |= CPU_VBMI;
    if (has_all(saved, SAVES_TILES) && has_tiles(extended) && qrt_system_permit_tiles())
        features |= CPU_AMX;
    return features;
}

#elif defined(__aarch64__)

static unsigned detect(void) {
    return qrt_system_arm_features();
}

#else

static unsigned detect(void) {
    return 0;
}

#endif

/* Remembered, because each CPUID traps in a virtual machine. */
unsigned qrt_cpu_features(void) {
    const unsigned known = 1U << 31;
    static atomic_uint remembered;
    unsigned features = atomic_load(&remembered);
    if (!features) {
        features = detect() | known;
        atomic_store(&remembered, features);
    }
    return features & ~known;
}

bool qrt_cpu_streams_fast(void) {
#if defined(__x86_64__)
    unsigned signature = cpuid(1, 0).eax;
    unsigned family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
    return cpuid(0, 0).ebx == signature_AMD_ebx && family >= 0x1A;
#else
    return false;
#endif
}

uint32_t qrt_cpu_model(void) {
#if defined(__x86_64__)
    return cpuid(1, 0).eax & ~0xFU; /* Family and model, without the stepping. */
#elif defined(__aarch64__)
    return qrt_system_arm_model();
#else
    return 0;
#endif
}

static bool can_run(const struct kernel_path *path, unsigned features) {
    return (path->features & ~features) == 0;
}

static bool refuse_isa(const char *isa, bool known, unsigned available, qrt_error *error) {
    char choices[128] = "";
    size_t used = 0;
    for (size_t i = 0; i < qrt_kernel_path_count; i++) {
        const struct kernel_path *path = &qrt_kernel_paths[i];
        if (can_run(path, available) && (i == 0 || strcmp(path->isa, path[-1].isa) != 0))
            used += (size_t)snprintf(choices + used, sizeof choices - used, "%s%s", i ? ", " : "",
                                     path->isa);
    }
    return qrt_fail(error, "QRT_ISA is '%s', which %s; unset it, or choose one of: %s", isa,
                    known ? "this CPU lacks" : "is no path for this kind of CPU", choices);
}

bool qrt_isa_features(const char *isa, unsigned available, unsigned *features, qrt_error *error) {
    *features = available;
    if (!isa || !*isa)
        return true;
    bool known = false;
    for (size_t i = qrt_kernel_path_count; i-- > 0;) {
        const struct kernel_path *path = &qrt_kernel_paths[i];
        if (strcmp(path->isa, isa) != 0)
            continue;
        known = true;
        if (can_run(path, available)) {
            *features = path->features;
            return true;
        }
    }
    return refuse_isa(isa, known, available, error);
}

bool qrt_chosen_features(unsigned *features, qrt_error *error) {
    return qrt_isa_features(getenv("QRT_ISA"), qrt_cpu_features(), features, error);
}

const char *qrt_isa_name(unsigned features) {
    size_t best = qrt_kernel_path_count - 1;
    while (!can_run(&qrt_kernel_paths[best], features))
        best--;
    return qrt_kernel_paths[best].isa;
}
