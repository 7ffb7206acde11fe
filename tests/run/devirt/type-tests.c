#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

extern const uintptr_t places[3];
extern int (*const callbacks[3])(int);
bool is_single(uintptr_t), is_dense(uintptr_t), is_word(uintptr_t), is_sparse(uintptr_t);
bool is_nothing(uintptr_t), is_callback(int (*)(int));
int exported(int);

static int stranger(int number) { return number; }

int main(void) {
    uintptr_t one = places[0], two = places[1], three = places[2];
    assert(((long *)one)[3] == 4 && *(char *)three == 9);
    ((int *)two)[299] = 1;
    for (uintptr_t at = one - 4096; at < one + 4096; at++) {
        assert(is_single(at) == (at == one + 8));
        assert(is_dense(at) == (at == one || at == three));
        assert(is_word(at) == (at == one + 16 || at == two + 16 || at == two + 48));
        assert(is_sparse(at) ==
               (at == one + 4 || at == two + 4 || at == two + 600 || at == two + 1196));
        assert(!is_nothing(at));
    }
    assert(!is_sparse(0) && !is_sparse(UINTPTR_MAX));

    const int results[] = {-4, -10, 5};
    for (int index = 0; index < 3; index++) {
        assert(is_callback(callbacks[index]) && callbacks[index](-5) == results[index]);
    }
    assert(callbacks[0] == exported && !is_callback(stranger));
}
