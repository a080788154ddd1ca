#include "importers/common/names.h"

void qrt_name_list_add(struct region *region, struct name_list *list, const char *name) {
    if (list->count++ < list->limit)
        list->text = list->text ? qrt_format(region, "%s, '%s'", list->text, name)
                                : qrt_format(region, "'%s'", name);
}

const char *qrt_name_list_text(struct region *region, const struct name_list *list) {
    if (list->count <= list->limit)
        return list->text ? list->text : "none";
    return qrt_format(region, "%s and %zu more", list->text, list->count - list->limit);
}
