// What the player needs of a Verilated design. dexgen writes bind() for each design.
#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

struct Field {
    void* data;
    size_t bytes;
};

struct Channel {
    const char* name;
    bool is_output;
    uint8_t* valid;
    uint8_t* ready;  // Null on a monitor.
    std::vector<Field> fields;
};

struct Binding {
    uint8_t* clk;
    uint8_t* rst;
    std::function<void()> eval;
    std::vector<Channel> channels;
};

Binding bind();
