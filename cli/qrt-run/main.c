#include "qrt-run.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: qrt-run PLAN --input [NAME=]FILE ... [--output OUT] [--threads N] [--json]\n"
    "\n"
    "Runs a plan once, and prints each output's range and top classes.\n"
    "\n"
    "  -i, --input [NAME=]FILE  A .npy, a PPM or PGM image, or raw little-endian elements.\n"
    "                           Files with no name go to the remaining inputs in order.\n"
    "  -o, --output OUT         Write the outputs instead: a .npz keyed by name, a .npy, or\n"
    "                           else raw elements, one output after another.\n"
    "  -t, --threads N          The default is one for each core.\n"
    "      --json               Print one JSON object.\n"
    "      --version\n"
    "  -h, --help\n"
    "\n"
    "QRT_ISA=scalar|avx2|avxvnni|avx512vnni|amx|neon selects the kernels.\n"
    "Exit status: 0 done, 1 bad input or failure, 2 usage.\n";

#define misuse(error, ...) (set_error(error, __VA_ARGS__), (error)->status = QRT_BAD_OPTION, false)

struct options {
    const char *plan, *output;
    const char **inputs;
    size_t input_count, threads;
    bool json, help, version;
};

/* All that a run holds, so that it is released in one place. */
struct run {
    qrt_plan *plan;
    qrt_context *context;
    size_t input_count, output_count;
    struct tensor *tensors; /* The inputs, then the outputs. */
    void **buffers;         /* Their data. */
    const char **paths;     /* For each input. */
    qrt_shape *shapes;      /* The same. */
};

static bool parse_threads(const char *text, size_t *threads, qrt_error *error) {
    char *end = NULL;
    *threads = strtoul(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end) ||
           misuse(error, "--threads should be a whole number, but is '%s'", text);
}

static bool parse_option(int option, const char *word, struct options *options, qrt_error *error) {
    switch (option) {
    case 1: /* Not an option. */
        if (options->plan)
            return misuse(error, "unexpected '%s'; an input follows --input", word);
        options->plan = word;
        return true;
    case 'i':
        options->inputs[options->input_count++] = optarg;
        return true;
    case 'o':
        options->output = optarg;
        return true;
    case 't':
        return parse_threads(optarg, &options->threads, error);
    case 'j':
        return options->json = true;
    case 'h':
        return options->help = true;
    case 'v':
        return options->version = true;
    case ':':
        return misuse(error, "%s needs a value", word);
    default:
        return misuse(error, "unknown option '%s'", word);
    }
}

