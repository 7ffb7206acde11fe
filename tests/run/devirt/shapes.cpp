// Virtual calls of every kind that devirtualization treats. `.ci/funnels` builds it with clang.
#include <cstdarg>
#include <cstdio>
#include <stdexcept>
#include <string>

struct Wide {
    long parts[5];
};

struct Shape {
    virtual ~Shape() = default;
    virtual int unit() const { return 1; }
    virtual int dimensions() const = 0;
    virtual bool isRound() const = 0;
    virtual int corners(int copies) const = 0;
    virtual double mix(int, long, double, int, int, int, int, float, long) const = 0;
    virtual Wide wide() const = 0;
    virtual long sum(int count, ...) const = 0;
    virtual void fail() const = 0;
};

struct Named {
    virtual std::string name() const = 0;
    virtual ~Named() = default;
};

template <int sides> struct Polygon final : Named, Shape {
    long size = sides * 10;
    std::string name() const override { return std::to_string(size) + "-gon"; }
    int dimensions() const override { return 2; }
    bool isRound() const override { return sides == 0; }
    int corners(int copies) const override { return sides * copies; }
    double mix(int a, long b, double c, int d, int e, int f, int g, float h, long i) const override {
        return size + a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
    }
    Wide wide() const override { return {{size, 1, 2, 3, sides}}; }
    long sum(int count, ...) const override {
        va_list list;
        va_start(list, count);
        double total = size;
        while (count--) total += va_arg(list, double);
        va_end(list);
        return total;
    }
    void fail() const override {
        if (sides == 3) throw std::runtime_error(name());
        if (sides == 4) throw size;
    }
};

// The library has tables for `std::exception` too, so `what` must stay a virtual call.
struct Mistake : std::exception {
    const char *what() const noexcept override { return "mistake"; }
};

[[gnu::noinline]] void describe(const Shape *shape) {
    printf("%d %d %d %d %.1f %ld %ld\n", shape->unit(), shape->dimensions(), shape->isRound(),
           shape->corners(7), shape->mix(1, 2, 3, 4, 5, 6, 7, 8, 9), shape->wide().parts[4],
           shape->sum(2, 1.5, 2.5));
    try {
        shape->fail();
        throw Mistake();
    } catch (const std::exception &error) {
        puts(error.what());
    } catch (long size) {
        printf("%ld\n", size);
    }
    puts(dynamic_cast<const Named *>(shape)->name().c_str());
}

int main() {
    Shape *volatile shapes[] = {new Polygon<3>, new Polygon<0>, new Polygon<4>, new Polygon<8>};
    for (Shape *shape : shapes) {
        describe(shape);
        delete shape;
    }
}
