/* PGM and PPM images, binary (P5, P6) or plain (P2, P3), of up to 16 bits. */
#include "qrt-run.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Skips space and comments. -1 where there is no number. */
static long read_number(char **text) {
    while (isspace((unsigned char)**text) || **text == '#')
        *text += **text == '#' ? strcspn(*text, "\r\n") : 1;
    return isdigit((unsigned char)**text) ? strtol(*text, text, 10) : -1;
}

static long read_sample(char **text, bool plain, long white) {
    if (plain)
        return read_number(text);
    long sample = (unsigned char)*(*text)++;
    return white > UINT8_MAX ? sample << 8 | (unsigned char)*(*text)++ : sample;
}

bool read_netpbm(struct file file, qrt_image *image, qrt_error *error) {
    char kind = (char)file.bytes[1];
    bool plain = kind < '5';
    size_t channels = kind == '3' || kind == '6' ? 3 : 1;
    char *text = (char *)file.bytes + 2;
    long width = read_number(&text);
    long height = read_number(&text);
    long white = read_number(&text);
    if (width < 1 || height < 1 || white < 1 || white > UINT16_MAX ||
        !isspace((unsigned char)*text++))
        return fail(error, "its header should give a width, a height and a maximum up to 65535");
    size_t left = file.size - (size_t)(text - (char *)file.bytes);
    if ((size_t)height > left / (!plain && white > UINT8_MAX ? 2 : 1) / channels / (size_t)width)
        return fail(error, "it is truncated: %zu bytes do not hold %ldx%ld pixels", left, width,
                    height);
    *image =
        (qrt_image){file.bytes, (size_t)width, (size_t)height, channels, (size_t)width * channels};
    for (size_t i = 0; i < image->height * image->row_bytes; i++) {
        long sample = read_sample(&text, plain, white);
        if (sample < 0 || sample > white)
            return fail(error, "sample %zu is missing, or above the maximum of %ld", i, white);
        file.bytes[i] = (unsigned char)((sample * UINT8_MAX + white / 2) / white);
    }
    return true;
}
