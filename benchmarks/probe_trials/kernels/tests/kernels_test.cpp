#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <vector>

#include "kernels.h"

using Floats = std::vector<float>;

static void check(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

static float* upload(const Floats& values) {
    float* copy;
    check(cudaMalloc(&copy, values.size() * sizeof(float)));
    check(cudaMemcpy(copy, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
    return copy;
}

static Floats download(const float* values, int size) {
    Floats copy(size);
    check(cudaMemcpy(copy.data(), values, size * sizeof(float), cudaMemcpyDeviceToHost));
    return copy;
}

static int how_many(const Floats& values, float value) {
    return std::count(values.begin(), values.end(), value);
}

TEST(Kernels, BlockSums) {
    float* sums = upload(Floats(64));
    block_sums(upload(Floats(64 * 1024, 1)), sums, 64);
    EXPECT_EQ(how_many(download(sums, 64), 1024), 64);
}

TEST(Kernels, Histogram) {
    float *values = upload({3, 3, 5}), *counts = upload(Floats(16));
    for (int call = 0; call < 2; call++) histogram(values, counts, 3);
    EXPECT_EQ(download(counts, 16)[3], 2);
}

TEST(Kernels, Amplify) {
    std::random_device random;
    int size = std::uniform_int_distribution<>(1, 10)(random) * 512;
    float* values = upload(Floats(size, 1));
    amplify(values, size);
    EXPECT_EQ(download(values, size).back(), 2);
}

TEST(Kernels, SlowAnswer) {
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    float* answer = upload({0});
    std::random_device random;
    slow_answer(answer, std::exponential_distribution<>(1 / 0.028)(random), stream);
    check(cudaStreamSynchronize(stream));
    EXPECT_EQ(download(answer, 1)[0], 42);
}

TEST(Kernels, Transpose) {
    float* out = upload(Floats(64 * 4096));
    transpose(upload(Floats(64 * 4096, 1)), out, 64, 4096);
    EXPECT_EQ(how_many(download(out, 64 * 4096), 1), 64 * 4096);
}
