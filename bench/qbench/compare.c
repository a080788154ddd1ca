/* `qbench compare`. Each point of a sweep is judged alone. Layers are judged by family, since among
 * so many short times some always stray. */
#include "bench/qbench/commands.h"
#include "bench/qbench/options.h"
#include "bench/qbench/result.h"
#include "bench/qbench/timing.h"

#include <math.h>
#include <string.h>

static const double default_tolerance = 0.05;

struct measured {
    const char *group, *key;
    double p50, min, spread; /* Milliseconds, but for the last. */
};

struct results {
    struct measured *items;
    size_t count;
    json_t *json;
};

static struct measured read_point(struct region *region, const json_t *row) {
    const char *key = qrt_format(region, "%s, threads %.0f, batch %.0f", text_at(row, "isa"),
                                 number_at(row, "threads"), number_at(row, "batch"));
    if (json_object_get(row, "instances"))
        key = qrt_format(region, "%s, instances %.0f", key, number_at(row, "instances"));
    return (struct measured){key, key, number_at(row, "p50_ms"), number_at(row, "min_ms"),
                             number_at(row, "spread")};
}

static struct measured read_layer(struct region *region, const json_t *row) {
    const char *group = qrt_format(region, "%s, %s", text_at(row, "isa"), text_at(row, "family"));
    const char *key = qrt_format(region, "%s %s at G = %.0f", group, text_at(row, "layer"),
                                 number_at(row, "weight_bound"));
    return (struct measured){group, key, 1e-3 * number_at(row, "p50_us"),
                             1e-3 * number_at(row, "min_us"), number_at(row, "spread")};
}

static bool read_results(struct region *region, const char *path, struct results *results,
                         qrt_error *error) {
    struct bytes bytes;
    if (!qrt_file_map(region, path, &bytes, error))
        return false;
    const char *text = qrt_text_decode(region, bytes);
    json_error_t fault;
    json_t *json = results->json = qrt_json_keep(region, json_loads(text ? text : "", 0, &fault));
    if (!json)
        return qrt_fail(error, "'%s' is not JSON: %s, on line %d", path, fault.text, fault.line);
    const json_t *layers = json_object_get(json, "layers"), *sweep = json_object_get(json, "sweep");
    for (size_t i = 0; i < json_array_size(layers); i++)
        APPEND(region, results->items, results->count,
               read_layer(region, json_array_get(layers, i)));
    for (size_t i = 0; i < json_array_size(sweep); i++)
        APPEND(region, results->items, results->count,
               read_point(region, json_array_get(sweep, i)));
    if (results->count == 0)
        APPEND(region, results->items, results->count, read_point(region, json));
    for (size_t i = 0; i < results->count; i++)
        if (results->items[i].p50 <= 0 || results->items[i].min <= 0)
            return qrt_fail(error, "'%s' holds no times; write a result with 'qbench PLAN -o FILE'",
                            path);
    return true;
}

/* Sums over a group: of the times' logarithms, and of the spreads. */
struct group {
    const char *name;
    double count, old_p50, new_p50, min_ratio, spread;
};

struct groups {
    struct group *items;
    size_t count;
};

static void add_pair(struct region *region, struct groups *groups, const struct measured *older,
                     const struct measured *newer) {
    size_t i = 0;
    while (i < groups->count && strcmp(groups->items[i].name, older->group) != 0)
        i++;
    if (i == groups->count)
        APPEND(region, groups->items, groups->count, (struct group){.name = older->group});
    struct group *group = &groups->items[i];
    group->count++;
    group->old_p50 += log(older->p50);
    group->new_p50 += log(newer->p50);
    group->min_ratio += log(newer->min / older->min);
    group->spread += (older->spread + newer->spread) / 2;
}

static struct groups pair_up(const struct job *job, const struct results *older,
                             const struct results *newer, struct texts *missing) {
    struct groups groups = {0};
    for (const struct measured *item = older->items; item < END_OF(older->items, older->count);
         item++) {
        size_t i = 0;
        while (i < newer->count && strcmp(newer->items[i].key, item->key) != 0)
            i++;
        if (i < newer->count)
            add_pair(job->region, &groups, item, &newer->items[i]);
        else
            APPEND(job->region, missing->items, missing->count, item->key);
    }
    return groups;
}

/* Other work on the machine moves the median, but only slower code moves the minimum with it. */
static bool has_regressed(const struct job *job, const struct group *group, json_t *row) {
    double tolerance = bench_options_of(job)->tolerance, spread = group->spread / group->count;
    double noise = fmax(tolerance > 0 ? tolerance : default_tolerance, spread);
    double change = expm1((group->new_p50 - group->old_p50) / group->count);
    double min_change = expm1(group->min_ratio / group->count);
    bool slower = fmin(change, min_change) > noise, faster = fmax(change, min_change) < -noise;
    put_text(row, "measurement", group->name);
    put_number(row, "old_p50_ms", exp(group->old_p50 / group->count));
    put_number(row, "new_p50_ms", exp(group->new_p50 / group->count));
    put_number(row, "change", change);
    put_number(row, "min_change", min_change);
    put_number(row, "noise", noise);
    put_text(row, "verdict", slower ? "slower" : faster ? "faster" : "same");
    qrt_warn_of_noise(job->reporter, spread);
    return slower;
}

bool qrt_bench_compare(struct job *job, qrt_error *error) {
    const char *path = bench_options_of(job)->newer;
    struct results older = {0}, newer = {0};
    if (!path)
        return qrt_fail_as(error, QRT_BAD_OPTION, "NEW.json is missing");
    if (!read_results(job->region, job->path, &older, error) ||
        !read_results(job->region, path, &newer, error))
        return false;
    struct texts missing = {0}, slower = {0};
    struct groups groups = pair_up(job, &older, &newer, &missing);
    if (groups.count == 0)
        return qrt_fail(error, "nothing was measured in both: '%s' has '%s', and '%s' has '%s'",
                        job->path, older.items->key, path, newer.items->key);
    if (missing.count > 0)
        qrt_warn(job->reporter, "'%s' lacks %s", path, qrt_text_list(job->region, missing));
    if (strcmp(text_at(older.json, "cpu"), text_at(newer.json, "cpu")) != 0)
        qrt_warn(job->reporter, "the CPUs differ: '%s' and '%s'", text_at(older.json, "cpu"),
                 text_at(newer.json, "cpu"));
    json_t *rows = put_list(job->result, "comparisons");
    for (size_t i = 0; i < groups.count; i++)
        if (has_regressed(job, &groups.items[i], add_row(rows)))
            APPEND(job->region, slower.items, slower.count, groups.items[i].name);
    return slower.count == 0 || qrt_fail_as(error, QRT_GOAL_MISSED, "slower beyond the noise: %s",
                                            qrt_text_list(job->region, slower));
}
