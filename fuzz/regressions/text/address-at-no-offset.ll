@a = global [2 x i8] zeroinitializer
@b = global ptr getelementptr (i8, ptr @a, i64 0)
