// Prints the bytes that a test has stored in `shown`, the highest first.
#include <stdio.h>
#include <string.h>

_Alignas(64) unsigned char shown[512];

void show(const char *label, int bytes) {
  printf("%s ", label);
  while (bytes--) printf("%02x", shown[bytes]);
  puts("");
  memset(shown, 0, sizeof shown);
}
