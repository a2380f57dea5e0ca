// The twin of `ascend` in steps.py, which has the equations. Block b of the GPU takes block b of the round, level by
// level, with a warp for each step. A lane only ever writes the entries that it has read itself.

KERNEL __launch_bounds__(1024) take_levels(
    i64 width, const i64* block_start, const i64* level_start, const int* steps, const float* alphas,
    const float* rate, float* customers, float* products
) {
    for (i64 level = block_start[blockIdx.x]; level < block_start[blockIdx.x + 1]; level++) {
        const i64 end = level_start[level + 1];
        for (i64 n = level_start[level] + threadIdx.x / 32; n < end; n += blockDim.x / 32) {
            const int* step = steps + 4 * n;
            const bool has_middle = step[2] >= 0;
            const float alpha = alphas[step[0]];
            float *u = customers + step[0] * width, *i = products + step[1] * width;
            float *j = has_middle ? products + step[2] * width : i, *k = products + step[3] * width;
            float upper = 0, lower = 0;
            for (int at = LANE; at < width; at += 32) {
                upper += u[at] * (i[at] - j[at]);
                lower += u[at] * (j[at] - k[at]);
            }
            const float a = has_middle ? 1 / (alpha + alpha * expf(total(upper) / alpha)) : 0.0f;
            const float b = 1 / (1 + expf(total(lower)));
            for (int at = LANE; at < width; at += 32) {
                const float own = u[at], first = i[at], between = j[at], last = k[at];
                const float push = own * rate[2 * width + at], keep = rate[3 * width + at];
                u[at] = own * rate[width + at] + (a * (first - between) + b * (between - last)) * rate[at];
                i[at] = first * keep + a * push;
                j[at] = between * keep + (b - a) * push;
                k[at] = last * keep - b * push;
            }
        }
        __syncthreads();
    }
}
