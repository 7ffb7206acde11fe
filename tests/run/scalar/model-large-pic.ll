; Variables and functions, of this module and of a library, under one code model.
; only: llc
; flags: -relocation-model=pic -code-model=large
; link: -pie

@large = internal global [100000 x i8] zeroinitializer
@small = internal global [3 x i8] c"42\00"
@missing = extern_weak global i8
declare i32 @atoi(ptr)

define internal i32 @read(i64 %index) noinline {
  %two = load i16, ptr @small
  %place = getelementptr i8, ptr @large, i64 %index
  store i16 %two, ptr %place
  %number = tail call i32 @atoi(ptr getelementptr (i8, ptr @large, i64 99990))
  ret i32 %number
}

define i32 @main() {
  %number = call i32 @read(i64 99990)
  %is.null = icmp eq ptr @missing, null
  %expected = select i1 %is.null, i32 42, i32 0
  %status = sub i32 %number, %expected
  ret i32 %status
}
