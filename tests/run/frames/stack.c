// Runs the functions of stack.ll, each in a child process where it is meant to die.
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#define CHECK(fact) ((fact) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))

long grow(long), quick_exit_first(long), twice(jmp_buf, long);
void overflow(long), *large_frame(void *), *large_alloca(void *);

void fill(char *bytes, long count, long alignment, long a, long b, long c, long on_stack) {
  CHECK((unsigned long)bytes % alignment == 0 && on_stack == 7);
  memset(bytes, count, count);
}

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count) {
  ++*(long *)count;
  return _URC_NO_REASON;
}

__attribute__((noinline)) long depth(void) {
  long count = 0;
  _Unwind_Backtrace(count_frame, &count);
  return count;
}

void jump(jmp_buf buffer) { longjmp(buffer, 1); }

// Below the thread's stack lies one guard page, and below that memory which a large frame would reach.
static void on_small_stack(void *(*function)(void *)) {
  char *memory = mmap(0, 1 << 21, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *stack = memory + (1 << 21) - (1 << 17);
  mprotect(stack - 4096, 4096, PROT_NONE);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, 1 << 17);
  pthread_t thread;
  pthread_create(&thread, &attributes, function, 0);
  pthread_join(thread, 0);
}

#define DIES(signal, action)                                      \
  do {                                                            \
    int status;                                                   \
    if (!fork()) close(2), action, _exit(0);                      \
    wait(&status);                                                \
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == signal);     \
  } while (0)

int main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  CHECK(grow(100) == 5050);
  CHECK(quick_exit_first(0) == -1 && quick_exit_first(5) == depth() + 1 + 5);
  jmp_buf buffer;
  CHECK(twice(buffer, 20) == 21);
  overflow(16);
  DIES(SIGABRT, overflow(32));
  large_frame(0), large_alloca(0);
  DIES(SIGSEGV, on_small_stack(large_frame));
  DIES(SIGSEGV, on_small_stack(large_alloca));
  return 0;
}
