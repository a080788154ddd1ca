/* Turns lines of text into calibration samples: a folder for each of the model's inputs, with an
 * .npy for each sentence. Sentences keep their own lengths, so nothing is padded. */
#include "tokenizer.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { NPY_PREFIX = 10, NPY_HEADER = 128 };

static bool fail(const char *path) {
    perror(path);
    return false;
}

static bool make_folder(const char *path) {
    return mkdir(path, 0777) == 0 || errno == EEXIST || fail(path);
}

static bool write_row(const char *folder, const char *input, size_t index, const int64_t *values,
                      size_t count) {
    char path[PATH_MAX], shape[NPY_HEADER];
    snprintf(path, sizeof path, "%s/%s", folder, input);
    if (!make_folder(path))
        return false;
    snprintf(path, sizeof path, "%s/%s/%06zu.npy", folder, input, index);
    FILE *file = fopen(path, "wb");
    if (!file)
        return fail(path);
    snprintf(shape, sizeof shape, "{'descr': '<i8', 'fortran_order': False, 'shape': (1, %zu)}",
             count);
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, NPY_HEADER - NPY_PREFIX, 0,
            NPY_HEADER - NPY_PREFIX - 1, shape);
    bool written = fwrite(values, sizeof *values, count, file) == count;
    return (fclose(file) == 0 && written) || fail(path);
}

static bool write_sample(const struct tokenizer *tokenizer, const char *text, const char *folder,
                         size_t line) {
    int64_t ids[MAX_TOKENS], mask[MAX_TOKENS], types[MAX_TOKENS] = {0};
    size_t count = tokenize(tokenizer, text, ids, MAX_TOKENS);
    if (count == 0) {
        fprintf(stderr, "line %zu is not UTF-8\n", line);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        mask[i] = 1;
    return write_row(folder, "input_ids", line, ids, count) &&
           write_row(folder, "attention_mask", line, mask, count) &&
           write_row(folder, "token_type_ids", line, types, count);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s VOCAB.txt FOLDER < SENTENCES.txt\n", argv[0]);
        return 2;
    }
    struct tokenizer *tokenizer = tokenizer_open(argv[1]);
    bool ok = tokenizer && make_folder(argv[2]);
    struct lines lines = {.file = stdin};
    for (size_t line = 1; ok && next_line(&lines); line++)
        ok = lines.text[strspn(lines.text, " \t")] == '\0' ||
             write_sample(tokenizer, lines.text, argv[2], line);
    if (lines.failed)
        perror("the text could not be read");
    free(lines.text);
    tokenizer_close(tokenizer);
    return !ok || lines.failed;
}
