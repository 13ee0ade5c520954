/* Start-up, traps and the console, with no C library. */
#include "board.h"

#define END_OF_TRANSMISSION 4

extern uint32_t bss_start[], bss_end[];

__asm__(".section .text.start, \"ax\"\n.globl start\nstart: la sp, stack_top\nj boot\n.text");

static void put(int character)
{
    while (REGISTER(CSR_UART_TXFULL_ADDR))
        continue;
    REGISTER(CSR_UART_RXTX_ADDR) = (uint8_t)character;
}

void print(const char *text)
{
    for (; *text; text++) {
        if (*text == '\n')
            put('\r');
        put(*text);
    }
}

void print_number(const char *text, uint32_t number)
{
    if (number > 9)
        print_number(text, number / 10);
    else
        print(text);
    put('0' + (int)(number % 10));
}

void print_hex(const void *bytes, size_t count)
{
    const uint8_t *byte = bytes;
    for (; count; count--, byte++)
        put("0123456789abcdef"[*byte >> 4]), put("0123456789abcdef"[*byte & 15]);
}

void finish(void)
{
    put(END_OF_TRANSMISSION);
    for (;;)
        continue;
}

static void __attribute__((interrupt, aligned(4))) trap(void)
{
    int32_t cause;
    __asm__ volatile("csrr %0, mcause" : "=r"(cause));
    if (cause >= 0) {
        print_number("\nfailed: the processor trapped with cause ", (uint32_t)cause);
        finish();
    }
    interrupt();
}

void __attribute__((used)) boot(void)
{
    volatile uint32_t *word;
    for (word = bss_start; word < bss_end; word++)
        *word = 0;
    __asm__ volatile("csrw mtvec, %0" : : "r"(trap));
    run();
    finish();
}

void *memcpy(void *target, const void *source, size_t bytes)
{
    typedef uint32_t __attribute__((may_alias)) word;
    uint8_t *to = target;
    const uint8_t *from = source;
    if (((uintptr_t)to | (uintptr_t)from) % 4 == 0)
        for (; bytes >= 4; bytes -= 4, to += 4, from += 4)
            *(word *)to = *(const word *)from;
    while (bytes--)
        *to++ = *from++;
    return target;
}
