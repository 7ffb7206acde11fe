// Tasks that await each other, throw, change threads and are destroyed half way.
#include <coroutine>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <pthread.h>

using Handle = std::coroutine_handle<>;

int live_frames;

// Spoils a frame when it is freed, so that a late read shows.
struct Counted {
  static void *operator new(size_t bytes) { return live_frames++, malloc(bytes); }
  static void operator delete(void *frame, size_t bytes) {
    live_frames--;
    explicit_bzero(frame, bytes);
    free(frame);
  }
};

struct Noisy {
  const char *name;
  ~Noisy() { printf("~%s\n", name); }
};

Handle queue[64];
int head, tail;

struct Yield : std::suspend_always {
  void await_suspend(Handle self) { queue[tail++] = self; }
};

struct Decline : std::suspend_always {
  bool await_suspend(Handle) { return false; }
};

struct Task {
  struct promise_type;
  using Own = std::coroutine_handle<promise_type>;
  struct Final : std::suspend_always {
    Handle await_suspend(Own self) noexcept { return self.promise().waiter; }
  };
  struct promise_type : Counted {
    long result = -1;
    Handle waiter = std::noop_coroutine();
    Task get_return_object() { return {Own::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    Final final_suspend() noexcept { return {}; }
    void return_value(long value) { result = value; }
    void unhandled_exception() {
      if (waiter == std::noop_coroutine()) throw;
    }
  };
  Own own;
  ~Task() { own.destroy(); }
  bool await_ready() { return false; }
  Handle await_suspend(Handle waiter) { return own.promise().waiter = waiter, own; }
  long await_resume() { return own.promise().result < 0 ? throw 1 : own.promise().result; }
};

// Starts at once, and frees itself.
struct Detached {
  int tag;
  struct Proxy {
    int tag;
    operator Detached() { return {tag + 1}; }
  };
  struct promise_type : Counted {
    Proxy get_return_object() { return {41}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};

struct Row {
  long cells[5];
};

Task weigh(Row row, double factor, long double extra) {
  long sum = 0;
  for (long cell : row.cells) {
    co_await Yield{};
    sum += cell * factor + extra;
  }
  co_return sum;
}

Task chain(int depth) {
  co_await Decline{};
  co_return depth ? depth % 3 + co_await chain(depth - 1) : 0;
}

Task fail(Noisy parameter) {
  co_await Yield{};
  puts(parameter.name);
  throw 2;
}

Task all() {
  Noisy noisy{"all"};
  long total = co_await weigh({1, 2, 3, 4, 5}, 1.5, 2) + co_await chain(200000);
  try {
    total += co_await fail({"awaited"});
  } catch (int number) {
    total += number;
  }
  co_return total;
}

Detached count_down(int count) {
  Noisy noisy{"count_down"};
  while (count--) {
    printf("%d\n", count);
    co_await Yield{};
  }
}

thread_local int local;
pthread_t thread;

struct Hop : std::suspend_always {
  static void *run(void *frame) { return local = 2, Handle::from_address(frame).resume(), nullptr; }
  void await_suspend(Handle self) { pthread_create(&thread, nullptr, run, self.address()); }
};

Detached hop() {
  int before = local = 1;
  co_await Hop{};
  printf("%d %d\n", before, local);
}

int main() {
  {
    Task finished = all(), abandoned = all(), alone = fail({"alone"});
    alone.own.resume();
    finished.own.resume();
    for (int count : {0, 2, 5}) printf("tag %d\n", count_down(count).tag);
    for (; head < tail; head++) try {
        queue[head].resume();
      } catch (int number) {
        printf("caught %d, done %d\n", number, queue[head].done());
      }
    printf("%ld\n", finished.await_resume());
    abandoned.own.resume();
  }
  hop();
  pthread_join(thread, nullptr);
  printf("%d frames are left\n", live_frames);
}
