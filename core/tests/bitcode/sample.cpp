// Virtual tables, exceptions, templates and namespaces, as clangs of different ages write them.
extern "C" int printf(const char *, ...);

namespace shapes {
struct Shape {
    virtual ~Shape() = default;
    virtual int sides() const = 0;
};

template <typename Count, Count count = 4> struct Polygon : virtual Shape {
    int sides() const override { return count; }
    static inline int made = 0;
    Polygon() { ++made; }
};
} // namespace shapes

using namespace shapes;

static int check(const Shape &shape, int (Shape::*ask)() const) {
    if ((shape.*ask)() < 4) throw 3L;
    return shape.sides();
}

int main() {
    static Polygon<int> square;
    try {
        printf("%d\n", check(square, &Shape::sides));
        check(Polygon<char, 3>(), &Shape::sides);
    } catch (long sides) {
        printf("%ld %d\n", sides, Polygon<int>::made);
    }
}
