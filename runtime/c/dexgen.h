/* The runtime of dexgen's NPU: freestanding C99, with no heap and no global state.
 *
 *     dexgen_init(&npu, registers);
 *     dexgen_load(&network, &npu, file, file_bytes);
 *     dexgen_set_arena(&network, arena, sizeof arena);
 *     dexgen_invoke(&network, inputs, outputs, timeout);
 *
 * It needs memcpy, and the five functions at the end of this file. Calls on one NPU must not interrupt each other. */
#ifndef DEXGEN_H
#define DEXGEN_H

#include <stddef.h>
#include <stdint.h>

#include "dexgen_format.h"

#ifdef __cplusplus
extern "C" {
#endif

/* With gcc or clang on an ELF target: builds the file at `path` into the program, as the array `name`. */
#define DEXGEN_EMBED(name, path)                                                                                  \
    __asm__(".pushsection .rodata." #name ",\"a\"\n.balign 128\n.globl " #name "\n" #name ":\n.incbin \"" path \
            "\"\n.popsection");                                                                                   \
    extern const uint8_t name[]

typedef enum dexgen_result {
    DEXGEN_OK,
    DEXGEN_BUSY,          /* A program is running. */
    DEXGEN_NOT_A_NETWORK, /* The file does not start as network.bin does. */
    DEXGEN_WRONG_VERSION, /* Its format is not this runtime's. */
    DEXGEN_TRUNCATED,
    DEXGEN_DAMAGED,       /* Its checksum is wrong, or its tables are. */
    DEXGEN_WRONG_NPU,     /* The registers are no NPU's, or one's with other commands. */
    DEXGEN_WRONG_DESIGN,  /* The network was compiled for other parameters. */
    DEXGEN_MISALIGNED,    /* The file or the arena is not at a multiple of DEXGEN_ALIGNMENT. */
    DEXGEN_NO_ARENA,      /* The arena is too small, or was not given. */
    DEXGEN_BAD_ARGUMENT,  /* There is no such program or port, or the network did not load. */
    DEXGEN_NEEDS_HOST,    /* Host nodes split the network: see dexgen_host_nodes. */
    DEXGEN_UNSUPPORTED,   /* A conversion is of a type that only the Python driver has, or was left out. */
    DEXGEN_FAILED,        /* The NPU stopped with the code that is now in `error`. */
    DEXGEN_TIMEOUT,       /* The program was stopped, and the NPU is ready for another. */
    DEXGEN_STUCK          /* Likewise, but memory has not answered: the NPU may yet write to the arena. */
} dexgen_result;

typedef struct dexgen_network dexgen_network;
typedef void (*dexgen_callback)(dexgen_network *network, dexgen_result result);

/* One NPU. Any number of networks can share it, and it runs one program at a time. */
typedef struct dexgen_npu {
    void *context;  /* Given to the platform's functions: the address of the registers, say. */
    uint32_t error; /* After DEXGEN_FAILED: a DEXGEN_ERROR_ code. */
    /* The rest is the runtime's own. */
    dexgen_network *volatile running;
    volatile dexgen_result result;
    dexgen_callback done;
    uint32_t timeout, clocks;
} dexgen_npu;

struct dexgen_network {
    const dexgen_header *header; /* Has arena_bytes, and the counts of inputs, outputs, ports and entries. */
    dexgen_npu *npu;
    uint8_t *arena;
    uint32_t file_address, arena_address;
};

void dexgen_init(dexgen_npu *npu, void *context);

/* Checks all of `file`, which then stays where it is: the NPU reads it on every run. */
dexgen_result dexgen_load(dexgen_network *network, dexgen_npu *npu, const void *file, size_t bytes);

/* The arena holds inputs, outputs and whatever does not fit the SRAM. Networks that take turns can share one. */
dexgen_result dexgen_set_arena(dexgen_network *network, void *arena, size_t bytes);

/* One inference. Each input and output is a row-major array of the model's own type, in the model's order.
 * `timeout` is in the NPU's clocks, and 0 is none. This is dexgen_write, dexgen_run and dexgen_read. */
dexgen_result dexgen_invoke(dexgen_network *network, const void *const inputs[], void *const outputs[],
                            uint32_t timeout);

/* Ports are numbered with the model's inputs first, then its outputs, and then those of host nodes.
 * The functions that return a pointer give NULL if there is no such thing. */
const dexgen_port *dexgen_port_at(const dexgen_network *network, uint32_t port);
/* Its type, shape, scale and zero point as the model has them. */
const dexgen_tensor *dexgen_describe(const dexgen_network *network, uint32_t port);
/* The same as the NPU has them, with strides. To save a copy, use its data and neither write nor read the port. */
const dexgen_tensor *dexgen_stored(const dexgen_network *network, uint32_t port);
void *dexgen_data(const dexgen_network *network, const dexgen_tensor *stored);
/* The text at an offset that a record gives, such as a tensor's name. */
const char *dexgen_text(const dexgen_network *network, uint32_t offset);

/* Convert a port's values into the arena, or out of it. They are in dexgen_convert.c. */
dexgen_result dexgen_write(const dexgen_network *network, uint32_t port, const void *values);
dexgen_result dexgen_read(const dexgen_network *network, uint32_t port, void *values);

/* A network is program 0 alone, unless host nodes split it. An entry has the program's bound in clocks. */
const dexgen_entry *dexgen_entry_at(const dexgen_network *network, uint32_t program);
/* The nodes that the host must run before program `gap`, or after the last, one to a line. */
const char *dexgen_host_nodes(const dexgen_network *network, uint32_t gap);

/* Runs a program, and polls until it has ended. */
dexgen_result dexgen_run(dexgen_network *network, uint32_t program, uint32_t timeout);

/* Starts a program. With a callback the NPU interrupts when it ends, and the handler must call dexgen_poll. */
dexgen_result dexgen_start(dexgen_network *network, uint32_t program, uint32_t timeout, dexgen_callback done);

/* DEXGEN_BUSY, or how the last program ended. The call that finds it ended, or past its time-out, clears the interrupt
 * and calls its callback. A time-out raises no interrupt, so call this from a timer too. */
dexgen_result dexgen_poll(dexgen_npu *npu);

/* Of the last program, by DEXGEN_COUNTER_ number. */
void dexgen_counters(const dexgen_npu *npu, uint32_t counters[DEXGEN_COUNTERS]);

/* What a platform supplies. A register access must not pass an earlier write to memory. */
uint32_t dexgen_platform_read(void *context, uint32_t offset);
void dexgen_platform_write(void *context, uint32_t offset, uint32_t value);
/* Makes the processor's writes to these bytes reach memory. */
void dexgen_platform_clean(void *context, const void *start, size_t bytes);
/* Makes its next reads of them come from memory. */
void dexgen_platform_invalidate(void *context, void *start, size_t bytes);
/* Where the NPU sees `pointer`. The file and the arena must each be contiguous there. */
uint32_t dexgen_platform_address(void *context, const void *pointer);

#ifdef __cplusplus
}
#endif
#endif
