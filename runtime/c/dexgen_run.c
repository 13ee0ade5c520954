/* Starting a program, and finding out how it ended. */
#include "dexgen_private.h"

/* How often the status is read while a stopped NPU waits for memory's last answers. */
#define QUIET_POLLS 100000

static uint32_t get(const dexgen_npu *npu, uint32_t offset)
{
    return dexgen_platform_read(npu->context, offset);
}

void dexgen_init(dexgen_npu *npu, void *context)
{
    npu->context = context;
    npu->error = DEXGEN_ERROR_NONE;
    npu->running = NULL;
    npu->result = DEXGEN_OK;
}

dexgen_result dexgen_start(dexgen_network *network, uint32_t program, uint32_t timeout, dexgen_callback done)
{
    const dexgen_entry *entry = dexgen_entry_at(network, program);
    dexgen_npu *npu = network->npu;
    void *context;
    if (!entry)
        return DEXGEN_BAD_ARGUMENT;
    if (!network->arena)
        return DEXGEN_NO_ARENA;
    if (npu->running || get(npu, DEXGEN_REGISTER_STATUS) & DEXGEN_STATUS_BUSY)
        return DEXGEN_BUSY;
    context = npu->context;
    dexgen_platform_clean(context, network->arena, network->header->shared_bytes);
    /* An end that nobody saw, before this runtime began, must not pass for this program's. */
    dexgen_platform_write(context, DEXGEN_REGISTER_CONTROL, DEXGEN_CONTROL_ACKNOWLEDGE);
    dexgen_platform_write(context, DEXGEN_REGISTER_INTERRUPT, done != NULL);
    dexgen_platform_write(context, DEXGEN_REGISTER_NETWORK_ADDRESS, network->file_address);
    dexgen_platform_write(context, DEXGEN_REGISTER_NETWORK_SIZE, network->header->bytes);
    dexgen_platform_write(context, DEXGEN_REGISTER_ARENA_ADDRESS, network->arena_address);
    dexgen_platform_write(context, DEXGEN_REGISTER_ARENA_SIZE, network->header->shared_bytes);
    dexgen_platform_write(context, DEXGEN_REGISTER_PROGRAM, entry->offset);
    dexgen_platform_write(context, DEXGEN_REGISTER_COMPUTES, entry->computes);
    dexgen_platform_write(context, DEXGEN_REGISTER_LOADS, entry->loads);
    dexgen_platform_write(context, DEXGEN_REGISTER_STORES, entry->stores);
    npu->done = done;
    npu->timeout = timeout;
    npu->clocks = UINT32_MAX;
    npu->result = DEXGEN_BUSY;
    npu->running = network;
    dexgen_platform_write(context, DEXGEN_REGISTER_CONTROL, DEXGEN_CONTROL_START);
    return DEXGEN_OK;
}

/* A poll takes a clock at the least, so a counter that stands still shows an NPU that has died. */
static int is_late(dexgen_npu *npu)
{
    uint32_t before = npu->clocks;
    npu->clocks = get(npu, DEXGEN_REGISTER_CLOCKS);
    return npu->clocks > npu->timeout || npu->clocks == before;
}

static dexgen_result stop(const dexgen_npu *npu)
{
    uint32_t polls;
    dexgen_platform_write(npu->context, DEXGEN_REGISTER_CONTROL, DEXGEN_CONTROL_RESET);
    for (polls = 0; polls < QUIET_POLLS; polls++)
        if (!(get(npu, DEXGEN_REGISTER_STATUS) & DEXGEN_STATUS_BUSY))
            return DEXGEN_TIMEOUT;
    return DEXGEN_STUCK;
}

dexgen_result dexgen_poll(dexgen_npu *npu)
{
    dexgen_network *network = npu->running;
    dexgen_result result = DEXGEN_OK;
    uint32_t status;
    if (!network)
        return npu->result;
    status = get(npu, DEXGEN_REGISTER_STATUS);
    if (status & DEXGEN_STATUS_ERROR) {
        npu->error = get(npu, DEXGEN_REGISTER_ERROR);
        result = stop(npu) == DEXGEN_STUCK ? DEXGEN_STUCK : DEXGEN_FAILED;
    } else if (status & DEXGEN_STATUS_DONE) {
        dexgen_platform_write(npu->context, DEXGEN_REGISTER_CONTROL, DEXGEN_CONTROL_ACKNOWLEDGE);
    } else if (npu->timeout && is_late(npu)) {
        result = stop(npu);
    } else {
        return DEXGEN_BUSY;
    }
    dexgen_platform_invalidate(npu->context, network->arena, network->header->shared_bytes);
    npu->result = result;
    npu->running = NULL;
    if (npu->done)
        npu->done(network, result);
    return result;
}

dexgen_result dexgen_run(dexgen_network *network, uint32_t program, uint32_t timeout)
{
    dexgen_result result = dexgen_start(network, program, timeout, NULL);
    if (result == DEXGEN_OK)
        while ((result = dexgen_poll(network->npu)) == DEXGEN_BUSY)
            continue;
    return result;
}

void dexgen_counters(const dexgen_npu *npu, uint32_t counters[DEXGEN_COUNTERS])
{
    uint32_t i;
    for (i = 0; i < DEXGEN_COUNTERS; i++)
        counters[i] = get(npu, DEXGEN_REGISTER_CLOCKS + 4 * i);
}
