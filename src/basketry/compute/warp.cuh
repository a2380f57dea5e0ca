// What every CUDA source starts with. A warp of 32 lanes does one unit of work: a trip, a customer or a step.
// All its lanes must reach each shuffle, so none stands inside EACH_ENTRY or a test of LANE.

typedef unsigned short u16;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define ALL_LANES 0xffffffffu
#define LANE ((int)(threadIdx.x % 32))

// The units from `low` up to `high` that fall to this warp.
#define EACH_UNIT(unit, low, high) \
    for (i64 unit = (low) + ((i64)blockIdx.x * blockDim.x + threadIdx.x) / 32; unit < (high); \
         unit += (i64)gridDim.x * blockDim.x / 32)

// This lane's entries k of a row. It keeps entry k in place r of arrays of PER_LANE, which unrolling makes registers.
#define EACH_ENTRY(r, k, width) \
    _Pragma("unroll") for (int r = 0, k = LANE; r < PER_LANE; r++, k += 32) if (k < (width))

// The sum over the lanes. Each gets the very same number.
template <typename Number>
__device__ inline Number total(Number x) {
    for (int reach = 16; reach; reach /= 2) x += __shfl_xor_sync(ALL_LANES, x, reach);
    return x;
}

// Add all the lanes' x to a sum that other warps add to as well.
__device__ inline void add_up(double* sum, double x) {
    x = total(x);
    if (LANE == 0) atomicAdd(sum, x);
}

__device__ inline float clip(float x, float limit) { return fminf(fmaxf(x, -limit), limit); }

// As in random.py.
__device__ inline float uniform(u64 key, i64 counter) {
    u64 z = key + (u64)counter * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return (float)(int)((z ^ (z >> 31)) >> 40) / 16777216.0f;
}
