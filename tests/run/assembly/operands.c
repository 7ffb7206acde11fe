#include <assert.h>
#include <execinfo.h>

long tied_twice(long, long), least(long, long), high_product(long, long), survives_clobbers(long);
long memory(long *, long, long), intel(long *, long);
int early(int, int), parts(int), through_pointer(int), symbols(void), flags(int, int);
int looping(int), goes_to(int), in_comdat(int), bare(int), alternatives(int);
double vectors(double, double), x87(double, double);
void calls_back(void (*)(void));

static int depth;

static void measure(void) {
  void *frames[64];
  depth = backtrace(frames, 64);
}

int main(void) {
  long array[] = {1, 2, 3};
  assert(tied_twice(3, 10) == 27 && early(1, 2) == -97 && least(5, 4) == 4 && least(4, 5) == 4);
  assert(high_product(1L << 40, 1L << 30) == 64 && survives_clobbers(21) == 42);
  assert(parts(0x11223344) == 0x1122bbcc);
  assert(memory(array, 2, 100) == 116 && array[2] == 103 && through_pointer(8) == 9);
  assert(symbols() == 34 && flags(1, 2) == 2 && flags(2, 1) == 1 && flags(2, 2) == 0);
  assert(vectors(1.5, 2) == -3.5);
  // More rounds than the x87 stack has room for, if a value were left on it.
  for (int round = 0; round < 10; round++) assert(x87(16, 3) == 21);
  assert(intel(array, 10) == 29 && looping(5) == 15);
  assert(goes_to(4) == 8 && goes_to(-4) == -1008 && goes_to(0) == 77);
  assert(in_comdat(6) == 6 && bare(1) == 10 && alternatives(2) == 42);
  measure();
  int direct = depth;
  calls_back(measure);
  assert(depth == direct + 1);
}
