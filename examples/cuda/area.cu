// The area of a rectangle, through the dispatcher. With the artifact in DIR:
//   nvcc -arch=native -dc DIR/mathblocks.ptx -o mathblocks.o
//   nvcc -arch=native -rdc=true -I DIR area.cu mathblocks.o -o area && ./area

#include <cstdio>

#include "mathblocks.h"

__global__ void area(MathBlockSlot* slots) {
    const MathBlockSlot* sides[] = {&slots[0], &slots[1]};
    mathblocks_operation_dispatch(MATHBLOCKS_OPERATION(SCALAR_MULTIPLY_V1), sides, 2, &slots[2]);
}

int main() {
    MathBlockSlot slots[3] = {}, *on_device = nullptr;
    slots[0].scalar_value = 6, slots[0].valid = 1;
    slots[1].scalar_value = 4, slots[1].valid = 1;
    cudaMalloc(&on_device, sizeof slots);
    cudaMemcpy(on_device, slots, sizeof slots, cudaMemcpyHostToDevice);
    area<<<1, MATHBLOCKS_BLOCK_THREADS>>>(on_device);
    cudaMemcpy(slots, on_device, sizeof slots, cudaMemcpyDeviceToHost);
    if (cudaError_t status = cudaGetLastError()) return std::fprintf(stderr, "%s\n", cudaGetErrorString(status)), 1;
    std::printf("area = %g\n", slots[2].scalar_value);
    return slots[2].valid ? 0 : 1;
}
