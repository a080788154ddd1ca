/* A config file is a YAML mapping from options to values. A list stands for "A,B" or for several
 * uses, and a mapping for several uses of the form NAME=VALUE. */
#include "importers/api/request.h"

#include <string.h>
#include <unistd.h>
#include <yaml.h>

enum { MAX_DEPTH = 8, MAX_ALIASES = 64 };

struct config {
    struct region *region;
    const char *path;
    enum command command;
    yaml_parser_t parser;
    yaml_document_t document;
    struct assignments *assignments;
};

static void delete_parser(void *parser) {
    yaml_parser_delete(parser);
}

static void delete_document(void *document) {
    yaml_document_delete(document);
}

static const yaml_node_t *node_at(struct config *config, int index) {
    return yaml_document_get_node(&config->document, index);
}

static const char *scalar_text(const yaml_node_t *node) {
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

/* A scalar is a list of one. */
static bool read_list(struct config *config, const yaml_node_t *node, struct texts *texts,
                      qrt_error *error) {
    *texts = (struct texts){0};
    if (scalar_text(node)) {
        APPEND(config->region, texts->items, texts->count, scalar_text(node));
        return true;
    }
    if (node->type != YAML_SEQUENCE_NODE)
        return qrt_fail(error, "expected a value or a list, found keys; options are not nested");
    for (const int *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
         item++) {
        const char *text = scalar_text(node_at(config, *item));
        if (!text)
            return qrt_fail(error, "expected a list of plain values");
        APPEND(config->region, texts->items, texts->count, text);
    }
    return true;
}

static const char *join(struct region *region, struct texts texts) {
    size_t size = 1;
    for (size_t i = 0; i < texts.count; i++)
        size += strlen(texts.items[i]) + 1;
    char *joined = NEW(region, char, size), *end = joined;
    for (size_t i = 0; i < texts.count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), texts.items[i]);
    return joined;
}

/* Paths are relative to the file. A '=' follows an input's name, unless the path has it too. */
static const char *anchor_path(const struct config *config, const struct option_row *row,
                               const char *text) {
    const char *whole = qrt_path_beside(config->region, config->path, text);
    const char *sign = strchr(text, '=');
    if (!sign || !(row->traits & OPTION_LIST) || access(whole, F_OK) == 0)
        return whole;
    return qrt_format(config->region, "%.*s=%s", (int)(sign - text), text,
                      qrt_path_beside(config->region, config->path, sign + 1));
}

/* Checks the options of other commands too, and then leaves them out. */
static bool assign(struct config *config, const struct option_row *row, const char *text,
                   qrt_error *error) {
    if (!qrt_option_parse(config->region, row, text, &(struct request){0}, error))
        return false;
    if (row->traits & (OPTION_READ | OPTION_WRITTEN))
        text = anchor_path(config, row, text);
    if (row->commands & config->command)
        APPEND(config->region, config->assignments->items, config->assignments->count,
               (struct assignment){row, text});
    return true;
}

static bool assign_by_name(struct config *config, const struct option_row *row,
                           const yaml_node_t *node, qrt_error *error) {
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        struct texts name;
        struct texts value;
        if (!read_list(config, node_at(config, pair->key), &name, error) ||
            !read_list(config, node_at(config, pair->value), &value, error) ||
            !assign(config, row,
                    qrt_format(config->region, "%s=%s", join(config->region, name),
                               join(config->region, value)),
                    error))
            return false;
    }
    return true;
}

static bool assign_node(struct config *config, const struct option_row *row,
                        const yaml_node_t *node, qrt_error *error) {
    bool repeats = row->traits & OPTION_LIST;
    if (node->type == YAML_MAPPING_NODE && repeats && strchr(row->about.value, '='))
        return assign_by_name(config, row, node, error);
    struct texts texts;
    if (!read_list(config, node, &texts, error))
        return qrt_with_context(error, "option '%s'", row->about.name);
    bool has_number = false;
    for (size_t i = 0; i < texts.count; i++)
        has_number |= qrt_text_number(texts.items[i], &(double){0});
    if (!repeats || (has_number && !(row->traits & OPTION_READ)))
        return assign(config, row, join(config->region, texts), error);
    for (size_t i = 0; i < texts.count; i++)
        if (!assign(config, row, texts.items[i], error))
            return false;
    return true;
}

