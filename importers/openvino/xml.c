#include "importers/openvino/xml.h"

#include "kernels/common.h"

#include <expat.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 100, CHUNK = 1 << 20 };

struct reader {
    struct region *region;
    XML_Parser parser;
    struct element *open;
    int depth;
    const char *refusal;
};

static void refuse(struct reader *reader, const char *reason) {
    reader->refusal = reason;
    XML_StopParser(reader->parser, XML_FALSE);
}

static const char *keep(const struct reader *reader, const char *text) {
    return qrt_duplicate(reader->region, text, strlen(text) + 1);
}

static void open_element(void *user, const char *tag, const char **attributes) {
    struct reader *reader = user;
    struct element *element = NEW(reader->region, struct element, 1), *parent = reader->open;
    *element = (struct element){.tag = keep(reader, tag), .parent = parent};
    for (; *attributes; attributes += 2)
        APPEND(reader->region, element->attributes, element->attribute_count,
               (struct xml_attribute){keep(reader, attributes[0]), keep(reader, attributes[1])});
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = element;
    reader->open = parent->last_child = element;
    if (++reader->depth > MAX_DEPTH)
        refuse(reader, "elements nest too deeply");
}

static void close_element(void *user, const char *tag) {
    (void)tag;
    struct reader *reader = user;
    reader->open = reader->open->parent;
    reader->depth--;
}

static void add_text(void *user, const char *text, int length) {
    struct element *element = ((struct reader *)user)->open;
    size_t used = strlen(element->text);
    memcpy(element->text + used, text,
           (size_t)min_i64(length, (int64_t)(sizeof element->text - 1 - used)));
}

/* No model has one, and its entities could expand without end. */
static void refuse_doctype(void *user, const char *name, const char *system, const char *public_id,
                           int has_subset) {
    (void)name, (void)system, (void)public_id, (void)has_subset;
    refuse(user, "a DOCTYPE is not allowed");
}

/* A handler that runs out of memory unwinds through expat, which then refuses to free its parser.
 * So the parser lives in a region too. Each block starts with its size. */
static _Thread_local struct region *parser_region;

static void *reallocate(void *old, size_t size) {
    const size_t header = _Alignof(max_align_t);
    char *block = qrt_allocate(parser_region, 1, header + size);
    size_t old_size = old ? *(const size_t *)((char *)old - header) : 0;
    *(size_t *)block = size;
    return old ? memcpy(block + header, old, old_size < size ? old_size : size) : block + header;
}

static void *allocate(size_t size) {
    return reallocate(NULL, size);
}

static void leave_to_region(void *memory) {
    (void)memory;
}

const struct element *qrt_xml_parse(struct region *region, struct bytes file, qrt_error *error) {
    struct element *document = NEW(region, struct element, 1);
    static const XML_Memory_Handling_Suite memory = {allocate, reallocate, leave_to_region};
    parser_region = qrt_region_child(region);
    struct reader reader = {region, XML_ParserCreate_MM(NULL, &memory, NULL), document, 0, NULL};
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, open_element, close_element);
    XML_SetCharacterDataHandler(reader.parser, add_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, refuse_doctype);
    for (size_t at = 0; at < file.size; at += CHUNK) {
        int size = (int)min_i64((int64_t)(file.size - at), CHUNK);
        if (XML_Parse(reader.parser, (const char *)file.data + at, size, at + CHUNK >= file.size))
            continue;
        qrt_error_set(error, QRT_FAILED,
                      "the XML is damaged or truncated at line %lu (%s); download or convert the "
                      "model again",
                      (unsigned long)XML_GetCurrentLineNumber(reader.parser),
                      reader.refusal ? reader.refusal
                                     : XML_ErrorString(XML_GetErrorCode(reader.parser)));
        return NULL;
    }
    qrt_region_clear(parser_region);
    return document->first_child;
}

static const struct element *first_with_tag(const struct element *element, const char *tag) {
    while (element && strcmp(element->tag, tag) != 0)
        element = element->next;
    return element;
}

const struct element *qrt_xml_child(const struct element *parent, const char *tag) {
    return parent ? first_with_tag(parent->first_child, tag) : NULL;
}

const struct element *qrt_xml_next(const struct element *element) {
    return first_with_tag(element->next, element->tag);
}

const char *qrt_xml_text(const struct element *element, const char *name) {
    for (size_t i = 0; element && i < element->attribute_count; i++)
        if (strcmp(element->attributes[i].name, name) == 0)
            return element->attributes[i].value;
    return "";
}

int64_t qrt_xml_integer(const struct element *element, const char *name, int64_t fallback) {
    const char *text = qrt_xml_text(element, name);
    char *end;
    int64_t value = strtoll(text, &end, 10);
    return end == text || *end ? fallback : value;
}
