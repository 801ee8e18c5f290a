#include "mathblocks.h"

// One call of the dispatcher, on slots that are known by their index.
struct Call {
    int family, opcode, input_count, output, inputs[6];
};

// The arena is followed by the calls, and then by where each block's calls start.
extern "C" __global__ void run_calls(MathBlockSlot* slots, const Call* calls, const int* starts) {
    for (int index = starts[blockIdx.x]; index < starts[blockIdx.x + 1]; ++index) {
        const Call call = calls[index];
        const MathBlockSlot* inputs[6];
        for (int k = 0; k < call.input_count; ++k) inputs[k] = &slots[call.inputs[k]];
        mathblocks_operation_dispatch(call.family, call.opcode, inputs, call.input_count, &slots[call.output]);
    }
}
