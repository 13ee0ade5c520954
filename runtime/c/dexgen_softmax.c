/* Softmax in double precision, rounded once, as dexgen defines it. Define DEXGEN_NO_SOFTMAX to leave it out. */
#include "dexgen_private.h"

#ifndef DEXGEN_NO_SOFTMAX

#define LN_2 UINT64_C(0xB17217F7D1CF7A) /* With 56 bits of fraction. */
#define HIDDEN_BIT (UINT64_C(1) << 52)

/* a * b / 2^64, to within 2. */
static uint64_t high_product(uint64_t a, uint64_t b)
{
    uint32_t a1 = (uint32_t)(a >> 32), b1 = (uint32_t)(b >> 32);
    return (uint64_t)a1 * b1 + ((uint64_t)a1 * (uint32_t)b >> 32) + ((uint64_t)b1 * (uint32_t)a >> 32);
}

/* e^-|x|, as 2^-k e^-r with r under ln 2. Its series is in whole numbers, as most small processors have no doubles. */
static double exponential(double x)
{
#define ONE (UINT64_C(1) << 63)
    static const uint64_t terms[] = {
        ONE / 355687428096000, ONE / 20922789888000, ONE / 1307674368000, ONE / 87178291200, ONE / 6227020800,
        ONE / 479001600, ONE / 39916800, ONE / 3628800, ONE / 362880, ONE / 40320, ONE / 5040, ONE / 720, ONE / 120,
        ONE / 24, ONE / 6, ONE / 2, ONE, ONE,
    };
    uint64_t bits, r, sum = 0;
    uint32_t exponent, k, i;
    memcpy(&bits, &x, sizeof bits);
    exponent = (uint32_t)(bits >> 52) & 2047;
    if (exponent > 1023 + 6) /* No float32 is as small as e^-128. */
        return 0;
    r = exponent < 1023 - 56 ? 0 : ((bits & (HIDDEN_BIT - 1)) | HIDDEN_BIT) << 10 >> (1023 + 6 - exponent);
    k = (uint32_t)(r >> 32) / ((uint32_t)(LN_2 >> 32) + 1); /* One too few at the worst. */
    if ((r -= k * LN_2) >= LN_2)
        r -= LN_2, k++;
    for (i = 0; i < sizeof terms / sizeof *terms; i++)
        sum = terms[i] - high_product(sum, r << 8);
    /* The sum is from 1/2 to 1, so its first bit adds to the exponent as it should. */
    bits = ((uint64_t)(1021 - k) << 52) + ((sum + 512) >> 10);
    memcpy(&x, &bits, sizeof x);
    return x;
}

static float element(const uint8_t *at)
{
    float value;
    memcpy(&value, at, sizeof value);
    return value;
}

static double scaled(float value, float beta)
{
    return beta == 1 ? (double)value : (double)value * (double)beta;
}

void dexgen_softmax(const uint8_t *source, uint8_t *target, uint32_t length, size_t step, float beta)
{
    float peak = element(source), share;
    double most, sum = 0;
    uint32_t i;
    for (i = 1; i < length; i++)
        if ((element(source + i * step) > peak) == (beta > 0))
            peak = element(source + i * step);
    most = scaled(peak, beta);
    for (i = 0; i < length; i++)
        sum += exponential(scaled(element(source + i * step), beta) - most);
    sum = 1 / sum;
    for (i = 0; i < length; i++) {
        share = (float)(exponential(scaled(element(source + i * step), beta) - most) * sum);
        memcpy(target + i * step, &share, sizeof share);
    }
}

#endif
