// Runs CUDA kernels on the CPU. Each thread is a fibre that runs alone until a shuffle or a barrier.
// Blocks, warps and lanes go forward in one launch and backward in the next, so a race gives wrong answers.

#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#include <utility>

#define __global__
#define __device__
#define __launch_bounds__(threads)

extern "C" float expf(float), logf(float), fminf(float, float), fmaxf(float, float);
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

const int DONE = 0, BARRIER = -1;  // Any other stop is the line of a warp's meeting.
static jmp_buf scheduler, fibres[1024];
static char stacks[1024][1 << 14];
static unsigned long long posted[2][32];  // In turns: a lane may post again before the others have read.
static int stop, turn, started, backward;
static void (*body)(void**), **arguments;

inline void wait(int where) {
    stop = where;
    if (!_setjmp(fibres[threadIdx.x])) _longjmp(scheduler, 1);
}

static void life() {
    for (wait(DONE);; wait(DONE)) body(arguments);
}

__attribute__((noinline)) static void start(unsigned thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
    makecontext(&context, life, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) static int resume(unsigned thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(fibres[thread], 1);
    return stop;
}

inline unsigned nth(unsigned n, unsigned count) { return backward ? count - 1 - n : n; }

// False if threads that must meet stop in different places, where a GPU would hang or compute nonsense.
static bool run_block() {
    for (int reached = BARRIER; reached == BARRIER;) {
        for (unsigned warp = 0; warp < blockDim.x / 32; warp++) {
            const unsigned first = nth(warp, blockDim.x / 32) * 32;
            int met;
            do {
                turn ^= 1;
                met = resume(first + nth(0, 32));
                for (unsigned lane = 1; lane < 32; lane++) {
                    if (resume(first + nth(lane, 32)) != met) return false;
                }
            } while (met > 0);
            if (warp && met != reached) return false;
            reached = met;
        }
    }
    return true;
}

template <typename... Parameter, size_t... n>
void call(void (*kernel)(Parameter...), void** values, std::index_sequence<n...>) {
    kernel(*(Parameter*)values[n]...);
}

template <typename... Parameter>
void call(void (*kernel)(Parameter...), void** values) {
    call(kernel, values, std::index_sequence_for<Parameter...>());
}

// Like cuLaunchKernel, it takes a pointer to each argument.
static bool launch(void (*kernel)(void**), unsigned blocks, unsigned threads, void** values) {
    body = kernel, arguments = values, gridDim.x = blocks, blockDim.x = threads, backward ^= 1;
    while (started < (int)threads) start(started++);
    for (unsigned block = 0; block < blocks; block++) {
        blockIdx.x = nth(block, blocks);
        if (!run_block()) return started = 0;
    }
    return true;
}

template <typename Value>
Value exchange(Value value, int source, int line) {
    memcpy(&posted[turn][threadIdx.x % 32], &value, sizeof value);
    wait(line);
    memcpy(&value, &posted[turn ^ 1][source], sizeof value);
    return value;
}

inline unsigned ballot(bool vote, int line) {
    exchange((unsigned long long)vote, 0, line);
    unsigned votes = 0;
    for (int lane = 0; lane < 32; lane++) votes |= posted[turn ^ 1][lane] << lane;
    return votes;
}

inline int below(int reach) { return (int)(threadIdx.x % 32) - (reach <= (int)(threadIdx.x % 32) ? reach : 0); }

}  // namespace emulator

#define __shfl_sync(mask, value, lane) emulator::exchange(value, (lane) & 31, __LINE__)
#define __shfl_xor_sync(mask, value, bits) emulator::exchange(value, threadIdx.x % 32 ^ (bits), __LINE__)
#define __shfl_up_sync(mask, value, reach) emulator::exchange(value, emulator::below(reach), __LINE__)
#define __ballot_sync(mask, vote) emulator::ballot(vote, __LINE__)
#define __syncwarp() emulator::wait(__LINE__)
#define __syncthreads() emulator::wait(emulator::BARRIER)
#define __ffs __builtin_ffs

template <typename Number>
void atomicAdd(Number* sum, Number x) { *sum += x; }

#define EXPORT(kernel) \
    extern "C" int launch_##kernel(unsigned blocks, unsigned threads, void** values) { \
        return emulator::launch([](void** own) { emulator::call(kernel, own); }, blocks, threads, values); \
    }
