// As plain_cuda.cu, on the first OpenCL GPU. Its arguments are the kernel's file and build options.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

int main(int, char **arguments)
{
    cl_platform_id platforms[8];
    cl_uint count = 0;
    cl_device_id device = nullptr;
    clGetPlatformIDs(8, platforms, &count);
    for (cl_uint i = 0; i < count && !device; i++)
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, nullptr);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);

    std::ifstream file(arguments[1]);
    const std::string source(std::istreambuf_iterator<char>(file), {});
    const char *text = source.c_str();
    cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    if (clBuildProgram(program, 1, &device, arguments[2], nullptr, nullptr))
        return 1;
    cl_kernel kernel = clCreateKernel(program, "gemm_naive", nullptr);

    const int n = 64;
    const double alpha = 1.5, beta = 0.5;
    std::mt19937 generator;
    std::vector<double> values(n * n);
    for (int i = 0; i < 3; i++) {
        for (double &value : values)
            value = std::uniform_real_distribution<>(-1, 1)(generator);
        cl_mem matrix = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                       sizeof(double) * n * n, values.data(), nullptr);
        clSetKernelArg(kernel, i, sizeof matrix, &matrix);
    }
    clSetKernelArg(kernel, 3, sizeof alpha, &alpha);
    clSetKernelArg(kernel, 4, sizeof beta, &beta);
    clSetKernelArg(kernel, 5, sizeof n, &n);

    const size_t threads[] = {n, n}, block[] = {16, 16};
    std::string sync;
    for (long launches; std::cin >> sync >> launches;) {
        const bool chained = sync == "event";
        const auto start = std::chrono::steady_clock::now();
        cl_event previous = nullptr, now = nullptr;
        for (long i = 0; i < launches; i++, previous = now) {
            if (clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, threads, block, previous ? 1 : 0,
                                       previous ? &previous : nullptr, chained ? &now : nullptr))
                return 1;
            if (previous) {
                clWaitForEvents(1, &previous);
                clReleaseEvent(previous);
            }
        }
        if (previous)
            clReleaseEvent(previous);
        clFinish(queue);
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
        std::cout << taken.count() / launches << std::endl;
    }
}
