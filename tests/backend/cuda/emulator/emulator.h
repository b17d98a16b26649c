/* The emulator state that tests set and inspect. */
#ifndef EMULATOR_H
#define EMULATOR_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
extern int64_t emulated_calls_until_failure; /* negative: none fails */
extern int64_t emulated_allocations;         /* of memory, streams and events that are not freed */
void clear_context_cache(void);
#ifdef __cplusplus
}
#endif

#endif
