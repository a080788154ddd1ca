/* An XML document as a tree. The queries take NULL for an element that is absent. */
#ifndef QRT_IMPORTERS_OPENVINO_XML_H
#define QRT_IMPORTERS_OPENVINO_XML_H

#include "importers/file.h"

struct xml_attribute {
    const char *name, *value;
};

struct element {
    const char *tag;
    struct xml_attribute *attributes;
    size_t attribute_count;
    char text[24]; /* The start of it: enough for a number. */
    struct element *parent, *first_child, *last_child, *next;
};

const struct element *qrt_xml_parse(struct region *region, struct bytes file, qrt_error *error);

/* The first child with this tag; and the next sibling with the same tag as `element`. */
const struct element *qrt_xml_child(const struct element *parent, const char *tag);
const struct element *qrt_xml_next(const struct element *element);

#define FOR_CHILDREN(child, parent, tag)                                                           \
    for (const struct element *(child) = qrt_xml_child(parent, tag); (child);                      \
         (child) = qrt_xml_next(child))

/* An attribute that is absent reads as "". */
const char *qrt_xml_text(const struct element *element, const char *name);
int64_t qrt_xml_integer(const struct element *element, const char *name, int64_t fallback);

#endif
