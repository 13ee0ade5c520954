// Clocks the system, and copies its console to a file, until the firmware ends or that many clocks have passed.
#include "model.h"

int main(int, char** arguments) {
    constexpr int END_OF_TRANSMISSION = 4;
    FILE* console = std::fopen("console", "wb");
    Model system;
    system.top->serial_source_ready = 1, system.top->serial_sink_valid = 0;
    for (int i = 0; i < 4; i++) system.reset();
    for (uint64_t clocks = std::strtoull(arguments[1], nullptr, 10); clocks; clocks--) {
        system.set_clock(false), system.set_clock(true);
        if (!system.top->serial_source_valid) continue;
        if (system.top->serial_source_data == END_OF_TRANSMISSION) return close_output(console), 0;
        std::fputc(system.top->serial_source_data, console);
    }
    std::printf("Error: the firmware did not end within %s clocks\n", arguments[1]);
    return 1;
}
