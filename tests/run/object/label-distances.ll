; A table of distances between labels, as a position-independent interpreter keeps it.

@distances = private constant [2 x i32] [
  i32 0,
  i32 trunc (i64 sub (i64 ptrtoint (ptr blockaddress(@pick, %second) to i64), i64 ptrtoint (ptr blockaddress(@pick, %first) to i64)) to i32)]

define i32 @pick(i64 %index) noinline {
  %slot = getelementptr i32, ptr @distances, i64 %index
  %distance = load volatile i32, ptr %slot
  %target = getelementptr i8, ptr blockaddress(@pick, %first), i32 %distance
  indirectbr ptr %target, [label %first, label %second]
first:
  ret i32 3
second:
  ret i32 40
}

define i32 @main() {
  %a = call i32 @pick(i64 0)
  %b = call i32 @pick(i64 1)
  %sum = add i32 %a, %b
  %status = sub i32 %sum, 43
  ret i32 %status
}
