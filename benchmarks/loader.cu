// A program that a careless replay would change. A thread fills pinned memory while the GPU works,
// and kernels on two streams count in device, pooled, managed and mapped memory. It prints its
// seconds and a digest of all that.
#include <chrono>
#include <cstdint>
#include <iostream>
#include <thread>

constexpr unsigned BATCHES = 5, VALUES = 100, LAUNCHES = 200;

__device__ unsigned launches;

template <int memory> __global__ void count(unsigned *sum, const unsigned *batch)
{
    float x = threadIdx.x * 1e-3f;
    for (int turn = 0; turn < 40000; turn++)
        x = fmaf(x, x, -1.9f);
    if (x == 9 || (!blockIdx.x && threadIdx.x < VALUES))  // x stays below 2
        atomicAdd(sum, batch[threadIdx.x]), atomicAdd(&launches, 1);
}

void load(unsigned *values, unsigned batch)
{
    for (unsigned i = 0; i < VALUES; i++) {
        values[i] = batch * VALUES + i;
        std::this_thread::sleep_for(std::chrono::milliseconds(8));  // so it outlasts a rest
    }
}

int main()
{
    unsigned *pinned, *batch, *sums[4];
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaMallocHost(&pinned, sizeof *pinned * VALUES);
    cudaMalloc(&batch, sizeof *batch * VALUES);
    cudaMalloc(&sums[0], sizeof **sums);
    cudaMallocAsync(&sums[1], sizeof **sums, 0);
    cudaMallocManaged(&sums[2], sizeof **sums);
    cudaMallocHost(&sums[3], sizeof **sums);
    for (unsigned *sum : sums)
        cudaMemset(sum, 0, sizeof *sum);

    const auto start = std::chrono::steady_clock::now();
    load(pinned, 0);
    for (unsigned number = 1; number <= BATCHES; number++) {
        cudaMemcpy(batch, pinned, sizeof *batch * VALUES, cudaMemcpyDefault);
        cudaDeviceSynchronize();
        std::thread loader(load, pinned, number);
        for (unsigned i = 0; i < LAUNCHES; i++) {
            count<0><<<132, 256, 0, streams[0]>>>(sums[0], batch);
            count<1><<<132, 256, 0, streams[1]>>>(sums[1], batch);
        }
        for (unsigned i = 0; i < LAUNCHES / 10; i++) {
            count<2><<<132, 256, 0, streams[0]>>>(sums[2], batch);
            count<3><<<132, 256, 0, streams[1]>>>(sums[3], batch);
        }
        cudaDeviceSynchronize();
        loader.join();
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    unsigned value;
    cudaMemcpyFromSymbol(&value, launches, sizeof value);
    std::uint64_t digest = value;
    for (unsigned *sum : sums) {
        cudaMemcpy(&value, sum, sizeof value, cudaMemcpyDefault);
        digest = digest * 1000003 + value;
    }
    if (const cudaError_t error = cudaGetLastError()) {
        std::cerr << cudaGetErrorString(error) << std::endl;
        return 1;
    }
    std::cout << taken.count() << ' ' << digest << std::endl;
}
