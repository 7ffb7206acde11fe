#include <stdio.h>

int outer(int);

static const char *name(void *function) { return function == outer ? "outer" : "inner"; }
void __cyg_profile_func_enter(void *function, void *site) { printf("enter %s\n", name(function)); }
void __cyg_profile_func_exit(void *function, void *site) { printf("exit %s\n", name(function)); }
void count(void) { puts("count"); }

int main(void) { return outer(6) != 7; }
