; passes: globaldce
; What is kept: the exported function, what it reaches through a table and an alias, the other member
; of a live comdat, and what llvm.used lists. Metadata keeps only a declaration.

$pair = comdat any

@llvm.used = appending global [1 x ptr] [ptr @listed], section "llvm.metadata"
@listed = internal global i8 0
@table = private constant [1 x ptr] [ptr @alias]
@alias = internal alias void (), ptr @member
@sibling = linkonce_odr global i8 0, comdat($pair)
@unused = private constant ptr @ping

define ptr @exported() {
  ret ptr @table
}

define linkonce_odr void @member() comdat($pair) {
  ret void
}

define internal void @ping() {
  call void @pong()
  ret void
}

define internal void @pong() {
  call void @ping()
  ret void
}

define internal void @described() {
  ret void
}

!notes = !{!0}
!0 = !{ptr @described}
