; passes: instcombine
; An address gets one index, and its constant offset comes last.
%row = type { i64, [4 x i32] }

define ptr @element(ptr %rows, i32 %i, i64 %j) {
  %address = getelementptr inbounds %row, ptr %rows, i32 %i, i32 1, i64 %j
  ret ptr %address
}

define i64 @length(ptr %start, i64 %count) {
  %end = getelementptr inbounds i32, ptr %start, i64 %count
  %high = ptrtoint ptr %end to i64
  %low = ptrtoint ptr %start to i64
  %bytes = sub i64 %high, %low
  %length = sdiv exact i64 %bytes, 4
  ret i64 %length
}
