// The C side of each call. Every check compares with what the IR side passes or returns.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(fact) ((fact) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))

typedef struct { long words[3]; } Small;
typedef struct { long words[40]; } __attribute__((aligned(64))) Large;
typedef struct { long whole; double part; } Mixed;

long take_many(long a, long b, long c, long d, long e, __int128 wide, long f, signed char narrow,
               long double extended, float last) {
  CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && narrow == -7);
  CHECK(wide == ((__int128)1 << 64) + 2 && extended == 1.5L && last == 2.5f);
  return 0;
}

void take_copies(Small small, Large large, long after) {
  CHECK(small.words[2] == 11 && large.words[39] == 12 && after == 13);
  volatile unsigned long address = (unsigned long)&large;
  CHECK(address % 64 == 0);
}

void take_variadic(int count, ...) {
  va_list list;
  va_start(list, count);
  for (int i = 0; i < count; i++) CHECK(va_arg(list, int) == i && va_arg(list, double) == i + 0.5);
  va_end(list);
}

double sum_list(int count, va_list list) {
  double sum = 0;
  while (count--) sum += va_arg(list, long), sum += va_arg(list, double);
  return sum;
}

__attribute__((ms_abi)) double take_windows(int a, double b, long c, float d, long e, double f) {
  return a + b + c + d + e + f;
}

long call_c(void);
double sum_twice(int, ...);
Small fill(long, long, long, long, long, long, Small);
Mixed split(double);
long double same(long double);
__attribute__((ms_abi)) double give_windows(int, double, long, float, long, double);

int main(void) {
  CHECK(call_c() == 21);
  CHECK(sum_twice(9, 1L, .5, 2L, .5, 3L, .5, 4L, .5, 5L, .5, 6L, .5, 7L, .5, 8L, .5, 9L, .5) == 99);
  Small small = fill(1, 2, 3, 4, 5, 6, (Small){{7, 8, 9}});
  CHECK(small.words[0] == 6 && small.words[1] == 8);
  CHECK(split(2.25).whole == 2 && split(2.25).part == 0.25 && same(1e4000L) == 1e4000L);
  CHECK(give_windows(1, 2, 3, 4, 5, 6) == 21);
  return 0;
}
