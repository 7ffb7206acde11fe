
%mixed = type { i8, i32, ptr, double, [3 x i16], i128 }

@mixed = global %mixed { i8 -2, i32 7, ptr getelementptr (%mixed, ptr @mixed, i32 1, i32 4, i32 -1),
                         double 1.5, [3 x i16] [i16 1, i16 undef, i16 -1], i128 -18446744073709551616 }
@packed = constant <{ i8, i64, float }> <{ i8 1, i64 -3, float 2.5 }>
@extended = constant [2 x x86_fp80] [x86_fp80 0xK4000C000000000000000, x86_fp80 0xKBFFF8000000000000000]
@bits = constant <12 x i1> <i1 1, i1 0, i1 1, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1, i1 0, i1 1>
@triples = constant <4 x i3> <i3 1, i3 2, i3 -1, i3 4>
@odd = constant [2 x i24] [i24 -1, i24 63]
@pointers = constant <2 x ptr> <ptr @packed, ptr inttoptr (i64 4096 to ptr)>
@size = constant i64 ptrtoint (ptr getelementptr (%mixed, ptr null, i32 1) to i64)
@tagged = constant i64 add (i64 ptrtoint (ptr @packed to i64), i64 1)
@reinterpreted = constant i64 bitcast (<2 x i32> <i32 1, i32 2> to i64)
@mostly_zero = global { i8, [4000 x i8] } { i8 9, [4000 x i8] zeroinitializer }
@empty = global [0 x i8] zeroinitializer
@zeroed = global [1000 x i64] zeroinitializer, align 256
@tentative = common global i32 0, align 64
@per_thread = thread_local global i32 5
@per_thread_zero = thread_local global i64 0

@relative = constant [3 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr undef to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
  i32 trunc nsw (i64 sub (i64 ptrtoint (ptr @middle to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @abs to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]
declare i32 @abs(i32)

@text = private unnamed_addr constant [12 x i8] c"hello world\00"
@0 = private unnamed_addr constant [6 x i8] c"world\00"
@holed = private unnamed_addr constant [4 x i8] c"a\00b\00"
@wide = private unnamed_addr constant [3 x i32] [i32 65, i32 66, i32 0], align 4
@strings = constant [5 x ptr] [ptr @text, ptr @0, ptr getelementptr (i8, ptr @text, i64 7), ptr @holed, ptr @wide]

@again = alias i16, ptr @middle
@middle = hidden alias i16, getelementptr (%mixed, ptr @mixed, i32 0, i32 4, i32 2)
@overridden = weak global i32 1
@absent = extern_weak global i32
@to_absent = constant ptr @absent

@first_entry = internal constant i32 10, section "entries"
@second_entry = internal global i32 20, section "entries"
@llvm.ctlz = appending global [2 x ptr] [ptr @first_entry, ptr @second_entry], section "llvm.metadata"
@"\01verbatim" = constant i8 3
@elsewhere = available_externally constant i32 1
