/* Runs a network on each of some samples, by interrupt, and prints its outputs and where the clocks went. */
#include "board.h"
#include "network.h"
#include "samples.h"

#define EXTERNAL_INTERRUPTS (1u << 11)
#define INTERRUPTS_ON (1u << 3)

DEXGEN_EMBED(file, "network.bin");
/* Each sample's inputs in turn, each padded to whole words. */
DEXGEN_EMBED(samples, "samples.bin");

static uint8_t arena[NETWORK_ARENA_BYTES] UNCLEARED;
static uint8_t output[LARGEST_OUTPUT_BYTES] UNCLEARED;
static dexgen_npu npu;
static dexgen_network network;
static volatile dexgen_result ending;

static void check(const char *call, dexgen_result result)
{
    if (result != DEXGEN_OK) {
        print("failed: "), print(call), print_number(" gave ", result);
        print_number(", and the NPU's error is ", npu.error), print("\n");
        finish();
    }
}

void interrupt(void)
{
    dexgen_poll(&npu);
}

static void done(dexgen_network *finished, dexgen_result result)
{
    (void)finished;
    ending = result;
}

static void enable_interrupts(int on)
{
    __asm__ volatile("csrw mstatus, %0" : : "r"(on ? INTERRUPTS_ON : 0) : "memory");
}

/* The processor is free while the NPU works. This one only watches the time. */
static void run_program(uint32_t program)
{
    uint64_t patience = 2 * dexgen_entry_at(&network, program)->clocks;
    uint32_t timeout = patience < INT32_MAX ? (uint32_t)patience : INT32_MAX, began = clocks();
    ending = DEXGEN_BUSY;
    check("dexgen_start", dexgen_start(&network, program, timeout, done));
    while (ending == DEXGEN_BUSY)
        if (clocks() - began > timeout) {
            enable_interrupts(0);
            dexgen_poll(&npu);
            enable_interrupts(1);
        }
    check("the program", ending);
}

static const uint8_t *infer(uint32_t sample, const uint8_t *input)
{
    uint32_t counters[DEXGEN_COUNTERS], i, writing, running = 0, on_npu = 0, reading = 0, began = clocks();
    for (i = 0; i < NETWORK_INPUTS; i++) {
        check("dexgen_write", dexgen_write(&network, i, input));
        input += (dexgen_describe(&network, i)->bytes + 3) & ~3u;
    }
    writing = clocks() - began;
    for (i = 0; i != NETWORK_PROGRAMS; i++) {
        began = clocks();
        run_program(i);
        running += clocks() - began;
        dexgen_counters(&npu, counters);
        on_npu += counters[DEXGEN_COUNTER_CLOCKS];
    }
    for (i = 0; i < NETWORK_OUTPUTS; i++) {
        began = clocks();
        check("dexgen_read", dexgen_read(&network, NETWORK_INPUTS + i, output));
        reading += clocks() - began;
        print_number("sample ", sample), print_number(" output ", i), print(": ");
        print_hex(output, dexgen_describe(&network, NETWORK_INPUTS + i)->bytes), print("\n");
    }
    print_number("sample ", sample), print_number(" clocks: write ", writing), print_number(", run ", running);
    print_number(", npu ", on_npu), print_number(", read ", reading), print("\n");
    return input;
}

void run(void)
{
    const uint8_t *input = samples;
    uint32_t sample, began = clocks();
    dexgen_init(&npu, (void *)NPU_BASE);
    check("dexgen_load", dexgen_load(&network, &npu, file, NETWORK_BYTES));
    check("dexgen_set_arena", dexgen_set_arena(&network, arena, sizeof arena));
    print_number("loaded ", NETWORK_BYTES), print_number(" bytes in ", clocks() - began), print(" clocks\n");

    __asm__ volatile("csrw 0xBC0, %0" : : "r"(1u << NPU_INTERRUPT)); /* VexRiscv's own mask. */
    __asm__ volatile("csrw mie, %0" : : "r"(EXTERNAL_INTERRUPTS));
    enable_interrupts(1);
    for (sample = 0; sample < SAMPLES; sample++)
        input = infer(sample, input);
    print("done\n");
}
