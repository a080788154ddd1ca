#include "tokenizer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { MAX_WORD = 100, MAX_PIECE_BYTES = 2 + 4 * MAX_WORD + 1 };

struct piece {
    char *text;
    int64_t id;
};

struct tokenizer {
    struct piece *pieces; /* Sorted by text. */
    size_t count;
    int64_t unknown, first, last;
};

bool next_line(struct lines *lines) {
    int c = getc(lines->file);
    if (c == '\n' && lines->after_cr)
        c = getc(lines->file);
    for (size_t length = 0;; length++, c = getc(lines->file)) {
        if (length == lines->room) {
            char *larger = realloc(lines->text, 2 * length + 256);
            lines->failed = !larger;
            if (!larger)
                return false;
            lines->text = larger;
            lines->room = 2 * length + 256;
        }
        if (c == '\n' || c == '\r' || c == EOF) {
            lines->text[length] = '\0';
            lines->after_cr = c == '\r';
            lines->failed = ferror(lines->file);
            return !lines->failed && (c != EOF || length > 0);
        }
        lines->text[length] = (char)c;
    }
}

static int compare_pieces(const void *left, const void *right) {
    return strcmp(((const struct piece *)left)->text, ((const struct piece *)right)->text);
}

/* -1 if there is none. */
static int64_t find(const struct tokenizer *tokenizer, const char *text) {
    const struct piece *piece = bsearch(&(struct piece){.text = (char *)text}, tokenizer->pieces,
                                        tokenizer->count, sizeof *piece, compare_pieces);
    return piece ? piece->id : -1;
}

static bool read_pieces(struct tokenizer *tokenizer, struct lines *lines) {
    for (size_t room = 0; next_line(lines); tokenizer->count++) {
        if (tokenizer->count == room) {
            room = 2 * room + 1024;
            struct piece *larger = realloc(tokenizer->pieces, room * sizeof *larger);
            if (!larger)
                return false;
            tokenizer->pieces = larger;
        }
        char *text = strdup(lines->text);
        if (!text)
            return false;
        tokenizer->pieces[tokenizer->count] = (struct piece){text, (int64_t)tokenizer->count};
    }
    return !lines->failed;
}

static bool find_markers(struct tokenizer *tokenizer) {
    if (tokenizer->count == 0)
        return false;
    qsort(tokenizer->pieces, tokenizer->count, sizeof *tokenizer->pieces, compare_pieces);
    tokenizer->unknown = find(tokenizer, "[UNK]");
    tokenizer->first = find(tokenizer, "[CLS]");
    tokenizer->last = find(tokenizer, "[SEP]");
    return tokenizer->unknown >= 0 && tokenizer->first >= 0 && tokenizer->last >= 0;
}

struct tokenizer *tokenizer_open(const char *path) {
    struct tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    struct lines lines = {.file = fopen(path, "r")};
    const char *problem = NULL;
    if (!tokenizer || !lines.file || !read_pieces(tokenizer, &lines))
        problem = strerror(errno);
    else if (!find_markers(tokenizer))
        problem = "expected a vocab.txt, with lines [UNK], [CLS] and [SEP]";
    free(lines.text);
    if (lines.file)
        fclose(lines.file);
    if (!problem)
        return tokenizer;
    fprintf(stderr, "%s: %s\n", path, problem);
    tokenizer_close(tokenizer);
    return NULL;
}

void tokenizer_close(struct tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    for (size_t i = 0; i < tokenizer->count; i++)
        free(tokenizer->pieces[i].text);
    free(tokenizer->pieces);
    free(tokenizer);
}

/* Words. */

enum kind { LETTER, SPACE, IGNORED, WORD_ALONE };

static bool is_ideograph(int32_t c) {
    return (c >= 0x3400 && c <= 0x4DBF) || (c >= 0x4E00 && c <= 0x9FFF) ||
           (c >= 0xF900 && c <= 0xFAFF) || (c >= 0x20000 && c <= 0x2FA1F);
}

/* Accents are ignored, once decomposition has parted them from their letters. */
static enum kind kind_of(int32_t c) {
    utf8proc_category_t category = utf8proc_category(c);
    if (c == '\t' || c == '\n' || c == '\r' ||
        (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP))
        return SPACE;
    if (c == 0xFFFD || category == UTF8PROC_CATEGORY_MN || category >= UTF8PROC_CATEGORY_CC)
        return IGNORED;
    bool punctuation = category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
    bool ascii_symbol = c < 0x80 && category >= UTF8PROC_CATEGORY_SM;
    return punctuation || ascii_symbol || is_ideograph(c) ? WORD_ALONE : LETTER;
}

struct word {
    int32_t letters[MAX_WORD];
    size_t length; /* May be more than it holds. */
};

struct sequence {
    int64_t *ids;
    size_t count, limit;
};

/* The longest piece that starts at `*start`, which it moves past that piece; or -1. */
static int64_t longest_piece(const struct tokenizer *tokenizer, const struct word *word,
                             size_t *start) {
    char text[MAX_PIECE_BYTES] = "##";
    size_t ends[MAX_WORD], bytes = *start ? 2 : 0;
    for (size_t i = *start; i < word->length; i++)
        ends[i] = bytes += (size_t)utf8proc_encode_char(word->letters[i], (uint8_t *)text + bytes);
    for (size_t end = word->length; end > *start; end--) {
        text[ends[end - 1]] = '\0';
        int64_t id = find(tokenizer, text);
        if (id >= 0) {
            *start = end;
            return id;
        }
    }
    return -1;
}

/* A word of which any part is unknown is unknown as a whole. */
static void end_word(const struct tokenizer *tokenizer, struct word *word, struct sequence *to) {
    int64_t ids[MAX_WORD];
    size_t count = 0;
    bool known = word->length <= MAX_WORD;
    for (size_t start = 0; known && start < word->length; count++) {
        ids[count] = longest_piece(tokenizer, word, &start);
        known = ids[count] >= 0;
    }
    for (size_t i = 0; i < (known ? count : 1) && to->count < to->limit; i++)
        to->ids[to->count++] = known ? ids[i] : tokenizer->unknown;
    word->length = 0;
}

size_t tokenize(const struct tokenizer *tokenizer, const char *text, int64_t *ids, size_t limit) {
    uint8_t *decomposed = utf8proc_NFD((const uint8_t *)text);
    if (!decomposed)
        return 0;
    ids[0] = tokenizer->first;
    struct sequence sequence = {ids, 1, limit - 1};
    struct word word = {.length = 0};
    for (const uint8_t *next = decomposed; *next;) {
        int32_t c;
        next += utf8proc_iterate(next, -1, &c);
        enum kind kind = kind_of(c);
        if (kind == SPACE || kind == WORD_ALONE)
            end_word(tokenizer, &word, &sequence);
        if ((kind == LETTER || kind == WORD_ALONE) && word.length++ < MAX_WORD)
            word.letters[word.length - 1] = utf8proc_tolower(c);
        if (kind == WORD_ALONE)
            end_word(tokenizer, &word, &sequence);
    }
    end_word(tokenizer, &word, &sequence);
    free(decomposed);
    ids[sequence.count] = tokenizer->last;
    return sequence.count + 1;
}
