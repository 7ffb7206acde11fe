// The runtime of the cases in this folder. Every collection moves every object and spoils the old
// copy, so a reference that was not relocated reads nonsense.

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#define require(condition) ((condition) ? (void)0 : fail(#condition))

static void fail(const char *condition) {
  fprintf(stderr, "not true: %s\n", condition);
  exit(1);
}

void expect(int64_t found, int64_t wanted) {
  if (found == wanted) return;
  fprintf(stderr, "found %ld, not %ld\n", found, wanted);
  exit(1);
}

// Stack maps

typedef struct { uint32_t version, functions, constants, records; } Header;
typedef struct { uintptr_t address; uint64_t frame_size, records; } Function;
typedef struct { uint8_t kind, unused; uint16_t size, reg, padding; int32_t offset; } Location;
typedef struct { uint64_t id; uint32_t offset; uint16_t flags, count; Location at[]; } Record;

enum { STATE_COUNT = 2, FIRST_STATE = 3 };
enum { INDIRECT = 3, CONSTANT = 4, RSP = 7 };

extern const Header *const stack_maps; // Each case defines it.

static const void *align8(const void *pointer) { return (void *)(((uintptr_t)pointer + 7) & -8); }

static const Record *record_at(uintptr_t return_address) {
  const Function *functions = (const Function *)(stack_maps + 1);
  const uint64_t *constants = (const uint64_t *)(functions + stack_maps->functions);
  const Record *record = (const Record *)(constants + stack_maps->constants);
  for (const Function *it = functions; it < functions + stack_maps->functions; it++) {
    for (uint64_t i = 0; i < it->records; i++) {
      if (it->address + record->offset == return_address) return record;
      const uint16_t *live_outs = align8(record->at + record->count);
      record = align8(live_outs + 2 + 2 * live_outs[1]);
    }
  }
  return NULL;
}

static char *slot(struct _Unwind_Context *frame, Location at) {
  require(at.kind == INDIRECT);
  return (char *)(at.reg == RSP ? _Unwind_GetCFA(frame) : _Unwind_GetGR(frame, at.reg)) + at.offset;
}

static int64_t value(struct _Unwind_Context *frame, Location at, int lane) {
  if (at.kind == CONSTANT) return at.offset;
  char *place = slot(frame, at);
  return at.size == 4 ? *(int32_t *)place : ((int64_t *)place)[lane];
}

// The collector

enum { WORDS = 8, MAGIC = 0x600d, MAX_UPDATES = 256, MAX_STATE = 32 };
typedef struct Object { int64_t magic; struct Object *copy; int64_t words[WORDS]; } Object;

static int64_t collections;

// Word `i` of the new object is `first + i`.
int64_t *allocate(int64_t first) {
  Object *object = calloc(1, sizeof *object);
  object->magic = MAGIC + collections;
  for (int i = 0; i < WORDS; i++) object->words[i] = first + i;
  return object->words;
}

static int64_t move(int64_t reference) {
  Object *object = (Object *)(reference - __builtin_offsetof(Object, words));
  require(object->magic == MAGIC + collections);
  if (!object->copy) {
    Object *copy = memcpy(malloc(sizeof *copy), object, sizeof *copy);
    copy->magic++;
    object->copy = copy;
    memset(object->words, 0xdb, sizeof object->words);
  }
  return (int64_t)object->copy->words;
}

// The deopt state of the innermost managed frame, as it was after the latest collection.
static int64_t state[MAX_STATE], state_count;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *frames) {
  const Record *record = record_at(_Unwind_GetIP(frame));
  if (!record) return _URC_NO_REASON;
  // A slot may be in several pairs, so all are read before any is written.
  struct { int64_t *place, value; } updates[MAX_UPDATES];
  int count = 0, first_root = FIRST_STATE + record->at[STATE_COUNT].offset;
  for (const Location *at = record->at + first_root; at < record->at + record->count; at += 2) {
    for (int lane = 0; lane < at[1].size / 8; lane++) {
      int64_t base = value(frame, at[0], lane);
      if (!base) continue;
      for (int i = 0; i < 2; i++) {
        require(count < MAX_UPDATES);
        updates[count].place = (int64_t *)slot(frame, at[i]) + lane;
        updates[count++].value = value(frame, at[i], lane) - base + move(base);
      }
    }
  }
  while (count--) *updates[count].place = updates[count].value;
  if (++*(int *)frames == 1) {
    state_count = 0;
    for (const Location *at = record->at + FIRST_STATE; at < record->at + first_root; at++)
      for (int lane = 0; lane == 0 || lane < at->size / 8; lane++)
        state[state_count++] = value(frame, *at, lane);
  }
  return _URC_NO_REASON;
}

void collect(void) {
  int frames = 0;
  _Unwind_Backtrace(visit, &frames);
  require(frames > 0);
  collections++;
}

int64_t collection_count(void) { return collections; }

void __llvm_memcpy_element_unordered_atomic_safepoint_8(int64_t to, int64_t to_offset, int64_t from,
                                                        int64_t from_offset, int64_t bytes) {
  to = move(to), from = move(from);
  collect();
  memcpy((char *)to + to_offset, (char *)from + from_offset, bytes);
}

// Exceptions

static _Unwind_Reason_Code go_on() { return _URC_NO_REASON; }

struct _Unwind_Exception exception;

// Enters every cleanup pad. One of them must not resume.
void collect_and_throw(void) {
  collect();
  _Unwind_ForcedUnwind(&exception, go_on, NULL);
  fail("a handler was found");
}

// Deoptimization

static jmp_buf interpreter;

void __llvm_deoptimize(void) {
  collect();
  longjmp(interpreter, 1);
}

// Whether `method` gave up on `argument`. If not, it must have returned `result`.
int64_t deoptimizes(int64_t (*method)(int64_t), int64_t argument, int64_t result) {
  if (setjmp(interpreter)) return 1;
  expect(method(argument), result);
  return 0;
}

// A value of the state that is a reference stands for the word that it points at.
void expect_state(int64_t count, ...) {
  expect(state_count, count);
  va_list wanted;
  va_start(wanted, count);
  for (int i = 0; i < count; i++)
    expect(state[i] > INT32_MAX ? *(int64_t *)state[i] : state[i], va_arg(wanted, int64_t));
  va_end(wanted);
}
