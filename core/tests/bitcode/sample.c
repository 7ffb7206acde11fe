/* What clangs of different ages write differently: constant expressions, attributes, intrinsics
   and debug information. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

struct node {
    struct node *next;
    struct node (*copy)(struct node);
    unsigned small : 3;
    enum { LOW = -1, HIGH = 1 << 30 } level;
    long double weight;
    char text[20];
};

static struct node last = {.level = LOW, .weight = 1.5L, .text = "last"};
struct node first = {.next = &last, .small = 5};
char *inside = &last.text[2];
extern int optional __attribute__((weak));
/* Old clangs make a `select` constant of this, which each reader expands in its own way. */
#ifdef TO_RUN
#define PRESENCE (&optional ? 1 : 2)
#else
#define PRESENCE 2
#endif
_Thread_local atomic_int visits;

static int sum(int count, ...) {
    va_list list;
    va_start(list, count);
    int total = 0;
    while (count--) total += va_arg(list, int);
    va_end(list);
    return total;
}

int interpret(const unsigned char *code) {
    static void *const steps[] = {&&stop, &&add, &&twice};
    int value = 0;
    goto *steps[*code++];
add:
    value += atomic_fetch_add(&visits, 1) + 1;
    goto *steps[*code++];
twice:
    __asm__("addl %0, %0" : "+r"(value));
    goto *steps[*code++];
stop:
    return value;
}

int main(int count, char **arguments) {
    struct node copy = *first.next;
    int unused = count * 3 + (int)strlen(*arguments);
    (void)unused;
    memset(copy.text, 'x', count);
    __int128 wide = (__int128)count << 100;
    printf("%d %d %s %s %d %d %.1Lf\n", sum(3, 1, 2, 3), interpret((const unsigned char *)"\1\2\1"),
           inside, copy.text, PRESENCE, (int)(wide >> 98), copy.weight);
}
