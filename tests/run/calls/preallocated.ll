; A preallocated argument keeps its address, and its stack is given back on every path.
; link: -lstdc++

%Pair = type { ptr, i64 }
@_ZTIi = external constant ptr
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare void @abort()

define void @require(i1 zeroext %fact) noinline {
  br i1 %fact, label %fine, label %fail
fail:
  call void @abort()
  unreachable
fine:
  ret void
}

define void @throw_if(i1 zeroext %throws) noinline {
  br i1 %throws, label %throw, label %fine
throw:
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
fine:
  ret void
}

; The pair points at itself. The arguments on the stack around it are ordinary ones.
define void @construct(ptr %pair, i64 %number, i64, i64, i64, i64, i64, i64) noinline {
  store ptr %pair, ptr %pair
  %field = getelementptr %Pair, ptr %pair, i64 0, i32 1
  store i64 %number, ptr %field
  ret void
}

define i64 @consume(i64, i64, i64, i64, i64, i64, i64 %before, ptr preallocated(%Pair) %pair, i64 %throws) noinline {
  %self = load ptr, ptr %pair
  %stayed = icmp eq ptr %self, %pair
  call void @require(i1 %stayed)
  %asked = trunc i64 %throws to i1
  call void @throw_if(i1 %asked)
  %field = getelementptr %Pair, ptr %pair, i64 0, i32 1
  %number = load i64, ptr %field
  %sum = add i64 %number, %before
  ret i64 %sum
}

define i64 @relay(i64, i64, i64, i64, i64, i64, i64 %before, ptr preallocated(%Pair) %pair, i64 %throws) noinline {
  %more = add i64 %before, 100
  %sum = musttail call i64 @consume(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 %more, ptr preallocated(%Pair) %pair, i64 %throws)
  ret i64 %sum
}

; Each round sets up two calls, one inside the other. In turn nothing throws, the callee does, or a
; call between setup and callee does.
define i32 @main() personality ptr @__gxx_personality_v0 {
entry:
  %top = call ptr @llvm.stacksave()
  br label %round
round:
  %count = phi i64 [ 0, %entry ], [ %next, %latch ]
  %kind = urem i64 %count, 3
  %outer = call token @llvm.call.preallocated.setup(i32 1)
  %outer.pair = call ptr @llvm.call.preallocated.arg(token %outer, i32 0) preallocated(%Pair)
  %inner = call token @llvm.call.preallocated.setup(i32 1)
  %inner.pair = call ptr @llvm.call.preallocated.arg(token %inner, i32 0) preallocated(%Pair)
  call void @construct(ptr %inner.pair, i64 %count, i64 0, i64 0, i64 0, i64 0, i64 -1, i64 -1)
  %first = call i64 @relay(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 1, ptr preallocated(%Pair) %inner.pair, i64 0) [ "preallocated"(token %inner) ]
  call void @construct(ptr %outer.pair, i64 %first, i64 0, i64 0, i64 0, i64 0, i64 -1, i64 -1)
  %early = icmp eq i64 %kind, 2
  invoke void @throw_if(i1 %early) to label %call unwind label %abandon
call:
  %second = invoke i64 @consume(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 2, ptr preallocated(%Pair) %outer.pair, i64 %kind) [ "preallocated"(token %outer) ]
      to label %returned unwind label %thrown
returned:
  %expected = add i64 %count, 103
  %right = icmp eq i64 %second, %expected
  call void @require(i1 %right)
  br label %latch
abandon:
  %before = landingpad { ptr, i32 } catch ptr null
  call void @llvm.call.preallocated.teardown(token %outer)
  br label %catch
thrown:
  %inside = landingpad { ptr, i32 } catch ptr null
  br label %catch
catch:
  %caught = phi { ptr, i32 } [ %before, %abandon ], [ %inside, %thrown ]
  %exception = extractvalue { ptr, i32 } %caught, 0
  call ptr @__cxa_begin_catch(ptr %exception)
  call void @__cxa_end_catch()
  br label %latch
latch:
  %now = call ptr @llvm.stacksave()
  %balanced = icmp eq ptr %now, %top
  call void @require(i1 %balanced)
  %next = add i64 %count, 1
  %again = icmp ult i64 %next, 9
  br i1 %again, label %round, label %done
done:
  ret i32 0
}
