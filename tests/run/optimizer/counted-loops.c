#include <assert.h>

long fill(short *array, long first, long limit);
void copy(short *to, const short *from, int count);
signed char count_down(signed char start, signed char limit);

int main(void) {
    for (int first = 0; first < 4; first++) {
        for (int limit = -1; limit < 8; limit++) {
            short filled[8] = {0}, copied[8] = {5, 5, 5, 5, 5, 5, 5, 5};
            int end = limit > first ? limit : first + 1;
            assert(fill(filled, first, limit) == end);
            copy(copied, filled, limit);
            for (int i = 0; i < 8; i++) {
                assert(filled[i] == -(first <= i && i < end));
                assert(copied[i] == (i < limit ? filled[i] : 5));
            }
        }
    }
    for (int limit = -120; limit < 127; limit++) {
        int rounds = 1;
        while (100 - 3 * rounds > limit) rounds++;
        assert(count_down(100, limit) == rounds);
    }
}
