; passes: tailcallelim
declare void @keep(ptr)

define void @no_frame(ptr %p) {
  call void @keep(ptr %p)
  ret void
}

define void @frame_has_escaped(ptr %p) {
  %local = alloca i32
  call void @keep(ptr %local)
  call void @keep(ptr %p)
  ret void
}
