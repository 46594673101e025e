// The launch loops as a CUDA programmer would write them. For each line "SYNC LAUNCHES" on stdin,
// it prints the seconds per launch. kernel.h holds the kernel, as wattsweep compiles it.
// With -DDRIVER_API the loop calls the driver itself, as wattsweep's does, and not the runtime.
#include <chrono>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include <cuda.h>

#include "kernel.h"

int main()
{
    int n = 64;
    std::mt19937 generator;
    std::vector<double> values(n * n);
    double *matrices[3];
    for (double *&matrix : matrices) {
        for (double &value : values)
            value = std::uniform_real_distribution<>(-1, 1)(generator);
        cudaMalloc(&matrix, sizeof(double) * n * n);
        cudaMemcpy(matrix, values.data(), sizeof(double) * n * n, cudaMemcpyHostToDevice);
    }
    cudaEvent_t events[2];
    for (cudaEvent_t &event : events)
        cudaEventCreateWithFlags(&event, cudaEventDisableTiming);

#ifdef DRIVER_API
    CUfunction function;
    cudaGetFuncBySymbol(&function, (const void *)gemm_naive);
    double alpha = 1.5, beta = 0.5;
    void *arguments[] = {&matrices[0], &matrices[1], &matrices[2], &alpha, &beta, &n};
#endif

    std::string sync;
    for (long launches; std::cin >> sync >> launches;) {
        const bool chained = sync == "event";
        const auto start = std::chrono::steady_clock::now();
        for (long i = 0; i < launches; i++) {
#ifdef DRIVER_API
            if (cuLaunchKernel(function, n / 16, n / 16, 1, 16, 16, 1, 0, 0, arguments, 0))
                return 1;
            if (chained) {
                cuEventRecord(events[i % 2], 0);
                cuStreamWaitEvent(0, events[i % 2], 0);
                if (i)
                    cuEventSynchronize(events[(i + 1) % 2]);
            }
#else
            gemm_naive<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(matrices[0], matrices[1],
                                                              matrices[2], 1.5, 0.5, n);
            if (chained) {
                cudaEventRecord(events[i % 2]);
                cudaStreamWaitEvent(0, events[i % 2]);
                if (i)
                    cudaEventSynchronize(events[(i + 1) % 2]);
            }
#endif
        }
        if (cudaDeviceSynchronize() || cudaGetLastError())
            return 1;
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        std::cout << taken.count() / launches << std::endl;
    }
}
