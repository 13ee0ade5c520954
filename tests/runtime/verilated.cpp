// The runtime's platform on a Verilated NPU, and firmware that runs network.bin by polling and then by interrupt.
#include "board.h"
#include "dexgen.h"

alignas(DEXGEN_ALIGNMENT) static uint8_t memory[1 << 18];
constexpr uint32_t ORIGIN = 0x20000F80;

static Board& board(void* context) { return *static_cast<Board*>(context); }
uint32_t dexgen_platform_read(void* context, uint32_t offset) { return board(context).read(offset); }
void dexgen_platform_write(void* context, uint32_t offset, uint32_t value) { board(context).write(offset, value); }
void dexgen_platform_clean(void*, const void*, size_t) {}
void dexgen_platform_invalidate(void*, void*, size_t) {}
uint32_t dexgen_platform_address(void*, const void* pointer) { return ORIGIN + ((const uint8_t*)pointer - memory); }

#define EXPECT(condition) \
    if (!(condition)) return std::puts("Error: not so: " #condition), 1

int main() {
    const auto file = read_input("network.bin"), input = read_input("input.bin");
    std::copy(file.begin(), file.end(), memory);
    Board npu_board;
    dexgen_npu npu;
    dexgen_network network;
    dexgen_init(&npu, &npu_board);
    EXPECT(dexgen_load(&network, &npu, memory, file.size()) == DEXGEN_OK);
    const dexgen_header& header = *network.header;
    uint8_t* const arena = memory + file.size();
    EXPECT(dexgen_set_arena(&network, arena, header.arena_bytes) == DEXGEN_OK);
    npu_board.memory.map(ORIGIN, memory, file.size(), false);
    npu_board.memory.map(ORIGIN + file.size(), arena, header.shared_bytes, true);
    npu_board.memory.bytes_per_clock = header.memory_bytes_per_clock, npu_board.memory.latency = header.memory_latency;
    const uint32_t patience = 2 * dexgen_entry_at(&network, 0)->clocks;

    EXPECT(dexgen_run(&network, 0, 50) == DEXGEN_TIMEOUT);
    npu_board.memory.bad_read = ORIGIN + dexgen_entry_at(&network, 0)->offset;
    EXPECT(dexgen_run(&network, 0, patience) == DEXGEN_FAILED && npu.error == DEXGEN_ERROR_BUS_READ);
    npu_board.memory.bad_read = -1;

    static dexgen_result ending = DEXGEN_BUSY;
    EXPECT(dexgen_write(&network, 0, input.data()) == DEXGEN_OK);
    EXPECT(dexgen_start(&network, 0, patience, [](dexgen_network*, dexgen_result result) { ending = result; }) == DEXGEN_OK);
    EXPECT(npu_board.wait(patience) && ending == DEXGEN_BUSY);
    EXPECT(dexgen_poll(&npu) == DEXGEN_OK && ending == DEXGEN_OK && !npu_board.wait(3));
    uint32_t counters[DEXGEN_COUNTERS];
    dexgen_counters(&npu, counters);
    EXPECT(counters[DEXGEN_COUNTER_ARRAY_CLOCKS] && counters[DEXGEN_COUNTER_CLOCKS] <= patience);

    FILE* outputs = std::fopen("outputs.bin", "wb");
    for (uint32_t port = header.inputs; port < header.inputs + header.outputs; port++) {
        std::vector<uint8_t> values(dexgen_describe(&network, port)->bytes);
        EXPECT(dexgen_read(&network, port, values.data()) == DEXGEN_OK);
        std::fwrite(values.data(), 1, values.size(), outputs);
    }
    close_output(outputs);
}
