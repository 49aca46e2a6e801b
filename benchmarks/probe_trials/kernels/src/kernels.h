// Each function only starts its kernel. The pointers are the device's.
#pragma once
#include <cuda_runtime.h>

extern "C" {
void transpose(const float* in, float* out, int rows, int columns);
// One sum for each 1,024 values.
void block_sums(const float* values, float* sums, int blocks);
// How many of the values are 0, 1 and so on up to 15.
void histogram(const float* values, float* counts, int size);
// Multiplies by 2, or by what set_gain was last given.
void amplify(float* values, int size);
void set_gain(float value);
// Writes 42 once the work, which takes this long, is done.
void slow_answer(float* answer, double seconds, cudaStream_t stream);
}
