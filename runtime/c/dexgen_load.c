/* Checking network.bin, and finding things in it. Once it has loaded, no table in it leads outside it or the arena. */
#include "dexgen_private.h"

static uint32_t checksum(const uint32_t *word, const uint32_t *end)
{
    uint32_t nibbles[16], crc, i, bit;
    for (i = 0; i < 16; i++) {
        for (crc = i, bit = 0; bit < 4; bit++)
            crc = crc >> 1 ^ (crc & 1 ? UINT32_C(0xEDB88320) : 0);
        nibbles[i] = crc;
    }
    for (crc = UINT32_MAX; word < end; word++) {
        crc ^= *word;
        for (i = 0; i < 2; i++) {
            crc = crc >> 4 ^ nibbles[crc & 15];
            crc = crc >> 4 ^ nibbles[crc & 15];
            crc = crc >> 4 ^ nibbles[crc & 15];
            crc = crc >> 4 ^ nibbles[crc & 15];
        }
    }
    return ~crc;
}

static int within(uint32_t first, uint32_t count, uint32_t size, uint32_t room)
{
    return first <= room && count <= (room - first) / size;
}

static int table_fits(const dexgen_header *header, uint32_t offset, uint32_t count, uint32_t size)
{
    return offset % 8 == 0 && within(offset, count, size, header->bytes);
}

static int tensor_is_sound(const dexgen_header *header, const dexgen_tensor *tensor)
{
    uint32_t size = DEXGEN_ELEMENT_BYTES(tensor), elements = 1, span = size, axis;
    uint32_t room = tensor->place == DEXGEN_PLACE_FILE ? header->bytes : header->arena_bytes;
    if (tensor->name >= header->bytes || tensor->rank > DEXGEN_MOST_AXES || tensor->place > DEXGEN_PLACE_FILE)
        return 0;
    if (tensor->place == DEXGEN_PLACE_CALLER ? !tensor->dense : !within(tensor->offset, tensor->bytes, 1, room))
        return 0;
    if (!tensor->elements)
        return !tensor->bytes;
    for (axis = 0; axis < tensor->rank; axis++) {
        uint32_t length = tensor->shape[axis], stride = tensor->strides[axis];
        if (!length || !within(0, length, elements, tensor->elements))
            return 0;
        if (stride && !within(span, length - 1, stride, tensor->bytes))
            return 0;
        elements *= length;
        span += (length - 1) * stride;
    }
    return elements == tensor->elements && span == tensor->bytes
           && (!tensor->dense || (span / size == elements && span % size == 0));
}

/* Of the caller's tensors a port may use only its own, and only in its own direction. */
static int port_is_sound(const dexgen_header *header, const dexgen_port *port)
{
    const dexgen_tensor *tensors = DEXGEN_TABLE(header, dexgen_tensor, tensors);
    uint32_t count = header->tensors_count, i, k;
    if (port->tensor >= count || port->stored >= count
        || !within(port->first, port->conversions, 1, header->conversions_count))
        return 0;
    for (i = 0; i < port->conversions; i++) {
        const dexgen_conversion *step = DEXGEN_TABLE(header, dexgen_conversion, conversions) + port->first + i;
        uint32_t used[3];
        used[0] = step->target, used[1] = step->source, used[2] = step->operand;
        for (k = 0; k < 3; k++) {
            if (used[k] >= count || (!tensors[used[k]].elements && tensors[step->target].elements))
                return 0;
            if (tensors[used[k]].place == DEXGEN_PLACE_CALLER && (used[k] != port->tensor || (port->role & 1) != !k))
                return 0;
        }
        if (tensors[step->target].place == DEXGEN_PLACE_FILE)
            return 0;
    }
    return 1;
}

/* The commands are not checked here: the NPU itself keeps them inside the file and the arena. */
static int is_sound(const dexgen_header *header)
{
    uint32_t i;
    if (((const char *)header)[header->bytes - 1] || header->parameters >= header->bytes
        || header->origin >= header->bytes || header->shared_bytes > header->arena_bytes
        || !table_fits(header, header->entries, header->entries_count, sizeof(dexgen_entry))
        || !table_fits(header, header->gaps, header->gaps_count, sizeof(dexgen_gap))
        || !table_fits(header, header->ports, header->ports_count, sizeof(dexgen_port))
        || !table_fits(header, header->tensors, header->tensors_count, sizeof(dexgen_tensor))
        || !table_fits(header, header->conversions, header->conversions_count, sizeof(dexgen_conversion))
        || !within(header->inputs, header->outputs, 1, header->ports_count))
        return 0;
    for (i = 0; i < header->gaps_count; i++)
        if (DEXGEN_TABLE(header, dexgen_gap, gaps)[i].nodes >= header->bytes)
            return 0;
    for (i = 0; i < header->tensors_count; i++)
        if (!tensor_is_sound(header, DEXGEN_TABLE(header, dexgen_tensor, tensors) + i))
            return 0;
    for (i = 0; i < header->ports_count; i++)
        if (!port_is_sound(header, DEXGEN_TABLE(header, dexgen_port, ports) + i))
            return 0;
    return 1;
}

