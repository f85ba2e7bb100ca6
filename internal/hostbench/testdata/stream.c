// The peer of host-memory: the four loops that STREAM times, counted as it counts them.
// Usage: stream BYTES. Prints the GB/s of the best of ten passes of copy, scale, add and triad.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define EACH _Pragma("omp parallel for") for (long i = 0; i < n; i++)

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    long n = atol(argv[1]) / 8;
    double *restrict a = malloc(8 * n), *restrict b = malloc(8 * n), *restrict c = malloc(8 * n), best[4] = {0};
    EACH a[i] = 1, b[i] = 2, c[i] = 0;
    for (int pass = 0; pass < 10; pass++) {
        for (int loop = 0; loop < 4; loop++) {
            double began = omp_get_wtime();
            if (loop == 0) { EACH c[i] = a[i]; }
            if (loop == 1) { EACH b[i] = 3 * c[i]; }
            if (loop == 2) { EACH c[i] = a[i] + b[i]; }
            if (loop == 3) { EACH a[i] = b[i] + 3 * c[i]; }
            double rate = (loop < 2 ? 16e-9 : 24e-9) * n / (omp_get_wtime() - began);
            if (rate > best[loop]) best[loop] = rate;
        }
    }
    printf("%.1f %.1f %.1f %.1f\n", best[0], best[1], best[2], best[3]);
    return !(a[n / 2] > 1);
}
