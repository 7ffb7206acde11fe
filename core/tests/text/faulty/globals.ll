@hidden = internal hidden global i8 0 ; error: no visibility
@common = common global i8 1 ; error: must be zero
@appending = appending global i8 0 ; error: only an array
@declared = external global i8
@to_declaration = alias i8, ptr @declared ; error: must stand for a definition
@first = alias i8, ptr @second ; error: stands for itself
@second = alias i8, ptr @first ; error: stands for itself
@unresolved = ifunc void (), ptr @declared ; error: a resolver must be
@llvm.global_ctors = appending global [1 x i8] zeroinitializer ; error: array of `{ i32, ptr, ptr }`
@intrinsic = global ptr @llvm.trap ; error: has no address
declare void @llvm.trap()
declare internal void @local() ; error: cannot be `internal`
declare void @token(token) ; error: only an intrinsic
declare fastcc void @variadic(...) ; error: cannot be variadic
declare i8 @two_results(ptr sret(i8)) ; error: must return `void`
declare void @extended(ptr signext) ; error: does not suit a `ptr`
declare void @both(i8 signext zeroext) ; error: cannot go together
declare void @twice(ptr nest, ptr nest) ; error: only one parameter
declare void @unoptimized() optnone ; error: needs `noinline`
declare ptr @allocates(ptr) allocsize(0) ; error: integer parameters
declare void @frames() "frame-pointer"="some" ; error: cannot be `"some"`
declare void @misplaced() nonnull ; error: cannot be `nonnull`
define void @llvm.mine() { ; error: cannot have a body
  ret void
}
