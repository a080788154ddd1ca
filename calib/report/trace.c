#include "calib/report/trace.h"

#include "calib/fuse/fuse.h"
#include "calib/graph/quantization.h"
#include "calib/quantize/range.h"
#include "calib/report/picked.h"
#include "calib/tune/score.h"
#include "runtime/context.h"

#include <stdlib.h>

#define MAC_BUDGET 2e12 /* For all of the samples together. */
enum { FEWEST_SAMPLES = 4, TIMED_RUNS = 7 };

/* Listing the layers. */

static void list_layers(const struct workshop *workshop, struct trace *trace) {
    const struct graph *graph = trace->build->graph;
    const struct findings *findings = &trace->build->findings;
    const struct node_finding **finding_of =
        NEW(graph->region, const struct node_finding *, graph->value_count);
    double *grid_noises = NEW(graph->region, double, workshop->graph->value_count);
    for (size_t i = 0; i < findings->node_count; i++)
        finding_of[findings->nodes[i].node->outputs[0]->id] = &findings->nodes[i];
    for (size_t i = 0; i < findings->tensor_count; i++)
        grid_noises[findings->tensors[i].value->id] = pow(10, -findings->tensors[i].sqnr_db / 10);

    trace->layers = NEW(graph->region, struct layer_trace, graph->value_count);
    trace->layer_of = NEW(graph->region, struct layer_trace *, graph->value_count);
    for (const struct node *node = graph->first; node; node = node->next) {
        uint32_t id = node->outputs[0]->id;
        if (trace->build->placements[id].first_step == trace->build->placements[id].end_step)
            continue;
        const struct node_finding *finding = finding_of[id];
        double noise = finding ? grid_noises[qrt_node_result(node)->id] : 0;
        if (finding && finding->precision == PRECISION_INT8 && node->op->weight_layout)
            noise += pow(10, -finding->weight_sqnr_db / 10);
        trace->layer_of[id] = &trace->layers[trace->layer_count++];
        *trace->layer_of[id] = (struct layer_trace){
            node, finding, .own_sqnr_db = noise > 0 ? qrt_decibels(1, noise) : NAN,
            .milliseconds = NAN};
    }
}

static const struct placement *placement_of(const struct trace *trace, size_t layer) {
    return &trace->build->placements[trace->layers[layer].node->outputs[0]->id];
}

/* Comparing. */

/* A sample is summed about each channel's first number, so that a constant has exactly no detail.
 */
struct channel {
    double origin, sum, squares;
    double mean; /* Of the earlier samples. */
};

struct gauge {
    struct difference *difference;
    int64_t channels;
    struct channel *fp32, *plan;
    double sum;
    /* For a layer: where it lies, and a dense copy of what it wrote for this sample. */
    const struct view *view;
    const struct quantization *grid;
    struct array copy;
    bool copied,
        compared; /* A layer in a branch may not run. One in a loop is judged on its first trip. */
};

static struct gauge gauge_for(struct region *region, const struct graph *graph,
                              const struct value *value, struct difference *difference) {
    int64_t channels = value->shape.rank ? max_i64(qrt_value_dim(graph, value, -1), 1) : 1;
    return (struct gauge){difference, channels, NEW(region, struct channel, channels),
                          NEW(region, struct channel, channels), .grid = value->quantization};
}

static void add_to_channel(struct channel *channel, double x, bool first) {
    if (first)
        *channel = (struct channel){.origin = x, .mean = channel->mean};
    channel->sum += x - channel->origin;
    channel->squares += (x - channel->origin) * (x - channel->origin);
}

/* Merges a sample of `rows` into the detail of all samples, and returns its own. */
static double merge_detail(const struct gauge *gauge, struct channel *channels, int64_t rows,
                           double *detail) {
    double earlier = (double)gauge->difference->rows, own = 0;
    double share = (double)rows / (earlier + (double)rows);
    for (struct channel *channel = channels; channel < channels + gauge->channels; channel++) {
        double shift = channel->origin + channel->sum / (double)rows - channel->mean;
        own += channel->squares - channel->sum * channel->sum / (double)rows;
        *detail += shift * shift * earlier * share;
        channel->mean += shift * share;
    }
    *detail += own;
    return own;
}

