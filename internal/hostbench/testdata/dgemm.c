// The peer of host-gemm. Usage: dgemm N SECONDS. Prints OpenBLAS's mean GFLOPS and the name of its kernel.
#include <cblas.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int n = atoi(argv[1]);
    size_t size = (size_t)n * n;
    double *a = malloc(3 * size * sizeof *a), *b = a + size, *c = b + size;
    for (size_t i = 0; i < 3 * size; i++) a[i] = drand48() - 0.5;
    double began = 0;
    int products = -1;  // The first warms up.
    do {
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
        if (++products == 0) began = omp_get_wtime();
    } while (products == 0 || omp_get_wtime() - began < atof(argv[2]));
    printf("%.1f %s\n", 2e-9 * size * n * products / (omp_get_wtime() - began), openblas_get_corename());
}
