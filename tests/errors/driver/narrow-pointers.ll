; command: llc
target datalayout = "e-p:32:32"
