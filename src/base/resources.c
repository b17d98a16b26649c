/* Reads the process's limits from /proc, control groups (v1 and v2) and getrlimit. */
#include "base/resources.h"

#include "base/base.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Returns the number after `key` on the first line of the file that starts with `key`, or
 * `default_value` if there is none. */
static int64_t read_keyed_number(const char *directory, const char *name, const char *key,
                                 int64_t default_value)
{
    char path[3 * PATH_MAX], line[256], *end = nullptr;
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (!file) return default_value;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        const int64_t number = strtoll(line + strlen(key), &end, 10);
        if (end > line + strlen(key)) default_value = number;
        break;
    }
    fclose(file);
    return default_value;
}

/* Returns one control group's limit, or INT64_MAX. `is_unified` is true for cgroup v2. */
typedef int64_t read_limit_fn(const char *directory, bool is_unified);

/* The page cache can be reclaimed, and so does not count as used. Shared memory and tmpfs are
 * accounted as cache, but cannot be reclaimed without swap. */
static int64_t read_free_memory(const char *directory, bool is_unified)
{
    const int64_t limit =
        of_min(read_keyed_number(directory, is_unified ? "memory.max" : "memory.limit_in_bytes", "",
                                 INT64_MAX),
               read_keyed_number(directory, "memory.high", "", INT64_MAX));
    if (limit >= INT64_MAX / 2) return INT64_MAX;
    return limit -
           read_keyed_number(directory, "memory.stat", is_unified ? "anon " : "total_rss ", 0) -
           read_keyed_number(directory, "memory.stat", is_unified ? "shmem " : "total_shmem ", 0) -
           read_keyed_number(directory, "memory.stat", "slab_unreclaimable ", 0);
}

/* cpu.max is the quota, or "max", and the period. In v1, a quota of -1 is unlimited. */
static int64_t read_cpu_quota(const char *directory, bool is_unified)
{
    const int64_t quota =
        read_keyed_number(directory, is_unified ? "cpu.max" : "cpu.cfs_quota_us", "", -1);
    if (quota <= 0 || quota >= INT64_MAX / 2) return INT64_MAX;
    char quota_prefix[24];
    snprintf(quota_prefix, sizeof quota_prefix, "%" PRId64 " ", quota);
    const int64_t period = is_unified ? read_keyed_number(directory, "cpu.max", quota_prefix, 0)
                                      : read_keyed_number(directory, "cpu.cfs_period_us", "", 0);
    return period > 0 ? of_ceil_div(quota, period) : INT64_MAX;
}

/* A limit on any ancestor of `group` applies too. `mount_name` is "" for cgroup v2. */
static int64_t find_hierarchy_limit(const char *root, const char *mount_name, const char *group,
                                    read_limit_fn *read_limit)
{
    char directory[2 * PATH_MAX];
    snprintf(directory, sizeof directory, "%s/sys/fs/cgroup%s%s%s", root, *mount_name ? "/" : "",
             mount_name, group);
    const char *mount_root_end = directory + strlen(root) + strlen("/sys/fs/cgroup");
    int64_t limit = INT64_MAX;
    for (char *end = directory + strlen(directory); end && end >= mount_root_end;
         end = strrchr(directory, '/')) {
        *end = '\0';
        limit = of_min(limit, read_limit(directory, !*mount_name));
    }
    return limit;
}

/* Returns true if the comma-separated `list` contains `controller`. */
static bool has_controller(const char *list, const char *controller)
{
    for (size_t length = 0; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(controller) && strncmp(list, controller, length) == 0) return true;
    }
    return false;
}

/* A line of /proc/self/cgroup is "id:controllers:path", with no controllers for cgroup v2. A v1
 * hierarchy is mounted under its list of controllers, under each one's name, or both. */
static int64_t find_cgroup_limit(const char *root, const char *controller,
                                 read_limit_fn *read_limit)
{
    int64_t limit = INT64_MAX;
    char line[PATH_MAX / 2];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *group = line;
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (!group || (*controllers && !has_controller(controllers, controller))) continue;
        group[strcspn(group, "\n")] = '\0';
        limit = of_min(limit, find_hierarchy_limit(root, controllers, group, read_limit));
        if (strchr(controllers, ','))
            limit = of_min(limit, find_hierarchy_limit(root, controller, group, read_limit));
    }
    if (file) fclose(file);
    return limit;
}

int64_t of_get_cpu_quota(const char *root)
{
    return find_cgroup_limit(root, "cpu", read_cpu_quota);
}

/* Returns the limit on `resource` minus its usage, which /proc/self/status gives in KiB after
 * `key`. */
static int64_t get_rlimit_headroom(int resource, const char *key)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > INT64_MAX) return INT64_MAX;
    return (int64_t)limit.rlim_cur - 1024 * read_keyed_number("/proc/self", "status", key, 0);
}

int64_t of_get_free_address_space(void)
{
    return of_max(0, of_min(get_rlimit_headroom(RLIMIT_AS, "VmSize:"),
                            get_rlimit_headroom(RLIMIT_DATA, "VmData:")));
}

int64_t of_get_available_memory(const char *root)
{
    const int64_t machine_bytes =
        1024 * read_keyed_number(root, "proc/meminfo", "MemAvailable:", INT64_MAX / 1024);
    return of_max(0, of_min(of_min(machine_bytes, of_get_free_address_space()),
                            find_cgroup_limit(root, "memory", read_free_memory)));
}
