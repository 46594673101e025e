// One step of the network: the lower thread of each pair puts its two keys in order.
// The first step goes from one array to another, so it writes every key. Later ones only swap.
KERNEL void bitonic_sort(GLOBAL const real *from, GLOBAL real *to, u64 n, u64 mask, u64 is_first)
{
    const u64 i = (u64)GROUP_X * BLOCK_X + LOCAL_X, partner = i ^ mask;
    if (i >= n || partner < i)
        return;
    const real own = from[i], other = partner < n ? from[partner] : own;
    if (own > other) {
        to[i] = other;
        to[partner] = own;
    } else if (is_first) {
        to[i] = own;
        if (partner < n)
            to[partner] = other;
    }
}