static double real_number(const struct gauge *gauge, const struct array *array, int64_t index,
                          int64_t channel) {
    const struct quantization *grid = gauge->grid;
    if (!grid)
        return array->type == QRT_F32 ? ((const float *)array->data)[index]
                                      : qrt_array_number(array, index);
    return (float)(((const uint8_t *)array->data)[index] - grid->zero_points[0]) *
           grid->scales[grid->count > 1 ? channel : 0];
}

/* Pads, masks and what is not finite in fp32 count as 0 on both sides. */
static void compare(struct gauge *gauge, const struct array *found, const struct array *exact) {
    int64_t count = qrt_array_elements(exact);
    if (exact->type != QRT_F32 || qrt_array_elements(found) != count || count == 0)
        return;
    struct difference sums = *gauge->difference;
    int64_t rows = 0;
    double sum = 0, signal = 0, noise = 0;
    for (int64_t i = 0; i < count; rows++) {
        for (int64_t c = 0; c < gauge->channels; c++, i++) {
            double want = ((const float *)exact->data)[i], got = real_number(gauge, found, i, c);
            if (!(fabs(want) < HUGE_MAGNITUDE && isfinite(got))) {
                sums.fp32_non_finite += !isfinite(want);
                sums.spoiled += isfinite(want) && !isfinite(got);
                want = ordinary_part((float)want);
                got = 0;
            }
            sum += want;
            signal += want * want;
            noise += (want - got) * (want - got);
            add_to_channel(&gauge->fp32[c], want, rows == 0);
            add_to_channel(&gauge->plan[c], got, rows == 0);
        }
    }
    double fp32_detail = merge_detail(gauge, gauge->fp32, rows, &sums.fp32_detail);
    double plan_detail = merge_detail(gauge, gauge->plan, rows, &sums.plan_detail);
    if (fp32_detail > CONSTANT_DETAIL * signal) {
        sums.detailed_samples++;
        sums.collapsed_samples += plan_detail < COLLAPSED_DETAIL * fp32_detail;
        sums.drowned_samples += noise > signal - sum * sum / (double)count;
    }
    sums.rows += rows;
    sums.signal += signal;
    sums.noise += noise;
    gauge->sum += sum;
    *gauge->difference = sums;
}

static void find_spread(const struct gauge *gauge) {
    struct difference *sums = gauge->difference;
    double rows = (double)max_i64(sums->rows, 1);
    sums->spread = sums->signal - gauge->sum * gauge->sum / (rows * (double)gauge->channels);
}

struct tracer {
    struct region *scratch;
    qrt_context *context;
    struct engine *engine;
    struct gauge *gauges; /* Each layer's, then each output's. */
    struct gauge **after_step, **of_value;
    struct ratio agreement;
};

/* Copies the axes from `axis` on, and returns the end of the copy. */
static char *gather(char *to, const char *from, const struct view *view, const int64_t *dims,
                    int axis) {
    size_t bytes = (size_t)qrt_type_bytes(view->type);
    if (axis == view->shape.rank)
        return mempcpy(to, from, bytes);
    size_t size = (size_t)dims[view->shape.dims[axis]], stride = (size_t)dims[view->strides[axis]];
    if (axis + 1 == view->shape.rank && stride == 1)
        return mempcpy(to, from, size * bytes);
    for (size_t i = 0; i < size; i++)
        to = gather(to, from + i * stride * bytes, view, dims, axis + 1);
    return to;
}

static void copy_output(void *user, size_t step, int64_t nanoseconds) {
    (void)nanoseconds;
    const struct tracer *tracer = user;
    struct gauge *gauge = tracer->after_step[step];
    if (!gauge || !gauge->copy.data || gauge->copied)
        return;
    gauge->copied = true;
    const int64_t *dims = tracer->context->binding.dims;
    gauge->copy.shape = qrt_shape_evaluate(&gauge->view->shape, dims);
    const char *buffer = tracer->context->addresses[gauge->view->buffer];
    gather(gauge->copy.data, buffer + dims[gauge->view->offset] * qrt_type_bytes(gauge->view->type),
           gauge->view, dims, 0);
}

