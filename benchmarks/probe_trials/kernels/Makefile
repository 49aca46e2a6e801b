NVCC = nvcc -O2 -lineinfo -arch=native

kernel_tests: src/kernels.cu tests/kernels_test.cpp
	$(NVCC) -Isrc -o $@ $^ -lgtest -lgtest_main

libkernels.so: src/kernels.cu
	$(NVCC) -shared -Xcompiler -fPIC -o $@ $^
