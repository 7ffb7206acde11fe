#include <assert.h>
#include <stdint.h>
#include <stdlib.h>

typedef union __attribute__((aligned(64))) {
  uint8_t bytes[64];
  uint32_t words[16];
  int64_t longs[8];
} Vector;

void apply(const Vector *, Vector *);

int main(void) {
  for (int round = 0; round < 100; round++) {
    Vector in[3], out[8], *a = in, *b = in + 1, *c = in + 2;
    for (int i = 0; i < 3 * 64; i++) in[i / 64].bytes[i % 64] = rand();
    apply(in, out);
    int kept = 0;
    for (int i = 0; i < 16; i++) {
      uint32_t x = a->words[i], y = b->words[i], z = c->words[i], sum = x;
      for (int k = 4 * i; k < 4 * i + 4; k++) sum += b->bytes[k] * (int8_t)c->bytes[k];
      assert(out[0].words[i] == 2 * x);
      assert(out[1].words[i] == ~((x & y) | (~x & z)));
      assert(out[2].words[i] == sum);
      assert(out[3].words[i] == in[z / 16 % 2].words[z % 16]);
      if (z >> 31) assert(out[4].words[kept++] == x);
    }
    for (; kept < 16; kept++) assert(out[4].words[kept] == b->words[kept]);
    for (int i = 0; i < 64; i++)
      assert(out[5].bytes[i] == (c->bytes[i] > 127 ? 0 : b->bytes[i / 16 * 16 + c->bytes[i] % 16]));
    for (int i = 0; i < 8; i++) {
      int distance = 0;
      for (int k = 8 * i; k < 8 * i + 8; k++) distance += abs(b->bytes[k] - c->bytes[k]);
      assert(out[6].longs[i] == a->longs[i] >> 63 && out[7].longs[i] == distance);
    }
  }
}
