/* The sample is made in strips of columns, so that all working memory fits on the stack (30 KB).
 * The bilinear and bicubic filters round as Pillow does: along rows to 8 bits, then down columns,
 * with fixed-point weights. */
#include "runtime/preprocess.h"

#include "runtime/error.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_SIDE = 1 << 20,
    STRIP_COLUMNS = 64,
    STRIP_WEIGHTS = 4096, /* For all of a strip's columns. */
    CACHED_ROWS = 64,
    WEIGHT_BITS = 22,
};

/* Along one axis: the image is resized, and its first pixel then lands at `shift` in the sample. */
struct axis {
    int64_t source, resized, size, shift;
    enum image_filter filter;
};

struct job {
    const struct preprocess *preprocess;
    const qrt_image *image;
    struct axis y, x;
    int planes; /* How many channels are resized: 1 if the image or the sample is grey, else 3. */
    qrt_type type;
    void *sample;
};

/* The source pixels that make one resized pixel. */
struct taps {
    int64_t first, count;
    double centre, sum;
};

struct strip {
    int64_t first, columns; /* In the resized image. */
    struct taps taps[STRIP_COLUMNS];
    int32_t weights[STRIP_WEIGHTS];
    int64_t cached[CACHED_ROWS]; /* Which source row each slot holds. */
    uint8_t rows[CACHED_ROWS][STRIP_COLUMNS * 3];
};

static int sample_channels(const struct preprocess *preprocess) {
    return preprocess->channels == CHANNELS_GRAY ? 1 : 3;
}

static bool is_side(uint64_t side) {
    return side >= 1 && side <= MAX_SIDE;
}

static bool check_geometry(const struct preprocess *preprocess, qrt_error *error) {
    const uint32_t *size = preprocess->size;
    if (!is_side(size[0]) || !is_side(size[1]))
        return qrt_fail(error, "the image size is %" PRIu32 "x%" PRIu32 "; each side must be 1..%d",
                        size[0], size[1], MAX_SIDE);
    if (preprocess->fit == FIT_LETTERBOX || preprocess->fit == FIT_CROP)
        return true;
    bool stretch = preprocess->fit == FIT_STRETCH;
    uint32_t height = preprocess->resize[0];
    uint32_t width = preprocess->resize[stretch];
    if (!is_side(height) || !is_side(width))
        return qrt_fail(error, "each side of the resize must be 1..%d", MAX_SIDE);
    bool short_height = height < size[0];
    bool short_width = width < size[1];
    if (stretch ? short_height || short_width : short_height && short_width)
        return qrt_fail(error,
                        "a crop of %" PRIu32 "x%" PRIu32
                        " does not fit in images resized to %" PRIu32 "x%" PRIu32
                        "; resize to at least the crop",
                        size[0], size[1], height, width);
    return true;
}

bool qrt_preprocess_check(const struct preprocess *preprocess, qrt_error *error) {
    if (preprocess->fit > FIT_CROP || preprocess->filter > FILTER_BILINEAR_TF ||
        preprocess->channels > CHANNELS_GRAY || preprocess->layout > LAYOUT_HWC)
        return qrt_fail(error, "the preprocessing has an unknown fit, filter, order or layout");
    if (!isfinite(preprocess->scale) || !isfinite(preprocess->fill))
        return qrt_fail(error, "the preprocessing's scale and fill must be finite");
    for (int c = 0; c < sample_channels(preprocess); c++)
        if (!isfinite(preprocess->mean[c]) || !isnormal(preprocess->deviation[c]))
            return qrt_fail(error,
                            "channel %d has mean %g and deviation %g; both must be finite, "
                            "and the deviation other than 0",
                            c, preprocess->mean[c], preprocess->deviation[c]);
    return check_geometry(preprocess, error);
}

/* Geometry. */

static void choose_resized_size(const struct preprocess *preprocess, struct axis *y,
                                struct axis *x) {
    if (preprocess->fit == FIT_STRETCH) {
        y->resized = preprocess->resize[0];
        x->resized = preprocess->resize[1];
    } else if (preprocess->fit == FIT_SHORT_SIDE) {
        int64_t short_side = min_i64(y->source, x->source);
        y->resized = preprocess->resize[0] * y->source / short_side;
        x->resized = preprocess->resize[0] * x->source / short_side;
    } else if (preprocess->fit == FIT_LETTERBOX) {
        const struct axis *tight = y->size * x->source < x->size * y->source ? y : x;
        y->resized = max_i64(1, (y->source * tight->size + tight->source / 2) / tight->source);
        x->resized = max_i64(1, (x->source * tight->size + tight->source / 2) / tight->source);
    } else {
        y->resized = y->source;
        x->resized = x->source;
    }
}

