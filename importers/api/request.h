/* All that options can ask for, and the one table that names, explains and parses them. */
#ifndef QRT_IMPORTERS_API_REQUEST_H
#define QRT_IMPORTERS_API_REQUEST_H

#include "calib/settings.h"
#include "calib/tune/goal.h"
#include "importers/data/recipe.h"
#include "importers/model.h"

enum command { FOR_COMPILE = 1, FOR_RUN = 2, FOR_EVAL = 4, FOR_INSPECT = 8 };

/* All zeros is the default. */
struct request {
    const char *config, *output, *baseline;
    const char *save_statistics, *report;
    struct texts statistics, exports;
    struct import_request model;
    struct data_options data;
    struct selection selection;
    struct recipe recipe;
    struct settings settings;
    struct goal goal;
    struct texts eval;
    int64_t eval_samples;
    void *extra; /* The fields of the command's extra options, if it has any. */
};

enum option_trait {
    OPTION_LIST = 1,    /* Each use adds to it. */
    OPTION_READ = 2,    /* Names a file that is read. */
    OPTION_WRITTEN = 4, /* Names a file that is written. */
    OPTION_LOCAL = 8,   /* Does not shape a plan. Like paths, it is not stored in one. */
    OPTION_EXTRA = 16,  /* Its field is in the request's `extra`. */
    OPTION_FOLDER = 32, /* What is written may be a folder, so the command checks it. */
};

struct parsing;

struct option_row {
    qrt_option about;
    unsigned commands; /* A set of enum command. */
    unsigned traits;   /* A set of enum option_trait. */
    bool (*parse)(const struct parsing *parsing, qrt_error *error);
    size_t field; /* Where in struct request. */
};

/* Rows that a program brings for a command of its own. Each hides the table's row of its name. */
struct extra_options {
    const struct option_row *const *rows; /* Ends with NULL. */
    size_t bytes;                         /* Of the struct that holds their fields. */
};

/* NULL after the last row. */
const struct option_row *qrt_option_row(size_t index);

/* Looks among the options of `commands`, and suggests the nearest for one that is not there. */
const struct option_row *qrt_option_find(struct region *region, unsigned commands, const char *name,
                                         qrt_error *error);

/* The same, with `extra` as well. */
const struct option_row *qrt_option_find_extended(struct region *region, unsigned commands,
                                                  struct extra_options extra, const char *name,
                                                  qrt_error *error);

/* The request may keep `text`. */
bool qrt_option_parse(struct region *region, const struct option_row *row, const char *text,
                      struct request *request, qrt_error *error);

/* An option and its value. */
struct assignment {
    const struct option_row *row;
    const char *text;
};

struct assignments {
    struct assignment *items;
    size_t count;
};

/* Reads and checks a YAML file, and adds its options for `command`. */
bool qrt_config_read(struct region *region, const char *path, enum command command,
                     struct assignments *assignments, qrt_error *error);

#endif
