; command: opt -passes=verify<safepoint-ir>

define i1 @f(ptr addrspace(1) %a, ptr addrspace(1) %b, i1 %which) gc "statepoint-example" {
  br i1 %which, label %call, label %join
call:
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) null, i32 0, i32 0, i32 0, i32 0)
  br label %join
join:
  %field = getelementptr i8, ptr addrspace(1) %a, i64 8
  %fine = icmp eq ptr addrspace(1) %field, %b
  %loaded = load ptr addrspace(1), ptr addrspace(1) %field
  %mixed = icmp eq ptr addrspace(1) %loaded, %b
  ret i1 %mixed
}

declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
