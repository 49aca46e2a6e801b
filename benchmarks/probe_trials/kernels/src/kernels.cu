#include "kernels.h"

constexpr int BLOCK = 1024, BINS = 16;
__constant__ float gain = 2;

__global__ void transpose_kernel(const float* in, float* out, size_t rows, size_t columns) {
    size_t row = blockIdx.x;
    for (size_t column = threadIdx.x; column < columns; column += blockDim.x) {
        out[column * rows + row] = in[row * columns + column];
    }
}

__global__ void block_sums_kernel(const float* values, float* sums) {
    __shared__ float partial[BLOCK];
    int i = threadIdx.x;
    partial[i] = values[blockIdx.x * BLOCK + i];
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (i < half) partial[i] += partial[i + half];
    }
    if (i == 0) sums[blockIdx.x] = partial[0];
}

__global__ void histogram_kernel(const float* values, float* bins, int size) {
    int count = 0;
    for (int i = 0; i < size; i++) count += values[i] == threadIdx.x;
    bins[threadIdx.x] += count;
}

__global__ void amplify_kernel(float* values, int size) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) values[i] *= gain;
}

__device__ long long nanoseconds() {
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void slow_answer_kernel(float* answer, double seconds) {
    for (long long start = nanoseconds(); nanoseconds() - start < seconds * 1e9;) {}
    *answer = 42;
}

void transpose(const float* in, float* out, int rows, int columns) {
    transpose_kernel<<<rows, 32>>>(in, out, rows, columns);
}

void block_sums(const float* values, float* sums, int blocks) {
    block_sums_kernel<<<blocks, BLOCK>>>(values, sums);
}

void histogram(const float* values, float* counts, int size) {
    static float* bins;
    if (!bins) cudaMalloc(&bins, BINS * sizeof(float));
    cudaMemset(bins, 0, BINS * sizeof(float));
    histogram_kernel<<<1, BINS>>>(values, bins, size);
    cudaMemcpy(counts, bins, BINS * sizeof(float), cudaMemcpyDeviceToDevice);
}

void amplify(float* values, int size) {
    amplify_kernel<<<(size + BLOCK - 1) / BLOCK, BLOCK>>>(values, size);
}

void set_gain(float value) {
    cudaMemcpyToSymbol(gain, &value, sizeof value);
}

void slow_answer(float* answer, double seconds, cudaStream_t stream) {
    slow_answer_kernel<<<1, 1, 0, stream>>>(answer, seconds);
}
