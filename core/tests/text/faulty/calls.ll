declare void @g(i32)
declare i32 @llvm.ctlz.i32(i32, i1)
declare i32 @llvm.umax.i32(i32)
declare void @llvm.lifetime.start.p0(ptr)
define void @calls(ptr %p, i1 %c) {
  call void (i32) @g() ; error: passes 0 arguments
  call void (i32) @g(i8 0) ; error: argument 0 is a `i8`
  call void @g(i32 byval(i8) 0) ; error: does not suit
  call void @g(i32 0) [ "deopt"(), "deopt"() ] ; error: only one `"deopt"`
  %1 = call i32 @llvm.ctlz.i32(i32 0, i1 %c) ; error: must be a number
  %2 = call i32 @llvm.umax.i32(i32 0) ; error: wrong type
  call void @llvm.lifetime.start.p0(ptr %p) ; error: needs an `alloca`
  call void asm "", "=r"() ; error: 1 outputs
  call void asm "", "~r"() ; error: not a well-formed constraint
  call void asm "", "&r"(i32 0) ; error: not a well-formed constraint
  call void asm "", "^Y"(i32 0) ; error: not a well-formed constraint
  call void asm "", "r10"(i32 0) ; error: tied to no output
  %bare = call i32 asm "", "="() ; error: not a well-formed constraint
  %twice = call i32 asm "", "=r,0,0"(i32 0, i32 1) ; error: two constraints are tied
  call void asm "", "*m"(ptr %p) ; error: `elementtype`
  ret void
}
define void @slot() {
  %error = alloca swifterror ptr
  %1 = getelementptr i8, ptr %error, i8 1 ; error: `swifterror` slot
  ret void
}
; ---
declare void @g(i32)
define void @other_types(i64 %x) {
  musttail call void @g(i32 0) ; error: same parameter types
  ret void
}
define void @other_convention(i32 %x) {
  musttail call fastcc void @g(i32 0) ; error: same calling convention
  ret void
}
define void @other_places(i32 inreg %x) {
  musttail call void @g(i32 0) ; error: place arguments
  ret void
}
define void @no_return(i32 %x) {
  musttail call void @g(i32 0) ; error: followed by a `ret`
  unreachable
}
; ---
declare void @llvm.experimental.guard(i1, ...)
declare i8 @llvm.experimental.deoptimize.i8(...)
declare ghccc i16 @llvm.experimental.deoptimize.i16(...) ; error: share a calling convention
define i8 @deoptimizes(i1 %c) {
  call void (i1, ...) @llvm.experimental.guard(i1 %c) ; error: needs a `"deopt"` bundle
  %1 = call i8 (...) @llvm.experimental.deoptimize.i8() [ "deopt"() ] ; error: a `ret` must follow
  %2 = call i8 (...) @llvm.experimental.deoptimize.i8() [ "deopt"() ] ; error: must return its result
  ret i8 0
}
; ---
declare i8 @g(i32)
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare i32 @llvm.experimental.gc.result.i32(token)
declare ptr @llvm.experimental.gc.relocate.p0(token, i32, i32)
define void @statepoints(ptr addrspace(1) %r) gc "coreclr" {
  %untyped = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr @g, i32 1, i32 0, i32 0, i32 0, i32 0) ; error: `elementtype`
  %short = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(i8 (i32)) @g, i32 1, i32 0) ; error: two zeros
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(i8 (i32)) @g, i32 1, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(ptr addrspace(1) %r) ]
  %1 = call i32 @llvm.experimental.gc.result.i32(token %t) ; error: result type
  %2 = call ptr @llvm.experimental.gc.relocate.p0(token %t, i32 0, i32 1) ; error: past the end
  %3 = call ptr @llvm.experimental.gc.relocate.p0(token %t, i32 0, i32 0) ; error: address space
  %4 = call ptr @llvm.experimental.gc.relocate.p0(token none, i32 0, i32 0) ; error: statepoint's token
  ret void
}
; ---
declare void @g(ptr preallocated(i8))
declare token @llvm.call.preallocated.setup(i32)
declare ptr @llvm.call.preallocated.arg(token, i32)
define void @preallocates() {
  %t = call token @llvm.call.preallocated.setup(i32 1)
  %1 = call ptr @llvm.call.preallocated.arg(token %t, i32 1) preallocated(i8) ; error: only 1 arguments
  %p = call ptr @llvm.call.preallocated.arg(token %t, i32 0) ; error: `preallocated` attribute
  call void @g(ptr preallocated(i8) %p) ; error: bundle or `musttail`
  call void @g(ptr preallocated(i8) %p) [ "preallocated"(token %t) ]
  call void @g(ptr preallocated(i8) %p) [ "preallocated"(token %t) ] ; error: only one call
  %two = call token @llvm.call.preallocated.setup(i32 2)
  call void @g(ptr preallocated(i8) %p) [ "preallocated"(token %two) ] ; error: is for 2 arguments
  ret void
}
; ---
declare void @llvm.experimental.deoptimize.isVoid(...) speculatable
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare i8 @llvm.ctpop.i8(i8)
declare void @g()
define void @f(ptr %p) {
  %n = call i8 @llvm.ctpop.i8(i8 1) speculatable
  call void @g() speculatable ; error: only be `speculatable`
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 1, i1 false) speculatable ; error: only be `speculatable`
  call void (...) @llvm.experimental.deoptimize.isVoid() speculatable [ "deopt"() ] ; error: only be `speculatable`
  ret void
}
