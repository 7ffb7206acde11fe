; Each copy gets its own alias scopes, and its locations name the site.
; passes: always-inline

define void @callee(ptr %to, ptr %from) alwaysinline !dbg !4 {
  call void @llvm.experimental.noalias.scope.decl(metadata !10)
  %x = load i32, ptr %from, !noalias !10, !dbg !6
    #dbg_value(i32 %x, !13, !DIExpression(), !6)
  store i32 %x, ptr %to, !alias.scope !10, !dbg !6
  ret void
}

define void @caller(ptr %a, ptr %b) !dbg !5 {
  call void @callee(ptr %a, ptr %b), !dbg !7
  call void @callee(ptr %b, ptr %a), !dbg !7
  ret void
}

declare void @llvm.experimental.noalias.scope.decl(metadata)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "callee", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "caller", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!6 = !DILocation(line: 2, scope: !4)
!7 = !DILocation(line: 9, scope: !5)
!10 = !{!11}
!11 = distinct !{!11, !12, !"to"}
!12 = distinct !{!12, !"callee"}
!13 = !DILocalVariable(name: "x", scope: !4)
