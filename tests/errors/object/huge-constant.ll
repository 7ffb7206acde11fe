; command: llc -filetype=obj
@huge = constant [8000000000 x i8] zeroinitializer