dexgen_result dexgen_load(dexgen_network *network, dexgen_npu *npu, const void *file, size_t bytes)
{
    const dexgen_header *header;
    const uint32_t *words;
    if (npu->running == network)
        return DEXGEN_BUSY;
    network->header = NULL;
    network->arena = NULL;
    network->npu = npu;
    network->file_address = dexgen_platform_address(npu->context, file);
    if (network->file_address % DEXGEN_ALIGNMENT || (uintptr_t)file % 8)
        return DEXGEN_MISALIGNED;
    if (bytes < sizeof *header)
        return DEXGEN_TRUNCATED;
    header = file, words = file;
    if (header->magic != DEXGEN_MAGIC)
        return DEXGEN_NOT_A_NETWORK;
    if (header->version != DEXGEN_VERSION)
        return DEXGEN_WRONG_VERSION;
    if (header->bytes > bytes)
        return DEXGEN_TRUNCATED;
    if (header->bytes < sizeof *header || header->bytes % DEXGEN_ALIGNMENT
        || header->checksum != checksum(words + DEXGEN_CHECKED_FROM / 4, words + header->bytes / 4)
        || !is_sound(header))
        return DEXGEN_DAMAGED;
    if (dexgen_platform_read(npu->context, DEXGEN_REGISTER_IDENTITY) != header->identity)
        return DEXGEN_WRONG_NPU;
    if (dexgen_platform_read(npu->context, DEXGEN_REGISTER_DESIGN) != header->design)
        return DEXGEN_WRONG_DESIGN;
    dexgen_platform_clean(npu->context, file, header->bytes);
    network->header = header;
    return DEXGEN_OK;
}

dexgen_result dexgen_set_arena(dexgen_network *network, void *arena, size_t bytes)
{
    uint32_t address;
    if (!network->header)
        return DEXGEN_BAD_ARGUMENT;
    if (network->npu->running == network)
        return DEXGEN_BUSY;
    if (!arena || bytes < network->header->arena_bytes)
        return DEXGEN_NO_ARENA;
    address = dexgen_platform_address(network->npu->context, arena);
    if (address % DEXGEN_ALIGNMENT)
        return DEXGEN_MISALIGNED;
    network->arena = arena;
    network->arena_address = address;
    return DEXGEN_OK;
}

const dexgen_port *dexgen_port_at(const dexgen_network *network, uint32_t port)
{
    const dexgen_header *header = network->header;
    return header && port < header->ports_count ? DEXGEN_TABLE(header, dexgen_port, ports) + port : NULL;
}

const dexgen_entry *dexgen_entry_at(const dexgen_network *network, uint32_t program)
{
    const dexgen_header *header = network->header;
    return header && program < header->entries_count ? DEXGEN_TABLE(header, dexgen_entry, entries) + program : NULL;
}

const dexgen_tensor *dexgen_describe(const dexgen_network *network, uint32_t port)
{
    const dexgen_port *found = dexgen_port_at(network, port);
    return found ? DEXGEN_TABLE(network->header, dexgen_tensor, tensors) + found->tensor : NULL;
}

const dexgen_tensor *dexgen_stored(const dexgen_network *network, uint32_t port)
{
    const dexgen_port *found = dexgen_port_at(network, port);
    return found ? DEXGEN_TABLE(network->header, dexgen_tensor, tensors) + found->stored : NULL;
}

void *dexgen_data(const dexgen_network *network, const dexgen_tensor *stored)
{
    return network->arena && stored && stored->place == DEXGEN_PLACE_ARENA ? network->arena + stored->offset : NULL;
}

const char *dexgen_text(const dexgen_network *network, uint32_t offset)
{
    const dexgen_header *header = network->header;
    return header && offset && offset < header->bytes ? (const char *)header + offset : NULL;
}

const char *dexgen_host_nodes(const dexgen_network *network, uint32_t gap)
{
    const dexgen_header *header = network->header;
    return header && gap < header->gaps_count ? dexgen_text(network, DEXGEN_TABLE(header, dexgen_gap, gaps)[gap].nodes)
                                              : NULL;
}
