/* Elementary functions in doubles, for arguments and results that are floats. They use only
 * operations that IEEE 754 defines exactly, so all CPUs agree, and their series stop where the
 * error is far below a float's last place. */
#ifndef QRT_KERNELS_COMPUTE_ELEMENTARY_H
#define QRT_KERNELS_COMPUTE_ELEMENTARY_H

double qrt_exp(double x);
double qrt_expm1(double x); /* e^x - 1 */
double qrt_log(double x);
double qrt_log1p(double x); /* log(1 + x) */
double qrt_pow(double base, double exponent);
double qrt_atan(double x);

/* sin(x + quarter_turns * pi / 2). Beyond 2^28 it is off by up to |x| / 2^54. */
double qrt_sin(double x, int quarter_turns);

#endif
