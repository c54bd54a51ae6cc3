#include <stdio.h>

size_t count_kernels(void);

static size_t before_main;

__attribute__((constructor)) static void construct(void) {
    before_main = count_kernels();
}

int main(void) {
    printf("%zu %zu", before_main, count_kernels());
}
