; passes: globalopt

@fixed = internal global i32 7
@table = internal global [2 x i32] [i32 1, i32 2]
@unread = internal global [2 x i64] zeroinitializer
@root = internal global ptr null
@changed = internal global i32 0
@escapes = internal global i32 0
@watched = internal global i32 0
@dead = internal global ptr @fixed

define i32 @use(i64 %index, ptr %out) {
  store i32 7, ptr @fixed
  %fixed = load i32, ptr @fixed
  %place = getelementptr i32, ptr @table, i64 %index
  %entry = load i32, ptr %place
  call void @llvm.memset.p0.i64(ptr @unread, i8 1, i64 16, i1 false)
  store ptr %out, ptr @root
  %changed = load i32, ptr @changed
  store i32 %entry, ptr @changed
  store ptr @escapes, ptr %out
  %escapes = load i32, ptr @escapes
  %watched = load volatile i32, ptr @watched
  %sum = add i32 %fixed, %changed
  ret i32 %sum
}
