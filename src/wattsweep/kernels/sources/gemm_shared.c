// C = alpha A B + beta C for row-major n x n matrices, through square tiles in shared memory.
#define TILE BLOCK_X

KERNEL void gemm_shared(GLOBAL const real *a, GLOBAL const real *b, GLOBAL real *c,
                        real alpha, real beta, int n)
{
    SHARED real a_tile[TILE][TILE];
    SHARED real b_tile[TILE][TILE];
    const int x = LOCAL_X, y = LOCAL_Y;
    const int col = GROUP_X * TILE + x;
    const int row = GROUP_Y * TILE + y;

    // Threads beyond the edge load zeros and stay, since all must reach each barrier.
    real sum = 0;
    for (int first = 0; first < n; first += TILE) {
        a_tile[y][x] = row < n && first + x < n ? a[(index_t)row * n + first + x] : 0;
        b_tile[y][x] = col < n && first + y < n ? b[(index_t)(first + y) * n + col] : 0;
        BARRIER;
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        BARRIER;
    }

    if (row < n && col < n) {
        const index_t at = (index_t)row * n + col;
        c[at] = alpha * sum + beta * c[at];
    }
}
