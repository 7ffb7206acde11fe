// Reads the one record of the stack map, and patches its site to add the registers that it names.
#include <stdint.h>
#include <sys/mman.h>

extern const uint8_t *const map;
long patched(long, long);

int main(void) {
  static const uint8_t encoding[] = {0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15};
  const uint8_t *record = map + 16 + 24, *locations = record + 16;
  if (*(uint64_t *)record != 77 || *(uint16_t *)(record + 14) != 3) return 1;
  uint8_t *site = *(uint8_t **)(map + 16) + *(uint32_t *)(record + 8);
  int result = encoding[locations[4]], base = encoding[locations[16]], index = encoding[locations[28]];
  // The patch must keep the caller's registers too: `rbx`, `rbp`, and `r12` to `r15`.
  const uint16_t *live_outs = (const uint16_t *)(locations + 40);
  unsigned live = 0;
  for (int i = 0; i < live_outs[1]; i++) live |= 1u << live_outs[2 + 2 * i];
  if ((live & 0xf048) != 0xf048) return 2;
  mprotect((void *)((uintptr_t)site & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
  // lea result, [base + index + 0], and nops to the end of the site.
  uint8_t code[] = {0x48 | result / 8 << 2 | index / 8 << 1 | base / 8, 0x8d, 0x44 | result % 8 << 3,
                    index % 8 << 3 | base % 8, 0};
  for (int i = 0; i < 15; i++) site[i] = i < 5 ? code[i] : 0x90;
  return patched(3, 4) != (3 + 4) * 3;
}
