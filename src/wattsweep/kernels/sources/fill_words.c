// fill_random.c for integers, over their whole range, and for f16, which is put together from its
// bits because not every compiler knows the type.
KERNEL void fill_random(GLOBAL real *values, u64 count, u64 key, u64 threads)
{
    for (u64 i = (u64)GROUP_X * LOCAL_SIZE_X + LOCAL_X; i < count; i += threads) {
        u64 z = key + (i + 1) * 0x9E3779B97F4A7C15UL;
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9UL;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EBUL;
        z ^= z >> 31;
#if IS_HALF
        const int steps = (int)(z >> 53) - 1024;  // of 2^-10
        int mantissa = steps < 0 ? -steps : steps, exponent = 15;
        for (; mantissa && mantissa < 1024; exponent--)
            mantissa *= 2;
        z = steps ? (steps < 0) << 15 | exponent << 10 | (mantissa & 1023) : 0;
#endif
        values[i] = (real)z;
    }
}
