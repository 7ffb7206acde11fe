#include <assert.h>

enum { MARK = 0x5eaf5eaf, IDENTIFICATION_FLAG = 1 << 21 };
register long in_r15 asm("r15");
long come_back(long), flags_with(long), through_large_frame(long);
int scan(void *);

void touch(char *bytes) { bytes[0] = 1; }

int is_on_stack(long *top) {
  for (long *word = __builtin_frame_address(0); word < top; word++)
    if (*word == MARK) return 1;
  return 0;
}

int main(void) {
  long saved = in_r15;
  in_r15 = MARK;
  assert(scan(__builtin_frame_address(0)));
  assert(come_back(41) == 42 && in_r15 == MARK);
  assert(flags_with(IDENTIFICATION_FLAG) & IDENTIFICATION_FLAG);
  assert(through_large_frame(7) == 7);
  in_r15 = saved;
}
