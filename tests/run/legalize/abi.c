// The C side of abi.ll.
#include <assert.h>

typedef int Ints __attribute__((vector_size(16)));
typedef struct { long a, b, c, d; } Big;

__int128 late_wide(long, long, long, long, long, __int128, long);
long double extended(long double, _Float16, __float128);
Big big(int);
double variadic(int, ...);
Ints lanes(Ints, Ints);

int main(void) {
  assert(late_wide(0, 0, 0, 0, 0, ((__int128)3 << 64) - 1, 2) == ((__int128)3 << 64) + 1);
  assert(extended(1 + 0x1p-63L, 2, 4) == 1 + 0x1p-63L);
  Big made = big(7);
  assert(made.a == 7 && made.d == 4);
  assert(variadic(0, 1, 2.0, 3.0L, (__int128)4, 5L, 6L, 7L) == 28);
  Ints sum = lanes((Ints){1, 2, 3, 4}, (Ints){10, 20, 30, 40});
  assert(sum[0] == 11 && sum[3] == 44);
}
