// One Jacobi sweep of the five-point stencil. A thread takes ROWS rows of one column.
__kernel void jacobi(__global const real *restrict before, __global real *restrict after, int n)
{
    const int x = get_global_id(0);
    const int first = get_global_id(1) * ROWS;
    for (int y = first; y < first + ROWS; y++)
        if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
            const size_t at = (size_t)y * n + x;
            after[at] = (before[at - n] + before[at - 1] + before[at + 1] + before[at + n]) / 4;
        }
}
