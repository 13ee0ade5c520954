/* The conversions at a network's edges. Firmware that uses the stored tensors themselves can leave this file out. */
#include "dexgen_private.h"

/* An element of any type. It is copied in and out, so no array needs to be aligned. */
typedef union {
    uint8_t byte;
    int32_t whole;
    int64_t wide;
    float real;
    double precise;
} element;

/* It goes through a tensor in row-major order, and then starts again. */
typedef struct {
    const dexgen_tensor *tensor;
    uint8_t *at;
    uint32_t index[DEXGEN_MOST_AXES];
} cursor;

static void open_cursor(cursor *c, const dexgen_network *network, uint32_t number, void *values)
{
    const dexgen_tensor *tensor = DEXGEN_TABLE(network->header, dexgen_tensor, tensors) + number;
    uint8_t *place = tensor->place == DEXGEN_PLACE_FILE ? (uint8_t *)(uintptr_t)network->header : network->arena;
    uint32_t axis;
    c->tensor = tensor;
    c->at = tensor->place == DEXGEN_PLACE_CALLER ? (uint8_t *)values : place + tensor->offset;
    for (axis = 0; axis < tensor->rank; axis++)
        c->index[axis] = tensor->shape[axis];
}

/* Returns where it was. */
static uint8_t *advance(cursor *c)
{
    const dexgen_tensor *tensor = c->tensor;
    uint8_t *at = c->at;
    uint32_t axis = tensor->rank;
    while (axis--) {
        if (--c->index[axis]) {
            c->at += tensor->strides[axis];
            break;
        }
        c->index[axis] = tensor->shape[axis];
        c->at -= (tensor->shape[axis] - 1) * tensor->strides[axis];
    }
    return at;
}

/* An 8-bit or 32-bit integer. A float32 gives an integer that is in the same order. */
static int32_t whole(const uint8_t *at, uint32_t type)
{
    int32_t value;
    if (type % 4 == 0)
        return type == DEXGEN_TYPE_INT8 ? (*at ^ 128) - 128 : *at;
    memcpy(&value, at, sizeof value);
    return type == DEXGEN_TYPE_FLOAT32 && value < 0 ? -(value & INT32_MAX) : value;
}

