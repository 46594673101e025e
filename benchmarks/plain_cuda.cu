// The launch loops as a CUDA programmer would write them. For each line "SYNC LAUNCHES" on stdin,
// it prints the seconds per launch. kernel.h holds the kernel, as wattsweep compiles it.
#include <chrono>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "kernel.h"

int main()
{
    const int n = 64;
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

    std::string sync;
    for (long launches; std::cin >> sync >> launches;) {
        const bool chained = sync == "event";
        const auto start = std::chrono::steady_clock::now();
        for (long i = 0; i < launches; i++) {
            gemm_naive<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(matrices[0], matrices[1],
                                                              matrices[2], 1.5, 0.5, n);
            if (chained) {
                cudaEventRecord(events[i % 2]);
                cudaStreamWaitEvent(0, events[i % 2]);
                if (i)
                    cudaEventSynchronize(events[(i + 1) % 2]);
            }
        }
        if (cudaDeviceSynchronize() || cudaGetLastError())
            return 1;
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        std::cout << taken.count() / launches << std::endl;
    }
}
