#include "calib/quantize/range.h"

#include "calib/ops/op.h"

#define PERCENTILE_TAIL 1e-5
/* Rounding errors cancel over neighbouring pixels. Clipping errors add up, and hit the values that
 * matter most, so choosing between methods counts them this many times. */
#define CLIPPING_WEIGHT 8.0

enum {
    SEARCH_STEPS_PER_OCTAVE = 16,
    SEARCH_STEPS = 10 * SEARCH_STEPS_PER_OCTAVE,
    ENTROPY_BINS = 2048,
    ENTROPY_STRIDE = 32,
    SATURATED_COUNT = 4,
    MAX_HEAVINESS = 3,
};

/* A bin that is not empty. */
struct mass {
    float x, width;
    float y, slope; /* Of the curve. */
    double count;
};

/* In rising order, without the zeros, which every grid holds exactly. */
struct masses {
    const struct distribution *distribution;
    struct mass *items;
    int count;
    double total;
};

static float follow_curve(const struct distribution *distribution, float x) {
    for (size_t i = 0; i < distribution->curve_length; i++)
        x = distribution->curve[i]->op->scalar(distribution->curve[i], x);
    return ordinary_part(x);
}

static void add_mass(struct masses *masses, int bin, bool negative) {
    const struct distribution *distribution = masses->distribution;
    double count = (double)distribution->histogram->counts[negative * SIDE_BINS + bin];
    if (count == 0)
        return;
    float width = bin_edge(bin + 1) - bin_edge(bin), middle = bin_edge(bin) + width / 2;
    float x = clamp_float(negative ? -middle : middle, distribution->extremes);
    float reach = fmaxf(width, (distribution->extremes.high - distribution->extremes.low) / 1024);
    float rise = follow_curve(distribution, x + reach) - follow_curve(distribution, x - reach);
    masses->items[masses->count++] =
        (struct mass){x, width, follow_curve(distribution, x), rise / (2 * reach), count};
    masses->total += count;
}

static struct masses list_masses(const struct distribution *distribution, struct region *scratch) {
    struct masses masses = {distribution, NEW(scratch, struct mass, 2 * FIRST_HUGE_BIN), 0, 0};
    for (int bin = FIRST_HUGE_BIN - 1; bin >= FIRST_NONZERO_BIN; bin--)
        add_mass(&masses, bin, true);
    for (int bin = FIRST_NONZERO_BIN; bin < FIRST_HUGE_BIN; bin++)
        add_mass(&masses, bin, false);
    return masses;
}

static double square(double x) {
    return x * x;
}

/* The summed squared error after the curve. */
static double range_error(const struct masses *masses, struct clamp range, double clipping_weight) {
    double rounding = square((range.high - range.low) / GRID_STEPS) / 12, error = 0;
    float at_low = follow_curve(masses->distribution, range.low);
    float at_high = follow_curve(masses->distribution, range.high);
    for (const struct mass *mass = masses->items; mass < masses->items + masses->count; mass++) {
        double to_zero = square(mass->x);
        double loss = square(mass->slope) * (to_zero < rounding ? to_zero : rounding);
        if (mass->x < range.low || mass->x > range.high)
            loss += clipping_weight * square(mass->y - (mass->x < range.low ? at_low : at_high));
        error += mass->count * loss;
    }
    return error;
}

static struct clamp mse_range(const struct masses *masses, double clipping_weight) {
    struct clamp extremes = masses->distribution->extremes, best = extremes;
    double least = range_error(masses, best, clipping_weight);
    for (int round = 0; round < 4; round++) {
        bool low_side = round % 2 == 0;
        float extreme = low_side ? extremes.low : extremes.high;
        struct clamp range = best;
        for (int step = 0; extreme != 0 && step < SEARCH_STEPS; step++) {
            *(low_side ? &range.low : &range.high) =
                extreme * exp2f((float)-step / SEARCH_STEPS_PER_OCTAVE);
            double error = range_error(masses, range, clipping_weight);
            if (error < least) {
                least = error;
                best = range;
            }
        }
    }
    return best;
}

