/* Prints an embedding for each line of text: the mean of its tokens' vectors, at length 1.
 *
 * Lines are run in batches, padded to the longest. The ids, the mask and the token types are bound
 * to one shape, since the plan has one symbol for the length of all three. */
#include "tokenizer.h"

#include <math.h>
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BATCH = 8 };
enum input { IDS, MASK, TYPES, INPUT_COUNT };
static const char *const input_names[] = {"input_ids", "attention_mask", "token_type_ids"};

struct encoder {
    qrt_plan *plan;
    qrt_context *context;
    size_t max_batch, max_tokens, width;
    int64_t inputs[INPUT_COUNT][MAX_BATCH * MAX_TOKENS];
    const void *in_plan_order[INPUT_COUNT];
    float *vectors; /* [batch][tokens][width] */
};

struct sentence {
    int64_t ids[MAX_TOKENS];
    size_t length;
};

static bool fail(qrt_error *error, const char *message) {
    snprintf(error->message, sizeof error->message, "%s", message);
    return false;
}

static size_t at_most(int64_t size, size_t limit) {
    return (size_t)size < limit ? (size_t)size : limit;
}

static bool match_ports(struct encoder *encoder) {
    size_t count = qrt_plan_input_count(encoder->plan);
    if (count < 1 || count > INPUT_COUNT || qrt_plan_output_count(encoder->plan) != 1)
        return false;
    for (size_t i = 0; i < count; i++) {
        const qrt_port *port = qrt_plan_input(encoder->plan, i);
        for (enum input input = IDS; input < INPUT_COUNT; input++)
            if (strcmp(port->name, input_names[input]) == 0)
                encoder->in_plan_order[i] = encoder->inputs[input];
        if (!encoder->in_plan_order[i] || port->type != QRT_I64 || port->max.rank != 2)
            return false;
    }
    const qrt_port *output = qrt_plan_output(encoder->plan, 0);
    encoder->max_batch = at_most(output->max.dims[0], MAX_BATCH);
    encoder->max_tokens = at_most(output->max.dims[1], MAX_TOKENS);
    encoder->width = (size_t)output->max.dims[2];
    return output->type == QRT_F32 && output->max.rank == 3 && encoder->max_tokens >= 2;
}

/* After this, qrt allocates nothing, whatever the shapes. */
static bool open_encoder(struct encoder *encoder, const char *path, qrt_error *error) {
    encoder->plan = qrt_plan_open(path, error);
    if (!encoder->plan)
        return false;
    if (!match_ports(encoder))
        return fail(error, "the plan should take input_ids, and perhaps attention_mask and "
                           "token_type_ids, and give a vector for each token");
    encoder->context = qrt_context_create(encoder->plan, 0, error);
    if (!encoder->context || !qrt_context_reserve(encoder->context, error))
        return false;
    encoder->vectors =
        calloc(encoder->max_batch * encoder->max_tokens * encoder->width, sizeof(float));
    return encoder->vectors || fail(error, "out of memory");
}

/* Sums the sentence's own tokens into the first, and leaves the padding out. */
static void print_embedding(float *vectors, size_t length, size_t width) {
    double squares = 0;
    for (size_t c = 0; c < width; c++) {
        for (size_t token = 1; token < length; token++)
            vectors[c] += vectors[token * width + c];
        squares += (double)vectors[c] * vectors[c];
    }
    for (size_t c = 0; c < width; c++)
        printf("%.6f%c", squares > 0 ? vectors[c] / sqrt(squares) : 0, c + 1 < width ? ' ' : '\n');
}

static bool encode(struct encoder *encoder, const struct sentence *batch, size_t count,
                   qrt_error *error) {
    size_t tokens = 0;
    for (size_t i = 0; i < count; i++)
        tokens = batch[i].length > tokens ? batch[i].length : tokens;
    for (size_t i = 0; i < count; i++) {
        for (size_t token = 0; token < tokens; token++) {
            bool real = token < batch[i].length;
            encoder->inputs[IDS][i * tokens + token] = real ? batch[i].ids[token] : 0;
            encoder->inputs[MASK][i * tokens + token] = real;
        }
    }
    qrt_shape shape = {2, {(int64_t)count, (int64_t)tokens}};
    if (!qrt_context_bind(encoder->context, (qrt_shape[]){shape, shape, shape}, error) ||
        !qrt_run(encoder->context, encoder->in_plan_order, (void *[]){encoder->vectors}, error))
        return false;
    for (size_t i = 0; i < count; i++)
        print_embedding(encoder->vectors + i * tokens * encoder->width, batch[i].length,
                        encoder->width);
    return true;
}

static bool encode_lines(struct encoder *encoder, const struct tokenizer *tokenizer,
                         qrt_error *error) {
    struct sentence batch[MAX_BATCH];
    struct lines lines = {.file = stdin};
    size_t count = 0;
    bool ok = true;
    while (ok && next_line(&lines)) {
        batch[count].length =
            tokenize(tokenizer, lines.text, batch[count].ids, encoder->max_tokens);
        ok = batch[count++].length > 0 || fail(error, "a line is not UTF-8");
        if (ok && count == encoder->max_batch) {
            ok = encode(encoder, batch, count, error);
            count = 0;
        }
    }
    free(lines.text);
    ok = ok && (!lines.failed || fail(error, "the text could not be read"));
    return ok && (count == 0 || encode(encoder, batch, count, error));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s VOCAB.txt PLAN < SENTENCES.txt\n", argv[0]);
        return 2;
    }
    struct tokenizer *tokenizer = tokenizer_open(argv[1]);
    if (!tokenizer)
        return 1;
    static struct encoder encoder;
    qrt_error error;
    bool ok = open_encoder(&encoder, argv[2], &error) && encode_lines(&encoder, tokenizer, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    free(encoder.vectors);
    qrt_context_destroy(encoder.context);
    qrt_plan_close(encoder.plan);
    tokenizer_close(tokenizer);
    return !ok;
}
