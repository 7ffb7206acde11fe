%list = type { %list*, void (%node)*, i32 addrspace(1)* }
%node = type { %list, [2 x %node*] }
%handler = type void (i8*)

@head = global %list zeroinitializer
@bytes = global i8* bitcast (%list* @head to i8*)
@slot = global i8** getelementptr inbounds ([2 x i8*], [2 x i8*]* @table, i32 0, inrange i32 1)
@table = global [2 x i8*] zeroinitializer

define void @callee(%list* byval %0, i8* nocapture readonly %1) argmemonly readonly "no-frame-pointer-elim"="true" {
  ret void
}

define i8 addrspace(1)* @managed(%handler* %f, i8 addrspace(1)* %object, i32* %p) gc "statepoint-example" {
  call void asm "", "=*m"(i32* %p) readnone
  %token = call token (i64, i32, %handler*, i32, i32, ...) @llvm.experimental.gc.statepoint.p0f_isVoidp0i8f(i64 0, i32 0, %handler* %f, i32 1, i32 0, i8* null, i32 0, i32 0) [ "gc-live"(i8 addrspace(1)* %object) ]
  %moved = call i8 addrspace(1)* @llvm.experimental.gc.relocate.p1i8(token %token, i32 0, i32 0)
  ret i8 addrspace(1)* %moved
}

declare token @llvm.experimental.gc.statepoint.p0f_isVoidp0i8f(i64, i32, %handler*, i32, i32, ...)
declare i8 addrspace(1)* @llvm.experimental.gc.relocate.p1i8(token, i32, i32)