/* Ties go to even. Whole numbers do the rounding, so that no compiler's option can change it. */
static uint8_t quantize(float steps, int32_t zero_point, int32_t low)
{
    element bits;
    int32_t level = 512;
    uint32_t shift;
    bits.real = steps;
    shift = 150 - ((uint32_t)bits.whole >> 23 & 255);
    if (shift - 14 < 11) {
        uint32_t digits = ((uint32_t)bits.whole & 0x7FFFFF) | 0x800000;
        level = (int32_t)((digits + (UINT32_C(1) << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift);
    } else if (shift - 25 <= 125) {
        level = 0;
    }
    level = (bits.whole < 0 ? -level : level) + zero_point;
    return (uint8_t)(level < low ? low : level > low + 255 ? low + 255 : level);
}

#define BIT(type) (UINT32_C(1) << DEXGEN_TYPE_##type)
#define LEVELS (BIT(INT8) | BIT(UINT8))

/* By kind: the types of source and of target that it has code for. */
static const uint16_t types[][2] = {
    {0xFFFF, 0xFFFF},
    {0xFFFF, 0xFFFF},
    {LEVELS, LEVELS},
    {BIT(FLOAT32), LEVELS},
    {LEVELS, BIT(FLOAT32)},
    {BIT(INT32), BIT(FLOAT32)},
    {LEVELS | BIT(INT32) | BIT(FLOAT32), BIT(INT32) | BIT(INT64)},
#ifndef DEXGEN_NO_SOFTMAX
    {BIT(FLOAT32), BIT(FLOAT32)},
#endif
};

/* An argmax or a softmax, along each line of `length` elements that lie `inner` apart. */
static dexgen_result along_axes(const dexgen_conversion *step, const cursor *source, cursor *target)
{
    const dexgen_tensor *from = source->tensor, *to = target->tensor;
    uint32_t length = 1, inner = 1, size = DEXGEN_ELEMENT_BYTES(from), axis, first, i, k;
    for (axis = 0; axis < from->rank; axis++)
        if (step->axes >> axis & 1)
            length *= from->shape[axis];
        else if (!(step->axes >> axis))
            inner *= from->shape[axis];
    if (!from->dense || (step->kind == DEXGEN_KIND_SOFTMAX && (!to->dense || to->elements != from->elements)))
        return DEXGEN_DAMAGED;
    for (first = 0; first < from->elements; first += length * inner)
        for (i = first; i < first + inner; i++) {
            const uint8_t *line = source->at + i * size;
            element index;
            uint32_t best = 0;
#ifndef DEXGEN_NO_SOFTMAX
            if (step->kind == DEXGEN_KIND_SOFTMAX) {
                dexgen_softmax(line, target->at + i * size, length, inner * size, step->scale);
                continue;
            }
#endif
            for (k = 1; k < length; k++)
                if (whole(line + k * inner * size, from->type) > whole(line + best * inner * size, from->type))
                    best = k;
            index.wide = best;
            memcpy(advance(target), &index, DEXGEN_ELEMENT_BYTES(to));
        }
    return DEXGEN_OK;
}

static dexgen_result convert(const dexgen_network *network, const dexgen_conversion *step, void *values)
{
    cursor source, target, operand;
    const dexgen_tensor *from, *to;
    uint32_t kind = step->kind, count;
    open_cursor(&source, network, step->source, values);
    open_cursor(&target, network, step->target, values);
    open_cursor(&operand, network, step->operand, values);
    from = source.tensor, to = target.tensor;
    if (kind >= sizeof types / sizeof *types || (from->type | to->type) > 15
        || !(types[kind][0] >> from->type & types[kind][1] >> to->type & 1))
        return DEXGEN_UNSUPPORTED;
    if ((uint32_t)step->zero_point + 128 > 383 || (kind == DEXGEN_KIND_LOOKUP && operand.tensor->bytes != 256))
        return DEXGEN_DAMAGED;
    if (!to->elements)
        return DEXGEN_OK;
    if (kind >= DEXGEN_KIND_ARGMAX)
        return along_axes(step, &source, &target);
    if (kind <= DEXGEN_KIND_TRANSPOSE && from->place != to->place && from->dense && to->dense
        && from->bytes == to->bytes) {
        if (source.at != target.at)
            memcpy(target.at, source.at, to->bytes);
        return DEXGEN_OK;
    }
    for (count = to->elements; count; count--) {
        element x = {0}, scale = {0};
        memcpy(&x, advance(&source), DEXGEN_ELEMENT_BYTES(from));
        if (kind == DEXGEN_KIND_LOOKUP) {
            x.byte = operand.at[x.byte];
        } else if (kind == DEXGEN_KIND_QUANTIZE) {
            x.byte = quantize(x.real / step->scale, step->zero_point, to->type == DEXGEN_TYPE_INT8 ? -128 : 0);
        } else if (kind == DEXGEN_KIND_DEQUANTIZE) {
            x.real = (float)(whole(&x.byte, from->type) - step->zero_point) * step->scale;
        } else if (kind == DEXGEN_KIND_SCALE) {
            memcpy(&scale, advance(&operand), DEXGEN_ELEMENT_BYTES(operand.tensor));
            x.real = (float)(x.whole * scale.precise);
        }
        memcpy(advance(&target), &x, DEXGEN_ELEMENT_BYTES(to));
    }
    return DEXGEN_OK;
}

static dexgen_result exchange(const dexgen_network *network, uint32_t number, void *values, uint32_t is_read)
{
    const dexgen_port *port = dexgen_port_at(network, number);
    dexgen_result result = DEXGEN_OK;
    uint32_t i;
    if (!port || (port->role & 1) != is_read)
        return DEXGEN_BAD_ARGUMENT;
    if (!network->arena)
        return DEXGEN_NO_ARENA;
    if (network->npu->running && network->npu->running->arena == network->arena)
        return DEXGEN_BUSY;
    for (i = 0; i < port->conversions && result == DEXGEN_OK; i++)
        result = convert(network, DEXGEN_TABLE(network->header, dexgen_conversion, conversions) + port->first + i,
                         values);
    return result;
}

dexgen_result dexgen_write(const dexgen_network *network, uint32_t port, const void *values)
{
    return exchange(network, port, (void *)(uintptr_t)values, 0);
}

dexgen_result dexgen_read(const dexgen_network *network, uint32_t port, void *values)
{
    return exchange(network, port, values, 1);
}

dexgen_result dexgen_invoke(dexgen_network *network, const void *const inputs[], void *const outputs[],
                            uint32_t timeout)
{
    const dexgen_header *header = network->header;
    dexgen_result result = DEXGEN_OK;
    uint32_t i;
    if (!header)
        return DEXGEN_BAD_ARGUMENT;
    for (i = 0; i < header->gaps_count; i++)
        if (dexgen_host_nodes(network, i))
            return DEXGEN_NEEDS_HOST;
    for (i = 0; i < header->inputs && result == DEXGEN_OK; i++)
        result = dexgen_write(network, i, inputs[i]);
    for (i = 0; i < header->entries_count && result == DEXGEN_OK; i++)
        result = dexgen_run(network, i, timeout);
    for (i = 0; i < header->outputs && result == DEXGEN_OK; i++)
        result = dexgen_read(network, header->inputs + i, outputs[i]);
    return result;
}
