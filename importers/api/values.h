/* Parsers for the values of options. Each fills a field of the type that its comment gives. */
#ifndef QRT_IMPORTERS_API_VALUES_H
#define QRT_IMPORTERS_API_VALUES_H

#include "importers/api/request.h"

struct parsing {
    struct region *region;
    const char *form; /* As in the help. For a choice, the words with '|' between them. */
    const char *text;
    void *field;
};

typedef bool value_parser(const struct parsing *parsing, qrt_error *error);

value_parser qrt_parse_switch;                    /* bool */
value_parser qrt_parse_text;                      /* const char * */
value_parser qrt_parse_texts;                     /* struct texts: adds one */
value_parser qrt_parse_count;                     /* int64_t, from 1 */
value_parser qrt_parse_threads;                   /* int64_t */
value_parser qrt_parse_offset;                    /* int64_t, of either sign */
value_parser qrt_parse_seed;                      /* uint64_t */
value_parser qrt_parse_share;                     /* double, between 0 and 1 */
value_parser qrt_parse_loss;                      /* struct loss */
value_parser qrt_parse_metric;                    /* struct metric: its kind */
value_parser qrt_parse_either;                    /* bool: whether it is the second of two words */
value_parser qrt_parse_choice;                    /* int: the word's place, from 0 */
value_parser qrt_parse_optional_choice;           /* int: the word's place, from 1 */
value_parser qrt_parse_preset;                    /* const char * */
value_parser qrt_parse_sides;                     /* struct sides */
value_parser qrt_parse_number;                    /* struct numbers: one */
value_parser qrt_parse_channel_numbers;           /* struct numbers: one or three */
value_parser qrt_parse_patterns;                  /* struct patterns */
value_parser qrt_parse_passes;                    /* bool[PASS_COUNT] */
value_parser qrt_parse_shape;                     /* struct import_request */
value_parser qrt_parse_dim;                       /* struct import_request */
value_parser qrt_parse_inputs, qrt_parse_outputs; /* struct import_request */

#endif
