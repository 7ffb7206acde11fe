; Polls are placed late, and every call that is not a leaf must have deopt state.
; passes: place-safepoints,rewrite-statepoints-for-gc
; also: compile
; link: runtime.c
; pass-flags: --rs4gc-allow-statepoint-with-no-deopt-info=false

@requested = global i1 true

define void @gc.safepoint_poll() {
  %stop = load volatile i1, ptr @requested
  br i1 %stop, label %slow, label %done
slow:
  call void @collect() [ "deopt"() ]
  br label %done
done:
  ret void
}

; Ends only once polls have let five more collections run.
define i64 @spin(ptr addrspace(1) %object) noinline gc "statepoint-example" {
entry:
  %start = call i64 @collection_count()
  %goal = add i64 %start, 5
  br label %loop
loop:
  %count = call i64 @collection_count()
  %more = icmp ult i64 %count, %goal
  br i1 %more, label %loop, label %done
done:
  %word = load i64, ptr addrspace(1) %object
  ret i64 %word
}

; The same by recursion, which only a poll on the way to the call can end.
define i64 @descend(ptr addrspace(1) %object, i64 %goal) noinline gc "statepoint-example" {
  %count = call i64 @collection_count()
  %more = icmp ult i64 %count, %goal
  br i1 %more, label %again, label %done
again:
  %inner = call i64 @descend(ptr addrspace(1) %object, i64 %goal) [ "deopt"(ptr addrspace(1) %object) ]
  br label %done
done:
  %word = load i64, ptr addrspace(1) %object
  ret i64 %word
}

define i32 @main() gc "statepoint-example" {
  %object = call ptr addrspace(1) @allocate(i64 10)
  %1 = call i64 @spin(ptr addrspace(1) %object) [ "deopt"(ptr addrspace(1) %object) ]
  call void @expect(i64 %1, i64 10)
  %2 = call i64 @descend(ptr addrspace(1) %object, i64 20) [ "deopt"(ptr addrspace(1) %object) ]
  call void @expect(i64 %2, i64 10)
  ret i32 0
}

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @collect() nounwind
declare i64 @collection_count() nounwind "gc-leaf-function"
declare void @expect(i64, i64) nounwind "gc-leaf-function"
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
