// Sheaf's C API. Generated from capi/src by `BLESS=1 cargo test -p sheaf-c`.
//
// A function that can fail returns null or an error, which the caller frees. Every pointer that you
// pass is null or valid for its type, and text ends in a NUL. A callback must return: it may not
// throw or longjmp.

#ifndef SHEAF_H
#define SHEAF_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// Lists each function in `/tmp/perf-PID.map`.
#define SHEAF_JIT_PERF_MAP 1

// Lets gdb see the symbols and lines of each module.
#define SHEAF_JIT_DEBUGGER 2

// A relocatable ELF object.
#define SHEAF_EMIT_OBJECT 0

// Text for `as`.
#define SHEAF_EMIT_ASSEMBLY 1

// LLVM text.
#define SHEAF_EMIT_TEXT 2

// LLVM bitcode.
#define SHEAF_EMIT_BITCODE 3

// `.llvm_stackmaps`, version 3.
#define SHEAF_MAPS_LLVM 1

// `.sheaf_stackmaps`.
#define SHEAF_MAPS_COMPACT 2

// Why a call failed.
typedef struct SheafError SheafError;

// A frame that a walk has reached. It lives until the visitor returns.
typedef struct SheafFrame SheafFrame;

// Compiles modules into memory. Many threads may use it at once.
typedef struct SheafJit SheafJit;

// The stack maps of any number of modules. Many threads may walk with it, while none changes it.
typedef struct SheafMaps SheafMaps;

// A module that is ready to run.
typedef struct SheafModule SheafModule;

// How to compile. Many threads may use one set of options, as long as none changes it.
typedef struct SheafOptions SheafOptions;

// The result of a compilation.
typedef struct SheafOutput SheafOutput;

// A module of LLVM text or bitcode.
typedef struct SheafInput {
  // What messages call it.
  const char *name;
  // Its contents, or null to read the file `name`.
  const uint8_t *bytes;
  // The number of bytes.
  size_t size;
} SheafInput;

// Takes the result for input number `index`: one of `output` and `error` is null, and the other
// lives until the callback returns. It runs on Sheaf's threads, several at a time.
typedef void (*SheafDelivery)(void *context,
                              size_t index,
                              const struct SheafOutput *output,
                              const struct SheafError *error);

// Gives the address of a symbol that a module does not define, or null to have the process's
// dynamic symbols searched. It runs on the thread that called `sheaf_jit_compile`.
typedef const void *(*SheafResolver)(void *context, const char *name);

// Takes one frame, and says whether the walk should go on.
typedef bool (*SheafVisitor)(void *context, const struct SheafFrame *frame);

// Gives the address that an object has from now on.
typedef void *(*SheafRelocator)(void *context, void *object);

// What a function's `gc "name"` means. A null or empty field keeps LLVM's convention.
typedef struct SheafStrategy {
  // What functions write after `gc`.
  const char *name;
  // A pointer into one of these is a reference.
  const uint32_t *address_spaces;
  // How many there are.
  size_t address_space_count;
  // The function whose body is a safepoint poll.
  const char *poll_function;
  // What a deoptimization calls.
  const char *deopt_symbol;
  // Registers that compiled code never touches, by their DWARF numbers.
  const uint16_t *reserved_registers;
  // How many there are.
  size_t reserved_register_count;
  // Whether a reference may stay in a callee-saved register across a safepoint.
  bool references_in_registers;
} SheafStrategy;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Every fault, with its place and source line. The text lives as long as the error.
const char *sheaf_error_message(const struct SheafError *error);

// Frees an error.
void sheaf_error_free(struct SheafError *error);

// The bytes of an output, which live as long as it does.
const uint8_t *sheaf_output_bytes(const struct SheafOutput *output);

// The number of bytes in an output.
size_t sheaf_output_size(const struct SheafOutput *output);

// Frees an output.
void sheaf_output_free(struct SheafOutput *output);

// Compiles one module, and on success sets `*output`.
struct SheafError *sheaf_compile(const struct SheafOptions *options,
                                 struct SheafInput input,
                                 struct SheafOutput **output);

// Compiles many modules, and calls `deliver` as each is done. One that is bad fails alone, and
// does not make this call fail.
struct SheafError *sheaf_compile_batch(const struct SheafOptions *options,
                                       const struct SheafInput *inputs,
                                       size_t count,
                                       SheafDelivery deliver,
                                       void *context);

// Makes a JIT with a copy of `options`, and sets `*jit`. `flags` joins any of `SHEAF_JIT_*` by `|`.
// `resolver` may be null.
struct SheafError *sheaf_jit_new(const struct SheafOptions *options,
                                 uint32_t flags,
                                 SheafResolver resolver,
                                 void *context,
                                 struct SheafJit **jit);

// Frees a JIT. Its modules stay.
void sheaf_jit_free(struct SheafJit *jit);

// Compiles and loads a module, and on success sets `*module`. None of its code runs yet.
struct SheafError *sheaf_jit_compile(const struct SheafJit *jit,
                                     struct SheafInput input,
                                     struct SheafModule **module);

// Frees a module's code and data. No thread may be running it.
void sheaf_module_free(struct SheafModule *module);

