// The twins of trip_kernels.py, which has the equations.

// A warp for each trip.
KERNEL assign(
    i64 n_trips, i64 width, const i64* trip_start, const int* item, const float* weight, const float* mu,
    const float* phi, const float* real, float exp_limit, float* assigned, float* demand, double* sums
) {
    double log_norm = 0, mean_term = 0;
    EACH_UNIT(trip, 0, n_trips) {
        const i64 row = trip * width, end = trip_start[trip + 1];
        float e[PER_LANE], shares[PER_LANE], own[PER_LANE];
        EACH_ENTRY(r, k, width) {
            e[r] = expf(clip(mu[row + k], exp_limit)) * real[k];
            shares[r] = 0;
        }
        for (i64 n = trip_start[trip]; n < end; n++) {
            const i64 at = item[n] * width;
            float dot = 0;
            EACH_ENTRY(r, k, width) {
                own[r] = phi[at + k];
                dot += e[r] * own[r];
            }
            const float norm = total(dot), scale = weight[n] / norm;
            if (LANE == 0) log_norm += weight[n] * logf(norm);
            EACH_ENTRY(r, k, width) {
                shares[r] += own[r] * scale;
                atomicAdd(demand + at + k, e[r] * scale);
            }
        }
        float dot = 0;
        EACH_ENTRY(r, k, width) {
            assigned[row + k] = shares[r] * e[r];
            dot += shares[r] * e[r] * mu[row + k];
        }
        mean_term += dot;
    }
    add_up(sums, log_norm);
    add_up(sums + 1, mean_term);
}

// A warp for each customer.
KERNEL weigh_surprise(
    i64 n_customers, i64 width, const i64* customer_start, const float* mu, const float* carried,
    const float* first_mean, const float* later_mean, const float* tau, float* surprise
) {
    EACH_UNIT(customer, 0, n_customers) {
        const i64 own = customer * width, first = customer_start[customer] * width;
        const i64 end = customer_start[customer + 1] * width;
        for (i64 row = first; row < end; row += width) {
            float mean[PER_LANE];
            EACH_ENTRY(r, k, width) {
                mean[r] = row == first ? first_mean[own + k]
                                       : carried[row - width + k] + surprise[row + k] + later_mean[own + k];
            }
            EACH_ENTRY(r, k, width) surprise[row + k] = (mu[row + k] - mean[r]) * tau[k];
        }
    }
}

// A warp for each customer. All of a trip is read before any of it is written, so that the reads overlap.
KERNEL newton_step(
    i64 n_customers, i64 width, const i64* customer_start, const float* size, const float* mu, const float* s,
    const float* assigned, const float* surprise, const float* pull, const float* precisions, const float* real,
    float momentum, float damping, float exp_limit, float max_step, float max_mean, float* plain, float* new_mu,
    float* new_s, float* lagged, float* mu_sum, float* s_sum, double* sums
) {
    double log_sum = 0, log_s = 0;
    EACH_UNIT(customer, 0, n_customers) {
        const i64 first = customer_start[customer], last = customer_start[customer + 1] - 1;
        float previous[PER_LANE], mu_total[PER_LANE], s_total[PER_LANE];
        EACH_ENTRY(r, k, width) previous[r] = mu_total[r] = s_total[r] = 0;
        for (i64 trip = first; trip <= last; trip++) {
            const i64 row = trip * width;
            const bool follows = trip < last;
            float mean[PER_LANE], variance[PER_LANE], before[PER_LANE], step[PER_LANE], e[PER_LANE], mass = 0;
            EACH_ENTRY(r, k, width) {
                mean[r] = mu[row + k];
                variance[r] = s[row + k];
                before[r] = plain[row + k];
                step[r] = assigned[row + k] - surprise[row + k] + (follows ? pull[row + width + k] : 0.0f);
                e[r] = expf(clip(mean[r] + variance[r] * 0.5f, exp_limit)) * real[k];
                mass += e[r];
            }
            const float normaliser = total(mass), scale = size[trip] / normaliser;
            if (LANE == 0) log_sum += size[trip] * logf(normaliser);

            float along = 0, slack = 0, logs = 0;
            EACH_ENTRY(r, k, width) {
                const float expected = e[r] * scale, precision = precisions[follows * width + k];
                const float inverse = 1 / (precision + expected), gradient = step[r] - expected;
                e[r] = expected * inverse;
                step[r] = gradient * inverse;
                along += e[r] * gradient;
                slack += e[r] * precision;
                variance[r] = (variance[r] + inverse) * 0.5f;
                logs += logf(variance[r]) * real[k];
            }
            log_s += logs;
            along = total(along);
            const float rank_one = along / total(slack);

            EACH_ENTRY(r, k, width) {
                const float end = mean[r] + clip(step[r] + e[r] * rank_one, max_step) * damping;
                const float moved = clip(end + (end - before[r]) * momentum, max_mean);
                plain[row + k] = end;
                new_mu[row + k] = moved;
                new_s[row + k] = variance[r];
                lagged[row + k] = previous[r];
                previous[r] = moved;
                mu_total[r] += moved;
                s_total[r] += variance[r];
            }
        }
        EACH_ENTRY(r, k, width) {
            mu_sum[customer * width + k] = mu_total[r];
            s_sum[customer * width + k] = s_total[r];
        }
    }
    add_up(sums, log_sum);
    add_up(sums + 1, log_s);
}
