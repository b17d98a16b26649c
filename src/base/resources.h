/* The memory and the CPU time that the system allows this process. The parameter `root` is a prefix
 * for the paths /proc and /sys, and is "" except in tests. */
#ifndef OF_BASE_RESOURCES_H
#define OF_BASE_RESOURCES_H

#include <stdint.h>

/* Returns the bytes that the process may still allocate: the minimum of the machine's available
 * memory, the free memory of its control groups, and of_get_free_address_space. */
int64_t of_get_available_memory(const char *root);

/* Returns the bytes that RLIMIT_AS and RLIMIT_DATA leave, or INT64_MAX if neither is set. */
int64_t of_get_free_address_space(void);

/* Returns the CPU quota of the process's control groups in cores, rounded up, or INT64_MAX. */
int64_t of_get_cpu_quota(const char *root);

#endif
