#include "importers/data/text.h"

#include "importers/common/names.h"

#include "kernels/common.h"

#include <iconv.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static char *convert(struct region *region, struct bytes bytes, const char *encoding) {
    size_t room = 3 * bytes.size;
    char *text = NEW(region, char, room + 1);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return NULL;
    char *from = (char *)bytes.data;
    char *to = text;
    bool converted = iconv(converter, &from, &bytes.size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    for (const char *c = text; converted && c < to; c++)
        converted = (uint8_t)*c > '\b';
    return converted ? text : NULL;
}

/* Known by its byte order mark, or else by the zero byte of a first character in ASCII. */
static const char *wide_encoding(struct bytes bytes) {
    if (bytes.size < 2)
        return NULL;
    if (bytes.data[1] == 0 || memcmp(bytes.data, "\xFF\xFE", 2) == 0)
        return "UTF-16LE";
    return bytes.data[0] == 0 || memcmp(bytes.data, "\xFE\xFF", 2) == 0 ? "UTF-16BE" : NULL;
}

static const char byte_order_mark[] = "\xEF\xBB\xBF";

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

char *qrt_text_decode(struct region *region, struct bytes bytes) {
    const char *wide = wide_encoding(bytes);
    char *text = convert(region, bytes, wide ? wide : "UTF-8");
    if (!text && !wide)
        text = convert(region, bytes, "WINDOWS-1252");
    while (text && starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    return text;
}

/* With DOS's end of file, the no-break space and the zero-width space. */
static const char *const blanks[] = {" ",        "\t",           "\x1A",
                                     "\xC2\xA0", "\xE2\x80\x8B", byte_order_mark};

/* Returns how many bytes go from the start, and leaves the trimmed length. */
static size_t trim(const char *text, size_t *length) {
    size_t start = 0;
    for (size_t before = SIZE_MAX; before != *length;) {
        before = *length;
        for (size_t i = 0; i < COUNT_OF(blanks); i++) {
            size_t size = strlen(blanks[i]);
            if (*length >= size && memcmp(text + start + *length - size, blanks[i], size) == 0)
                *length -= size;
            if (*length >= size && memcmp(text + start, blanks[i], size) == 0) {
                start += size;
                *length -= size;
            }
        }
    }
    return start;
}

struct lines qrt_text_lines(struct region *region, char *text) {
    struct lines lines = {0};
    for (size_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        char *next = text + length + (starts_with(text + length, "\r\n") ? 2 : text[length] != 0);
        size_t tabs = strspn(text, "\t"); /* They stand for empty fields. */
        size_t start = trim(text, &length);
        text[start + length] = '\0';
        if (strspn(text + start, ",;|\t\" ") < length)
            APPEND(region, lines.items, lines.count,
                   (struct line){tabs ? text : text + start, number});
        text = next;
    }
    return lines;
}

const char *qrt_text_field(struct region *region, const char *text, size_t length) {
    text += trim(text, &length);
    bool quoted = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    if (quoted) {
        length -= 2;
        text += 1 + trim(text + 1, &length);
    }
    char *field = NEW(region, char, length + 1);
    for (size_t from = 0, to = 0; from < length; from++) {
        field[to++] = text[from];
        from += quoted && text[from] == '"' && text[from + 1] == '"';
    }
    return field;
}

static const char *field_end(const char *field, char delimiter) {
    const char *end = field + strspn(field, " ");
    while (*end == '"' && strchr(end + 1, '"'))
        end = strchr(end + 1, '"') + 1;
    return strchrnul(end, delimiter);
}

struct texts qrt_text_fields(struct region *region, const char *line, char delimiter) {
    struct texts fields = {0};
    for (const char *end;; line = end + 1) {
        end = field_end(line, delimiter);
        APPEND(region, fields.items, fields.count,
               qrt_text_field(region, line, (size_t)(end - line)));
        if (!*end)
            return fields;
    }
}

bool qrt_text_number(const char *text, double *number) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end = NULL;
    *number = strtod_l(text, &end, plain);
    freelocale(plain);
    return end != text && !*end && isfinite(*number) && !strpbrk(text, "xX");
}

bool qrt_text_integer(const char *text, int64_t *integer) {
    double number = 0;
    if (!qrt_text_number(text, &number) || fabs(number) > 0x1p53 || number != floor(number))
        return false;
    *integer = (int64_t)number;
    return true;
}

const char *qrt_text_list(struct region *region, struct texts texts) {
    struct name_list list = {.limit = 12};
    for (size_t i = 0; i < texts.count; i++)
        qrt_name_list_add(region, &list, texts.items[i]);
    return qrt_name_list_text(region, &list);
}

int qrt_text_find(struct texts texts, const char *text) {
    for (size_t i = 0; i < texts.count; i++)
        if (strcmp(texts.items[i], text) == 0)
            return (int)i;
    return -1;
}

enum { LONGEST_COMPARED = 64 };

static int64_t edit_distance(const char *a, const char *b) {
    int64_t length = (int64_t)strnlen(b, LONGEST_COMPARED);
    int64_t row[LONGEST_COMPARED + 1];
    for (int64_t j = 0; j <= LONGEST_COMPARED; j++)
        row[j] = j;
    for (; *a; a++) {
        int64_t diagonal = row[0]++;
        for (int64_t j = 1; j <= length; j++) {
            int64_t replaced = diagonal + (strncasecmp(a, b + j - 1, 1) != 0);
            diagonal = row[j];
            row[j] = min_i64(replaced, min_i64(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const char *qrt_text_nearest(struct texts candidates, const char *text) {
    const char *nearest = NULL;
    int64_t least = (int64_t)strlen(text) / 2 + 2;
    for (size_t i = 0; i < candidates.count; i++) {
        int64_t distance = edit_distance(candidates.items[i], text);
        if (distance < least) {
            least = distance;
            nearest = candidates.items[i];
        }
    }
    return nearest;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void qrt_text_sort(struct texts texts) {
    if (texts.count)
        qsort(texts.items, texts.count, sizeof *texts.items, compare_texts);
}
