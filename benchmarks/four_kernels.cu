// A loop of four unlike kernels, of 2 ms, 350 us, 120 us and 19 us on an H100.
// An order is "STEPS" and each kernel's launches in a step. It is the one argument, or else each
// line of stdin is one. For each order, a line gives its seconds and a digest of the results.
#include <chrono>
#include <cstdint>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

constexpr unsigned BLOCKS = 1056, THREADS = 256, RESULTS = BLOCKS * THREADS;
constexpr unsigned STREAMED = 1 << 25, LINKS = 1 << 20;

__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ unsigned scrambled(unsigned value)
{
    value = (value ^ value >> 16) * 2654435761u;
    return value ^ value >> 15;
}

__global__ void fill(uint4 *values)
{
    const unsigned i = 4 * thread_index();
    values[i / 4] = {scrambled(i), scrambled(i + 1), scrambled(i + 2), scrambled(i + 3)};
}

// Every kernel adds to the results, so a replay that is not undone changes the digest.
__global__ void multiply_add(unsigned *results)
{
    float chains[8];
    for (int chain = 0; chain < 8; chain++)
        chains[chain] = scrambled(8 * thread_index() + chain) * 0x1p-32f;
#pragma unroll 16
    for (int turn = 0; turn < 30000; turn++)
        for (float &x : chains)
            x = fmaf(x, x, -1.9f);  // chaotic and bounded, so that its bits keep changing
    for (float x : chains)
        results[thread_index()] += __float_as_uint(x);
}

__global__ void stream(unsigned *results, const uint4 *from, uint4 *to)
{
    const uint4 value = to[thread_index()] = from[thread_index()];
    if (thread_index() < THREADS)
        results[thread_index()] += value.x;
}

__global__ void chase(unsigned *results, const unsigned *links)
{
    unsigned at = thread_index();
    for (int turn = 0; turn < 600; turn++)
        at = (links[at] + turn) % LINKS;
    results[thread_index()] += at;
}

__global__ void sines(unsigned *results)
{
    float x = scrambled(thread_index()) * 0x1p-32f;
    for (int turn = 0; turn < 256; turn++)
        x = 3 * __sinf(x);
    results[thread_index()] += __float_as_uint(x);
}

int main(int count, char **arguments)
{
    unsigned *results;
    uint4 *from, *to;
    cudaMalloc(&results, sizeof *results * RESULTS);
    cudaMalloc(&from, sizeof *from * STREAMED);
    cudaMalloc(&to, sizeof *to * STREAMED);
    cudaMemset(results, 0, sizeof *results * RESULTS);
    fill<<<STREAMED / THREADS, THREADS>>>(from);

    std::istringstream given(count > 1 ? arguments[1] : "");
    std::istream &orders = count > 1 ? given : std::cin;
    for (long steps, a, b, c, d; orders >> steps >> a >> b >> c >> d;) {
        const auto start = std::chrono::steady_clock::now();
        for (long step = 0; step < steps; step++) {
            for (long i = 0; i < a; i++)
                multiply_add<<<BLOCKS, THREADS>>>(results);
            for (long i = 0; i < b; i++)
                stream<<<STREAMED / THREADS, THREADS>>>(results, from, to);
            for (long i = 0; i < c; i++)
                chase<<<132, 32>>>(results, (const unsigned *)from);
            for (long i = 0; i < d; i++)
                sines<<<BLOCKS, THREADS>>>(results);
        }
        cudaDeviceSynchronize();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        std::vector<unsigned> some(THREADS);
        cudaMemcpy(some.data(), results, sizeof *results * THREADS, cudaMemcpyDeviceToHost);
        if (const cudaError_t error = cudaGetLastError()) {
            std::cerr << cudaGetErrorString(error) << std::endl;
            return 1;
        }
        std::uint64_t digest = 0;
        for (unsigned value : some)
            digest = digest * 1000003 + value;
        std::cout << taken.count() << ' ' << digest << std::endl;
    }
}
