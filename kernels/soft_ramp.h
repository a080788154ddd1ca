/* GELU and swish, to the few digits that a result needs if it is about to be rounded to a byte.
 * With a = min(|x|, reach), each is fma(-a, p(a)^8, max(x, 0)). */
#ifndef QRT_KERNELS_SOFT_RAMP_H
#define QRT_KERNELS_SOFT_RAMP_H

enum { RAMP_TERMS = 5 };

struct soft_ramp {
    float reach;
    float series[RAMP_TERMS]; /* Of p, highest power first. */
};

/* Within 0.0001. */
static const struct soft_ramp gelu_ramp = {
    5, {0.000639601905F, 0.00189818059F, -0.0344660866F, -0.090680789F, 0.917004043F}};
static const struct soft_ramp gelu_tanh_ramp = {
    5, {0.000472029657F, 0.0021779609F, -0.0343567409F, -0.0907880275F, 0.917004043F}};

/* Within 0.0007, and 0.1% of x. */
static const struct soft_ramp swish_ramp = {
    12, {-0.000149597094F, 0.00271510612F, -0.0135998754F, -0.0575797297F, 0.917004043F}};

#endif
