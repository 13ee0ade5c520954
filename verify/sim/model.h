// What every main program of a Verilated design shares: its clock and reset, and its files.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "Vtop.h"

// A design with scan works as usual while its test enable is low.
template <class Top>
auto leave_test_mode(Top* top, int) -> decltype(void(top->test_enable = 0)) { top->test_enable = 0; }
inline void leave_test_mode(Vtop*, long) {}

// State starts random, so a missing reset shows.
class Model {
  public:
    Vtop* const top = (Verilated::randReset(2), Verilated::randSeed(1), Verilated::defaultContextp()->threads(1), new Vtop);

    Model() { leave_test_mode(top, 0); }

    void set_clock(bool level) { top->clk = level, top->eval(); }

    void reset() {
        top->rst = 1;
        for (int i = 0; i < 4; i++) set_clock(i % 2);
        top->rst = 0;
    }
};

inline std::vector<uint8_t> read_input(const char* name) {
    std::vector<uint8_t> bytes(std::filesystem::file_size(name));
    if (!std::fread(bytes.data(), bytes.size(), 1, std::fopen(name, "rb"))) std::exit(1);
    return bytes;
}

inline void close_output(FILE* file) {
    if (std::ferror(file) || std::fclose(file)) std::perror("Error: cannot write the results"), std::exit(1);
}

double sc_time_stamp() { return 0; }
