module asm "\0Anop"
