; The poison of an `or disjoint` does not spoil a `select` that passes it over.

define i32 @either(i1 %a, i1 %b) noinline {
  %both = or disjoint i1 %a, %b
  %any = select i1 %a, i1 true, i1 %both
  %number = zext i1 %any to i32
  ret i32 %number
}

define i32 @main() {
  %number = call i32 @either(i1 true, i1 true)
  %status = sub i32 %number, 1
  ret i32 %status
}
