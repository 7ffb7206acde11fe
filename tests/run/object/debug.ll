; A function with a parameter, a block, a recursive type, an inlined call and a thread-local variable.

@total = thread_local global i32 0, !dbg !20

define i32 @main(i32 %count) !dbg !10 {
  %count.address = alloca i32
  %node = alloca { ptr, i32 }
  store i32 %count, ptr %count.address
    #dbg_declare(ptr %count.address, !11, !DIExpression(), !30)
    #dbg_declare(ptr %node, !13, !DIExpression(), !32)
  %loaded = load volatile i32, ptr %count.address, !dbg !31
  %value = getelementptr i8, ptr %node, i64 8, !dbg !32
  store volatile i32 %loaded, ptr %value, !dbg !32
  %twice = shl i32 %loaded, 1, !dbg !33
  store volatile i32 %twice, ptr %value, !dbg !33
  ret i32 0, !dbg !35
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, globals: !{!20})
!1 = !DIFile(filename: "debug.c", directory: "/source")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!4 = !DISubroutineType(types: !{!3, !3})
!5 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "node", file: !1, line: 1, size: 128, elements: !{!6, !7})
!6 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !5, baseType: !8, size: 64)
!7 = !DIDerivedType(tag: DW_TAG_member, name: "value", scope: !5, baseType: !3, size: 32, offset: 64)
!8 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !5, size: 64)
!9 = distinct !DISubprogram(name: "twice", scope: !1, file: !1, line: 5, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!10 = distinct !DISubprogram(name: "main", scope: !1, file: !1, line: 10, type: !4, scopeLine: 10, spFlags: DISPFlagDefinition, unit: !0)
!11 = !DILocalVariable(name: "count", arg: 1, scope: !10, file: !1, line: 10, type: !3)
!12 = distinct !DILexicalBlock(scope: !10, file: !1, line: 12)
!13 = !DILocalVariable(name: "node", scope: !12, file: !1, line: 13, type: !5)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "total", scope: !0, file: !1, line: 3, type: !3, isDefinition: true)
!30 = !DILocation(line: 10, scope: !10)
!31 = !DILocation(line: 11, scope: !10)
!32 = !DILocation(line: 13, scope: !12)
!33 = !DILocation(line: 6, scope: !9, inlinedAt: !34)
!34 = distinct !DILocation(line: 13, column: 9, scope: !12)
!35 = !DILocation(line: 14, scope: !10)