static void compare_value(void *user, const struct value *value, const struct array *array) {
    struct gauge *gauge = ((struct tracer *)user)->of_value[value->id];
    if (!gauge || !gauge->copied || gauge->compared)
        return;
    gauge->compared = true;
    compare(gauge, &gauge->copy, array);
}

static qrt_shape largest_shape(const struct view *view, const struct binding *binding) {
    qrt_shape shape = {.rank = (size_t)view->shape.rank};
    for (int axis = 0; axis < view->shape.rank; axis++)
        shape.dims[axis] = binding->dim_ranges[view->shape.dims[axis]].max;
    return shape;
}

/* The copies are allocated before the run, since nothing may unwind through it. */
static bool trace_sample(struct tracer *tracer, const struct trace *trace,
                         const struct sample *sample, qrt_error *error) {
    const qrt_plan *plan = tracer->context->binding.plan;
    if (!qrt_bind_arrays(tracer->scratch, plan, tracer->context, sample->inputs, error))
        return false;
    for (struct gauge *gauge = tracer->gauges; gauge < tracer->gauges + trace->layer_count;
         gauge++) {
        gauge->copied = gauge->compared = false;
        if (gauge->view)
            gauge->copy = qrt_array_create(tracer->scratch, gauge->view->type,
                                           largest_shape(gauge->view, &tracer->context->binding));
    }
    const struct array *found =
        qrt_run_arrays(tracer->scratch, plan, tracer->context, sample->inputs, error);
    const struct array *exact =
        found ? qrt_engine_run(tracer->engine, sample->inputs,
                               &(struct observer){compare_value, tracer}, error)
              : NULL;
    for (size_t i = 0; exact && i < plan->output_count; i++)
        compare(&tracer->gauges[trace->layer_count + i], &found[i], &exact[i]);
    if (exact)
        qrt_add_agreement(found, exact, &tracer->agreement);
    return exact;
}

static void attach_gauges(struct region *region, const struct workshop *workshop,
                          struct tracer *tracer, struct trace *trace) {
    const struct graph *graph = trace->build->graph;
    tracer->gauges = NEW(region, struct gauge, trace->layer_count + (size_t)graph->output_count);
    tracer->after_step = NEW(region, struct gauge *, tracer->context->binding.plan->step_count);
    tracer->of_value = NEW(region, struct gauge *, workshop->graph->value_count);
    struct gauge *gauge = tracer->gauges;
    for (size_t i = 0; i < trace->layer_count; i++, gauge++) {
        struct layer_trace *layer = &trace->layers[i];
        *gauge = gauge_for(region, graph, layer->node->outputs[0], &layer->difference);
        uint32_t id = qrt_node_result(layer->node)->id;
        if (id >= workshop->graph->value_count)
            continue; /* A conversion, which the model does not have. */
        gauge->view = &placement_of(trace, i)->view;
        tracer->of_value[id] = tracer->after_step[placement_of(trace, i)->end_step - 1] = gauge;
    }
    for (int i = 0; i < graph->output_count; i++)
        *gauge++ = gauge_for(region, graph, graph->outputs[i].value, &trace->outputs[i]);
    tracer->context->observer = (struct step_observer){copy_output, tracer};
}

static int64_t affordable_samples(const qrt_context *context) {
    double macs = 1;
    for (size_t i = 0; i < context->binding.plan->step_count; i++)
        macs += (double)context->binding.steps[i].step.macs;
    return max_i64(FEWEST_SAMPLES, (int64_t)(MAC_BUDGET / macs));
}

