// What the two buses of the harness share: random stalls, and the rule that a beat on offer is held.
#pragma once
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

// The design broke a protocol.
struct Breach : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void require(bool kept, const char* breach) {
    if (!kept) throw Breach(breach);
}

// One channel's stalls: mostly single clocks, and now and then forty together.
class Stalls {
  public:
    void start(uint32_t seed, unsigned percent) { random.seed(seed), random.discard(2), chance = percent, left = 0; }

    // Call once a clock.
    bool next() {
        if (chance && !left) stalled = random() % 100 < chance, left = random() % 50 ? 1 : 40;
        return chance && (left--, stalled);
    }

  private:
    std::minstd_rand random;
    unsigned chance = 0, left = 0;
    bool stalled = false;
};

// Checks that a beat stays as it is until it is taken.
class HeldBeat {
  public:
    explicit HeldBeat(const char* channel) : channel(channel) {}

    template <class... Fields>
    void see(bool valid, bool ready, const Fields&... fields) {
        if (held.empty() && (!valid || ready)) return;
        std::string beat;
        (beat.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
        if (!held.empty() && (!valid || beat != held))
            throw Breach(std::string(channel) + " changed a beat that had not been taken");
        held = ready ? "" : beat;
    }

    void reset() { held.clear(); }

  private:
    const char* channel;
    std::string held;
};
