// Sheaf from C: compiles one module and then a batch, runs managed code from the JIT while moving
// its object, and replaces a function that is already loaded.
//
//     cargo build --release -p sheaf-c
//     cc capi/examples/embed.c -Icapi/include -Ltarget/release -lsheaf_c -o embed
//     LD_LIBRARY_PATH=target/release ./embed

#include <sheaf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char PROGRAM[] =
    "declare void @collect()\n"
    "define void @vm.poll() { ret void }\n"
    "define i64 @second(ptr addrspace(3) %pair) gc \"vm\" {\n"
    "  %field = getelementptr i64, ptr addrspace(3) %pair, i64 1\n"
    "  call void @collect() [ \"deopt\"(i32 7) ]\n"
    "  %value = load i64, ptr addrspace(3) %field\n"
    "  ret i64 %value\n"
    "}\n";

static void check(SheafError *error) {
  if (!error) return;
  fprintf(stderr, "%s\n", sheaf_error_message(error));
  exit(1);
}

static SheafInput text(const char *name, const char *source) {
  return (SheafInput){name, (const uint8_t *)source, strlen(source)};
}

// Each index is delivered once, so the threads never write to the same place.
static void deliver(void *failed, size_t index, const SheafOutput *output, const SheafError *error) {
  ((bool *)failed)[index] = error && !output;
}

static void compile(const SheafOptions *options) {
  SheafOutput *object;
  check(sheaf_compile(options, text("program.ll", PROGRAM), &object));
  printf("compiled to %.3s\n", (const char *)sheaf_output_bytes(object) + 1);
  sheaf_output_free(object);

  SheafInput inputs[] = {text("good.ll", PROGRAM), text("bad.ll", "define void @f() { ret i8 0 }")};
  bool failed[2];
  check(sheaf_compile_batch(options, inputs, 2, deliver, failed));
  for (int i = 0; i < 2; i++) printf("%s %s\n", inputs[i].name, failed[i] ? "failed" : "passed");
}

static SheafMaps *maps;
static int64_t old_pair[2] = {1, 42}, new_pair[2];

static void *move(void *context, void *object) {
  (void)context;
  if (object == old_pair) {
    memcpy(new_pair, old_pair, sizeof old_pair);
    memset(old_pair, 0, sizeof old_pair);
  }
  return new_pair;
}

static bool visit(void *context, const SheafFrame *frame) {
  uint64_t state[4];
  size_t count;
  check(sheaf_frame_state(frame, state, 4, &count));
  printf("a frame with %zu value of state: %d\n", count, (int)state[0]);
  check(sheaf_frame_update_roots(frame, move, context));
  return true;
}

static void collect(void) { check(sheaf_maps_walk(maps, visit, NULL)); }

static const void *resolve(void *context, const char *name) {
  (void)context;
  return strcmp(name, "collect") == 0 ? (const void *)collect : NULL;
}

static int64_t first(int64_t *pair) { return pair[0]; }

static void run(const SheafOptions *options) {
  SheafJit *jit;
  SheafModule *module;
  check(sheaf_jit_new(options, 0, resolve, NULL, &jit));
  check(sheaf_jit_compile(jit, text("program.ll", PROGRAM), &module));
  maps = sheaf_maps_new();
  check(sheaf_maps_add_module(maps, module));

  int64_t (*second)(int64_t *) = (int64_t (*)(int64_t *))sheaf_module_symbol(module, "second");
  printf("after the move: %d\n", (int)second(old_pair));
  check(sheaf_module_redirect(module, "second", (const void *)first));
  printf("after the redirection: %d\n", (int)second(new_pair));

  sheaf_maps_free(maps);
  sheaf_module_free(module);
  sheaf_jit_free(jit);
}

int main(void) {
  SheafOptions *options = sheaf_options_new(2);
  uint32_t heap = 3;
  SheafStrategy strategy = {
      .name = "vm", .address_spaces = &heap, .address_space_count = 1, .poll_function = "vm.poll"};
  check(sheaf_options_add_strategy(options, &strategy));
  check(sheaf_options_set_stack_maps(options, SHEAF_MAPS_COMPACT));
  compile(options);
  run(options);

  SheafError *error = sheaf_compile(options, text("program.ll", PROGRAM), NULL);
  printf("%s\n", sheaf_error_message(error));
  sheaf_error_free(error);
  sheaf_options_free(options);
}
