/* The WordPiece tokenizer of uncased BERT models. Calibration and serving both use it, so the model
 * is calibrated on the very ids that it will be given. */
#ifndef TOKENIZER_H
#define TOKENIZER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum { MAX_TOKENS = 256 }; /* Longer texts are cut, as they were when MiniLM was trained. */

/* Reads text whose lines end in LF, CRLF or CR. Start with only `file` set, and free `text`. */
struct lines {
    FILE *file;
    char *text; /* The current line, without its end. */
    size_t room;
    bool after_cr;
    bool failed; /* errno says why. */
};

/* False at the end of the file, or on failure. */
bool next_line(struct lines *lines);

struct tokenizer;

/* Reads a vocab.txt, whose line n is token n. Returns NULL after a message on stderr. */
struct tokenizer *tokenizer_open(const char *path);
void tokenizer_close(struct tokenizer *tokenizer);

/* Writes [CLS], the text's pieces and [SEP], and returns how many ids that is, at most `limit`,
 * which is at least 2. Returns 0 if the text is not UTF-8. */
size_t tokenize(const struct tokenizer *tokenizer, const char *text, int64_t *ids, size_t limit);

#endif
