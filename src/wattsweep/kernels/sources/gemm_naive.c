// C = alpha A B + beta C for row-major n x n matrices, one thread per element of C.
KERNEL void gemm_naive(GLOBAL const real *a, GLOBAL const real *b, GLOBAL real *c,
                       real alpha, real beta, int n)
{
    const int col = GROUP_X * BLOCK_X + LOCAL_X;
    const int row = GROUP_Y * BLOCK_Y + LOCAL_Y;
    if (row >= n || col >= n)
        return;

    GLOBAL const real *a_row = a + (u64)row * n;
    GLOBAL const real *b_col = b + col;
    real sum = 0;
    for (int k = 0; k < n; k++, b_col += n)
        sum += a_row[k] * *b_col;

    const u64 at = (u64)row * n + col;
    c[at] = alpha * sum + beta * c[at];
}
