// C = alpha A B + beta C for row-major n x n matrices, one thread per element of C.
KERNEL void gemm_naive(GLOBAL const real *a, GLOBAL const real *b, GLOBAL real *c,
                       real alpha, real beta, int n)
{
    const int col = GROUP_X * BLOCK_X + LOCAL_X;
    const int row = GROUP_Y * BLOCK_Y + LOCAL_Y;
    if (row >= n || col >= n)
        return;

    real sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[(index_t)row * n + k] * b[(index_t)k * n + col];

    const index_t at = (index_t)row * n + col;
    c[at] = alpha * sum + beta * c[at];
}
