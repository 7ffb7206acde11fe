// What `check` looks at in gdb. It stops at each line that is marked.

namespace shapes {
enum class Color : unsigned char { Red, Green = 200 };

struct Base {
  virtual int area() { return 1; }
  int sides = 3;
};

struct Square : virtual Base {
  int area() override {
    return sides + corners;  // stop
  }
  int corners : 5 = -4;
};
}  // namespace shapes

thread_local long per_thread = 77;

struct Large {
  long values[5];
};

__attribute__((always_inline)) inline int doubled(int number) {
  int result = number * 2;
  return result;  // stop
}

Large extend(Large given, int length) {
  int varying[length];
  for (int index = 0; index < length; index++) varying[index] = index;
  Large result = given;
  result.values[0] = varying[length - 1];
  return result;  // stop
}

int main() {
  shapes::Square square;
  shapes::Color color = shapes::Color::Green;
  int sum = doubled(square.area());
  return extend({{1, 2, 3, 4, 5}}, 3).values[0] + sum;
}
