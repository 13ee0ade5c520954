/* A platform whose `context` is a function that does everything, so that Python can be it. */
#include "dexgen.h"

typedef struct {
    uint32_t (*call)(int function, uintptr_t first, size_t second);
} callback;

#define CALL(function, first, second) ((callback *)context)->call(function, (uintptr_t)(first), second)

uint32_t dexgen_platform_read(void *context, uint32_t offset) { return CALL(0, offset, 0); }
void dexgen_platform_write(void *context, uint32_t offset, uint32_t value) { CALL(1, offset, value); }
void dexgen_platform_clean(void *context, const void *start, size_t bytes) { CALL(2, start, bytes); }
void dexgen_platform_invalidate(void *context, void *start, size_t bytes) { CALL(3, start, bytes); }
uint32_t dexgen_platform_address(void *context, const void *pointer) { return CALL(4, pointer, 0); }
