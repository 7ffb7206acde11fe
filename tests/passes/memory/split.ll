; passes: sroa,instcombine
; The types of fields travel through copies.
define double @copied(ptr %p, double %x, ptr %out) {
  %first = alloca { ptr, double }
  %second = alloca [16 x i8]
  store ptr %p, ptr %first
  %field = getelementptr i8, ptr %first, i64 8
  store double %x, ptr %field
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %first, i64 16, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %second, i64 16, i1 false)
  %again = getelementptr i8, ptr %second, i64 8
  %result = load double, ptr %again
  ret double %result
}

define i32 @union(i32 %word, i8 %byte) {
  %slot = alloca i64
  store i32 %word, ptr %slot
  %second = getelementptr i8, ptr %slot, i64 1
  store i8 %byte, ptr %second
  %result = load i32, ptr %slot
  ret i32 %result
}

define void @large_part_stays(ptr %in, ptr %out) {
  %object = alloca [108 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %object, ptr %in, i64 108, i1 false)
  store i64 1, ptr %object
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %object, i64 108, i1 false)
  ret void
}

define i64 @reference_is_no_number(ptr addrspace(1) %object) gc "statepoint-example" {
  %slot = alloca ptr addrspace(1)
  store ptr addrspace(1) %object, ptr %slot
  %bits = load i64, ptr %slot
  ret i64 %bits
}
