// A consumer of the dispatcher: one block for each call in a file, whose slots and words it updates.
// tests/tests/suite/dispatcher.rs writes the file and checks the results.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <vector>

#include "mathblocks.h"

struct Call {
    int32_t family, opcode, input_count, first_slot;
};

__global__ void run_calls(const Call* calls, MathBlockSlot* slots) {
    const Call call = calls[blockIdx.x];
    const MathBlockSlot* inputs[6];
    for (int k = 0; k < call.input_count; ++k) inputs[k] = &slots[call.first_slot + k];
    mathblocks_operation_dispatch(
        call.family, call.opcode, inputs, call.input_count, &slots[call.first_slot + call.input_count]);
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "consumer: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

int main(int argc, char** argv) {
    std::ifstream in(argc == 2 ? argv[1] : "", std::ios::binary);
    std::vector<char> file{std::istreambuf_iterator<char>(in), {}};
    if (file.size() < 24) return std::fprintf(stderr, "usage: consumer ARENA_FILE\n"), 2;

    // The counts of calls, slots and words come first, then each of the three.
    const uint64_t* counts = reinterpret_cast<const uint64_t*>(file.data());
    const size_t calls = 24, slots = calls + counts[0] * sizeof(Call), words = slots + counts[1] * sizeof(MathBlockSlot);
    char* arena;
    check(cudaMalloc(&arena, file.size()));
    auto relocate = [&](uint64_t by) {
        MathBlockSlot* slot = reinterpret_cast<MathBlockSlot*>(file.data() + slots);
        for (uint64_t k = 0; k < counts[1]; ++k) slot[k].data_pointer += by, slot[k].scratch_pointer += by;
    };

    const uint64_t base = reinterpret_cast<uint64_t>(arena + words);
    relocate(base);
    check(cudaMemcpy(arena, file.data(), file.size(), cudaMemcpyHostToDevice));
    run_calls<<<counts[0], 128>>>(reinterpret_cast<Call*>(arena + calls), reinterpret_cast<MathBlockSlot*>(arena + slots));
    check(cudaGetLastError());
    check(cudaMemcpy(file.data(), arena, file.size(), cudaMemcpyDeviceToHost));
    relocate(-base);
    return std::ofstream(argv[1], std::ios::binary).write(file.data(), file.size()) ? 0 : 1;
}
