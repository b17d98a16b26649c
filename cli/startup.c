/* A check of the address-space limits that runs before the constructors of shared libraries.
 *
 * OpenBLAS's constructor maps a buffer for each core, or for each of OMP_NUM_THREADS, and version
 * 0.3.21 retries a failed mapping forever. If the limits do not allow that many buffers, the
 * command executes itself again with a lower OMP_NUM_THREADS. The environment is available only as
 * an argument at this stage, so getenv and setenv do not work. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_getaffinity */
#include "commands.h"

#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

constexpr int64_t MIN_BYTES = 132 << 20;
/* Two buffers, a stack and a malloc arena, and as much again for the data. */
constexpr int64_t BYTES_PER_THREAD = 660 << 20;
static const char THREAD_VARIABLE[] = "OMP_NUM_THREADS=";

/* `status_key` starts the line of /proc/self/status that has the usage of `resource`, in kB. */
static int64_t get_free_bytes(int resource, const char *status_key)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > INT64_MAX) return INT64_MAX;
    int64_t used_kilobytes = 0;
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, status_key, strlen(status_key)) == 0)
            used_kilobytes = strtoll(line + strlen(status_key), nullptr, 10);
    if (status) fclose(status);
    return (int64_t)limit.rlim_cur - 1024 * used_kilobytes;
}

static bool is_thread_variable(const char *entry)
{
    return strncmp(entry, THREAD_VARIABLE, sizeof THREAD_VARIABLE - 1) == 0;
}

static int64_t count_startup_buffers(char **environment)
{
    cpu_set_t cores;
    const int64_t core_count =
        sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
    while (*environment && !is_thread_variable(*environment)) environment++;
    const int64_t requested_count =
        *environment ? strtoll(*environment + sizeof THREAD_VARIABLE - 1, nullptr, 10) : 0;
    return requested_count > 0 && requested_count < core_count ? requested_count : core_count;
}

/* Returns only on failure. */
static void restart_with_threads(int64_t thread_count, char **argv, char **environment)
{
    size_t count = 0;
    while (environment[count]) count++;
    char **entries = calloc(count + 2, sizeof *entries), setting[64];
    if (!entries) return;
    snprintf(setting, sizeof setting, "%s%d", THREAD_VARIABLE, (int)thread_count);
    entries[0] = setting;
    for (size_t k = 1; *environment; environment++)
        if (!is_thread_variable(*environment)) entries[k++] = *environment;
    execve("/proc/self/exe", argv, entries);
    free(entries);
}

static void check_address_space(int, char **argv, char **environment)
{
    const int64_t virtual_bytes = get_free_bytes(RLIMIT_AS, "VmSize:"),
                  data_bytes = get_free_bytes(RLIMIT_DATA, "VmData:"),
                  free_bytes = virtual_bytes < data_bytes ? virtual_bytes : data_bytes;
    const int64_t thread_count = free_bytes < BYTES_PER_THREAD ? 1 : free_bytes / BYTES_PER_THREAD;
    if (free_bytes >= MIN_BYTES) {
        if (count_startup_buffers(environment) <= thread_count) return;
        restart_with_threads(thread_count, argv, environment);
    }
    dprintf(
        STDERR_FILENO,
        "oddsfit: the address-space limit leaves %d MB, but OpenBLAS needs %d MB for each thread; "
        "raise 'ulimit -v' and 'ulimit -d', or set OMP_NUM_THREADS=1\n",
        (int)(free_bytes >> 20), (int)(2 * MIN_BYTES >> 20));
    _exit(EXIT_DATA_ERROR);
}

[[gnu::used, gnu::section(".preinit_array")]]
static void (*const preinit_entry)(int, char **, char **) = check_address_space;