/* The first mass, going inwards from `mass`, that is not wholly in the tail. */
static const struct mass *past_tail(const struct mass *mass, int direction, double total) {
    double tail = mass->count;
    while (tail < PERCENTILE_TAIL * total) {
        mass += direction;
        tail += mass->count;
    }
    return mass;
}

static struct clamp percentile_range(const struct masses *masses) {
    const struct mass *low = past_tail(masses->items, 1, masses->total);
    const struct mass *high = past_tail(&masses->items[masses->count - 1], -1, masses->total);
    struct clamp extremes = masses->distribution->extremes;
    return (struct clamp){clamp_float(fminf(low->x - low->width / 2, 0), extremes),
                          clamp_float(fmaxf(high->x + high->width / 2, 0), extremes)};
}

/* The Kullback-Leibler divergence between the first `kept` bins, with the clipped numbers added to
 * the last, and those bins averaged over each of `levels` runs. */
static double divergence(const double *bins, int kept, int levels, double total) {
    double clipped = 0, sum = 0;
    for (int i = kept; i < ENTROPY_BINS; i++)
        clipped += bins[i];
    for (int level = 0; level < levels; level++) {
        int first = level * kept / levels, end = (level + 1) * kept / levels, occupied = 0;
        double merged = 0;
        for (int i = first; i < end; i++) {
            merged += bins[i];
            occupied += bins[i] > 0;
        }
        for (int i = first; i < end; i++) {
            double exact = bins[i] + (i == kept - 1 ? clipped : 0);
            if (exact > 0 && occupied == 0)
                return INFINITY;
            if (exact > 0)
                sum += exact * log(exact * occupied / merged);
        }
    }
    return sum / total;
}

static struct clamp entropy_range(const struct masses *masses, struct region *scratch) {
    struct clamp extremes = masses->distribution->extremes;
    double unit = (double)fmaxf(-extremes.low, extremes.high) / ENTROPY_BINS;
    double *bins = NEW(scratch, double, ENTROPY_BINS);
    for (const struct mass *mass = masses->items; mass < masses->items + masses->count; mass++) {
        double start = fmax(fabsf(mass->x) - mass->width / 2, 0) / unit;
        int first = (int)fmin(start, ENTROPY_BINS - 1);
        int last = (int)fmin(start + mass->width / unit, ENTROPY_BINS - 1);
        for (int i = first; i <= last; i++)
            bins[i] += mass->count / (last - first + 1);
    }
    int levels = extremes.low < 0 && extremes.high > 0 ? 128 : 256, best = ENTROPY_BINS;
    double least = INFINITY;
    for (int kept = ENTROPY_BINS; kept >= levels; kept -= ENTROPY_STRIDE) {
        double loss = divergence(bins, kept, levels, masses->total);
        if (loss < least) {
            least = loss;
            best = kept;
        }
    }
    float limit = (float)(best * unit);
    return (struct clamp){fmaxf(extremes.low, -limit), fminf(extremes.high, limit)};
}

static struct clamp range_by(const struct masses *masses, enum range_method method,
                             double clipping_weight, struct region *scratch) {
    switch (method) {
    case RANGES_PERCENTILE:
        return percentile_range(masses);
    case RANGES_MSE:
        return mse_range(masses, clipping_weight);
    case RANGES_ENTROPY:
        return entropy_range(masses, scratch);
    default:
        return masses->distribution->extremes;
    }
}

/* The tail beyond the largest of n numbers is taken as exponential, with a decay length of
 * heaviness * 1.5 / ln n of that largest. The expected clipping error then balances the rounding
 * error where the margin is this many decay lengths. */
