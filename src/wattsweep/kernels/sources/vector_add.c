// c = a + b. A thread has `per_thread` elements, a block's width apart, and loads before it stores.
KERNEL void vector_add(GLOBAL const real *a, GLOBAL const real *b, GLOBAL real *c, u64 n)
{
    const u64 first = (u64)GROUP_X * (BLOCK_X * per_thread) + LOCAL_X;
    real x[per_thread], y[per_thread];
    for (int k = 0; k < per_thread; k++) {
        const u64 i = first + k * BLOCK_X;
        x[k] = i < n ? a[i] : 0;
        y[k] = i < n ? b[i] : 0;
    }
    for (int k = 0; k < per_thread; k++)
        if (first + k * BLOCK_X < n)
            c[first + k * BLOCK_X] = x[k] + y[k];
}
