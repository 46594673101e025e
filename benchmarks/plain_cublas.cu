// `plain PRECISION N`: for each count of launches on stdin, prints the seconds per GEMM.
#include <chrono>
#include <cmath>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include <cublas_v2.h>

template <class Real> Real *random_matrix(size_t n, int bits)
{
    static std::mt19937_64 generator;
    std::vector<Real> values(n * n);
    const double step = std::ldexp(1, 1 - bits);
    for (Real &value : values)
        value = Real((generator() >> (64 - bits)) * step - 1);
    Real *matrix;
    cudaMalloc(&matrix, sizeof(Real) * n * n);
    cudaMemcpy(matrix, values.data(), sizeof(Real) * n * n, cudaMemcpyHostToDevice);
    return matrix;
}

template <class Real, class Gemm> int serve(int n, int bits, Gemm gemm)
{
    Real *a = random_matrix<Real>(n, bits), *b = random_matrix<Real>(n, bits);
    Real *c = random_matrix<Real>(n, bits);
    for (long launches; std::cin >> launches;) {
        if (gemm(a, b, c) || cudaDeviceSynchronize())  // a lead-in
            return 1;
        const auto start = std::chrono::steady_clock::now();
        for (long i = 0; i < launches; i++)
            gemm(a, b, c);
        cudaDeviceSynchronize();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        std::cout << taken.count() / launches << std::endl;
    }
    return 0;
}

int main(int, char **given)
{
    const std::string precision = given[1];
    const int n = std::stoi(given[2]);
    const double wide[] = {1.5, 0.5};
    const float narrow[] = {1.5, 0.5};
    const auto N = CUBLAS_OP_N;
    cublasHandle_t handle;
    cublasCreate(&handle);
    if (precision == "f64")
        return serve<double>(n, 53, [&](double *a, double *b, double *c) {
            return cublasDgemm(handle, N, N, n, n, n, wide, a, n, b, n, wide + 1, c, n);
        });
    if (precision == "f16")
        return serve<__half>(n, 11, [&](__half *a, __half *b, __half *c) {
            return cublasGemmEx(handle, N, N, n, n, n, narrow, a, CUDA_R_16F, n, b, CUDA_R_16F, n,
                                narrow + 1, c, CUDA_R_16F, n, CUBLAS_COMPUTE_32F,
                                CUBLAS_GEMM_DEFAULT);
        });
    if (precision == "tf32")
        cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH);
    return serve<float>(n, 24, [&](float *a, float *b, float *c) {
        return cublasSgemm(handle, N, N, n, n, n, narrow, a, n, b, n, narrow + 1, c, n);
    });
}
