// a[i] += 1 in a grid-stride loop. `stride` is the number of threads in the whole grid.
KERNEL void stream_increment(GLOBAL real *a, u64 n, u64 stride)
{
    u64 i = (u64)GROUP_X * BLOCK_X + LOCAL_X;
    // Four loads at a time, since a compiler will not move one past the store before it.
    for (; i + 3 * stride < n; i += 4 * stride) {
        real values[4];
        for (int k = 0; k < 4; k++)
            values[k] = a[i + k * stride];
        for (int k = 0; k < 4; k++)
            a[i + k * stride] = values[k] + 1;
    }
    for (; i < n; i += stride)
        a[i] += 1;
}
