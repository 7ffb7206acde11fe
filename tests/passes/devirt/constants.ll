; Results that depend on the table alone: uniform, unique, and stored on either side of the tables,
; through plain, checked and relative loads.
; passes: wholeprogramdevirt
; flags: -whole-program-visibility

@first = constant [4 x ptr] [ptr @seven, ptr @yes, ptr @scale, ptr @small], !type !0
@second = constant [5 x ptr] [ptr null, ptr @also_seven, ptr @no, ptr @choose, ptr @large], !type !1
@third = constant [4 x ptr] [ptr @seven, ptr @no, ptr @choose, ptr @small], !type !0
@relative = constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @seven to i64), i64 ptrtoint (ptr @relative to i64)) to i32)], !type !2

!0 = !{i64 0, !"Base"}
!1 = !{i64 8, !"Base"}
!2 = !{i64 0, !"Relative"}

define i32 @seven(ptr %object) { ret i32 7 }
define i32 @also_seven(ptr %object) { ret i32 7 }
define i1 @yes(ptr %object) { ret i1 true }
define i1 @no(ptr %object) { ret i1 false }
define i16 @small(ptr %object) { ret i16 -2 }
define i16 @large(ptr %object) { ret i16 30000 }

define i64 @scale(ptr %object, i8 %factor) {
  %wide = sext i8 %factor to i64
  %product = mul i64 %wide, 1000000000000
  ret i64 %product
}

define i64 @choose(ptr %object, i8 %which) {
entry:
  switch i8 %which, label %done [ i8 -3, label %negative ]
negative:
  br label %done
done:
  %result = phi i64 [ 5, %entry ], [ 258, %negative ]
  ret i64 %result
}

@format = private constant [21 x i8] c"%d %d %ld %ld %d %d\0A\00"

declare i32 @printf(ptr, ...)
declare i32 @__gcc_personality_v0(...)

define void @show(ptr %table) noinline personality ptr @__gcc_personality_v0 {
  %is_base = call i1 @llvm.type.test(ptr %table, metadata !"Base")
  call void @llvm.assume(i1 %is_base)
  %uniform.method = load ptr, ptr %table
  %uniform = call i32 %uniform.method(ptr null)
  %unique.slot = getelementptr ptr, ptr %table, i64 1
  %unique.method = load ptr, ptr %unique.slot
  %unique = call i1 %unique.method(ptr null)
  %stored.slot = getelementptr i8, ptr %table, i64 16
  %stored.method = load ptr, ptr %stored.slot
  %stored = call i64 %stored.method(ptr null, i8 -3)
  %again = invoke i64 %stored.method(ptr null, i8 2) to label %checks unwind label %pad
checks:
  %checked = call { ptr, i1 } @llvm.type.checked.load(ptr %table, i32 24, metadata !"Base")
  %narrow.method = extractvalue { ptr, i1 } %checked, 0
  %narrow = call i16 %narrow.method(ptr null)
  %near = call { ptr, i1 } @llvm.type.checked.load.relative(ptr @relative, i32 0, metadata !"Relative")
  %near.method = extractvalue { ptr, i1 } %near, 0
  %direct = call i32 %near.method(ptr null)
  %unique.wide = zext i1 %unique to i32
  %narrow.wide = sext i16 %narrow to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %uniform, i32 %unique.wide, i64 %stored, i64 %again, i32 %narrow.wide, i32 %direct)
  ret void
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %thrown
}
