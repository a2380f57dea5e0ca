// The twins of product_kernels.py, which has the equations. A warp for each item.

// `sums` has one for each column, and then the likelihood.
KERNEL extrapolate(
    i64 n_items, i64 width, const float* phi, float* demand, float momentum, float* plain, float* counts, double* sums
) {
    double likelihood = 0, sizes[PER_LANE] = {};
    EACH_UNIT(item, 0, n_items) {
        EACH_ENTRY(r, k, width) {
            const i64 at = item * width + k;
            const float found = phi[at] * demand[at];
            const float count = fmaxf(found + (found - plain[at]) * momentum, found * 0.5f);
            likelihood += found * logf(phi[at]);
            sizes[r] += count;
            counts[at] = count;
            plain[at] = found;
            demand[at] = 0;
        }
    }
    EACH_ENTRY(r, k, width) atomicAdd(sums + k, sizes[r]);
    add_up(sums + width, likelihood);
}

__device__ inline float gamma_terms(float count, float prior, float& psi) {
    const float eta = count + prior, outer = eta * (eta + 3), inner = (eta + 1) * (eta + 2), rising = outer * inner;
    const float r = 1 / (eta + 4), r2 = r * r, log_y = logf(eta + 4);
    float below = (eta * 2 + 3) * (outer + inner) / rising;
    below += r * 0.5f + r2 * (1.0f / 12 - r2 * (1.0f / 120 - r2 * (1.0f / 252 - r2 * (1.0f / 240))));
    const float series = r * (1.0f / 12 - r2 * (1.0f / 360 - r2 * (1.0f / 1260 - r2 * (1.0f / 1680))));
    psi = log_y - below;
    return log_y * (prior + 3.5f) + series - logf(rising) + count * below;
}

KERNEL expect(
    i64 n_items, i64 width, const float* counts, const float* prior, const double* totals, const float* normaliser,
    float exp_limit, float* phi, double* sums
) {
    double log_scale = 0, entries = 0;
    EACH_UNIT(item, 0, n_items) {
        float psi[PER_LANE], shift = -3e38f;
        const float unused = gamma_terms(0, prior[item], psi[0]);
        EACH_ENTRY(r, k, width) {
            entries += gamma_terms(counts[item * width + k], prior[item], psi[r]) - unused;
            psi[r] -= normaliser[k];
            shift = fmaxf(shift, psi[r]);
        }
        for (int reach = 16; reach; reach /= 2) shift = fmaxf(shift, __shfl_xor_sync(ALL_LANES, shift, reach));
        EACH_ENTRY(r, k, width) phi[item * width + k] = expf(clip(psi[r] - shift, exp_limit));
        if (LANE == 0) log_scale += totals[item] * shift;
    }
    add_up(sums, log_scale);
    add_up(sums + 1, entries);
}