static bool read_pair(struct config *config, const yaml_node_pair_t *pair, struct texts *seen,
                      qrt_error *error) {
    const char *key = scalar_text(node_at(config, pair->key));
    if (!key)
        return qrt_fail(error, "expected the name of an option");
    const struct option_row *row = qrt_option_find(config->region, config->command, key, NULL);
    row = row ? row : qrt_option_find(config->region, ~0U, key, error);
    if (!row)
        return false;
    if (row->field == offsetof(struct request, config))
        return qrt_fail(error, "a config file cannot name another");
    if (qrt_text_find(*seen, row->about.name) >= 0)
        return qrt_fail(error, "option '%s' is given twice", key);
    APPEND(config->region, seen->items, seen->count, row->about.name);
    return assign_node(config, row, node_at(config, pair->value), error);
}

static bool load(struct config *config, yaml_document_t *document, qrt_error *error) {
    const yaml_parser_t *parser = &config->parser;
    if (!yaml_parser_load(&config->parser, document))
        return qrt_fail(error, "line %zu is not valid YAML: %s", parser->problem_mark.line + 1,
                        parser->problem ? parser->problem : "out of memory");
    qrt_region_defer(config->region, delete_document, document);
    return true;
}

/* libyaml takes the square of the depth in time, and each alias is read again. Faults of syntax are
 * left for loading. */
static bool check_limits(const char *text, qrt_error *error) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return qrt_fail(error, "out of memory");
    yaml_parser_set_input_string(&parser, (const uint8_t *)text, strlen(text));
    int depth = 0, aliases = 0;
    for (yaml_event_t event; depth <= MAX_DEPTH && aliases <= MAX_ALIASES &&
                             yaml_parser_parse(&parser, &event) && event.type != YAML_NO_EVENT;) {
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        aliases += event.type == YAML_ALIAS_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return (depth <= MAX_DEPTH && aliases <= MAX_ALIASES) ||
           qrt_fail(error, "it may nest %d deep and use %d aliases at most", MAX_DEPTH,
                    MAX_ALIASES);
}

static bool is_blank(const yaml_node_t *node) {
    return !node || (scalar_text(node) && !*scalar_text(node));
}

static bool read_text(struct config *config, const char *text, qrt_error *error) {
    if (!text)
        return qrt_fail(error, "it is no text file");
    if (!check_limits(text, error))
        return false;
    if (!yaml_parser_initialize(&config->parser))
        return qrt_fail(error, "out of memory");
    qrt_region_defer(config->region, delete_parser, &config->parser);
    yaml_parser_set_input_string(&config->parser, (const uint8_t *)text, strlen(text));
    yaml_document_t *next = NEW(config->region, yaml_document_t, 1);
    if (!load(config, &config->document, error) || !load(config, next, error))
        return false;
    if (!is_blank(yaml_document_get_root_node(next)))
        return qrt_fail(error, "it holds several YAML documents; keep one");
    const yaml_node_t *root = yaml_document_get_root_node(&config->document);
    if (is_blank(root))
        return true;
    if (root->type != YAML_MAPPING_NODE)
        return qrt_fail(error, "expected lines of the form 'option: value'");
    struct texts seen = {0};
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start;
         pair < root->data.mapping.pairs.top; pair++)
        if (!read_pair(config, pair, &seen, error))
            return qrt_with_context(error, "line %zu",
                                    node_at(config, pair->key)->start_mark.line + 1);
    return true;
}

bool qrt_config_read(struct region *region, const char *path, enum command command,
                     struct assignments *assignments, qrt_error *error) {
    struct bytes bytes;
    if (!qrt_file_map(region, path, &bytes, error))
        return false;
    struct config *config = NEW(region, struct config, 1);
    *config = (struct config){region, path, command, .assignments = assignments};
    qrt_error fault; /* A fault in a file is bad input, not bad usage. */
    return read_text(config, qrt_text_decode(region, bytes), &fault) ||
           qrt_fail(error, "config '%s': %s", path, fault.message);
}
