#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

extern struct { signed char a; int b; char *c; double d; short e[3]; __int128 f; } mixed;
extern const struct __attribute__((packed)) { char a; long b; float c; } packed;
extern const long double extended[2];
extern const uint16_t bits, triples;
extern const uint32_t odd[2];
extern const void *const pointers[2], *const to_absent;
extern const uint64_t size, tagged, reinterpreted;
extern char mostly_zero[4001];
extern long zeroed[1000];
extern int tentative, __start_entries[], __stop_entries[];
extern __thread int per_thread;
extern __thread long per_thread_zero;
extern const int relative[3];
extern const char *const strings[5], verbatim;
extern short again;
int overridden = 2;
const int elsewhere = 1;

int main(void) {
  assert(mixed.a == -2 && mixed.b == 7 && mixed.d == 1.5 && mixed.e[0] == 1 && mixed.e[2] == -1);
  assert(mixed.c == (char *)&mixed.e + sizeof mixed - 2 && mixed.f == -((__int128)1 << 64));
  assert(packed.a == 1 && packed.b == -3 && packed.c == 2.5);
  assert(extended[0] == 3 && extended[1] == -1);
  assert(bits == 0xa0d && triples == 04721 && odd[0] == 0xffffff && odd[1] == 0x010203);
  assert(pointers[0] == &packed && pointers[1] == (void *)4096);
  assert(size == sizeof mixed && tagged == (uintptr_t)&packed + 1 && reinterpreted == 0x200000001);
  assert(mostly_zero[0] == 9 && mostly_zero[4000] == 0 && zeroed[999] == 0 && tentative == 0);
  volatile uintptr_t addresses[] = {(uintptr_t)zeroed, (uintptr_t)&tentative};
  assert(addresses[0] % 256 == 0 && addresses[1] % 64 == 0);
  assert(per_thread == 5 && per_thread_zero == 0);

  const char *table = (const char *)relative;
  assert(table + relative[0] == strings[0] && table + relative[1] == (char *)&mixed.e[2]);
  assert(((int (*)(int))(table + relative[2]))(-4) == 4);
  assert(!strcmp(strings[0], "hello world") && !strcmp(strings[1], "world") && !strcmp(strings[2], "orld"));
  assert(!memcmp(strings[3], "a\0b", 4) && !wcscmp((const wchar_t *)strings[4], L"AB"));

  assert(again == -1 && overridden == 2 && !to_absent && verbatim == 3);
  assert(__stop_entries - __start_entries == 2 && __start_entries[0] == 10 && __start_entries[1] == 20);
}
