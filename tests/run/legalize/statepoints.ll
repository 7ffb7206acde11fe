; A statepoint's result may need a buffer, and a vector of references is relocated by element.
; only: llc

@object = global [2 x i64] [i64 30, i64 12]

define [4 x i64] @four(i128 %wide) {
  %low = trunc i128 %wide to i64
  %made = insertvalue [4 x i64] zeroinitializer, i64 %low, 3
  ret [4 x i64] %made
}

define i32 @main() gc "statepoint-example" {
  %base = addrspacecast ptr @object to ptr addrspace(1)
  %bases = getelementptr i64, ptr addrspace(1) %base, <2 x i64> zeroinitializer
  %fields = getelementptr i64, ptr addrspace(1) %base, <2 x i64> <i64 0, i64 1>
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 1, i32 0, ptr elementtype([4 x i64] (i128)) @four, i32 1, i32 0, i128 12, i32 0, i32 0) ["gc-live"(<2 x ptr addrspace(1)> %bases, <2 x ptr addrspace(1)> %fields), "deopt"(i128 -1, i3 2)]
  %result = call [4 x i64] @llvm.experimental.gc.result.a4i64(token %token)
  %moved = call <2 x ptr addrspace(1)> @llvm.experimental.gc.relocate.v2p1(token %token, i32 0, i32 1)
  %second = extractelement <2 x ptr addrspace(1)> %moved, i32 1
  %stored = load i64, ptr addrspace(1) %second
  %returned = extractvalue [4 x i64] %result, 3
  %differ = icmp ne i64 %stored, %returned
  %status = zext i1 %differ to i32
  ret i32 %status
}
