// Adds row y of the n x n matrix a, times b[y], to row y of c. One thread per element.
KERNEL void row_scale(GLOBAL const real *a, GLOBAL const real *b, GLOBAL real *c, u64 n)
{
    const u64 column = GROUP_X * BLOCK_X + LOCAL_X, row = GROUP_Y * BLOCK_Y + LOCAL_Y;
    if (column < n && row < n)
        c[row * n + column] += a[row * n + column] * b[row];
}
