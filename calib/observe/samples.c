#include "calib/observe/samples.h"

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
