// Compares the conversions and comparisons of floats.ll with C's, at their edges.
#include <math.h>
#include <stdint.h>
#include <stdio.h>

double unsigned_to_double(uint64_t);
float unsigned_to_float(uint64_t);
uint64_t double_to_unsigned(double);
double least(double, double);
int compare(double, double), branch_if_equal(double, double);

#define CHECK(fact) if (!(fact)) return printf("line %d\n", __LINE__)

int main(void) {
  uint64_t numbers[] = {0, 1, INT64_MAX, 1ul << 63, (1ul << 63) + 1025, (1ul << 63) + (1ul << 39) + 1, -2048};
  for (int i = 0; i < 7; i++) {
    CHECK(unsigned_to_double(numbers[i]) == (double)numbers[i]);
    CHECK(unsigned_to_float(numbers[i]) == (float)numbers[i]);
    CHECK(double_to_unsigned(numbers[i]) == (uint64_t)(double)numbers[i]);
  }
  double values[] = {-1, -0.0, 0.0, 2, NAN};
  for (int i = 0; i < 25; i++) {
    double a = values[i / 5], b = values[i % 5], lesser = a < b ? a : b;
    CHECK(isnan(lesser) ? isnan(least(a, b)) : least(a, b) == lesser && !signbit(least(a, b)) == !signbit(lesser));
    CHECK(compare(a, b) == (a == b) + 2 * (a != b) + 4 * (a <= b) + 8 * !(a <= b) + 16 * islessgreater(a, b));
    CHECK(branch_if_equal(a, b) == (a == b ? 5 : 6));
  }
  return 0;
}
