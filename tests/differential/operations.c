// Runs each case of operations.py on the same inputs, and prints a hash of what it wrote.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { SLOT = 1024, SLOTS = 20, ROUNDS = 96, WORDS = SLOT * SLOTS / 8 };

extern void (*cases[])(const void *in, void *out, void *shared, int always);

static _Alignas(64) unsigned char inputs[ROUNDS][SLOT * SLOTS];
static _Alignas(64) uint64_t output[WORDS], shared[2];

static uint64_t next(void) {
  static uint64_t state = 88172645463325252;
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

// Random bits, or a number of `size` bytes that is near an edge as an integer or plain as a float.
static void fill(unsigned char *at, int size, int style) {
  for (int i = 0; i < size; i++) at[i] = next() >> 24;
  if (style == 1) {
    int is_negative = next() >> 9 & 1, kept = next() % 3 ? 0 : next() % size;
    memset(at + kept, -is_negative, size - kept);
    at[0] ^= next() % 3;
    if (next() % 4 == 0) at[size - 1] ^= 0x80;
  } else if (style == 2) {
    double number = (double)((int64_t)next() >> next() % 64) / (1 << next() % 4);
    if (next() % 8 == 0) number = 1 / (number * 0);
    _Float16 half = number;
    float single = number;
    __float128 quad = number;
    void *forms[17] = {[2] = &half, [4] = &single, [8] = &number, [16] = &quad};
    if (size <= 16 && forms[size]) memcpy(at, forms[size], size);
  }
}

// llc calls this, and older libgcc lacks it.
_Float16 __truncsfbf2(float number) {
  uint32_t bits;
  memcpy(&bits, &number, 4);
  bits = number != number ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  _Float16 result;
  memcpy(&result, &bits, 2);
  return result;
}

int main(void) {
  for (int round = 0; round < ROUNDS; round++) {
    int size = 1 << round % 6, style = round / 6 % 4;
    for (int at = 0; at < SLOT * SLOTS; at += size) {
      unsigned char *place = inputs[round] + at;
      fill(place, size, style == 3 ? next() % 3 : style);
      if (at >= SLOT && next() % 8 == 0) memcpy(place, place - SLOT, size);
    }
  }
  for (int number = 0; cases[number]; number++) {
    uint64_t hash = 0;
    for (int round = 0; round < ROUNDS; round++) {
      memset(output, 0x5a, sizeof output);
      cases[number](inputs[round], output, shared, 1);
      for (int word = 0; word < WORDS; word++) hash = (hash ^ hash >> 29 ^ output[word]) * 0x9e3779b97f4a7c15;
    }
    printf("%016llx\n", (unsigned long long)hash);
  }
}
