// Element i is output i of SplitMix64 started at `key`, spread over [-1, 1) with a full mantissa.
KERNEL void fill_random(GLOBAL real *values, u64 count, u64 key, u64 threads)
{
    for (u64 i = (u64)GROUP_X * LOCAL_SIZE_X + LOCAL_X; i < count; i += threads) {
        u64 z = key + (i + 1) * 0x9E3779B97F4A7C15UL;
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9UL;
        z = (z ^ (z >> 27)) * 0x94D049BB133111EBUL;
        z ^= z >> 31;
        values[i] = (real)(z >> (64 - MANTISSA_BITS)) / (real)((u64)1 << (MANTISSA_BITS - 1)) - 1;
    }
}
