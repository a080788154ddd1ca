/* qbench's commands, each a job of importers/api/job.h. */
#ifndef QRT_BENCH_QBENCH_COMMANDS_H
#define QRT_BENCH_QBENCH_COMMANDS_H

#include "importers/api/job.h"

job_body qrt_bench_plan;
job_body qrt_bench_tune;
job_body qrt_bench_compare;

/* For these the job's path is a filter. */
job_body qrt_bench_kernels;
job_body qrt_bench_check;

#endif
