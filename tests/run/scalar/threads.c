// Two threads count in shared and in thread-local variables.
#include <pthread.h>

__thread long imported = 50;
extern long added, exchanged;
void *count(void *);

int main(void) {
  pthread_t threads[2];
  void *sums[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, count, 0);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], &sums[i]);
  long sum = 50 + 4 * 100000;
  return (long)sums[0] != sum || (long)sums[1] != sum || imported != 50 || added != 200000 || exchanged != 200000;
}
