/* Loads each file of a stream, after its size and with no byte to spare, uses all that it offers, and prints the result. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dexgen.h"

#define MOST_BYTES (1u << 20)

static uint32_t design[2];

uint32_t dexgen_platform_read(void *context, uint32_t offset)
{
    (void)context;
    return offset <= DEXGEN_REGISTER_DESIGN ? design[offset / 4] : DEXGEN_STATUS_DONE;
}

void dexgen_platform_write(void *context, uint32_t offset, uint32_t value) { (void)context, (void)offset, (void)value; }
void dexgen_platform_clean(void *context, const void *start, size_t bytes) { (void)context, (void)start, (void)bytes; }
void dexgen_platform_invalidate(void *context, void *start, size_t bytes) { (void)context, memset(start, 0x3F, bytes); }
uint32_t dexgen_platform_address(void *context, const void *pointer) { return (void)context, (void)pointer, 0; }

static size_t length(const char *text) { return text ? strlen(text) : 0; }

static size_t use(dexgen_network *network)
{
    const dexgen_header *header = network->header;
    size_t text = length(dexgen_text(network, header->parameters)) + length(dexgen_text(network, header->origin));
    void *arena = calloc(header->arena_bytes, 1);
    uint32_t i;
    dexgen_set_arena(network, arena, header->arena_bytes);
    for (i = 0; i <= header->entries_count; i++)
        dexgen_run(network, i, 1), text += length(dexgen_host_nodes(network, i));
    for (i = 0; dexgen_port_at(network, i); i++) {
        const dexgen_tensor *own = dexgen_describe(network, i), *stored = dexgen_stored(network, i);
        void *values = own->bytes < MOST_BYTES ? calloc(own->bytes, 1) : NULL;
        text += length(dexgen_text(network, own->name));
        if (dexgen_data(network, stored))
            memset(dexgen_data(network, stored), 0xFF, stored->bytes);
        if (values)
            dexgen_write(network, i, values), dexgen_read(network, i, values);
        free(values);
    }
    free(arena);
    return text;
}

int main(void)
{
    uint32_t bytes;
    if (!fread(design, sizeof design, 1, stdin))
        return 1;
    while (fread(&bytes, sizeof bytes, 1, stdin)) {
        void *file = malloc(bytes);
        dexgen_npu npu;
        dexgen_network network;
        dexgen_result result;
        if (fread(file, 1, bytes, stdin) != bytes)
            return 1;
        dexgen_init(&npu, NULL);
        result = dexgen_load(&network, &npu, file, bytes);
        if (result == DEXGEN_OK && network.header->arena_bytes < MOST_BYTES && !use(&network))
            return 1;
        printf("%d\n", (int)result);
        free(file);
    }
    return 0;
}