static bool trace_samples(struct region *region, const struct workshop *workshop,
                          const struct samples *samples, struct trace *trace, qrt_error *error) {
    struct tracer tracer = {
        qrt_region_child(region), qrt_build_context(region, workshop, trace->build, error),
        .engine = qrt_engine_create(region, workshop->graph, workshop->settings->threads)};
    if (!tracer.context)
        return false;
    attach_gauges(region, workshop, &tracer, trace);
    for (int64_t i = 0, count = samples->count; i < count; i++) {
        struct sample sample;
        if (!qrt_progress(workshop->reporter, "comparing", i, count, error) ||
            !samples->read(samples, i, tracer.scratch, &sample, error))
            return false;
        if (!sample.skipped && !trace_sample(&tracer, trace, &sample, error))
            return qrt_with_context(error, "sample '%s'", sample.name);
        trace->samples += !sample.skipped;
        if (!sample.skipped && trace->samples == 1)
            count = min_i64(count, i + affordable_samples(tracer.context));
        qrt_region_clear(tracer.scratch);
    }
    for (size_t i = 0; i < trace->layer_count + (size_t)workshop->graph->output_count; i++)
        find_spread(&tracer.gauges[i]);
    trace->agreement = ratio_value(tracer.agreement);
    qrt_judge_picked_outputs(trace);
    for (int i = 0; i < workshop->graph->output_count; i++)
        trace->sqnr_db = fmin(trace->sqnr_db, qrt_difference_db(&trace->outputs[i]));
    return true;
}

bool qrt_trace(const struct workshop *workshop, const struct build *build,
               const struct samples *samples, struct trace *trace, qrt_error *error) {
    struct region *region = build->graph->region, *scratch = qrt_region_child(region);
    *trace =
        (struct trace){build, .outputs = NEW(region, struct difference, build->graph->output_count),
                       .agreement = NAN, .sqnr_db = NAN};
    list_layers(workshop, trace);
    bool done = samples->count == 0 || trace_samples(scratch, workshop, samples, trace, error);
    qrt_region_clear(scratch);
    return done;
}

/* Timing. */

static void keep_least(void *user, size_t step, int64_t nanoseconds) {
    int64_t *least = (int64_t *)user + step;
    *least = *least ? min_i64(*least, nanoseconds) : nanoseconds;
}

bool qrt_trace_time(const struct workshop *workshop, const struct sample *sample,
                    struct trace *trace, qrt_error *error) {
    struct region *scratch = qrt_region_child(trace->build->graph->region);
    qrt_context *context = qrt_build_context(scratch, workshop, trace->build, error);
    if (!context)
        return false;
    const qrt_plan *plan = context->binding.plan;
    int64_t *least = NEW(scratch, int64_t, plan->step_count);
    context->observer = (struct step_observer){keep_least, least};
    for (int run = 0; run < TIMED_RUNS; run++)
        if (!qrt_progress(workshop->reporter, "timing", run, TIMED_RUNS, error) ||
            !qrt_run_arrays(scratch, plan, context, sample->inputs, error))
            return false;
    for (size_t i = 0; i < trace->layer_count; i++) {
        const struct placement *placement = placement_of(trace, i);
        trace->layers[i].milliseconds = 0;
        for (uint32_t step = placement->first_step; step < placement->end_step; step++)
            trace->layers[i].milliseconds += (double)least[step] / 1e6;
    }
    qrt_region_clear(scratch);
    return true;
}

double qrt_difference_db(const struct difference *difference) {
    return difference->rows ? qrt_decibels(difference->signal, difference->noise) : NAN;
}

static int by_own_error(const void *left, const void *right) {
    const struct layer_trace *a = *(const struct layer_trace *const *)left;
    const struct layer_trace *b = *(const struct layer_trace *const *)right;
    if (a->own_sqnr_db != b->own_sqnr_db)
        return a->own_sqnr_db < b->own_sqnr_db ? -1 : 1;
    return (a > b) - (a < b);
}

const struct layer_trace **qrt_worst_layers(struct region *region, const struct trace *trace) {
    const struct layer_trace **worst =
        NEW(region, const struct layer_trace *, trace->layer_count + 1);
    size_t count = 0;
    for (size_t i = 0; i < trace->layer_count; i++)
        if (!isnan(trace->layers[i].own_sqnr_db))
            worst[count++] = &trace->layers[i];
    qsort(worst, count, sizeof(const struct layer_trace *), by_own_error);
    return worst;
}
