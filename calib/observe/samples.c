#include "calib/observe/samples.h"

#include <zlib.h>

struct subset {
    struct samples view;
    const struct samples *whole;
    const int64_t *indices;
};

static bool read_subset(const struct samples *samples, int64_t index, struct region *region,
                        struct sample *sample, qrt_error *error) {
    const struct subset *subset = samples->source;
    return subset->whole->read(subset->whole, subset->indices[index], region, sample, error);
}

const struct samples *qrt_samples_subset(struct region *region, const struct samples *samples,
                                         const int64_t *indices, int64_t count) {
    struct subset *subset = NEW(region, struct subset, 1);
    *subset = (struct subset){{count, samples->labelled, read_subset, subset}, samples, indices};
    return &subset->view;
}

const struct samples *qrt_samples_spread(struct region *region, const struct samples *samples,
                                         int64_t count) {
    count = min_i64(count, samples->count);
    int64_t *indices = NEW(region, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        indices[i] = i * samples->count / count;
    return qrt_samples_subset(region, samples, indices, count);
}

static bool read_listed(const struct samples *samples, int64_t index, struct region *region,
                        struct sample *sample, qrt_error *error) {
    (void)region, (void)error;
    *sample = ((const struct sample *)samples->source)[index];
    return true;
}

struct samples qrt_samples_listed(struct sample *list, int64_t count) {
    return (struct samples){.count = count, .read = read_listed, .source = list};
}

struct array *qrt_arrays_copy(struct region *region, const struct array *arrays, size_t count) {
    struct array *copies = qrt_duplicate(region, arrays, count * sizeof *arrays);
    for (struct array *copy = copies; copy < copies + count; copy++)
        copy->data = qrt_duplicate(region, copy->data, qrt_tensor_bytes(copy->type, &copy->shape));
    return copies;
}

uint32_t qrt_sample_hash(const struct sample *sample, int input_count, uint64_t seed) {
    uLong hash = crc32_z(0, (const Bytef *)&seed, sizeof seed);
    for (const struct array *input = sample->inputs; input < sample->inputs + input_count; input++)
        hash = crc32_z(hash, input->data, qrt_tensor_bytes(input->type, &input->shape));
    return (uint32_t)hash;
}
