// A warp for each row of scores. Its list starts as k scores of −∞, and is kept best first.
KERNEL select_best(
    i64 n_rows, i64 n_products, i64 k, const i64* seen_start, const int* seen, const bool* allowed, float nothing,
    float* all_scores, int* all_listed, float* all_best
) {
    EACH_UNIT(row, 0, n_rows) {
        float *scores = all_scores + row * n_products, *best = all_best + row * k;
        int* listed = all_listed + row * k;
        for (i64 at = seen_start[row] + LANE; at < seen_start[row + 1]; at += 32) scores[seen[at]] = nothing;
        for (i64 at = LANE; at < k; at += 32) {
            best[at] = nothing;
            listed[at] = 0;
        }
        __syncwarp();

        float least = nothing;
        for (i64 first = 0; first < n_products; first += 32) {
            const i64 own = first + LANE;
            const float own_score = own < n_products && allowed[own] ? scores[own] : nothing;
            // Products come in rising order and must beat an earlier one to pass it, which settles ties.
            for (unsigned lanes = __ballot_sync(ALL_LANES, own_score > least); lanes; lanes &= lanes - 1) {
                const int lane = __ffs(lanes) - 1;
                const float score = __shfl_sync(ALL_LANES, own_score, lane);
                if (score <= least) continue;
                // From the end of the list, each lower score gives its place to the one before it, or to the new one.
                for (i64 at = k - 1 - LANE; at + LANE >= 0; at -= 32) {
                    const bool yields = at >= 0 && best[at] < score, shifts = yields && at > 0 && best[at - 1] < score;
                    const float next_score = shifts ? best[at - 1] : score;
                    const int next = shifts ? listed[at - 1] : (int)(first + lane);
                    __syncwarp();
                    if (yields) {
                        best[at] = next_score;
                        listed[at] = next;
                    }
                }
                __syncwarp();
                least = best[k - 1];
            }
        }
    }
}
