@counter = global i32 0, !dbg !0

define i32 @f(i32 %x, ptr %p) !dbg !20 {
  %slot = alloca i32, align 4, !DIAssignID !30
    #dbg_declare(ptr %slot, !24, !DIExpression(), !26)
    #dbg_value(!DIArgList(i32 %x, i32 2), !24, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_LLVM_convert, 8, DW_ATE_signed, DW_OP_stack_value), !26)
    #dbg_assign(i32 %x, !24, !DIExpression(DW_OP_LLVM_fragment, 0, 16), !30, ptr %slot, !DIExpression(), !26)
    #dbg_value(!{}, !24, !DIExpression(), !26)
    #dbg_label(!25, !26)
  ret i32 %x, !dbg !28
}

!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!4}
!others = !{!40, !41, !42, !43, !44, !45, !46, !47, !48, !49, !50, !51, !52, !53, !54, !55, !56}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "counter", linkageName: "c", scope: !2, file: !3, line: 1, type: !5, isLocal: true, isDefinition: true, align: 32)
!2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !3, producer: "cc", isOptimized: true, flags: "-g", runtimeVersion: 1, emissionKind: FullDebug, enums: !{!8}, globals: !{!0}, macros: !{!13}, dwoId: 18446744073709551615, splitDebugInlining: false, nameTableKind: None, sysroot: "/", sdk: "none")
!3 = !DIFile(filename: "f.c", directory: "", checksumkind: CSK_MD5, checksum: "000102030405060708090a0b0c0d0e0f", source: "")
!4 = !{i32 2, !"Debug Info Version", i32 3}
!5 = !DIBasicType(name: "int", size: 32, dataSize: 31, encoding: DW_ATE_signed, num_extra_inhabitants: 2)
!6 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, size: 64, dwarfAddressSpace: 0)
!7 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "s", file: !3, size: 64, flags: DIFlagPublic | DIFlagTypePassByValue, elements: !{!11}, runtimeLang: DW_LANG_Rust, templateParams: !{!14, !15}, identifier: "s")
!8 = !DICompositeType(tag: DW_TAG_enumeration_type, baseType: !5, elements: !{!9, !10}, enumKind: DW_APPLE_ENUM_KIND_Open)
!9 = !DIEnumerator(name: "low", value: -9223372036854775809)
!10 = !DIEnumerator(name: "high", value: 18446744073709551615, isUnsigned: true)
!11 = !DIDerivedType(tag: DW_TAG_member, name: "bits", scope: !7, baseType: !5, size: 3, offset: 5, flags: DIFlagBitField, extraData: i64 0)
!12 = !DIMacro(type: DW_MACINFO_define, line: 1, name: "A", value: "1")
!13 = !DIMacroFile(line: 2, file: !3, nodes: !{!12})
!14 = !DITemplateTypeParameter(name: "T", type: !5, defaulted: true)
!15 = !DITemplateValueParameter(name: "N", type: !5, value: i32 4)
!20 = distinct !DISubprogram(name: "f", scope: !3, file: !3, line: 2, type: !21, scopeLine: 3, thisAdjustment: -8, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2, retainedNodes: !{!24}, keyInstructions: true)
!21 = !DISubroutineType(cc: DW_CC_LLVM_Win64, types: !{null, !5, !6, !7})
!22 = distinct !DILexicalBlock(scope: !20, file: !3, line: 3, column: 1)
!23 = !DILexicalBlockFile(scope: !22, file: !3, discriminator: 0)
!24 = !DILocalVariable(name: "x", arg: 1, scope: !20, file: !3, line: 2, type: !5)
!25 = !DILabel(scope: !20, name: "out", file: !3, line: 9, column: 2, isArtificial: true, coroSuspendIdx: 0)
!26 = !DILocation(line: 0, scope: !20)
!27 = distinct !DILocation(line: 4, column: 7, scope: !23)
!28 = !DILocation(line: 5, column: 65535, scope: !22, inlinedAt: !27, isImplicitCode: true, atomGroup: 1, atomRank: 2)
!30 = distinct !DIAssignID()
!40 = !DISubrange(count: -1, lowerBound: 0)
!41 = !DISubrange(upperBound: !24, stride: !DIExpression(DW_OP_constu, 4))
!42 = !DIGenericSubrange(count: 3, lowerBound: 1, stride: 4)
!43 = !DINamespace(name: "n", scope: null, exportSymbols: true)
!44 = !DIImportedEntity(tag: DW_TAG_imported_module, scope: !2, entity: !43, file: !3, line: 1)
!45 = !DIModule(scope: null, name: "m", configMacros: "-D", includePath: "/i", apinotes: "a", file: !3, line: 1, isDecl: true)
!46 = !DICommonBlock(scope: !20, declaration: !1, name: "b", file: !3, line: 1)
!47 = !DIStringType(name: "s", stringLength: !24, stringLengthExpression: !DIExpression(), stringLocationExpression: !DIExpression(), size: 8, encoding: DW_ATE_UTF)
!48 = !DISubrangeType(name: "r", scope: !3, size: 8, baseType: !5, lowerBound: i64 1, upperBound: i64 9, stride: i64 1, bias: i64 1)
!49 = !DIFixedPointType(name: "q", size: 32, encoding: DW_ATE_signed_fixed, kind: Rational, numerator: 1, denominator: 1000)
!50 = !DIObjCProperty(name: "p", file: !3, line: 1, setter: "s", getter: "g", attributes: 7, type: !5)
!51 = !GenericDINode(tag: DW_TAG_entry_point, header: "h", operands: {!3, null})
!52 = !DISubprogram(name: "old", scope: !7, isLocal: true, isDefinition: false, virtuality: DW_VIRTUALITY_pure_virtual, virtualIndex: 1, containingType: !7, targetFuncName: "t")
!53 = !DICompositeType(tag: DW_TAG_array_type, baseType: !5, elements: !{!40}, dataLocation: !DIExpression(), associated: !24, allocated: !24, rank: 2, bitStride: i32 3)
!54 = !DIBasicType(tag: DW_TAG_unspecified_type, name: "void")
!55 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, baseType: !6, ptrAuthKey: 2, ptrAuthIsAddressDiscriminated: true, ptrAuthExtraDiscriminator: 9, ptrAuthIsaPointer: true, ptrAuthAuthenticatesNullValues: true)
!56 = !DIFixedPointType(name: "b", size: 32, encoding: DW_ATE_signed_fixed, kind: Binary, factor: -4)
