#define _GNU_SOURCE
#include <assert.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

extern const struct __attribute__((packed)) {
  uint32_t version, functions;
  uint64_t address;
  uint32_t faults, reserved, kind, offset, handler;
} *const fault_map;

int field_or_default(int *);

static volatile int signals;

static void resume(int number, siginfo_t *info, void *context) {
  greg_t *rip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
  assert(*rip == fault_map->address + fault_map->offset);
  *rip = fault_map->address + fault_map->handler;
  signals++;
}

int main(void) {
  assert(fault_map->version == 1 && fault_map->functions == 1 && fault_map->faults == 1 && fault_map->kind == 1);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = resume, .sa_flags = SA_SIGINFO}, 0);
  assert(field_or_default((int[]){1, 2}) == 2 && field_or_default(0) == -1 && signals == 1);
}
