; An exception leaves a statement that has changed the unwind table, and lands in the same function.
; link: -lstdc++

@_ZTIi = external constant ptr

declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare i32 @__gxx_personality_v0(...)

define internal void @throw() noinline {
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
}

define i32 @main(i32 %count) personality ptr @__gxx_personality_v0 {
  invoke void asm sideeffect alignstack unwind ".cfi_undefined %r10; call ${0:c}", "s"(ptr @throw) to label %returned unwind label %pad
returned:
  ret i32 9
pad:
  %exception = landingpad { ptr, i32 } catch ptr @_ZTIi
  %status = sub i32 %count, 1
  ret i32 %status
}
