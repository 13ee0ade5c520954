/* Softmax in double precision, rounded once, as dexgen defines it. Define DEXGEN_NO_SOFTMAX to leave it out. */
#include "dexgen_private.h"

#ifndef DEXGEN_NO_SOFTMAX

/* Of x <= 0, to about the last bit: x = k ln 2 + r, and e^r by its series. */
static double exponential(double x)
{
    static const double terms[] = {
        1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040,
        1.0 / 720,        1.0 / 120,       1.0 / 24,       1.0 / 6,       1.0 / 2,      1.0,         1.0,
    };
    /* ln 2 in two parts. The first has so few bits that its product with k is exact. */
    const double high = 0.693145751953125, low = 1.4286068203094172321e-6;
    double sum = 0, power, r;
    uint64_t bits;
    int32_t k;
    size_t i;
    if (!(x > -200 && x <= 0)) /* No float32 is as small as e^-200. */
        return 0;
    k = (int32_t)(x * 1.4426950408889634 - 0.5);
    r = x - k * high - k * low;
    for (i = 0; i < sizeof terms / sizeof *terms; i++)
        sum = sum * r + terms[i];
    bits = (uint64_t)(1023 + k) << 52;
    memcpy(&power, &bits, sizeof power);
    return sum * power;
}

static double scaled(const uint8_t *at, float beta)
{
    float value;
    memcpy(&value, at, sizeof value);
    return (double)value * (double)beta;
}

void dexgen_softmax(const uint8_t *source, uint8_t *target, uint32_t length, size_t step, float beta)
{
    double most = scaled(source, beta), sum = 0;
    uint32_t i;
    for (i = 1; i < length; i++)
        if (scaled(source + i * step, beta) > most)
            most = scaled(source + i * step, beta);
    for (i = 0; i < length; i++)
        sum += exponential(scaled(source + i * step, beta) - most);
    for (i = 0; i < length; i++) {
        float share = (float)(exponential(scaled(source + i * step, beta) - most) / sum);
        memcpy(target + i * step, &share, sizeof share);
    }
}

#endif
