; Calls throw across a collection, to a pad that they share and through an inlined cleanup.
; passes: always-inline,rewrite-statepoints-for-gc
; also: compile
; link: runtime.c

define void @throw_if(i1 %condition) noinline gc "statepoint-example" {
  br i1 %condition, label %throw, label %return
throw:
  call void @collect_and_throw()
  unreachable
return:
  call void @collect()
  ret void
}

define internal void @counting(ptr addrspace(1) %counter, i1 %condition) alwaysinline gc "statepoint-example" personality ptr @__gcc_personality_v0 {
  invoke void @throw_if(i1 %condition) to label %returned unwind label %cleanup
returned:
  ret void
cleanup:
  %thrown = landingpad { ptr, i32 } cleanup
  %count = load i64, ptr addrspace(1) %counter
  %more = add i64 %count, 100
  call void @collect()
  store i64 %more, ptr addrspace(1) %counter
  resume { ptr, i32 } %thrown
}

define i64 @try(ptr addrspace(1) %object, i64 %failing) noinline gc "statepoint-example" personality ptr @__gcc_personality_v0 {
entry:
  %second = getelementptr i64, ptr addrspace(1) %object, i64 1
  %is.0 = icmp eq i64 %failing, 0
  invoke void @throw_if(i1 %is.0) to label %next unwind label %handler
next:
  %is.1 = icmp eq i64 %failing, 1
  invoke void @counting(ptr addrspace(1) %object, i1 %is.1) to label %done unwind label %handler
handler:
  %place = phi ptr addrspace(1) [ %second, %entry ], [ %object, %next ]
  %thrown = landingpad { ptr, i32 } cleanup
  %header = extractvalue { ptr, i32 } %thrown, 0
  %is.ours = icmp eq ptr %header, @exception
  %flag = zext i1 %is.ours to i64
  call void @expect(i64 %flag, i64 1)
  br label %done
done:
  %result = phi ptr addrspace(1) [ %second, %next ], [ %place, %handler ]
  %word = load i64, ptr addrspace(1) %result
  ret i64 %word
}

define i32 @main() gc "statepoint-example" {
  %object = call ptr addrspace(1) @allocate(i64 10)
  %1 = call i64 @try(ptr addrspace(1) %object, i64 0)
  call void @expect(i64 %1, i64 11)
  %2 = call i64 @try(ptr addrspace(1) %object, i64 1)
  call void @expect(i64 %2, i64 110)
  %3 = call i64 @try(ptr addrspace(1) %object, i64 2)
  call void @expect(i64 %3, i64 11)
  ret i32 0
}

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @collect() nounwind
declare void @collect_and_throw()
declare void @expect(i64, i64) nounwind "gc-leaf-function"
declare i32 @__gcc_personality_v0(...)
@exception = external global i8
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