/* An odd margin is cropped as torchvision does it: half of it rounds to even. */
static int64_t centring_shift(const struct axis *axis) {
    int64_t margin = axis->resized - axis->size;
    return margin <= 0 ? -margin / 2 : -(margin / 2 + (margin % 4 == 3));
}

/* Filters. */

static double ratio(const struct axis *axis) {
    return (double)axis->source / (double)axis->resized;
}

static double widening(const struct axis *axis) {
    return axis->source > axis->resized ? ratio(axis) : 1;
}

static double reach(const struct axis *axis) {
    return (axis->filter == FILTER_BICUBIC ? 2 : 1) * widening(axis);
}

static int64_t most_taps(const struct axis *axis) {
    return min_i64(axis->source, 2 * (int64_t)reach(axis) + 3);
}

static double filter_at(const struct axis *axis, const struct taps *taps, int64_t tap) {
    double x = fabs(((double)(taps->first + tap) - taps->centre + 0.5) * (1 / widening(axis)));
    if (axis->filter != FILTER_BICUBIC)
        return x < 1 ? 1 - x : 0;
    if (x < 1)
        return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

static struct taps find_taps(const struct axis *axis, int64_t position) {
    struct taps taps = {.centre = ((double)position + 0.5) * ratio(axis)};
    taps.first = max_i64(0, (int64_t)(taps.centre - reach(axis) + 0.5));
    taps.count = min_i64(axis->source, (int64_t)(taps.centre + reach(axis) + 0.5)) - taps.first;
    for (int64_t tap = 0; tap < taps.count; tap++)
        taps.sum += filter_at(axis, &taps, tap);
    return taps;
}

static int32_t tap_weight(const struct axis *axis, const struct taps *taps, int64_t tap) {
    double weight = filter_at(axis, taps, tap) / taps->sum * (1 << WEIGHT_BITS);
    return (int32_t)(weight < 0 ? weight - 0.5 : weight + 0.5);
}

static uint8_t round_sum(int32_t sum) {
    sum += 1 << (WEIGHT_BITS - 1);
    return sum < 0 ? 0 : (uint8_t)min_i64(sum >> WEIGHT_BITS, UINT8_MAX);
}

/* Resizing. */

/* Colour becomes grey by the weights of ITU-R BT.601. */
ALWAYS_INLINE int32_t load(const uint8_t *pixel, int64_t channels, int planes, int plane) {
    if (planes == 1 && channels > 1)
        return (pixel[0] * 19595 + pixel[1] * 38470 + pixel[2] * 7471 + 0x8000) >> 16;
    return pixel[plane];
}

ALWAYS_INLINE void resize_along_row(const struct strip *strip, const uint8_t *row, int64_t channels,
                                    int planes, uint8_t *resized) {
    const int32_t *weight = strip->weights;
    for (int64_t column = 0; column < strip->columns; column++) {
        const uint8_t *pixel = row + strip->taps[column].first * channels;
        int32_t sums[3] = {0};
        for (int64_t tap = strip->taps[column].count; tap > 0; tap--, pixel += channels, weight++)
            for (int plane = 0; plane < planes; plane++)
                sums[plane] += *weight * load(pixel, channels, planes, plane);
        for (int plane = 0; plane < planes; plane++)
            *resized++ = round_sum(sums[plane]);
    }
}

static const uint8_t *source_row(const struct job *job, int64_t y) {
    return job->image->pixels + (size_t)y * job->image->row_bytes;
}

static const uint8_t *cached_row(const struct job *job, struct strip *strip, int64_t y) {
    uint8_t *row = strip->rows[y % CACHED_ROWS];
    if (strip->cached[y % CACHED_ROWS] == y)
        return row;
    strip->cached[y % CACHED_ROWS] = y;
    if (job->planes == 3)
        resize_along_row(strip, source_row(job, y), (int64_t)job->image->channels, 3, row);
    else
        resize_along_row(strip, source_row(job, y), (int64_t)job->image->channels, 1, row);
    return row;
}

static void weigh_strip(const struct job *job, struct strip *strip) {
    int32_t *weight = strip->weights;
    for (int64_t column = 0; column < strip->columns; column++) {
        strip->taps[column] = find_taps(&job->x, strip->first + column);
        for (int64_t tap = 0; tap < strip->taps[column].count; tap++)
            *weight++ = tap_weight(&job->x, &strip->taps[column], tap);
    }
    for (int slot = 0; slot < CACHED_ROWS; slot++)
        strip->cached[slot] = -1;
}

static void filter_row(const struct job *job, struct strip *strip, int64_t y, float *pixels) {
    int64_t count = strip->columns * job->planes;
    int32_t sums[STRIP_COLUMNS * 3] = {0};
    struct taps taps = find_taps(&job->y, y);
    for (int64_t tap = 0; tap < taps.count; tap++) {
        const uint8_t *row = cached_row(job, strip, taps.first + tap);
        int32_t weight = tap_weight(&job->y, &taps, tap);
        for (int64_t i = 0; i < count; i++)
            sums[i] += weight * row[i];
    }
    for (int64_t i = 0; i < count; i++)
        pixels[i] = round_sum(sums[i]);
}

struct neighbours {
    int64_t low, high;
    float fraction;
};

static struct neighbours find_neighbours(const struct axis *axis, int64_t position) {
    double centre = ((double)position + 0.5) * ratio(axis) - 0.5;
    int64_t low = centre < 0 ? 0 : (int64_t)centre;
    return (struct neighbours){low, min_i64(low + 1, axis->source - 1),
                               centre < 0 ? 0 : (float)(centre - (double)low)};
}

static float between(const struct job *job, int64_t y, struct neighbours x, int plane) {
    int64_t channels = (int64_t)job->image->channels;
    float low = (float)load(source_row(job, y) + x.low * channels, channels, job->planes, plane);
    float high = (float)load(source_row(job, y) + x.high * channels, channels, job->planes, plane);
    return low + (high - low) * x.fraction;
}

/* TensorFlow's filter, which rounds nothing. */
static void interpolate_row(const struct job *job, const struct strip *strip, int64_t position,
                            float *pixels) {
    struct neighbours y = find_neighbours(&job->y, position);
    for (int64_t column = 0; column < strip->columns; column++) {
        struct neighbours x = find_neighbours(&job->x, strip->first + column);
        for (int plane = 0; plane < job->planes; plane++) {
            float top = between(job, y.low, x, plane);
            *pixels++ = top + (between(job, y.high, x, plane) - top) * y.fraction;
        }
    }
}

/* Storing. */

static uint8_t to_byte(float value, float lowest) {
    return (uint8_t)((int)(fminf(fmaxf(value - lowest, 0), UINT8_MAX) + 0.5F) + (int)lowest);
}

/* Normalises `count` pixels into the sample, from its pixel number `first`. */
static void store(const struct job *job, const float *pixels, int64_t first, int64_t count) {
    const struct preprocess *preprocess = job->preprocess;
    int channels = sample_channels(preprocess);
    bool planar = preprocess->layout == LAYOUT_CHW;
    int64_t step = planar ? 1 : channels;
    for (int c = 0; c < channels; c++) {
        int plane = job->planes == 1 ? 0 : preprocess->channels == CHANNELS_BGR ? 2 - c : c;
        int64_t at = first * step + (planar ? c * job->y.size * job->x.size : c);
        for (int64_t i = 0; i < count; i++, at += step) {
            float value = pixels[i * job->planes + plane] * preprocess->scale - preprocess->mean[c];
            value /= preprocess->deviation[c];
            if (job->type == QRT_F32)
                ((float *)job->sample)[at] = value;
            else
                ((uint8_t *)job->sample)[at] = to_byte(value, job->type == QRT_S8 ? INT8_MIN : 0);
        }
    }
}

static void fill_sample(const struct job *job) {
    float pixels[STRIP_COLUMNS * 3];
    for (size_t i = 0; i < COUNT_OF(pixels); i++)
        pixels[i] = job->preprocess->fill;
    int64_t total = job->y.size * job->x.size;
    for (int64_t first = 0; first < total; first += STRIP_COLUMNS)
        store(job, pixels, first, min_i64(STRIP_COLUMNS, total - first));
}

static int64_t first_visible(const struct axis *axis) {
    return max_i64(0, -axis->shift);
}

static int64_t visible_end(const struct axis *axis) {
    return min_i64(axis->resized, axis->size - axis->shift);
}

static void resize_strips(const struct job *job) {
    bool two_taps = job->x.filter == FILTER_BILINEAR_TF;
    int64_t width = min_i64(STRIP_COLUMNS, STRIP_WEIGHTS / most_taps(&job->x));
    struct strip strip;
    float pixels[STRIP_COLUMNS * 3] = {0};
    for (int64_t x = first_visible(&job->x); x < visible_end(&job->x); x += width) {
        strip.first = x;
        strip.columns = min_i64(width, visible_end(&job->x) - x);
        if (!two_taps)
            weigh_strip(job, &strip);
        for (int64_t y = first_visible(&job->y); y < visible_end(&job->y); y++) {
            if (two_taps)
                interpolate_row(job, &strip, y, pixels);
            else
                filter_row(job, &strip, y, pixels);
            store(job, pixels, (y + job->y.shift) * job->x.size + x + job->x.shift, strip.columns);
        }
    }
}

/* Checks. */

static bool check_image(const qrt_image *image, qrt_error *error) {
    if (!image->pixels || !is_side(image->height) || !is_side(image->width))
        return qrt_fail(error, "an image needs pixels and sides of 1..%d; this one is %zux%zu",
                        MAX_SIDE, image->height, image->width);
    if (image->channels != 1 && image->channels != 3 && image->channels != 4)
        return qrt_fail(error, "an image has 1, 3 or 4 channels, not %zu", image->channels);
    if (image->row_bytes < image->width * image->channels)
        return qrt_fail(error, "row_bytes is %zu, but a row of the image takes %zu",
                        image->row_bytes, image->width * image->channels);
    return true;
}

static bool check_job(const struct job *job, size_t size, qrt_error *error) {
    const struct axis *y = &job->y;
    const struct axis *x = &job->x;
    if (job->type != QRT_F32 && job->type != QRT_U8 && job->type != QRT_S8)
        return qrt_fail(error, "an image can become f32, u8 or s8, not %s",
                        qrt_type_name(job->type));
    int64_t bytes =
        y->size * x->size * sample_channels(job->preprocess) * qrt_type_bytes(job->type);
    if (size != (size_t)bytes)
        return qrt_fail(error, "a sample takes %" PRId64 " bytes, not %zu", bytes, size);
    if (job->preprocess->fit != FIT_LETTERBOX && (y->resized < y->size || x->resized < x->size))
        return qrt_fail(error,
                        "a crop of %" PRId64 "x%" PRId64 " does not fit in the %simage of %" PRId64
                        "x%" PRId64 " (height x width); resize to at least the crop first",
                        y->size, x->size, job->preprocess->fit == FIT_CROP ? "" : "resized ",
                        y->resized, x->resized);
    if (most_taps(x) > STRIP_WEIGHTS)
        return qrt_fail(error, "cannot shrink a width of %" PRId64 " to %" PRId64 " in one step",
                        x->source, x->resized);
    return true;
}

bool qrt_preprocess(const struct preprocess *preprocess, const qrt_image *image, qrt_type type,
                    void *sample, size_t size, qrt_transform *transform, qrt_error *error) {
    if (!check_image(image, error))
        return false;
    enum image_filter filter = preprocess->filter;
    struct job job = {
        .preprocess = preprocess,
        .image = image,
        .y = {.source = (int64_t)image->height, .size = preprocess->size[0], .filter = filter},
        .x = {.source = (int64_t)image->width, .size = preprocess->size[1], .filter = filter},
        .planes = image->channels == 1 ? 1 : sample_channels(preprocess),
        .type = type,
        .sample = sample,
    };
    choose_resized_size(preprocess, &job.y, &job.x);
    job.y.shift = centring_shift(&job.y);
    job.x.shift = centring_shift(&job.x);
    if (!check_job(&job, size, error))
        return false;
    if (preprocess->fit == FIT_LETTERBOX)
        fill_sample(&job);
    resize_strips(&job);
    if (transform)
        *transform = (qrt_transform){1 / ratio(&job.x), 1 / ratio(&job.y), (double)job.x.shift,
                                     (double)job.y.shift};
    return true;
}
