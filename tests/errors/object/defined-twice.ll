; command: llc -filetype=obj
module asm "twice: .long 0"
@twice = global i32 1
