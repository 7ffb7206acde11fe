; command: llc -filetype=obj
define <vscale x 4 x i32> @twice(<vscale x 4 x i32> %x) {
  %y = add <vscale x 4 x i32> %x, %x
  ret <vscale x 4 x i32> %y
}
