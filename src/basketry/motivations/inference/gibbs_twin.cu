// One wave of gibbs_twin.py, with a warp for each trip.

// Draw `drawn` ∝ (in trip + α)(of item + β)/(size + J β), itself left out. Only the trip's own counts move.
KERNEL draw(
    i64 low, i64 high, i64 width, i64 n_motivations, const int* trips, const i64* trip_start, const int* item,
    const u16* z, const float* counts, const int* sizes, const float* leanings, const int* leaning_rows,
    float alpha, float beta, float beta_total, u64 key, u16* drawn
) {
    EACH_UNIT(place, low, high) {
        const i64 trip = trips[place], first = trip_start[trip], end = trip_start[trip + 1];
        float prior[PER_LANE], size[PER_LANE];
        int in_trip[PER_LANE];
        EACH_ENTRY(r, k, n_motivations) {
            prior[r] = leanings[leaning_rows[trip] * width + k] + alpha;
            size[r] = sizes[k];
            in_trip[r] = 0;
        }
        for (i64 n = first; n < end; n++) EACH_ENTRY(r, k, n_motivations) in_trip[r] += z[n] == k;

        for (i64 n = first; n < end; n++) {
            const int old = z[n];
            const i64 row = item[n] * width;
            float upto[PER_LANE], own = 0;
            EACH_ENTRY(r, k, n_motivations) {
                const int itself = k == old;
                in_trip[r] -= itself;
                size[r] -= itself;
                own += (counts[row + k] - itself + beta) * (in_trip[r] + prior[r]) / (size[r] + beta_total);
                upto[r] = own;
            }
            float through = own;
            for (int reach = 1; reach < 32; reach *= 2) {
                const float below = __shfl_up_sync(ALL_LANES, through, reach);
                if (LANE >= reach) through += below;
            }
            const float target = uniform(key, n) * __shfl_sync(ALL_LANES, through, 31);

            // The first entry that passes the target. Rounding can leave none, once in millions of draws.
            int passing = -1;
            EACH_ENTRY(r, k, n_motivations) {
                if (passing < 0 && through - (own - upto[r]) > target) passing = k;
            }
            const unsigned lanes = __ballot_sync(ALL_LANES, passing >= 0);
            const int chosen = lanes ? __shfl_sync(ALL_LANES, passing, __ffs(lanes) - 1) : old;
            EACH_ENTRY(r, k, n_motivations) {
                in_trip[r] += k == chosen;
                size[r] += k == chosen;
            }
            if (LANE == 0) drawn[n] = chosen;
        }
    }
}

// Move the purchases to what was drawn. The counts are whole numbers, so the order of the additions changes nothing.
KERNEL settle(
    i64 low, i64 high, i64 width, const int* trips, const i64* trip_start, const int* item, const u16* drawn,
    u16* z, float* counts, int* sizes
) {
    EACH_UNIT(place, low, high) {
        for (i64 n = trip_start[trips[place]] + LANE; n < trip_start[trips[place] + 1]; n += 32) {
            const int old = z[n], chosen = drawn[n];
            if (chosen == old) continue;
            z[n] = chosen;
            atomicAdd(counts + item[n] * width + old, -1.0f);
            atomicAdd(counts + item[n] * width + chosen, 1.0f);
            atomicAdd(sizes + old, -1);
            atomicAdd(sizes + chosen, 1);
        }
    }
}
