#include "importers/export/resize.h"

#include <math.h>

struct resize_neighbours qrt_planned_place(struct resized_axis axis, int64_t i) {
    float source = resize_source(axis.params->coordinates, i, axis.input, axis.output, axis.scale);
    int64_t nearest = resize_nearest(axis.params->rounding, source, axis.input);
    return axis.params->function == RESIZE_NEAREST ? (struct resize_neighbours){nearest, nearest, 0}
                                                   : resize_linear(source, axis.input);
}

static float tf_place(struct resized_axis axis, enum tf_mode mode, int64_t i) {
    int shared = mode == MODE_ALIGN_CORNERS && axis.output > 1;
    float offset = mode == MODE_HALF_PIXEL ? 0.5F : 0;
    float place =
        ((float)i + offset) * ((float)(axis.input - shared) / (float)(axis.output - shared));
    if (axis.params->function == RESIZE_NEAREST)
        place = mode == MODE_ALIGN_CORNERS ? roundf(place) : floorf(place);
    else
        place -= offset;
    return clamp_float(place, (struct clamp){0, (float)(axis.input - 1)});
}

bool qrt_places_alike(struct resized_axis axis, enum tf_mode mode, float tolerance) {
    for (int64_t i = 0; i < axis.output; i++) {
        struct resize_neighbours place = qrt_planned_place(axis, i);
        if (fabsf((float)place.before + place.fraction - tf_place(axis, mode, i)) > tolerance)
            return false;
    }
    return true;
}
