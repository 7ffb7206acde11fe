; The C++ runtime finds cleanups, typed handlers, filters and catch-alls in the exception tables.
; link: -lstdc++ -Wl,-z,text

$cleans_up = comdat any

@_ZTIi = external constant ptr
@_ZTIl = external constant ptr
@_ZTIc = external constant ptr
@cleanups = internal global i32 0

declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)
declare i32 @llvm.eh.typeid.for.p0(ptr)

define internal void @throw(ptr %type) noinline {
  %exception = call ptr @__cxa_allocate_exception(i64 8)
  call void @__cxa_throw(ptr %exception, ptr %type, ptr null)
  unreachable
}

define linkonce_odr void @cleans_up(ptr %type) noinline comdat personality ptr @__gxx_personality_v0 {
  invoke void @throw(ptr %type) to label %done unwind label %pad
done:
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  %count = load i32, ptr @cleanups
  %more = add i32 %count, 1
  store i32 %more, ptr @cleanups
  resume { ptr, i32 } %exception
}

; 1 for an int, 2 for what the filter forbids. A long passes through.
define internal i32 @classify(ptr %type) noinline personality ptr @__gxx_personality_v0 {
  invoke void @cleans_up(ptr %type) to label %done unwind label %pad
done:
  ret i32 0
pad:
  %exception = landingpad { ptr, i32 } catch ptr @_ZTIi filter [1 x ptr] [ptr @_ZTIl]
  %selector = extractvalue { ptr, i32 } %exception, 1
  %int = call i32 @llvm.eh.typeid.for.p0(ptr @_ZTIi)
  %is_int = icmp eq i32 %selector, %int
  %is_forbidden = icmp slt i32 %selector, 0
  %other = select i1 %is_forbidden, i32 2, i32 9
  %class = select i1 %is_int, i32 1, i32 %other
  %object = extractvalue { ptr, i32 } %exception, 0
  call ptr @__cxa_begin_catch(ptr %object)
  call void @__cxa_end_catch()
  ret i32 %class
}

define internal i32 @attempt(ptr %type) noinline personality ptr @__gxx_personality_v0 {
  %class = invoke i32 @classify(ptr %type) to label %done unwind label %pad
done:
  ret i32 %class
pad:
  %exception = landingpad { ptr, i32 } catch ptr null
  %object = extractvalue { ptr, i32 } %exception, 0
  call ptr @__cxa_begin_catch(ptr %object)
  call void @__cxa_end_catch()
  ret i32 4
}

@format = private constant [13 x i8] c"%d %d %d %d\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main() {
  %int = call i32 @attempt(ptr @_ZTIi)
  %char = call i32 @attempt(ptr @_ZTIc)
  %long = call i32 @attempt(ptr @_ZTIl)
  %cleanups = load i32, ptr @cleanups
  call i32 (ptr, ...) @printf(ptr @format, i32 %int, i32 %char, i32 %long, i32 %cleanups)
  ret i32 0
}
