// The runtime of program.ll: a copying collector and an interpreter to deoptimize into. All that
// it knows about compiled frames comes from the .llvm_stackmaps section.

#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint32_t sum_of_cubes(int64_t count);

// Stack maps

typedef struct { uint32_t version, functions, constants, records; } Header;
typedef struct { char *address; uint64_t frame_size, records; } Function;
typedef struct { uint8_t kind, unused; uint16_t size, base, padding; int32_t offset; } Location;
typedef struct { uint64_t id; uint32_t offset; uint16_t flags, count; Location at[]; } Record;

// A record starts with three constants, of which the last counts the deopt values. After those
// come the references, each as a base and a pointer derived from it.
enum { DEOPT_COUNT = 2, FIRST_DEOPT = 3 };
enum { INDIRECT = 3, CONSTANT = 4, RSP = 7 };

extern const Header stack_maps; // The linker defines it as the start of the section.

typedef struct { const Record *record; char *sp; uint64_t size; } Frame;

static const char *align8(const void *pointer) {
  return (const char *)(((uintptr_t)pointer + 7) & -8);
}

// The frame that made a call, from its stack pointer. It has no record if it is not managed.
static Frame frame_at(char *sp) {
  char *return_address = ((char **)sp)[-1];
  const Function *functions = (const Function *)(&stack_maps + 1);
  const uint64_t *constants = (const uint64_t *)(functions + stack_maps.functions);
  const Record *record = (const Record *)(constants + stack_maps.constants);
  for (const Function *it = functions; it < functions + stack_maps.functions; it++) {
    for (uint64_t i = 0; i < it->records; i++) {
      if (it->address + record->offset == return_address)
        return (Frame){record, sp, it->frame_size};
      const uint16_t *live_outs = (const uint16_t *)align8(record->at + record->count);
      record = (const Record *)align8(live_outs + 2 + 2 * live_outs[1]);
    }
  }
  return (Frame){0};
}

static void *slot(Frame frame, int index) {
  Location location = frame.record->at[index];
  if (location.kind != INDIRECT || location.base != RSP) abort();
  return frame.sp + location.offset;
}

// The collector

typedef struct Cell { struct Cell *rest; int64_t number; } Cell;

enum { CAPACITY = 1024, MOVED = -1 };
static Cell spaces[2][CAPACITY], *space = spaces[0], *next = spaces[0];
static long collections, moved;
char collection_requested;

static Cell *evacuate(Cell *cell) {
  if (!cell || (cell >= space && cell < next)) return cell;
  if (cell->number != MOVED) {
    *next = *cell;
    *cell = (Cell){next++, MOVED};
  }
  return cell->rest;
}

// Several pointers may share a base, so each becomes an offset before any base moves.
static void update_roots(Frame frame) {
  const Record *record = frame.record;
  for (int moving = 0; moving < 2; moving++) {
    for (int i = FIRST_DEOPT + record->at[DEOPT_COUNT].offset; i < record->count; i += 2) {
      if (record->at[i].kind == CONSTANT) continue;
      intptr_t *base = slot(frame, i), *derived = slot(frame, i + 1);
      if (moving) *base = (intptr_t)evacuate((Cell *)*base);
      if (derived != base) *derived += moving ? *base : -*base;
    }
  }
}

static void collect_from(char *sp) {
  Cell *old = space;
  next = space = spaces[old == spaces[0]];
  for (Frame frame; (frame = frame_at(sp)).record; sp += frame.size + sizeof(void *))
    update_roots(frame);
  for (Cell *cell = space; cell < next; cell++) cell->rest = evacuate(cell->rest);
  memset(old, 0xdb, sizeof spaces[0]); // So that a stale reference cannot go unnoticed.
  collections++;
  moved += next - space;
  collection_requested = 0;
}

void collect(void) { collect_from(__builtin_dwarf_cfa()); }

Cell *allocate_cell(void) {
  if (next == space + CAPACITY) collect_from(__builtin_dwarf_cfa());
  if (next == space + CAPACITY) abort();
  collection_requested |= (next - space) % 256 == 0; // Give the polls some work as well.
  *next = (Cell){0};
  return next++;
}

// Deoptimization

static jmp_buf entry;
static int64_t result;

// Finishes the frames of `add` and `sum` in 64 bits, and abandons the compiled code.
void __llvm_deoptimize(void) {
  Frame frame = frame_at(__builtin_dwarf_cfa());
  Cell *rest = *(Cell **)slot(frame, FIRST_DEOPT);
  int64_t left = *(int64_t *)slot(frame, FIRST_DEOPT + 1);
  int64_t right = *(int64_t *)slot(frame, FIRST_DEOPT + 2);
  printf("deoptimized: %ld + %ld does not fit in 32 bits\n", left, right);
  for (result = left + right; rest; rest = rest->rest) result += rest->number;
  longjmp(entry, 1);
}

static void run(int64_t count) {
  if (!setjmp(entry)) result = sum_of_cubes(count);
  printf("the first %ld cubes add up to %ld\n", count, result);
  int64_t triangle = count * (count + 1) / 2;
  if (result != triangle * triangle) abort();
}

int main(void) {
  run(100);
  run(1000);
  printf("the collector ran %ld times and moved %ld cells\n", collections, moved);
  return moved == 0;
}