static float headroom(double count, double heaviness) {
    double n = count + 2, decay = heaviness * 1.5 / log(n);
    double lengths = log(12.0 * GRID_STEPS * GRID_STEPS * CLIPPING_WEIGHT * decay / n);
    return (float)(1 + decay * fmax(lengths, 0));
}

/* A channel's tail is heavy if its extreme is beyond that of an exponential of the same power. */
float qrt_channel_headroom(const struct tensor_statistics *tensor, int64_t channel) {
    double count = (double)tensor->nonzero[channel];
    double expected = sqrt(tensor->squares[channel] / (count + 2) / 2) * log(count + 2);
    double extreme = fmaxf(tensor->high[channel], -tensor->low[channel]);
    return headroom(count, expected > 0 ? fmin(fmax(extreme / expected, 1), MAX_HEAVINESS) : 1);
}

/* An extreme that many numbers reach is a limit of the data, which needs no headroom. */
static float with_headroom(float end, float extreme, const struct mass *outermost, double total) {
    bool open = end == extreme && outermost->count < SATURATED_COUNT;
    return open ? end * headroom(total, 1) : end;
}

struct range_choice qrt_choose_range(const struct distribution *distribution,
                                     enum range_method method, struct region *scratch) {
    struct masses masses = list_masses(distribution, scratch);
    struct clamp extremes = distribution->extremes;
    struct range_choice best = {extremes, RANGES_MINMAX};
    if (masses.count == 0 || extremes.low == extremes.high)
        return best;
    if (method != RANGES_AUTO)
        return (struct range_choice){range_by(&masses, method, 1, scratch), method};

    double least = INFINITY;
    for (method = RANGES_MINMAX; method <= RANGES_ENTROPY; method++) {
        struct clamp range = range_by(&masses, method, CLIPPING_WEIGHT, scratch);
        double error = range_error(&masses, range, CLIPPING_WEIGHT);
        if (error < least) {
            least = error;
            best = (struct range_choice){range, method};
        }
    }
    const struct mass *lowest = masses.items, *highest = &masses.items[masses.count - 1];
    best.range.low = with_headroom(best.range.low, extremes.low, lowest, masses.total);
    best.range.high = with_headroom(best.range.high, extremes.high, highest, masses.total);
    return best;
}

const char *qrt_range_method_name(enum range_method method) {
    static const char *const names[] = {"auto", "minmax", "percentile", "mse", "entropy"};
    return names[method];
}

double qrt_decibels(double signal, double noise) {
    const double limit = 150; /* Beyond a float's own precision. */
    return noise > 0 ? fmax(-limit, fmin(limit, 10 * log10(signal / noise))) : limit;
}

struct tensor_finding qrt_assess_grid(const struct tensor_statistics *tensor,
                                      const struct quantization *grid) {
    float scale = qrt_largest_scale(grid), zero = (float)grid->zero_points[0];
    struct clamp range = {-zero * scale, (GRID_STEPS - zero) * scale};
    double signal = 0, noise = 0, clipped = 0;
    for (int64_t c = 0; c < tensor->channels; c++) {
        double step = grid->scales[grid->count > 1 ? c : 0];
        signal += tensor->squares[c];
        noise += fmin((double)tensor->nonzero[c] * square(step) / 12, tensor->squares[c]);
    }
    for (int side = 0; side < 2; side++) {
        for (int bin = FIRST_NONZERO_BIN; bin < FIRST_HUGE_BIN; bin++) {
            double excess = bin_edge(bin) - (side ? -range.low : range.high);
            double count = (double)tensor->histogram->counts[side * SIDE_BINS + bin];
            if (excess > scale / 2) {
                clipped += count;
                noise += count * square(excess);
            }
        }
    }
    int64_t total = max_i64(1, qrt_tensor_rows(tensor) * tensor->channels);
    return (struct tensor_finding){.channel_scales = grid->count > 1,
                                   .range = range,
                                   .clipped_share = clipped / (double)total,
                                   .sqnr_db = qrt_decibels(signal, noise)};
}
