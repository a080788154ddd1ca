#include "runtime/quota.h"

#include "kernels/common.h"
#include "runtime/system.h"

#include <stdlib.h>
#include <string.h>

enum { TEXT_BYTES = 4096 };

/* Where a version keeps a group's allowance and its period, both in microseconds. */
struct hierarchy {
    const char *mount, *quota_file, *period_file;
};

static const struct hierarchy version_1 = {"/cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"};
static const struct hierarchy version_2 = {"", "cpu.max", NULL}; /* The period follows. */

/* No limit is spelt "-1" or "max". */
static int64_t own_quota(const char *root, const struct hierarchy *hierarchy, const char *group) {
    char text[64];
    char *rest = text;
    qrt_system_read_text(text, sizeof text, "%s/sys/fs/cgroup%s%s/%s", root, hierarchy->mount,
                         group, hierarchy->quota_file);
    int64_t quota = strtoll(text, &rest, 10);
    if (hierarchy->period_file)
        qrt_system_read_text(rest = text, sizeof text, "%s/sys/fs/cgroup%s%s/%s", root,
                             hierarchy->mount, group, hierarchy->period_file);
    int64_t period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? max_i64(quota / period, 1) : INT64_MAX;
}

/* Every ancestor's limit applies. A container may see its own group as the top one. */
static int64_t inherited_quota(const char *root, const struct hierarchy *hierarchy, char *group) {
    int64_t quota = own_quota(root, hierarchy, group);
    for (char *slash = NULL; (slash = strrchr(group, '/'));) {
        *slash = '\0';
        quota = min_i64(quota, own_quota(root, hierarchy, group));
    }
    return quota;
}

static bool lists_cpu(char *controllers) {
    for (const char *name = NULL; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* Each line is "NUMBER:CONTROLLER,...:GROUP", with no controller in version 2. */
int64_t qrt_cpu_quota(const char *root) {
    char text[TEXT_BYTES];
    qrt_system_read_text(text, sizeof text, "%s/proc/self/cgroup", root);
    int64_t quota = INT64_MAX;
    for (char *lines = text, *line = NULL; (line = strsep(&lines, "\n"));) {
        (void)strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            quota = min_i64(quota, inherited_quota(root, &version_2, line));
        else if (line && lists_cpu(controllers))
            quota = min_i64(quota, inherited_quota(root, &version_1, line));
    }
    return quota;
}
