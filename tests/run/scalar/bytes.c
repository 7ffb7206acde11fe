// Runs each operation of bytes.ll beside the library's, with a difference at each place.
#include <string.h>

#define LENGTHS(each) each(1) each(3) each(7) each(9) each(12) each(23) each(31)
#define DECLARE(n) int differ##n(char *, char *); void move##n(char *, char *), set##n(char *, char);
LENGTHS(DECLARE)

static int check(int n, int (*differ)(char *, char *), void (*move)(char *, char *), void (*set)(char *, char)) {
  char own[40], other[40];
  for (int i = 0; i < 40; i++) own[i] = other[i] = 100 + 3 * i;
  for (int i = 0; i <= n; i++) {
    own[i] ^= 0x80;
    if (differ(own, other) != (i < n)) return 1;
    own[i] ^= 0x80;
  }
  move(own + 2, own), memmove(other + 2, other, n);
  if (memcmp(own, other, 40)) return 1;
  set(own + 1, -3), memset(other + 1, -3, n);
  return memcmp(own, other, 40) != 0;
}

#define CHECK(n) check(n, differ##n, move##n, set##n) ||
int main(void) { return LENGTHS(CHECK) 0; }
