/* What firmware needs of the system: its console and its clock. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

#include "system.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
/* For arrays that need not start as zeros. */
#define UNCLEARED __attribute__((section(".noinit"), aligned(128)))

static inline uint32_t clocks(void)
{
    __asm__ volatile("" ::: "memory");
    return REGISTER(CSR_CLOCKS_COUNT_ADDR);
}

void print(const char *text);
/* The text, and then the number in decimal. */
void print_number(const char *text, uint32_t number);
void print_hex(const void *bytes, size_t count);

/* Ends a simulation, and halts a board. */
void finish(void) __attribute__((noreturn));

/* The firmware's own. The second is called for any interrupt that it has enabled. */
void run(void);
void interrupt(void);

void *memcpy(void *target, const void *source, size_t bytes);

#endif
