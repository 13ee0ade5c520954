// platform.h on the Verilated block. host.h is dexgen's model of a processor and its DMA channels.
#include <algorithm>

#include "host.h"

extern "C" {
#include "platform.h"
}

static Host& host() {
    static Host only;
    return only;
}

static uint8_t* results;
static size_t room;

void register_write(uint32_t offset, uint32_t word) { host().write(offset, word); }
uint32_t register_read(uint32_t offset) { return host().read(offset); }
void dma_send_activations(const void* data, size_t bytes) { host().send_activations((const uint8_t*)data, bytes); }
void dma_send_weights(const void* data, size_t bytes) { host().send_weights((const uint8_t*)data, bytes); }
void dma_receive_results(void* data, size_t bytes) { results = (uint8_t*)data, room = bytes; }

void wait_for_interrupt(void) {
    host().wait(20000);
    std::copy_n(host().results.begin(), std::min(room, host().results.size()), results);
    host().results.clear();
}
