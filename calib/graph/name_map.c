#include "calib/graph/name_map.h"

#include <string.h>

struct slot {
    const char *name;
    void *item;
};

/* Open addressing, at most half full. */
struct name_map {
    struct region *region;
    struct slot *slots;
    size_t capacity, count;
};

struct name_map *qrt_name_map_create(struct region *region) {
    struct name_map *map = NEW(region, struct name_map, 1);
    *map = (struct name_map){region, NEW(region, struct slot, 64), 64, 0};
    return map;
}

static struct slot *find_slot(const struct name_map *map, const char *name) {
    uint64_t hash = 0xCBF29CE484222325U; /* FNV-1a */
    for (const char *letter = name; *letter; letter++)
        hash = (hash ^ (uint8_t)*letter) * 0x100000001B3U;
    for (hash ^= hash >> 32;; hash++) {
        struct slot *slot = &map->slots[hash & (map->capacity - 1)];
        if (!slot->name || strcmp(slot->name, name) == 0)
            return slot;
    }
}

static void grow(struct name_map *map) {
    struct name_map old = *map;
    map->capacity *= 2;
    map->slots = NEW(map->region, struct slot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].name)
            *find_slot(map, old.slots[i].name) = old.slots[i];
}

void qrt_name_map_set(struct name_map *map, const char *name, void *item) {
    if (2 * map->count >= map->capacity)
        grow(map);
    struct slot *slot = find_slot(map, name);
    map->count += slot->name == NULL;
    *slot = (struct slot){name, item};
}

void *qrt_name_map_get(const struct name_map *map, const char *name) {
    return find_slot(map, name)->item;
}
