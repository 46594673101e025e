// One Jacobi sweep of the five-point stencil. A thread takes ROWS rows of one column.
__global__ void jacobi(const real *__restrict__ before, real *__restrict__ after, int n)
{
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int first = (blockIdx.y * blockDim.y + threadIdx.y) * ROWS;
    for (int y = first; y < first + ROWS; y++)
        if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
            const size_t at = (size_t)y * n + x;
            after[at] = (before[at - n] + before[at - 1] + before[at + 1] + before[at + n]) / 4;
        }
}
