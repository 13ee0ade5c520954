/* The runtime's port to this system. `context` is the address of the NPU's registers. */
#include "board.h"
#include "dexgen.h"

uint32_t dexgen_platform_read(void *context, uint32_t offset)
{
    return REGISTER((char *)context + offset);
}

void dexgen_platform_write(void *context, uint32_t offset, uint32_t value)
{
    REGISTER((char *)context + offset) = value;
}

/* This VexRiscv's cache writes through, and in order. */
void dexgen_platform_clean(void *context, const void *start, size_t bytes)
{
    (void)context, (void)start, (void)bytes;
    __asm__ volatile("" ::: "memory");
}

/* It has one instruction for this, which empties the whole data cache. */
void dexgen_platform_invalidate(void *context, void *start, size_t bytes)
{
    (void)context, (void)start, (void)bytes;
    __asm__ volatile(".word 0x500F" ::: "memory");
}

uint32_t dexgen_platform_address(void *context, const void *pointer)
{
    (void)context;
    return (uint32_t)(uintptr_t)pointer;
}
