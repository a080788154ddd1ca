/* A large model has a hundred million activations in each sample, so this is much of a compile's
 * time. Each is read from memory once, and threads share a tensor by rows. */
#include "calib/observe/tally.h"

#include "runtime/cpu.h"
#include "runtime/steps/step.h"

enum {
    TILE_ROWS = 64, /* A tile's sums are floats, and its results are added as doubles. */
    TILE_LANES = 64,
    CHUNK = 256,
    PREFETCH_ELEMENTS = 1024,
    PART_ELEMENTS = 1 << 17, /* Enough to pay for a histogram of its own. */
    MAX_PARTS = 8,
};

struct tensor_statistics *qrt_tensor_statistics_create(struct region *region, int64_t channels) {
    struct tensor_statistics *tensor = NEW(region, struct tensor_statistics, 1);
    *tensor = (struct tensor_statistics){
        .channels = channels,
        .histogram = NEW(region, struct histogram, 1),
        .low = NEW(region, float, channels),
        .high = NEW(region, float, channels),
        .sums = NEW(region, double, channels),
        .squares = NEW(region, double, channels),
        .nonzero = NEW(region, int64_t, channels),
    };
    return tensor;
}

/* Zeros are spread over the bins below the first normal number: after a ReLU, half of the
 * increments would otherwise wait for each other. */
ALWAYS_INLINE void add_to_histogram(struct histogram *histogram, const float *data, int64_t count) {
    for (int64_t start = 0; start < count; start += CHUNK) {
        uint32_t bins[CHUNK], size = (uint32_t)min_i64(CHUNK, count - start);
        for (uint32_t i = 0; i < size; i++) {
            uint32_t bits;
            memcpy(&bits, data + start + i, sizeof bits);
            bins[i] = bits >> HISTOGRAM_SHIFT | (bits << 1 == 0 ? i % OCTAVE_BINS : 0);
        }
        for (int64_t i = start + PREFETCH_ELEMENTS;
             i < min_i64(start + PREFETCH_ELEMENTS + CHUNK, count); i += CACHE_LINE / sizeof *data)
            __builtin_prefetch(data + i);
#pragma GCC unroll 8
        for (uint32_t i = 0; i < size; i++)
            histogram->counts[bins[i]]++;
    }
}

/* Lines of some neighbouring numbers, the first of which is in `channel`. */
struct tile {
    const float *data;
    int64_t lines, stride, width, channel;
};

ALWAYS_INLINE void add_tile(const struct tensor_statistics *tensor, struct tile tile) {
    float low[TILE_LANES] = {0}, high[TILE_LANES] = {0};
    float sums[TILE_LANES] = {0}, squares[TILE_LANES] = {0};
    int32_t nonzero[TILE_LANES] = {0};
    for (int64_t y = 0; y < tile.lines; y++) {
        float line[TILE_LANES];
        for (int64_t i = 0; i < tile.width; i++)
            line[i] = ordinary_part(tile.data[y * tile.stride + i]);
        for (int64_t i = 0; i < tile.width; i++) {
            float x = line[i];
            low[i] = x < low[i] ? x : low[i];
            high[i] = x > high[i] ? x : high[i];
            sums[i] += x;
            squares[i] += x * x;
            nonzero[i] += x != 0;
        }
    }
    for (int64_t i = 0, c = tile.channel; i < tile.width;
         i++, c = c + 1 < tensor->channels ? c + 1 : 0) {
        tensor->low[c] = low[i] < tensor->low[c] ? low[i] : tensor->low[c];
        tensor->high[c] = high[i] > tensor->high[c] ? high[i] : tensor->high[c];
        tensor->sums[c] += sums[i];
        tensor->squares[c] += squares[i];
        tensor->nonzero[c] += nonzero[i];
    }
}

/* A line is as many rows as fill whole tiles, where that is not too long to stay in the cache. */
static int64_t line_length(int64_t channels) {
    int64_t length = channels;
    while (length % TILE_LANES != 0 && channels < 4 * TILE_LANES && length < 16 * TILE_LANES)
        length *= 2;
    return length;
}

ALWAYS_INLINE void add_rows(const struct tensor_statistics *tensor, const float *data,
                            int64_t count) {
    for (int64_t length = line_length(tensor->channels); count > 0;) {
        length = min_i64(length, count);
        int64_t lines = min_i64(count / length, TILE_ROWS);
        add_to_histogram(tensor->histogram, data, lines * length);
        for (int64_t first = 0; first < length; first += TILE_LANES) {
            struct tile tile = {data + first, lines, length, TILE_LANES, first % tensor->channels};
            if (length - first >= TILE_LANES) {
                add_tile(tensor, tile); /* Of a constant width, its sums stay in registers. */
            } else {
                tile.width = length - first;
                add_tile(tensor, tile);
            }
        }
        data += lines * length;
        count -= lines * length;
    }
}

#if defined(__x86_64__)
#define TUNED __attribute__((target("avx2")))
#define TUNED_FEATURES CPU_AVX2
#else
#define TUNED
#define TUNED_FEATURES 0
#endif

TUNED static void add_rows_tuned(const struct tensor_statistics *tensor, const float *data,
                                 int64_t count) {
    add_rows(tensor, data, count);
}

static void add_part(const struct tensor_statistics *tensor, const float *data, int64_t count) {
    if (qrt_cpu_features() & TUNED_FEATURES)
        add_rows_tuned(tensor, data, count);
    else
        add_rows(tensor, data, count);
}

static void merge(const struct tensor_statistics *tensor, const struct tensor_statistics *part) {
    for (size_t bin = 0; bin < COUNT_OF(tensor->histogram->counts); bin++)
        tensor->histogram->counts[bin] += part->histogram->counts[bin];
    for (int64_t c = 0; c < tensor->channels; c++) {
        tensor->low[c] = fminf(tensor->low[c], part->low[c]);
        tensor->high[c] = fmaxf(tensor->high[c], part->high[c]);
        tensor->sums[c] += part->sums[c];
        tensor->squares[c] += part->squares[c];
        tensor->nonzero[c] += part->nonzero[c];
    }
}

void qrt_tally(const struct tensor_statistics *tensor, const float *data, int64_t count,
               struct region *scratch) {
    int64_t part_count = 1;
    while (part_count < MAX_PARTS && count / PART_ELEMENTS >= 2 * part_count * part_count)
        part_count *= 2;
    const struct tensor_statistics *parts[MAX_PARTS] = {tensor};
    for (int64_t i = 1; i < part_count; i++)
        parts[i] = qrt_tensor_statistics_create(scratch, tensor->channels);
#pragma omp parallel for if (part_count > 1)
    for (int64_t i = 0; i < part_count; i++) {
        struct range rows = range_part(count / tensor->channels, part_count, i);
        add_part(parts[i], data + rows.begin * tensor->channels,
                 (rows.end - rows.begin) * tensor->channels);
    }
    for (int64_t i = 1; i < part_count; i++)
        merge(tensor, parts[i]);
}
