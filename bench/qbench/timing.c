#include "bench/qbench/timing.h"

#include "kernels/common.h"
#include "runtime/system.h"

#include <math.h>
#include <stdlib.h>

enum { ROUNDS = 10, FEWEST_RUNS = 10, MOST_RUNS = 100000 };

static const double warm_up_share = 0.1; /* Of a turn. */
static const double widest_spread = 0.1;

double qrt_milliseconds_since(int64_t nanoseconds) {
    return 1e-6 * (double)(qrt_system_now() - nanoseconds);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double percentile(const double *sorted, int64_t count, int percent) {
    double place = (double)(count - 1) * percent / 100;
    int64_t below = (int64_t)place, above = min_i64(below + 1, count - 1);
    return sorted[below] + (sorted[above] - sorted[below]) * (place - (double)below);
}

struct times qrt_times_of(double *milliseconds, int64_t count) {
    qsort(milliseconds, (size_t)count, sizeof *milliseconds, ascending);
    double median = percentile(milliseconds, count, 50);
    double range = percentile(milliseconds, count, 75) - percentile(milliseconds, count, 25);
    return (struct times){milliseconds[0],
                          median,
                          percentile(milliseconds, count, 90),
                          percentile(milliseconds, count, 99),
                          median > 0 ? range / median : 0,
                          count};
}

void qrt_warn_of_noise(struct reporter *reporter, double spread) {
    if (spread > widest_spread)
        qrt_warn(reporter,
                 "the machine is too noisy to tell: the times spread by more than %.0f%% of their "
                 "median; stop other work, or trust only the minimum",
                 100 * widest_spread);
}

bool qrt_warm_up(const struct contender *contender, double milliseconds, double *fastest,
                 qrt_error *error) {
    int64_t first = qrt_system_now();
    do {
        int64_t start = qrt_system_now();
        if (!contender->run(contender->user, error))
            return false;
        *fastest = fmin(*fastest, qrt_milliseconds_since(start));
    } while (qrt_milliseconds_since(first) < milliseconds);
    return true;
}

struct lane {
    double *milliseconds;
    int64_t runs, done;
    double fastest;
};

static bool take_turn(const struct race *race, size_t index, struct lane *lane, int64_t end,
                      qrt_error *error) {
    const struct contender *contender = &race->contenders[index];
    double warm = race->milliseconds / ROUNDS * warm_up_share;
    if (lane->done < end && !qrt_warm_up(contender, warm, &lane->fastest, error))
        return false;
    for (; lane->done < end; lane->done++) {
        int64_t start = qrt_system_now();
        if (!contender->run(contender->user, error))
            return false;
        lane->milliseconds[lane->done] = qrt_milliseconds_since(start);
    }
    return true;
}

static bool open_lane(struct region *region, const struct race *race, size_t index,
                      struct lane *lane, qrt_error *error) {
    lane->fastest = INFINITY;
    for (int i = 0; i < 2; i++) /* The first run of all pays for page faults. */
        if (!qrt_warm_up(&race->contenders[index], race->milliseconds / ROUNDS * warm_up_share,
                         &lane->fastest, error))
            return false;
    double fitting = fmin(fmax(race->milliseconds / lane->fastest, FEWEST_RUNS), MOST_RUNS);
    lane->runs = race->runs ? race->runs : (int64_t)fitting;
    lane->milliseconds = NEW(region, double, lane->runs);
    return true;
}

bool qrt_race(struct region *region, const struct race *race, qrt_error *error) {
    struct lane *lanes = NEW(region, struct lane, race->count);
    int64_t rounds = ROUNDS;
    for (size_t i = 0; i < race->count; i++) {
        if (!open_lane(region, race, i, &lanes[i], error))
            return false;
        rounds = min_i64(rounds, divide_up(lanes[i].runs, 4)); /* Or most runs would be untimed. */
    }
    for (int64_t round = 0; round < rounds; round++) {
        if (race->reporter && !qrt_progress(race->reporter, "timing", round, rounds, error))
            return false;
        for (size_t turn = 0; turn < race->count; turn++) {
            size_t i = round % 2 ? race->count - 1 - turn : turn;
            if (!take_turn(race, i, &lanes[i], lanes[i].runs * (round + 1) / rounds, error))
                return false;
        }
    }
    for (size_t i = 0; i < race->count; i++)
        race->contenders[i].times = qrt_times_of(lanes[i].milliseconds, lanes[i].runs);
    return true;
}
