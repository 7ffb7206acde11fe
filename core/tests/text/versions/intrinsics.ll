define i32 @f(i8* %p, i32* %q, <2 x i32> %v, <2 x i1> %mask) {
  %slot = alloca [4 x i32]
  %start = bitcast [4 x i32]* %slot to i8*
  call void @llvm.lifetime.start.p0i8(i64 16, i8* nonnull %start)
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %start, i8* %p, i64 16, i32 4, i1 false)
  %size = call i64 @llvm.objectsize.i64.p0i8(i8* %p, i1 true)
  %first = call i8* @llvm.stacksave()
  %loaded = call <2 x i32> @llvm.masked.load.v2i32.p0v2i32(<2 x i32>* null, i32 8, <2 x i1> %mask, <2 x i32> %v)
  %sum = call i32 @llvm.experimental.vector.reduce.add.v2i32(<2 x i32> %loaded)
  %zeros = call i32 @llvm.ctlz.i32(i32 %sum)
  %undeclared = call i32 @llvm.umax(i32 %zeros, i32 1)
  ret i32 %undeclared
}

define void @unknown_slot(i1 %c) {
  %a = alloca i8
  %b = alloca i8
  %either = select i1 %c, i8* %a, i8* %b
  call void @llvm.lifetime.start.p0i8(i64 1, i8* %either)
  call void @llvm.lifetime.start.p0i8(i64 1, i8* %a)
  ret void
}

declare void @llvm.lifetime.start.p0i8(i64 immarg, i8* nocapture) argmemonly
declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i32, i1)
declare i64 @llvm.objectsize.i64.p0i8(i8*, i1)
declare i8* @llvm.stacksave()
declare <2 x i32> @llvm.masked.load.v2i32.p0v2i32(<2 x i32>*, i32, <2 x i1>, <2 x i32>)
declare i32 @llvm.experimental.vector.reduce.add.v2i32(<2 x i32>)
declare i32 @llvm.ctlz.i32(i32)
