declare void @f() "tar\00get"="x"