// The address of a function or variable that the module defines, or null.
void *sheaf_module_symbol(const struct SheafModule *module, const char *name);

// Runs the functions of `@llvm.global_ctors`.
void sheaf_module_run_constructors(const struct SheafModule *module);

// Runs the functions of `@llvm.global_dtors`, and the destructors of static C++ objects.
void sheaf_module_run_destructors(const struct SheafModule *module);

// Sends every later call of the function `name` to `target`, which has the same type. Other threads
// may be running it, and carry on there.
struct SheafError *sheaf_module_redirect(const struct SheafModule *module,
                                         const char *name,
                                         const void *target);

// Makes the direct call that returns to `return_address` go to `target`, which has the callee's
// type. Other threads may be running it.
struct SheafError *sheaf_module_patch_call(const struct SheafModule *module,
                                           const void *return_address,
                                           const void *target);

// Replaces code in one step. No thread may be stopped in the middle of the new instructions.
struct SheafError *sheaf_module_patch(const struct SheafModule *module,
                                      const void *address,
                                      const uint8_t *bytes,
                                      size_t size);

// An empty set of maps.
struct SheafMaps *sheaf_maps_new(void);

// Reads the maps that are linked into the running executable, and on success sets `*maps`.
struct SheafError *sheaf_maps_of_executable(struct SheafMaps **maps);

// Frees a set of maps.
void sheaf_maps_free(struct SheafMaps *maps);

// Adds a loaded section in one of `SHEAF_MAPS_*`. It is not copied, and must outlive `maps`.
struct SheafError *sheaf_maps_add_section(struct SheafMaps *maps,
                                          uint32_t format,
                                          const uint8_t *section,
                                          size_t size);

// Adds the maps of a module. Remove them before the module is freed.
struct SheafError *sheaf_maps_add_module(struct SheafMaps *maps, const struct SheafModule *module);

// Forgets the maps of a module.
void sheaf_maps_remove_module(struct SheafMaps *maps, const struct SheafModule *module);

// Whether there is a record at `return_address`. If so, and `id` is not null, it gets the id.
bool sheaf_maps_find(const struct SheafMaps *maps, const void *return_address, uint64_t *id);

// Visits each frame of the calling thread that has a record, innermost first. It allocates nothing.
struct SheafError *sheaf_maps_walk(const struct SheafMaps *maps, SheafVisitor visit, void *context);

// As `sheaf_maps_walk`, from the address of a return address on any suspended stack, up to the
// first frame without a record. It is faster, but fails on a frame that varies in size.
struct SheafError *sheaf_maps_walk_from(const struct SheafMaps *maps,
                                        const size_t *return_slot,
                                        SheafVisitor visit,
                                        void *context);

// The id in the record of the call that the frame waits in.
uint64_t sheaf_frame_id(const struct SheafFrame *frame);

// The address that the frame's call returns to.
const void *sheaf_frame_return_address(const struct SheafFrame *frame);

// The frame's `rsp` once its call has returned.
void *sheaf_frame_stack_pointer(const struct SheafFrame *frame);

// Replaces each reference in the frame by what `relocate` returns for it, and moves derived
// pointers along. Null is skipped. An object comes once for each place that holds it.
struct SheafError *sheaf_frame_update_roots(const struct SheafFrame *frame,
                                            SheafRelocator relocate,
                                            void *context);

// Copies up to `capacity` values of the frame's deoptimization state, the low eight bytes of each,
// and sets `*count` to how many there are. After inlining, the outermost caller's come first.
struct SheafError *sheaf_frame_state(const struct SheafFrame *frame,
                                     uint64_t *values,
                                     size_t capacity,
                                     size_t *count);

// The options of `sheaf compile -O<level>`.
struct SheafOptions *sheaf_options_new(uint32_t level);

// Frees options.
void sheaf_options_free(struct SheafOptions *options);

// Chooses the output: one of `SHEAF_EMIT_*`.
struct SheafError *sheaf_options_set_emit(struct SheafOptions *options, uint32_t emit);

// Chooses the stack map sections: `SHEAF_MAPS_LLVM`, `SHEAF_MAPS_COMPACT`, or both joined by `|`.
struct SheafError *sheaf_options_set_stack_maps(struct SheafOptions *options, uint32_t formats);

// Replaces the pipeline by one written as for `opt -passes=`. The empty one is that of `llc`.
struct SheafError *sheaf_options_set_passes(struct SheafOptions *options, const char *passes);

// Lets code use the extensions of a processor, named as for `-mcpu`, or of this one for "native".
struct SheafError *sheaf_options_set_cpu(struct SheafOptions *options, const char *cpu);

// Starts a pool of `count` threads for these options. Without one, all share a thread per core.
struct SheafError *sheaf_options_set_threads(struct SheafOptions *options, size_t count);

// Adds a copy of a strategy.
struct SheafError *sheaf_options_add_strategy(struct SheafOptions *options,
                                              const struct SheafStrategy *strategy);

// Makes all work with these options fail, now and later. Any thread or callback may call it.
void sheaf_options_cancel(const struct SheafOptions *options);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SHEAF_H */