/* Reads on after the first mistake, to learn whether to report it as JSON. */
static bool parse_options(int count, char **words, struct options *options, qrt_error *error) {
    static const struct option known[] = {
        {"input", required_argument, NULL, 'i'},
        {"output", required_argument, NULL, 'o'},
        {"threads", required_argument, NULL, 't'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    options->inputs = calloc((size_t)count, sizeof *options->inputs);
    if (!options->inputs)
        return fail(error, "out of memory");
    bool valid = true;
    qrt_error later;
    for (int at = optind, option = 0;
         (option = getopt_long(count, words, "-:i:o:t:h", known, NULL)) != -1; at = optind)
        valid = parse_option(option, words[at], options, valid ? error : &later) && valid;
    for (int at = optind; valid && at < count; at++) /* After "--". */
        valid = parse_option(1, words[at], options, error);
    return valid && (options->plan || options->help || options->version ||
                     misuse(error, "no plan is given"));
}

/* The input that "NAME=FILE" names, or input_count: a file's own name may hold a "=". */
static size_t named_input(const struct run *run, const char *text) {
    size_t i = 0;
    for (; i < run->input_count; i++) {
        const char *name = qrt_plan_input(run->plan, i)->name;
        if (strncmp(text, name, strlen(name)) == 0 && text[strlen(name)] == '=')
            break;
    }
    return i;
}

static bool assign_inputs(const struct options *options, struct run *run, qrt_error *error) {
    for (size_t i = 0; i < options->input_count; i++) {
        size_t input = named_input(run, options->inputs[i]);
        if (input == run->input_count)
            continue;
        const char *name = qrt_plan_input(run->plan, input)->name;
        if (run->paths[input])
            return misuse(error, "input '%s' is given twice", name);
        run->paths[input] = options->inputs[i] + strlen(name) + 1;
    }
    size_t next = 0;
    for (size_t i = 0; i < options->input_count; i++) {
        if (named_input(run, options->inputs[i]) < run->input_count)
            continue;
        while (next < run->input_count && run->paths[next])
            next++;
        if (next == run->input_count)
            return misuse(error, "no input is left for '%s': the plan has %zu", options->inputs[i],
                          run->input_count);
        run->paths[next] = options->inputs[i];
    }
    for (size_t i = 0; i < run->input_count; i++) {
        const char *name = qrt_plan_input(run->plan, i)->name;
        if (!run->paths[i])
            return misuse(error, "input '%s' is missing; add --input %s=FILE", name, name);
    }
    return true;
}

static bool open_run(const struct options *options, struct run *run, qrt_error *error) {
    run->plan = qrt_plan_open(options->plan, error);
    run->context = run->plan ? qrt_context_create(run->plan, options->threads, error) : NULL;
    if (!run->context)
        return false;
    run->input_count = qrt_plan_input_count(run->plan);
    run->output_count = qrt_plan_output_count(run->plan);
    size_t ports = run->input_count + run->output_count + 1;
    run->tensors = calloc(ports, sizeof *run->tensors);
    run->buffers = calloc(ports, sizeof *run->buffers);
    run->paths = calloc(ports, sizeof *run->paths);
    run->shapes = calloc(ports, sizeof *run->shapes);
    return (run->tensors && run->buffers && run->paths && run->shapes) ||
           fail(error, "out of memory");
}

static void close_run(struct run *run) {
    for (size_t i = 0; run->tensors && i < run->input_count + run->output_count; i++)
        free(run->tensors[i].data);
    free(run->tensors);
    free(run->buffers);
    free(run->paths);
    free(run->shapes);
    qrt_context_destroy(run->context);
    qrt_plan_close(run->plan);
}

static bool bind_inputs(struct run *run, qrt_error *error) {
    for (size_t i = 0; i < run->input_count; i++) {
        struct tensor *input = &run->tensors[i];
        input->port = qrt_plan_input(run->plan, i);
        if (!read_input(run->plan, i, run->paths[i], input, error))
            return false;
        run->shapes[i] = input->shape;
        run->buffers[i] = input->data;
    }
    return qrt_context_bind(run->context, run->shapes, error);
}

static bool compute_outputs(struct run *run, qrt_error *error) {
    struct tensor *outputs = run->tensors + run->input_count;
    void **buffers = run->buffers + run->input_count;
    for (size_t i = 0; i < run->output_count; i++) {
        outputs[i].port = qrt_plan_output(run->plan, i);
        outputs[i].shape = qrt_context_output_shape(run->context, i);
        if (!allocate_tensor(&outputs[i], error))
            return false;
        buffers[i] = outputs[i].data;
    }
    if (!qrt_run(run->context, (const void *const *)run->buffers, buffers, error))
        return false;
    for (size_t i = 0; i < run->output_count; i++)
        outputs[i].shape = qrt_context_output_shape(run->context, i);
    return true;
}

static bool report(const struct options *options, const struct run *run, qrt_error *error) {
    const struct tensor *outputs = run->tensors + run->input_count;
    if (options->output && !write_outputs(options->output, outputs, run->output_count, error))
        return false;
    if (options->json)
        print_json(run->plan, outputs, run->output_count);
    else if (!options->output)
        print_text(run->plan, outputs, run->output_count);
    return true;
}

static bool obey(const struct options *options, qrt_error *error) {
    if (options->help)
        return printf("%s", help) > 0 || fail(error, "cannot print");
    if (options->version)
        return printf("qrt-run %s\n", qrt_version()) > 0 || fail(error, "cannot print");
    struct run run = {0};
    bool done = open_run(options, &run, error) && assign_inputs(options, &run, error) &&
                bind_inputs(&run, error) && compute_outputs(&run, error) &&
                report(options, &run, error);
    close_run(&run);
    return done;
}

int main(int count, char **words) {
    struct options options = {0};
    qrt_error error = {0};
    (void)signal(SIGXFSZ, SIG_IGN); /* A write beyond the limit then fails like any other. */
    bool done = parse_options(count, words, &options, &error) && obey(&options, &error) &&
                (fflush(stdout) == 0 || fail(&error, "cannot print: %s", strerror(errno)));
    free(options.inputs);
    if (done)
        return 0;
    (void)fprintf(stderr, "qrt-run: %s%s\n", error.message,
                  error.status == QRT_BAD_OPTION ? "; see qrt-run --help" : "");
    if (options.json)
        print_json_error(error.message);
    return (int)error.status;
}
